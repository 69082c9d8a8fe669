// A mission's tasks, as a graph and as a table.

import { cost, duration, percent, secondsBetween, whole } from "../lib/format.js";
import { html, useMemo, useState } from "../lib/html.js";
import { atTask } from "../lib/route.js";
import { ask, Button } from "../parts/actions.js";
import { SearchBox, Section, Table, useFirst } from "../parts/blocks.js";
import { Graph } from "../parts/graph.js";
import { Badge, taskStatus } from "../parts/status.js";
import { command, mayChange } from "./commands.js";
import { readTask, TaskFields } from "./task-fields.js";

const ROWS = 25;

function noteOn({ status, progress, attempts, degraded }) {
  if (status === "running" && progress != null) return `${Math.round(progress)}%`;
  return degraded ? "degraded" : attempts > 1 && `attempt ${attempts}`;
}

export function TaskBadge({ task }) {
  return html`<${Badge} status=${taskStatus(task)} detail=${noteOn(task)} />`;
}

/** A task's title, with its number where another task has had the same key. */
export function namer({ everyTask }) {
  const byKey = Map.groupBy(everyTask, ({ key }) => key);
  return ({ key, title, number }) => (byKey.get(key).length > 1 ? `${title} #${number}` : title);
}

/** The newest task of each key, and any earlier one that those depend on. */
function nodesOf(mission) {
  const nameOf = namer(mission);
  const shown = new Set(mission.tasks.flatMap(({ number, needs }) => [number, ...needs]));
  return mission.everyTask
    .filter(({ number }) => shown.has(number))
    .map((task) => ({
      id: String(task.number),
      layer: task.layer,
      needs: task.needs.map(String),
      label: nameOf(task),
      status: taskStatus(task),
      note: noteOn(task),
      href: atTask(task.number),
    }));
}

function askToAdd(mission) {
  const submit = (values, post) => command(mission, "tasks")(readTask(values), post);
  ask({
    title: "Add a task",
    fields: html`<${TaskFields} />`,
    confirm: "Add task",
    submit,
  });
}

export function Tasks({ mission }) {
  const tasks = mission.everyTask;
  const nodes = useMemo(() => nodesOf(mission), [tasks, atTask(1)]);
  const mayAdd = mayChange(mission) && mission.kind !== "goal";
  const tools = mayAdd && html`<${Button} icon="plus" look="quiet" onClick=${() => askToAdd(mission)}>Add task<//>`;
  return html`
    <${Section} title="Tasks" note=${tasks.length > 0 && whole(tasks.length)} tools=${tools}>
      ${
        tasks.length
          ? html`
              <${Graph} nodes=${nodes} label="Task graph" />
              ${!mission.proposal && html`<${TaskTable} mission=${mission} />`}
            `
          : html`
              <p class="none muted">
                ${mission.result ? "It ended with no tasks." : "Tasks appear here once they are planned."}
              </p>
            `
      }
    <//>
  `;
}

function TaskTable({ mission }) {
  const [tasks, nameOf] = [mission.everyTask, namer(mission)];
  const [wanted, setWanted] = useState("");
  const matches = (task) =>
    `${task.key} ${task.title} ${taskStatus(task)}`.toLowerCase().includes(wanted.toLowerCase());
  const [rows, more] = useFirst(tasks.filter(matches), ROWS);
  return html`
    ${
      (tasks.length > ROWS || wanted) &&
      html`<${SearchBox} label="Find a task by name or state" value=${wanted} onChange=${setWanted} />`
    }
    <${Table} label="Task results" columns=${["Task", "State", "Summary", "Time", "Quality", "Credits"]}>
      ${rows.map(
        (task) => html`
          <tr key=${task.number}>
            <th scope="row">
              <a class="clip" href=${atTask(task.number)} title=${task.title}>${nameOf(task)}</a>
            </th>
            <td><${TaskBadge} task=${task} /></td>
            <td class="grow muted">
              <span class="clip">${(task.result?.summary ?? task.waiting_for ?? task.error)?.slice(0, 300)}</span>
            </td>
            <td>${duration(secondsBetween(task.started_at, task.ended_at))}</td>
            <td>${percent(task.quality)}</td>
            <td>${cost(task)}</td>
          </tr>
        `,
      )}
    <//>
    ${more}
  `;
}
