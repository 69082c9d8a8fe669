// Boxes that stand out, and the buttons that decide what they ask.

import { html, useLayoutEffect, useRef, useState } from "../lib/html.js";
import { store } from "../lib/store.js";
import { Action } from "./actions.js";
import { Icon } from "./icon.js";

const SETTLE_MS = 700; // longer than the gap in a double click

const shifts = store({ appeared: 0, vanished: 0 });
const count = (name) => shifts.set({ ...shifts.get(), [name]: shifts.get()[name] + 1 });

/** `tools` are the answers that it asks for. */
export function Callout({ icon, tone, title, note, tools, children }) {
  useLayoutEffect(() => {
    count("appeared");
    return () => count("vanished");
  }, []);
  return html`
    <div class="callout ${tone}" role="group" aria-label=${title}>
      <div class="callout-head">
        <${Icon} name=${icon} />
        <strong>${title}</strong>
        <span class="muted">${note}</span>
      </div>
      ${children}
      ${tools && html`<div class="tools">${tools}</div>`}
    </div>
  `;
}

/**
 * An action that must not be taken unread. It takes no click for a moment after it appears or may have moved, and after
 * `about` has changed, because such a click was aimed at something else.
 */
export function Decision({ about, ...action }) {
  const { vanished } = shifts.use();
  const [box, last] = [useRef(null), useRef({})];
  const [isSettled, setSettled] = useState(false);
  useLayoutEffect(() => {
    const situation = JSON.stringify([box.current.offsetTop, vanished, about]);
    if (situation === last.current.situation) return;
    clearTimeout(last.current.timer);
    last.current = { situation, timer: setTimeout(() => setSettled(true), SETTLE_MS) };
    setSettled(false);
  });
  return html`<span ref=${box}><${Action} ...${action} aria-disabled=${!isSettled} /></span>`;
}
