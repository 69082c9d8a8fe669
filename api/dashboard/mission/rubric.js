import { describeCheck } from "../lib/format.js";
import { html } from "../lib/html.js";
import { nearby } from "../lib/route.js";
import { Prose, useFirst } from "../parts/blocks.js";
import { Mark } from "../parts/status.js";

export function Check({ check }) {
  return check && html`<code class="check">${describeCheck(check)}</code>`;
}

export function TaskLinks({ keys }) {
  const [first, more] = useFirst(keys, 12);
  return html`
    <span class="chips">
      ${first.map((key) => html`<a class="chip clip" href=${nearby({ task: key })} title=${key}>${key}</a>`)}${more}
    </span>
  `;
}

function describePointer({ kind, name, lines, confirmed }) {
  return `${kind} ${name}${lines ? `:${lines.join("-")}` : ""}${confirmed ? "" : " (not found)"}`;
}

export const gradeOf = (graded) => (graded ? (graded.met ? "met" : "unmet") : "ungraded");

/** `grades` are a verdict's `criteria`. */
export function Checklist({ rubric, grades }) {
  return html`
    <ul class="checklist">
      ${rubric.map(({ id, text, check }) => {
        const graded = grades.find((each) => each.id === id);
        const shortfall = !graded?.met && graded?.output; // that of a metric repeats its check
        return html`
          <li key=${id}>
            <${Mark} status=${gradeOf(graded)} />
            <div>
              <${Prose} text=${text} lines=${4} />
              ${!(shortfall && check?.metric) && html`<${Check} check=${check} />`}
              ${shortfall && html`<${Prose} text=${shortfall} lines=${3} code />`}
              ${graded?.pointers?.map((pointer) => html`<code class="check">${describePointer(pointer)}</code>`)}
            </div>
            <${TaskLinks} keys=${graded?.evidence ?? []} />
          </li>
        `;
      })}
    </ul>
  `;
}
