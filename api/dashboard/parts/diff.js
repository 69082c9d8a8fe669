// Lines of a file, or of a change to one.

import { html, useMemo } from "../lib/html.js";
import { Exact, useFirst } from "./blocks.js";

const LOOKS = { "+": "added green", "-": "removed red", "@": "gap", "\\": "gap" };
const LINES_AT_FIRST = 150;

/** A line is `{ sign, text, before, after }`, where the last two are its numbers. */
export function linesOfHunks(hunks) {
  let [before, after] = [0, 0];
  return hunks
    .replace(/\n$/, "")
    .split("\n")
    .map((line) => {
      const sign = line[0];
      if (sign === "@") [before, after] = /^@@ -(\d+),\d+ \+(\d+)/.exec(line).slice(1).map(Number);
      if (sign === "@" || sign === "\\") return { sign, text: line };
      return { sign, text: line.slice(1), before: sign === "+" ? "" : before++, after: sign === "-" ? "" : after++ };
    });
}

export const signed = (sign, text) => (text ? text.split("\n").map((line) => ({ sign, text: line })) : []);

export function Lines({ lines, numbered = false }) {
  return html`
    <div class=${numbered ? "lines numbered" : "lines"}>
      ${lines.map(({ sign, text, before, after, isMarked }) => {
        const Text = { "+": "ins", "-": "del" }[sign] ?? "span";
        return html`
          <div class=${isMarked ? "marked amber" : LOOKS[sign]} data-before=${before} data-after=${after}>
            <${Text}><${Exact} text=${text} /><//>
          </div>
        `;
      })}
    </div>
  `;
}

export function Diff({ lines }) {
  const [first, more] = useFirst(lines, LINES_AT_FIRST);
  const drawn = useMemo(() => html`<${Lines} lines=${first} numbered />`, [lines, first.length]);
  return html`${drawn}${more}`;
}
