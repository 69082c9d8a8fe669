// Lines of a file, or of a change to one.

import { html } from "../lib/html.js";
import { Exact, useFirst } from "./blocks.js";
import { inGroups, Lazy } from "./long.js";

const LOOKS = { "+": "added green", "-": "removed red", "@": "gap", "\\": "gap" };
const LINES_AT_FIRST = 300;
const LINES_A_GROUP = 30;
const LINE_HEIGHT = 18.6; // in pixels, if it does not wrap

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
  return html`
    <div class="diff">
      ${inGroups(first, LINES_A_GROUP).map((group) => {
        const draw = () => html`<${Lines} lines=${group} numbered />`;
        return html`<${Lazy} height=${group.length * LINE_HEIGHT} draw=${draw} version=${lines} isPlain />`;
      })}
    </div>
    ${more}
  `;
}
