// What a tool is given, as it will run: a command as a command, and an edit as a diff. Nothing is left out.

import { json } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Exact } from "./blocks.js";
import { Lines, signed } from "./diff.js";

const EDITS = [
  ["old", "new"],
  ["old_string", "new_string"],
  ["oldString", "newString"],
  ["old_text", "new_text"],
];
const WRITERS = ["write_file", "edit_file", "write"]; // whose `content` is a whole file, as guests name them too
const DEEPEST = 4;

const isText = (value) => typeof value === "string";
const isRecord = (value) =>
  value != null && Object.getPrototypeOf(value) === Object.prototype && Object.keys(value).length > 0;
const editIn = (input) => EDITS.find((names) => names.every((name) => isText(input[name])));

/** Whether JSON would garble a text in it, or hide an edit. */
function needsParts(value) {
  if (isText(value)) return /["\\\n\t]/.test(value);
  return (Array.isArray(value) || isRecord(value)) && (editIn(value) || Object.values(value).some(needsParts));
}

function Value({ value, depth }) {
  if (!isText(value) && depth < DEEPEST && needsParts(value))
    return html`<${Fields} input=${value} depth=${depth + 1} />`;
  return html`<pre class="code">${isText(value) && value ? html`<${Exact} text=${value} />` : json(value)}</pre>`;
}

export function ToolInput({ tool, input }) {
  if (!isRecord(input)) return html`<${Value} value=${input} depth=${0} />`;
  return html`<${Fields} input=${input} isWriter=${WRITERS.includes(tool.toLowerCase())} depth=${0} />`;
}

/** Of a record, or of a list, whose items are numbered. */
function Fields({ input, isWriter, depth }) {
  const edit = editIn(input) ?? [];
  const fields = Object.entries(input)
    .filter(([name]) => !edit.includes(name))
    .map(([name, value]) =>
      isWriter && name === "content" && isText(value) && value
        ? ["whole content", html`<${Lines} lines=${signed("+", value)} />`]
        : [Array.isArray(input) ? `item ${Number(name) + 1}` : name, html`<${Value} value=${value} depth=${depth} />`],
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
