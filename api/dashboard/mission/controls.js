// Pause, resume, limits and cancel.

import { whole } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Action, ask, Button, Field, reasonField, Tick } from "../parts/actions.js";
import { command, mayChange } from "./commands.js";

function writtenBudget({ budget, budget_credits }) {
  if (budget_credits) return `$${(budget_credits / 100).toFixed(2)}`;
  return budget ? whole(budget) : "none";
}

function askForLimits(mission) {
  ask({
    title: "Budget",
    text: `${whole(mission.tokens_used)} tokens are used so far.`,
    fields: html`
      <${Field}
        label="Tokens or money"
        name="budget"
        required
        value=${writtenBudget(mission)}
        hint="Such as 2M or $5, or none for no ceiling."
      />
      <${Field} label="Most iterations" name="max_iterations" type="number" required value=${mission.max_iterations} />
    `,
    confirm: "Save",
    submit: command(mission, "budget"),
  });
}

function askToCancel(mission) {
  ask({
    title: "Cancel the mission",
    text: `“${mission.title}” ends for good. Running tasks finish, unless you interrupt them.`,
    fields: html`
      ${reasonField()}
      <${Tick} name="cascade" label="Interrupt running tasks" />
    `,
    confirm: "Cancel mission",
    look: "danger",
    submit: ({ reason, cascade }) => command(mission, "cancel")({ reason, cascade: Boolean(cascade) }),
  });
}

export function Controls({ mission }) {
  if (!mayChange(mission)) return null;
  const [verb, icon, label] = mission.status === "paused" ? ["resume", "play", "Resume"] : ["pause", "pause", "Pause"];
  return html`
    ${mission.status !== "proposed" && html`<${Action} icon=${icon} run=${command(mission, verb)}>${label}<//>`}
    <${Button} onClick=${() => askForLimits(mission)}>Budget<//>
    <${Button} onClick=${() => askToCancel(mission)}>Cancel<//>
  `;
}
