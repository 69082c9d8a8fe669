import { html } from "../lib/html.js";

const RING = "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2Z";

// Strokes on a grid of 16.
const PATHS = {
  ring: RING,
  dashed: RING,
  half: `${RING}M8 5.2v5.6a2.8 2.8 0 0 0 0-5.6ZM9.3 6.5v3`,
  done: `${RING}M5.5 8.2l1.8 1.8 3.2-3.8`,
  crossed: `${RING}M6 6l4 4M10 6l-4 4`,
  paused: `${RING}M6.5 6v4M9.5 6v4`,
  clock: `${RING}M8 5v3l2 1.3`,
  stopped: `${RING}M3.9 12.1l8.2-8.2`,
  minus: `${RING}M5.5 8h5`,
  alert: "M8 2.3l6.2 11H1.8ZM8 6.8v2.7M8 11.4v.1",
  again: "M13.3 8A5.3 5.3 0 1 1 11.5 4L13 5.5M13.2 2.5v3.2H10",
  history: "M2.7 8A5.3 5.3 0 1 0 4.5 4L3 5.5M2.8 2.5v3.2H6M8 5.5v2.7l1.8 1",
  plus: "M8 3.5v9M3.5 8h9",
  close: "M4 4l8 8M12 4l-8 8",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  play: "M5 3.2v9.6L12.5 8Z",
  back: "M9.5 3.5L5 8l4.5 4.5",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9ZM10.4 10.4l3.1 3.1",
  theme: "M13.5 9.6A5.8 5.8 0 1 1 6.4 2.5a4.9 4.9 0 0 0 7.1 7.1Z",
  leave: "M6.5 2.5h-3v11h3M7 8h6.5M11 5.5L13.5 8 11 10.5",
  chat: "M2.5 3h11v8H7.5l-3 2.5V11h-2Z",
  file: "M3.5 2h6l3 3v9h-9ZM9.5 2v3h3",
  tool: "M3 4.5L6.5 8 3 11.5M8.5 12H13",
  list: "M3 4h10M3 8h10M3 12h6",
  download: "M8 2.5v8M4.8 7.5L8 10.7l3.2-3.2M3 13.5h10",
  down: "M8 3v10M4 9l4 4 4-4",
  chart: "M2.5 2.5v11h11M5 10l2.5-3 2 1.5L13 4.5",
};

export function Icon({ name }) {
  return html`
    <svg class="icon" data-name=${name} viewBox="0 0 16 16" aria-hidden="true"><path d=${PATHS[name]} /></svg>
  `;
}
