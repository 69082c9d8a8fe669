// One task in full, at the side of the page.

import { cost, dateAndTime, json, short } from "../lib/format.js";
import { html } from "../lib/html.js";
import { atTask, inTab, replace } from "../lib/route.js";
import { ask, Button, Dialog, Field, reasonField } from "../parts/actions.js";
import { Facts, Prose, Section } from "../parts/blocks.js";
import { Markdown } from "../parts/rich.js";
import { isOpen } from "../parts/status.js";
import { command, mayAct, mayChange } from "./commands.js";
import { TaskLinks } from "./rubric.js";
import { namer, TaskBadge } from "./tasks.js";
import { TaskTranscript } from "./transcript.js";

/** With its number, so that a later task with the same key is never the one that is acted on. */
const commandOn = (mission, task, verb) => (values, post) =>
  command(mission, "tasks", task.key, verb)({ ...values, number: task.number }, post);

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
    submit: commandOn(mission, task, "redirect"),
  });
}

function askToStop(mission, task) {
  ask({
    title: `Stop ${task.key}`,
    text: "The tasks that depend on it are skipped.",
    fields: reasonField(),
    confirm: "Stop task",
    look: "danger",
    submit: commandOn(mission, task, "stop"),
  });
}

export function TaskPanel({ mission, task }) {
  const { summary, metrics = {}, artifacts = [], citations = [] } = task.result ?? {};
  const maySteer = isOpen(task) && mayChange(mission);
  const mayStop = maySteer || (task.status === "running" && mayAct(mission)); // it can outlast its mission
  const tools = html`
    ${maySteer && html`<${Button} onClick=${() => askToRedirect(mission, task)}>Redirect<//>`}
    ${mayStop && html`<${Button} onClick=${() => askToStop(mission, task)}>Stop<//>`}
  `;
  const needs = task.needs.map((number) => mission.everyTask[number - 1]);
  const facts = {
    State: html`<${TaskBadge} task=${task} />`,
    Key: html`<code>${task.key}</code>`,
    Worker: [task.worker, task.workflow].filter(Boolean).join(" · "),
    Iteration: task.iteration,
    "Depends on": needs.length > 0 && html`<${TaskLinks} tasks=${needs} />`,
    "Waits for": task.waiting_for,
    Until: task.waiting_until && dateAndTime(task.waiting_until),
    Spend: `${short(task.tokens)} tokens · ${cost(task)} credits`,
    Files: mission.files_version > 0 && html`<a href=${inTab("changes", { of: task.number })}>What it changed</a>`,
    Artifacts:
      artifacts.length > 0 &&
      html`<a href=${inTab("artifacts", { at: null })}>${artifacts.map(({ name }) => name).join(", ")}</a>`,
  };
  const text = (title, said, code) =>
    said && html`<${Section} title=${title}><${Prose} text=${said} code=${code} /><//>`;
  return html`
    <${Dialog} title=${namer(mission)(task)} look="panel" tools=${tools} onClose=${() => replace(atTask(null))}>
      <div class="panel-body" tabindex="0">
        <${Facts} facts=${facts} />
        ${text("Prompt", task.prompt)}
        ${text("Command", task.run, true)}
        ${text("Directives", task.directives.join("\n\n"))}
        ${text("Error", task.error, true)}
        ${
          summary &&
          html`<${Section} title="Result"><${Markdown} text=${summary} lines=${16} mission=${mission} /><//>`
        }
        ${text("Metrics", Object.keys(metrics).length > 0 && json(metrics), true)}
        ${text("Citations", citations.length > 0 && json(citations), true)}
        ${text("Cited, but not seen to be fetched", task.unverified_citations.join("\n"), true)}
        ${
          !mission.replayed &&
          html`<${Section} title="Task transcript"><${TaskTranscript} mission=${mission} task=${task} /><//>`
        }
      </div>
    <//>
  `;
}
