import { path } from "../lib/api.js";
import { dateAndTime, timeOfDay } from "../lib/format.js";
import { html, useState } from "../lib/html.js";
import { useTail } from "../lib/live.js";
import { atTask, inTab } from "../lib/route.js";
import { Awaited, More, useFirst } from "../parts/blocks.js";
import { Icon } from "../parts/icon.js";
import { inWords } from "./rubric.js";

const EVENTS_AT_FIRST = 2000;
const MILESTONES = ["MissionStarted", "IterationStarted", "VerdictRecorded", "MissionEnded"];

/** Newest first. Of a long mission, only the end is read until more is asked for. */
export function Feed({ mission }) {
  const [after, setAfter] = useState(Math.max(0, mission.version - EVENTS_AT_FIRST));
  const readEarlier = () => setAfter(Math.max(0, Math.min(after, mission.version) - 5 * EVENTS_AT_FIRST));
  const { items, error } = useTail(path("missions", mission.id, "feed"), mission.id, after);
  const [lines, more] = useFirst(items?.filter(({ version }) => version <= mission.version).reverse() ?? [], 200);
  if (!items) return html`<${Awaited} error=${error} />`;
  const nextAmendment = (time) => mission.amendments.find(({ at }) => new Date(time) <= new Date(at));
  const worded = (line) => ({ ...line, text: inWords(line.text, nextAmendment(line.time)?.before ?? mission.rubric) });
  return html`
    <ol class="feed">
      ${lines.map((line) => html`<${Line} key=${line.version} ...${worded(line)} />`)}
    </ol>
    ${more || (after > 0 && html`<${More} label="Show earlier" onClick=${readEarlier} />`)}
  `;
}

function Line({ version, time, type, text, task, task_number, priority }) {
  const warning = priority === "high";
  return html`
    <li class=${warning ? "warning amber" : MILESTONES.includes(type) ? "milestone" : ""}>
      <a class="muted" href=${inTab(null, { at: version })} title="Replay from ${dateAndTime(time)}">
        ${timeOfDay(time)}
      </a>
      ${warning ? html`<${Icon} name="alert" />` : html`<span class="bullet" />`}
      ${
        task
          ? html`<a class="prose" href=${atTask(task_number, task)}>${text}</a>`
          : html`<span class="prose">${text}</span>`
      }
    </li>
  `;
}
