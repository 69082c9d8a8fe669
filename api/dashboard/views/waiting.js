// All that waits for a person, across the workspace. Each list has its oldest first.

import { path, send } from "../lib/api.js";
import { html } from "../lib/html.js";
import { usePages } from "../lib/live.js";
import { address } from "../lib/route.js";
import { mayOperate } from "../lib/session.js";
import { Approval, useApprovals } from "../mission/approval.js";
import { Action } from "../parts/actions.js";
import { Ago, More, Problem, Prose, Section } from "../parts/blocks.js";
import { Icon } from "../parts/icon.js";
import { MissionBadge } from "../parts/status.js";

const PACE = { restMs: 300 };

export function Waiting() {
  const approvals = useApprovals(undefined, PACE);
  const proposed = usePages("missions", { status: "proposed", order: "oldest", limit: 10 }, PACE);
  const paused = usePages("missions", { status: "paused", order: "oldest", limit: 10 }, PACE);
  const parked = usePages("parked", { limit: 10 }, { restMs: 2000 });
  const lists = [
    [approvals, (approval) => html`<${Approval} key=${approval.id} approval=${approval} withMission />`],
    [proposed, missionLine],
    [paused, missionLine],
    [parked, parkedLine],
  ];
  return html`
    <${Section} title="Waiting for a person">
      ${lists.every(([list]) => list.items?.length === 0) && html`<p class="none muted">Nothing waits for you.</p>`}
      ${lists.map(
        ([list, line]) => html`
          <${Problem} error=${list.error} />
          ${list.items?.map(line)}
          <${More} onClick=${list.showMore} />
        `,
      )}
    <//>
    <${Stalls} />
  `;
}

function missionLine(mission) {
  return html`
    <a key=${mission.id} class="card current" href=${address({ mission: mission.id })}>
      <strong class="clip">${mission.title}</strong>
      <${MissionBadge} mission=${mission} />
    </a>
  `;
}

function parkedLine({ id, kind, error }) {
  return html`
    <div key=${id} class="card">
      <strong>The ${kind} ${id} was set aside, as handling it kept failing</strong>
      <${Prose} text=${error} lines=${2} code />
      ${
        mayOperate() &&
        html`<div class="tools"><${Action} run=${() => send(path("parked", id, "retry"))}>Retry<//></div>`
      }
    </div>
  `;
}

function Stalls() {
  const query = { kind: "stall", active: true, order: "oldest", limit: 10 };
  const { items: stalls = [], showMore } = usePages("notifications", query, { restMs: 1000 });
  return (
    stalls.length > 0 &&
    html`
      <${Section} title="Stall warnings">
        ${stalls.map(
          ({ id, mission_id, mission_title, time, text }) => html`
            <a key=${id} class="card" href=${address({ mission: mission_id, tab: "feed" })}>
              <span class="row-facts">
                <span class="mark amber"><${Icon} name="alert" /></span>
                <strong class="clip">${mission_title}</strong>
                <${Ago} time=${time} />
              </span>
              <span class="muted clip">${text}</span>
            </a>
          `,
        )}
        <${More} onClick=${showMore} />
      <//>
    `
  );
}
