// Templates become elements and text nodes. Only `markdown.js` parses a string as markup.

import htm from "../vendor/htm/htm.js";
import { h } from "../vendor/preact/preact.js";

export { render } from "../vendor/preact/preact.js";
export * from "../vendor/preact/hooks.js";
export const html = htm.bind(h);
