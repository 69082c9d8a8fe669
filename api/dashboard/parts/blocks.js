// The small pieces that every view is made of.

import { ago, dateAndTime, duration, escaped, secondsBetween, UNSEEN, whole } from "../lib/format.js";
import { html, useState } from "../lib/html.js";
import { useNow } from "../lib/store.js";
import { Icon } from "./icon.js";

export function Section({ title, note, tools, children }) {
  return html`
    <section class="section" aria-label=${title}>
      <div class="section-head">
        <h2>${title}</h2>
        <span class="muted">${note}</span>
        <div class="tools">${tools}</div>
      </div>
      ${children}
    </section>
  `;
}

export function Empty({ icon, title, action, children }) {
  return html`
    <div class="empty">
      <span class="empty-icon"><${Icon} name=${icon} /></span>
      <strong>${title}</strong>
      <p>${children}</p>
      ${action}
    </div>
  `;
}

export function Problem({ error }) {
  return (
    error &&
    html`
      <p class="problem red" role="alert">
        <${Icon} name="alert" />
        <span>${error.message}</span>
      </p>
    `
  );
}

/** What stands in for data that has not come. */
export function Awaited({ error }) {
  return error ? html`<${Problem} error=${error} />` : html`<p class="loading muted">Loading…</p>`;
}

export function More({ onClick, label = "Show more" }) {
  return onClick && html`<button type="button" class="quiet more" onClick=${onClick}>${label}</button>`;
}

/** The first of a long list, and a button that adds as many again. */
export function useFirst(items, step) {
  const [count, setCount] = useState(step);
  const label = `Show more (${whole(items.length - count)} left)`;
  return [
    items.slice(0, count),
    items.length > count && html`<${More} label=${label} onClick=${() => setCount(count + step)} />`,
  ];
}

export function Ago({ time }) {
  return html`<time datetime=${time} title=${dateAndTime(time)}>${ago(time, useNow())}</time>`;
}

/** With no `to`, it counts on. */
export function Elapsed({ from, to }) {
  const now = useNow();
  return duration(to ? secondsBetween(from, to) : Math.floor(secondsBetween(from, now)));
}

/** The start of a long text, and a button that shows all of it. */
export function useStart(text, lines) {
  const [open, setOpen] = useState(false);
  const start = text
    .slice(0, lines * 110)
    .split("\n")
    .slice(0, lines)
    .join("\n");
  if (start.length >= text.trimEnd().length) return [text.trimEnd(), null];
  return [
    open ? text.trimEnd() : `${start.trimEnd()} …`,
    html`<button type="button" class="link" onClick=${() => setOpen(!open)}>
      ${open ? "Show less" : "Show all"}
    </button>`,
  ];
}

/** Text as it was written. A long one shows its start until it is opened. */
export function Prose({ text, lines = 6, code = false }) {
  const [shown, toggle] = useStart(text, lines);
  return html`<div class=${code ? "prose code" : "prose"}>${shown}${toggle}</div>`;
}

/** Text that is decided on. What would be invisible is marked. */
export function Exact({ text }) {
  return text
    .split(UNSEEN)
    .map((part, index) => (index % 2 ? html`<span class="escape">${escaped(part)}</span>` : part));
}

/** `body` is a function, which is called only while the fold is open. */
export function Fold({ summary, body, startsOpen = false }) {
  const [open, setOpen] = useState(startsOpen);
  return html`
    <details class="fold" open=${open} onToggle=${(event) => setOpen(event.currentTarget.open)}>
      <summary>${summary}</summary>
      ${open && body()}
    </details>
  `;
}

export function SearchBox({ label, value, onChange }) {
  return html`
    <input
      type="search"
      aria-label=${label}
      placeholder=${label}
      value=${value}
      onInput=${(event) => onChange(event.target.value)}
    />
  `;
}

/** `facts` maps a label to its value. Those with no value are left out. */
export function Facts({ facts, look = "rows" }) {
  const given = Object.entries(facts).filter(([, value]) => value != null && value !== false && value !== "");
  return html`
    <dl class="facts ${look}">
      ${given.map(
        ([label, value]) => html`
          <div key=${label}>
            <dt>${label}</dt>
            <dd>${value}</dd>
          </div>
        `,
      )}
    </dl>
  `;
}

export function Meter({ value, max, label, tone = "blue" }) {
  return html`<progress class=${tone} value=${value} max=${max || 1} aria-label=${label} />`;
}

export function Table({ label, columns, children }) {
  return html`
    <div class="table" role="group" aria-label=${label} tabindex="0">
      <table>
        <thead>
          <tr>
            ${columns.map((column) => html`<th scope="col">${column}</th>`)}
          </tr>
        </thead>
        <tbody>
          ${children}
        </tbody>
      </table>
    </div>
  `;
}
