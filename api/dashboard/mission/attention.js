// What a mission needs from a person.

import { counted } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Action, ask, Button } from "../parts/actions.js";
import { More, Problem, Prose } from "../parts/blocks.js";
import { Callout } from "../parts/callout.js";
import { isActive } from "../parts/status.js";
import { Approval, useApprovals } from "./approval.js";
import { command, mayAct, mayChange } from "./commands.js";
import { Proposal } from "./proposal.js";
import { inWords } from "./rubric.js";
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
  const isRaised = mission.pause_reason === "budget" && !mission.budget_is_spent;
  const pause = isRaised ? "The budget has been raised. Resume to go on" : PAUSES[mission.pause_reason];
  const { proposal, rubric_proposal, open_approvals, refused_hosts } = mission;
  return html`
    ${proposal && html`<${Proposal} mission=${mission} />`}
    ${rubric_proposal && html`<${RubricProposal} key=${rubric_proposal.proposal_id} mission=${mission} />`}
    ${
      pause &&
      html`
        <${Callout} icon="paused" tone="amber" title=${pause}>
          ${mission.pause_detail && html`<${Prose} text=${inWords(mission.pause_detail, mission.rubric)} />`}
        <//>
      `
    }
    ${open_approvals.length > 0 && !mission.replayed && html`<${Approvals} mission=${mission} />`}
    ${refused_hosts.length > 0 && isActive(mission) && html`<${RefusedHosts} mission=${mission} />`}
    ${mission.tasks_running > 0 && !isActive(mission) && html`<${StillRunning} mission=${mission} />`}
  `;
}

function Approvals({ mission }) {
  const { items = [], error, showMore } = useApprovals(mission.id, { subject: mission.id });
  return html`
    <${Problem} error=${error} />
    ${items.map((each) => html`<${Approval} key=${each.id} approval=${each} />`)}
    <${More} onClick=${showMore} />
  `;
}

function RefusedHosts({ mission }) {
  const mayAllow = mayChange(mission);
  const askToAllow = (host) =>
    ask({
      title: "Allow a host",
      text: `This mission's commands can then reach ${host}, and send it anything that they can read.`,
      confirm: "Allow",
      submit: (_, post) => command(mission, "hosts")({ host }, post),
    });
  return html`
    <${Callout} icon="stopped" tone="amber" title="The sandbox was refused these hosts">
      ${mission.refused_hosts.map(
        (host) => html`
          <div class="tools" key=${host}>
            <code class="prose">${host}</code>
            ${mayAllow && html`<${Button} label="Allow ${host}" onClick=${() => askToAllow(host)}>Allow<//>`}
          </div>
        `,
      )}
    <//>
  `;
}

/** Only a cancel leaves tasks running, and cancelling again with `cascade` stops them. */
function StillRunning({ mission }) {
  const stop = () => command(mission, "cancel")({ cascade: true });
  const tools =
    mayAct(mission) &&
    mission.status === "cancelled" &&
    html`<${Action} look="danger" run=${stop}>Stop running tasks<//>`;
  const titles = mission.tasks.filter(({ status }) => status === "running").map(({ title }) => title);
  const title = `${counted(mission.tasks_running, "task")} still running, and spending`;
  return html`
    <${Callout} icon="alert" tone="amber" title=${title} tools=${tools}><${Prose} text=${titles.join(", ")} /><//>
  `;
}
