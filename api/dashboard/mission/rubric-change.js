// A change of rubric, shown as a difference.

import { html } from "../lib/html.js";
import { mayAcceptRubric } from "../lib/session.js";
import { ask, Button, reasonField } from "../parts/actions.js";
import { Prose } from "../parts/blocks.js";
import { Callout, Decision } from "../parts/callout.js";
import { command, mayChange } from "./commands.js";
import { Check } from "./rubric.js";

const LINES = { kept: ["grey", ""], removed: ["red", "−"], added: ["green", "+"] };

/** Ids are only positions, so criteria are matched by what they say. */
function difference(before, after) {
  const content = ({ text, check }) => JSON.stringify([text, check]);
  const [old, fresh] = [before, after].map((rubric) => new Set(rubric.map(content)));
  const removed = before
    .map((each, at) => ({ ...each, at, change: "removed" }))
    .filter((each) => !fresh.has(content(each)));
  const others = after.map((each, at) => ({ ...each, at, change: old.has(content(each)) ? "kept" : "added" }));
  return [...removed, ...others].sort((a, b) => a.at - b.at);
}

export function Difference({ before, after }) {
  return html`
    <ul class="difference">
      ${difference(before, after).map(
        ({ text, check, change }) => html`
          <li class="${change} ${LINES[change][0]}">
            <span role="img" aria-label=${change}>${LINES[change][1]}</span>
            <div class="prose">
              ${text}
              <${Check} check=${check} />
            </div>
          </li>
        `,
      )}
    </ul>
  `;
}

export function RubricProposal({ mission }) {
  const { rubric, evidence, proposal_id } = mission.rubric_proposal;
  const reject = () =>
    ask({
      title: "Reject the rubric",
      text: `The mission then ends as ${mission.verdict.verdict}. To go on with the present rubric, resume it instead.`,
      fields: reasonField(),
      confirm: "Reject",
      look: "danger",
      submit: ({ reason }, post) => command(mission, "rubric", "reject")({ reason, proposal_id }, post),
    });
  const tools =
    mayChange(mission) &&
    html`
      ${
        mayAcceptRubric(mission) &&
        html`<${Decision} look="primary" run=${() => command(mission, "rubric", "accept")({ proposal_id })}>Accept<//>`
      }
      <${Button} onClick=${reject}>Reject<//>
      ${!mayAcceptRubric(mission) && html`<small>Only ${mission.owner} or an admin can accept it.</small>`}
    `;
  return html`
    <${Callout} icon="again" tone="violet" title="The evaluator proposes another rubric" tools=${tools}>
      <${Prose} text=${evidence} />
      <${Difference} before=${mission.rubric} after=${rubric} />
    <//>
  `;
}
