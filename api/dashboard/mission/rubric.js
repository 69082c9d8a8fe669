import { describeCheck } from "../lib/format.js";
import { html } from "../lib/html.js";
import { atTask, inTab, nearby } from "../lib/route.js";
import { Prose, useFirst } from "../parts/blocks.js";
import { Mark } from "../parts/status.js";

export function Check({ check }) {
  return check && html`<code class="check">${describeCheck(check)}</code>`;
}

/** `tasks` are `{ key, number }`. A key that names no task has no number, and is no link. */
export function TaskLinks({ tasks }) {
  const [first, more] = useFirst(tasks, 12);
  return html`
    <span class="chips">
      ${first.map(
        ({ key, number }) => html`<a class="chip clip" href=${number && atTask(number)} title=${key}>${key}</a>`,
      )}
      ${more}
    </span>
  `;
}

function Pointer({ pointer: { kind, name, lines, confirmed }, verdict }) {
  const words = `${kind} ${name}${lines ? `:${lines.join("-")}` : ""}`;
  if (!confirmed) return html`<code class="check">${words} (not found)</code>`;
  const targets = {
    file: nearby({ file: name, lines: lines?.join("-") }),
    test: inTab("changes", { test: name }),
    command: inTab("transcript", { job: verdict.job, find: name, at: null }),
  };
  return html`<a class="check" href=${targets[kind]}>${words}</a>`;
}

export const gradeOf = (graded) => (graded ? (graded.met ? "met" : "unmet") : "ungraded");

export function Checklist({ mission: { rubric, verdict, evidence_tasks } }) {
  const numbers = new Map(Object.entries(evidence_tasks));
  return html`
    <ul class="checklist">
      ${rubric.map(({ id, text, check }) => {
        const graded = verdict?.criteria.find((each) => each.id === id);
        const shortfall = !graded?.met && graded?.output; // that of a metric repeats its check
        const results = graded && check?.run && (graded.tests?.tally || "Its output");
        return html`
          <li key=${id}>
            <${Mark} status=${gradeOf(graded)} />
            <div>
              <${Prose} text=${text} lines=${4} />
              ${!(shortfall && check?.metric) && html`<${Check} check=${check} />`}
              ${shortfall && html`<${Prose} text=${shortfall} lines=${3} code />`}
              ${results && html`<a class="check" href=${inTab("changes", { check: id })}>${results}</a>`}
              ${graded?.pointers.map((pointer) => html`<${Pointer} pointer=${pointer} verdict=${verdict} />`)}
            </div>
            <${TaskLinks} tasks=${(graded?.evidence ?? []).map((key) => ({ key, number: numbers.get(key) }))} />
          </li>
        `;
      })}
    </ul>
  `;
}

const NAMED_CRITERIA = /\b(?:[Cc]heck|[Cc]riterion) c\d+\b(?! \()|\bcriteria \(c\d+(?:, c\d+)*\)/g;

/** A verdict's sentences name criteria by id, as in "check c1 fails" or "criteria (c1, c2)". This adds what each says. */
export function inWords(text, rubric) {
  function withWords(id) {
    const said = rubric.find((each) => each.id === id)?.text.replace(/\s+/g, " ");
    return said ? `${id} (${said.length > 200 ? `${said.slice(0, 200)}…` : said})` : id;
  }
  return text.replace(NAMED_CRITERIA, (named) => named.replace(/c\d+/g, withWords));
}
