// Line and bar charts. The drawing stretches to its box, and the labels are text around it, so they keep their size.

import { html, useState } from "../lib/html.js";
import { directionOf } from "./arrows.js";

const MOST_DOTS = 40;

/** Round values that enclose the range. */
function ticks(low, high) {
  const rough = (high - low || Math.abs(high) || 3) / 3;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((factor) => factor * unit >= rough);
  const first = Math.floor(low / step);
  const count = Math.max(1, Math.ceil(high / step) - first);
  return Array.from({ length: count + 1 }, (_, index) => (first + index) * step);
}

const scale = (low, high) => (value) => (high === low ? 50 : (100 * (value - low)) / (high - low));

/** Which of `readings` the pointer or the arrow keys have chosen, and the handlers of the plot that choose it. */
function useReading(readings) {
  const [index, setIndex] = useState(null);
  const last = readings.length - 1;
  function onKeyDown(event) {
    const [step] = directionOf(event) || [];
    if (!step) return;
    event.preventDefault();
    setIndex(Math.max(0, Math.min((index ?? last) + step, last)));
  }
  function point({ clientX, currentTarget }) {
    const { left, width } = currentTarget.getBoundingClientRect();
    const distance = (at) => Math.abs(readings[at].across - (100 * (clientX - left)) / width);
    setIndex([...readings.keys()].reduce((best, at) => (distance(at) <= distance(best) ? at : best)));
  }
  const handlers = {
    onKeyDown,
    onPointerDown: point,
    onPointerMove: point,
    onPointerLeave: ({ pointerType }) => pointerType === "mouse" && setIndex(null),
    onFocus: () => setIndex(index ?? last),
    onBlur: () => setIndex(null),
  };
  return [readings[index], handlers];
}

/** `readings` are `{ across, y, label }`, where the first is a percentage of the plot's width. */
function Frame({ title, summary, values, readings, format, limit, draw }) {
  const [reading, handlers] = useReading(readings);
  const all = limit ? [...values, limit.value] : values;
  const marks = ticks(
    all.reduce((a, b) => Math.min(a, b)),
    all.reduce((a, b) => Math.max(a, b)),
  );
  const up = scale(marks[0], marks.at(-1));
  const at = (value) => ({ bottom: `${up(value)}%` });
  const ends = reading ? [`${reading.label}: ${format(reading.y)}`] : [readings[0].label, readings.at(-1).label];
  return html`
    <figure class="chart" aria-label=${title}>
      <figcaption>
        <strong class="clip">${title}</strong>
        <span class="muted">${summary}</span>
      </figcaption>
      <div class="plot" role="group" aria-label="Values of ${title}" tabindex="0" ...${handlers}>
        ${marks.map(
          (mark) => html`<div class="rule" style=${at(mark)} aria-hidden="true"><span>${format(mark)}</span></div>`,
        )}
        ${draw(up)}
        ${reading && html`<div class="cursor" style=${{ left: `${reading.across}%` }} />`}
        ${limit && html`<div class="limit" style=${at(limit.value)}><span>${limit.label}</span></div>`}
      </div>
      <div class="ends" aria-live="polite">
        ${[...new Set(ends)].map((end) => html`<span>${end}</span>`)}
      </div>
    </figure>
  `;
}

/** `points` are `{ x, y, label }`, in order of `x`. A `cumulative` line starts from zero and rises in steps. */
export function LineChart({ points, cumulative, format, ...frame }) {
  const across = scale(points[0].x, points.at(-1).x);
  function draw(up) {
    const corners = points.map(({ x, y }) => [across(x), 100 - up(y)]);
    const line = `M${corners[0]}${corners.map(([x, y]) => (cumulative ? `H${x}V${y}` : `L${x},${y}`)).join("")}`;
    const dots = cumulative || points.length > MOST_DOTS ? [] : points;
    return html`
      <svg viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">
        ${cumulative && html`<path class="area" d="${line}V100H0Z" />`}
        <path class="line" d=${line} />
      </svg>
      ${dots.map(
        ({ x, y, label }) => html`
          <span
            class="dot"
            role="img"
            title="${label}: ${format(y)}"
            style=${{ left: `${across(x)}%`, bottom: `${up(y)}%` }}
          />
        `,
      )}
    `;
  }
  const readings = points.map((point) => ({ ...point, across: across(point.x) }));
  return html`<${Frame} ...${{ ...frame, values: points.map(({ y }) => y), readings, format, draw }} />`;
}

/** `bars` are `{ y, label }`. */
export function BarChart({ bars, format, ...frame }) {
  const draw = (up) => html`
    <div class="bars">
      ${bars.map(
        ({ y, label }) => html`<span role="img" title="${label}: ${format(y)}" style=${{ height: `${up(y)}%` }} />`,
      )}
    </div>
  `;
  const readings = bars.map((bar, index) => ({ ...bar, across: (100 * (index + 0.5)) / bars.length }));
  return html`<${Frame} ...${{ ...frame, values: [0, ...bars.map(({ y }) => y)], readings, format, draw }} />`;
}
