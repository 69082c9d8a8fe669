// One task in full, at the side of the page.

import { credits, dateAndTime, json, short } from "../lib/format.js";
import { html } from "../lib/html.js";
import { nearby, replace } from "../lib/route.js";
import { ask, Button, Dialog, Field, reasonField } from "../parts/actions.js";
import { Facts, Prose, Section } from "../parts/blocks.js";
import { isOpen } from "../parts/status.js";
import { command, mayChange } from "./commands.js";
import { TaskLinks } from "./rubric.js";
import { TaskBadge } from "./tasks.js";
import { Transcript } from "./transcript.js";

function askToRedirect(mission, task) {
  ask({
    title: `Redirect ${task.key}`,
    fields: html`
      <${Field}
        label="Directive"
        name="directive"
        as="textarea"
        rows="4"
        required
        hint="It applies at the task's next checkpoint."
      />
    `,
    confirm: "Redirect",
    submit: command(mission, "tasks", task.key, "redirect"),
  });
}

function askToStop(mission, task) {
  ask({
    title: `Stop ${task.key}`,
    text: "The tasks that depend on it are skipped.",
    fields: reasonField(),
    confirm: "Stop task",
    look: "danger",
    submit: command(mission, "tasks", task.key, "stop"),
  });
}

export function TaskPanel({ mission, task }) {
  const { summary, metrics = {}, artifacts = [], citations = [] } = task.result ?? {};
  const tools =
    isOpen(task) &&
    mayChange(mission) &&
    html`
      <${Button} onClick=${() => askToRedirect(mission, task)}>Redirect<//>
      <${Button} onClick=${() => askToStop(mission, task)}>Stop<//>
    `;
  const facts = {
    State: html`<${TaskBadge} task=${task} />`,
    Key: html`<code>${task.key}</code>`,
    Worker: [task.worker, task.workflow].filter(Boolean).join(" · "),
    Iteration: task.iteration,
    "Depends on": task.depends_on.length > 0 && html`<${TaskLinks} keys=${task.depends_on} />`,
    "Waits for": task.waiting_for,
    Until: task.waiting_until && dateAndTime(task.waiting_until),
    Spend: `${short(task.tokens)} tokens · ${credits(task.credits)} credits`,
    Artifacts:
      artifacts.length > 0 &&
      html`
        <a href=${nearby({ tab: "artifacts", task: null, at: null })}>
          ${artifacts.map(({ name }) => name).join(", ")}
        </a>
      `,
  };
  const text = (title, said, code) =>
    said && html`<${Section} title=${title}><${Prose} text=${said} code=${code} /><//>`;
  return html`
    <${Dialog} title=${task.title} look="panel" tools=${tools} onClose=${() => replace(nearby({ task: null }))}>
      <div class="panel-body" tabindex="0">
        <${Facts} facts=${facts} />
        ${text("Prompt", task.prompt)}
      ${text("Command", task.run, true)}
        ${text("Directives", task.directives.join("\n\n"))}
      ${text("Error", task.error, true)}
        ${text("Result", summary)}
      ${text("Metrics", Object.keys(metrics).length > 0 && json(metrics), true)}
        ${text("Citations", citations.length > 0 && json(citations), true)}
        ${text("Cited, but not seen to be fetched", task.unverified_citations.join("\n"), true)}
        ${
          !mission.replayed &&
          html`<${Section} title="Task transcript"><${Transcript} mission=${mission} task=${task} /><//>`
        }
      </div>
    <//>
  `;
}
