// Lists that are too long to draw at once.

import { html, useLayoutEffect, useMemo, useRef, useState } from "../lib/html.js";

const AHEAD = "1200px";

export const scrollerOf = (element) => element.closest(".mission-body, .panel-body");

export function inGroups(items, size) {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, at) => items.slice(at * size, (at + 1) * size));
}

// The gaps that are near the view. One is filled in each frame, as several at once would make scrolling stutter.
const waiting = new Set();
let isFilling = false;

function fillNext() {
  const [fill] = waiting;
  waiting.delete(fill);
  fill?.();
  isFilling = waiting.size > 0;
  if (isFilling) requestAnimationFrame(fillNext);
}

/**
 * A gap of about `height` pixels until it comes near the view, and from then on what `draw` gives. If `version` is
 * given, it is drawn again only when that changes. Tab stops at a gap, and so brings it near, unless it `isPlain` text.
 */
export function Lazy({ height, atOnce, draw, isPlain, version = {} }) {
  const [box, wasDrawn] = [useRef(null), useRef(false)];
  const [isNear, setNear] = useState(false);
  wasDrawn.current ||= isNear || atOnce;
  useLayoutEffect(() => {
    if (wasDrawn.current) return;
    const fill = () => setNear(true);
    function notice(changes) {
      if (changes.at(-1).isIntersecting) waiting.add(fill);
      else waiting.delete(fill);
      if (!isFilling && waiting.size) isFilling = Boolean(requestAnimationFrame(fillNext));
    }
    const observer = new IntersectionObserver(notice, { root: scrollerOf(box.current), rootMargin: AHEAD });
    observer.observe(box.current);
    return () => {
      observer.disconnect();
      waiting.delete(fill);
    };
  }, [wasDrawn.current]);
  const content = useMemo(() => wasDrawn.current && draw(), [wasDrawn.current, version]);
  const style = wasDrawn.current ? { containIntrinsicBlockSize: `auto ${height}px` } : { height: `${height}px` };
  const isStop = (!wasDrawn.current && !isPlain) || box.current === document.activeElement;
  const tabindex = isStop ? 0 : undefined;
  return html`
    <div ref=${box} class=${wasDrawn.current ? "drawn" : ""} style=${style} tabindex=${tabindex}>${content}</div>
  `;
}

/** A ref for what a link points to. While `isTarget`, and again when `also` changes, it is brought into view. */
export function useTarget(isTarget, also) {
  const element = useRef(null);
  useLayoutEffect(() => {
    if (!isTarget) return;
    const frame = requestAnimationFrame(() => {
      element.current?.scrollIntoView({ block: "start" });
      element.current?.focus({ preventScroll: true });
    });
    return () => cancelAnimationFrame(frame);
  }, [isTarget, also]);
  return element;
}

/** Keeps the end of a growing list in view. Scrolling up stops that, and scrolling to the end starts it again. */
export function useFollowing(atFirst, canFollow) {
  const list = useRef(null);
  const [following, setFollowing] = useState(atFirst);
  useLayoutEffect(() => {
    const scroller = scrollerOf(list.current);
    const toEnd = () => scroller.scrollTo(0, scroller.scrollHeight);
    const observer = new ResizeObserver(toEnd);
    if (following) observer.observe(list.current);
    let top = scroller.scrollTop;
    function onScroll() {
      const isAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 8;
      if (scroller.scrollTop < top && !isAtEnd) setFollowing(false);
      if (scroller.scrollTop > top && isAtEnd && canFollow) setFollowing(true);
      top = scroller.scrollTop;
    }
    scroller.addEventListener("scroll", onScroll);
    return () => {
      observer.disconnect();
      scroller.removeEventListener("scroll", onScroll);
    };
  }, [following, canFollow]);
  return { list, following, setFollowing };
}
