// Pause, resume, limits, cancel and continue.

import { credits, whole } from "../lib/format.js";
import { html } from "../lib/html.js";
import { address, go } from "../lib/route.js";
import { Action, ask, Button, Field, reasonField, Tick } from "../parts/actions.js";
import { RubricField } from "../parts/rubric-field.js";
import { isActive } from "../parts/status.js";
import { command, mayAct } from "./commands.js";

function writtenBudget({ budget, budget_credits }) {
  if (budget_credits) return `$${(budget_credits / 100).toFixed(2)}`;
  return budget ? whole(budget) : "none";
}

function askForLimits(mission) {
  const shown = { budget: writtenBudget(mission), max_iterations: String(mission.max_iterations) };
  async function submit({ resume, ...values }, post) {
    const changed = Object.entries(values).filter(([name, value]) => value.trim() !== shown[name]);
    const limits = { ...Object.fromEntries(changed), based_on: mission.version };
    const now = changed.length ? await command(mission, "budget")(limits, post) : mission;
    if (resume && now.pause_reason === "budget" && !now.budget_is_spent) await command(mission, "resume")({}, post);
  }
  ask({
    title: "Budget",
    text: `${whole(mission.tokens_used)} tokens and $${credits(mission.known_credits / 100)} are used so far.`,
    fields: html`
      <${Field}
        label="Tokens or money"
        name="budget"
        required
        value=${shown.budget}
        hint="Such as 2M or $5, or none for no ceiling."
      />
      <${Field} label="Most iterations" name="max_iterations" type="number" required value=${shown.max_iterations} />
      ${mission.pause_reason === "budget" && html`<${Tick} name="resume" label="Resume, if that is enough" />`}
    `,
    confirm: "Save",
    submit,
  });
}

export function askToCancel(mission) {
  const isProposal = mission.status === "proposed";
  const running = isProposal ? "" : " Running tasks finish, and go on spending, unless you interrupt them.";
  ask({
    title: "Cancel the mission",
    text: `“${mission.title}” ends for good.${running}`,
    fields: html`${reasonField()}${!isProposal && html`<${Tick} name="cascade" label="Interrupt running tasks" />`}`,
    confirm: "Cancel mission",
    look: "danger",
    submit: ({ reason, cascade }, post) => command(mission, "cancel")({ reason, cascade: Boolean(cascade) }, post),
  });
}

function askToContinue(mission) {
  const given = (values) => Object.entries(values).filter(([name, value]) => name === "goal" || value.trim());
  ask({
    title: "Continue the mission",
    text: `A new mission goes on from “${mission.title}”, with its files, checks and settings.`,
    fields: html`
      <${Field} label="Goal" name="goal" as="textarea" rows="3" required placeholder="What should be done next?" />
      <${RubricField} hint="Optional. It adds to the checks; criteria without one are not kept." />
      <${Field} label="Budget" name="budget" placeholder="As before: ${writtenBudget(mission)}" />
    `,
    confirm: "Continue",
    submit: (values, post) => command(mission, "continue")(Object.fromEntries(given(values)), post),
    then: ({ id }) => go(address({ view: "active", mission: id })),
  });
}

export function Controls({ mission }) {
  if (!mayAct(mission)) return null;
  if (!isActive(mission))
    return !mission.research && html`<${Button} icon="play" onClick=${() => askToContinue(mission)}>Continue<//>`;
  const [verb, icon, label] = mission.status === "paused" ? ["resume", "play", "Resume"] : ["pause", "pause", "Pause"];
  return html`
    ${mission.status !== "proposed" && html`<${Action} icon=${icon} run=${command(mission, verb)}>${label}<//>`}
    <${Button} onClick=${() => askForLimits(mission)}>Budget<//>
    <${Button} onClick=${() => askToCancel(mission)}>Cancel<//>
  `;
}
