// Missions that start themselves.

import { path, send } from "../lib/api.js";
import { dateAndTime } from "../lib/format.js";
import { html } from "../lib/html.js";
import { usePages } from "../lib/live.js";
import { address } from "../lib/route.js";
import { mayOperate } from "../lib/session.js";
import { Action, ask, Button, Field, Tick } from "../parts/actions.js";
import { Awaited, Empty, Facts, More, Prose } from "../parts/blocks.js";
import { Badge } from "../parts/status.js";
import { MissionFields, readMission } from "./launch.js";

function askToAdd() {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  ask({
    title: "New schedule",
    fields: html`
      <div class="pair">
        <${Field}
          label="When"
          name="cron"
          required
          placeholder="30 6 * * MON-FRI"
          hint="Minute, hour, day, month and weekday, as in cron."
        />
        <${Field} label="Time zone" name="timezone" required value=${zone} />
      </div>
      <${MissionFields} />
      <${Tick} name="overlap" label="Start it even while the last one is still active" />
    `,
    confirm: "Add schedule",
    submit: ({ cron, timezone, overlap, ...values }, post) =>
      post("schedules", { cron, timezone, overlap: overlap ? "allow" : "skip", mission: readMission(values) }),
  });
}

export function Schedules() {
  const { items, error, showMore } = usePages("schedules", {}, { restMs: 1000 });
  return html`
    <main class="page" tabindex="0">
      <div class="schedules">
        <div class="section-head">
          <h1>Schedules</h1>
          <div class="tools">${mayOperate() && html`<${Button} icon="plus" onClick=${askToAdd}>New schedule<//>`}</div>
        </div>
        ${!items && html`<${Awaited} error=${error} />`}
        ${
          items?.length === 0 &&
          html`<${Empty} icon="clock" title="No schedules">A schedule starts the same mission at set times.<//>`
        }
        ${items?.map((schedule) => html`<${Schedule} key=${schedule.id} schedule=${schedule} />`)}
        <${More} onClick=${showMore} />
      </div>
    </main>
  `;
}

function Schedule({ schedule }) {
  const { id, cron, timezone, overlap, mission, owner, paused, next_at, last_mission_id, last_skipped_at } = schedule;
  const title = mission.title ?? mission.goal.trim().split("\n")[0].slice(0, 200);
  const facts = {
    When: html`<code>${cron}</code> in ${timezone}`,
    Next: next_at && dateAndTime(next_at),
    "Last started":
      last_mission_id &&
      html`<a href=${address({ mission: last_mission_id })}>${dateAndTime(schedule.last_fired_at)}</a>`,
    Skipped: last_skipped_at && `${dateAndTime(last_skipped_at)}: ${schedule.last_skip_reason}`,
    Goal: title !== mission.goal.trim() && html`<${Prose} text=${mission.goal} lines=${2} />`,
    Owner: owner,
    Agent: mission.agent,
    Overlap: overlap === "skip" ? "A time is skipped while the last mission is active" : "Allowed",
  };
  const [verb, icon, label] = paused ? ["resume", "play", "Resume"] : ["pause", "pause", "Pause"];
  const askToDelete = () =>
    ask({
      title: "Delete the schedule",
      text: `“${title}” is not started again. The missions that it has started stay.`,
      confirm: "Delete",
      look: "danger",
      submit: (_, post) => post(path("schedules", id), {}, "DELETE"),
    });
  return html`
    <div class="card" role="group" aria-label=${title}>
      <div class="row-facts">
        <strong class="clip">${title}</strong>
        <${Badge} status=${paused ? "paused" : "waiting"} />
      </div>
      <${Facts} facts=${facts} />
      ${
        mayOperate() &&
        html`
          <div class="tools">
            <${Action} icon=${icon} run=${() => send(path("schedules", id, verb))}>${label}<//>
            <${Button} onClick=${askToDelete}>Delete<//>
          </div>
        `
      }
    </div>
  `;
}
