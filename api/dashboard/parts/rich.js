// Markdown and images.

import { html, useLayoutEffect, useRef } from "../lib/html.js";
import { imageAt, imageOf } from "../lib/images.js";
import { useOnce } from "../lib/live.js";
import { store } from "../lib/store.js";
import { Awaited, useStart } from "./blocks.js";

const MOST_PARSED_CHARS = 300_000;

const parser = store(null);
let loading;

/** If it cannot be fetched, texts are shown as they were written, and the next one tries again. */
export const loadParser = () => (loading ??= import("../lib/markdown.js").then(parser.set, () => (loading = null)));

function elementsOf(text, markdown, mission) {
  try {
    if (markdown && text.length <= MOST_PARSED_CHARS)
      return markdown.toElements(text, mission && ((source) => imageOf(mission, source)));
  } catch {
    // Nesting can be too deep for the parser. The text is then shown as it was written.
  }
  return Object.assign(document.createElement("div"), { className: "prose", textContent: text });
}

/** With `mission`, the images that are its artifacts or files are shown. */
export function Markdown({ text, lines = 6, mission }) {
  const [shown, toggle] = useStart(text, lines);
  const [markdown, box] = [parser.use(), useRef(null)];
  useLayoutEffect(() => {
    loadParser();
    box.current.replaceChildren(elementsOf(shown, markdown, mission));
  }, [shown, markdown, mission?.purged]);
  return html`
    <div>
      <div class="markdown" ref=${box} />
      ${toggle}
    </div>
  `;
}

/** `version` tells apart the contents that one address has had. */
export function Picture({ name, type, where, query, version }) {
  const { data, error } = useOnce(JSON.stringify([where, query, version]), () => imageAt(type, where, query));
  return data ? html`<img class="picture" src=${data} alt=${name} />` : html`<${Awaited} error=${error} />`;
}
