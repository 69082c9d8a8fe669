// What a tool is given, as it will run: a command as a command, and an edit as a diff. Nothing is left out.

import { json } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Exact } from "./blocks.js";
import { Lines, signed } from "./diff.js";

const EDITS = [
  ["old", "new"],
  ["old_string", "new_string"],
  ["oldString", "newString"],
];

const isText = (value) => typeof value === "string";
const isRecord = (value) =>
  value != null && Object.getPrototypeOf(value) === Object.prototype && Object.keys(value).length > 0;

function Value({ value }) {
  return html`<pre class="code">${isText(value) && value ? html`<${Exact} text=${value} />` : json(value)}</pre>`;
}

export function ToolInput({ tool, input }) {
  if (!isRecord(input)) return html`<${Value} value=${input} />`;
  const edit = EDITS.find((names) => names.every((name) => isText(input[name]))) ?? [];
  const fields = Object.entries(input)
    .filter(([name]) => !edit.includes(name))
    .map(([name, value]) =>
      tool === "write_file" && name === "content" && isText(value) && value
        ? ["whole content", html`<${Lines} lines=${signed("+", value)} />`]
        : [name, html`<${Value} value=${value} />`],
    );
  if (edit.length) {
    const lines = [...signed("-", input[edit[0]]), ...signed("+", input[edit[1]])];
    fields.push(["change", html`<${Lines} lines=${lines} />`]);
  }
  return html`
    <dl class="tool-input">
      ${fields.map(
        ([name, shown]) =>
          html`<dt><${Exact} text=${name} /></dt>
            <dd>${shown}</dd>`,
      )}
    </dl>
  `;
}
