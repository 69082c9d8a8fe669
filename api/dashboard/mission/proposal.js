// A plan that waits to be launched, and the form that edits it.

import { path } from "../lib/api.js";
import { counted, credits } from "../lib/format.js";
import { html, useState } from "../lib/html.js";
import { ask, Button } from "../parts/actions.js";
import { Prose, Table, useFirst } from "../parts/blocks.js";
import { Callout, Decision } from "../parts/callout.js";
import { command, mayChange } from "./commands.js";
import { askToCancel } from "./controls.js";
import { readTask, TaskFields } from "./task-fields.js";

export function Proposal({ mission }) {
  const { agents, most_at_once, credits: estimate } = mission.proposal;
  const [tasks, more] = useFirst(mission.tasks, 20);
  const launch = (single_agent) => command(mission, "launch")({ single_agent, based_on: mission.version });
  const tools =
    mayChange(mission) &&
    html`
      <${Decision} about=${mission.proposal} look="primary" icon="play" run=${() => launch(false)}>Launch<//>
      <${Decision} run=${() => launch(true)}>Run as a single agent<//>
      <${Button} onClick=${() => askToEdit(mission)}>Edit<//>
      <${Button} onClick=${() => askToCancel(mission)}>Cancel<//>
    `;
  const note = `${counted(agents, "agent")} · at most ${most_at_once} at once · about ${credits(estimate)} credits`;
  return html`
    <${Callout} icon="dashed" tone="violet" title="Proposed plan" note=${note} tools=${tools}>
      <${Table} label="Proposed tasks" columns=${["Task", "Does", "After", "Workflow"]}>
        ${tasks.map(
          (task) => html`
            <tr key=${task.key}>
              <th scope="row"><span class="clip" title=${task.title}>${task.title}</span></th>
              <td class="grow"><${Prose} text=${task.run ?? task.prompt} lines=${2} /></td>
              <td>
                <span class="clip" title=${task.depends_on.join(", ")}>${task.depends_on.join(", ") || "–"}</span>
              </td>
              <td>${task.workflow ?? "–"}</td>
            </tr>
          `,
        )}
      <//>
      ${more}
    <//>
  `;
}

function askToEdit(mission) {
  // Rows are only ever added here. One that was removed has no fields in the form, and so is left out.
  const rows = [...mission.proposal.tasks];
  const read = (values) =>
    rows.flatMap((task, row) => (`${row}.key` in values ? [readTask(values, `${row}.`, task)] : []));
  ask({
    title: "Edit the plan",
    fields: html`<${PlanFields} rows=${rows} />`,
    confirm: "Save plan",
    submit: (values, post) =>
      post(path("missions", mission.id, "plan"), { tasks: read(values), based_on: mission.version }, "PUT"),
  });
}

function PlanFields({ rows }) {
  const [shown, setShown] = useState([...rows.keys()]);
  return html`
    ${shown.map(
      (row) => html`
        <fieldset key=${row} aria-label="Task ${row + 1}">
          <${TaskFields} prefix="${row}." task=${rows[row]} />
          <${Button}
            icon="close"
            look="quiet"
            label="Remove task"
            onClick=${() => setShown(shown.filter((other) => other !== row))}
          />
        </fieldset>
      `,
    )}
    <div><${Button} icon="plus" onClick=${() => setShown([...shown, rows.push({}) - 1])}>Add task<//></div>
  `;
}
