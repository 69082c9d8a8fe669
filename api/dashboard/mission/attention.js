// What a mission needs from a person.

import { html } from "../lib/html.js";
import { More, Prose } from "../parts/blocks.js";
import { Callout } from "../parts/callout.js";
import { Approval, useApprovals } from "./approval.js";
import { Proposal } from "./proposal.js";
import { RubricProposal } from "./rubric-change.js";

const PAUSES = {
  user: "Paused by a person",
  budget: "Paused: the budget is spent. Raise it, then resume",
  evaluator_unreadable: "Paused: the evaluator's answers could not be read",
  provider: "Paused: the model's provider refuses or keeps failing",
  stalled: "Paused: it is going in circles. Steer it, then resume",
  credits: "Paused: the workspace needs more credits",
  limit: "Paused: the workspace is at one of its limits",
};

export function Attention({ mission }) {
  const pause = PAUSES[mission.pause_reason];
  return html`
    ${mission.proposal && html`<${Proposal} mission=${mission} />`}
    ${mission.rubric_proposal && html`<${RubricProposal} mission=${mission} />`}
    ${
      pause &&
      html`
        <${Callout} icon="paused" tone="amber" title=${pause}>
          ${mission.pause_detail && html`<${Prose} text=${mission.pause_detail} />`}
        <//>
      `
    }
    ${mission.open_approvals.length > 0 && !mission.replayed && html`<${Approvals} mission=${mission} />`}
  `;
}

function Approvals({ mission }) {
  const { items = [], showMore } = useApprovals(mission.id, { subject: mission.id });
  return html`
    ${items.map((each) => html`<${Approval} key=${each.id} approval=${each} />`)}
    <${More} onClick=${showMore} />
  `;
}
