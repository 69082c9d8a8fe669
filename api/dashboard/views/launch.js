import { send } from "../lib/api.js";
import { html } from "../lib/html.js";
import { address, go, route } from "../lib/route.js";
import { ask, Field, Tick } from "../parts/actions.js";
import { options, useNames } from "../parts/names.js";

const PRIORITIES = ["low", "standard", "high", "critical"];

function Fields() {
  const [agents, channels] = [useNames("agents"), useNames("channels")];
  const agent = route.get().agent ?? "default";
  return html`
    <${Field} label="Goal" name="goal" as="textarea" rows="3" required placeholder="What should be achieved?" />
    <${Field}
      label="Rubric"
      name="rubric"
      as="textarea"
      rows="4"
      placeholder=${"- The tests pass\n- The summary names the root cause"}
      hint="What must be true at the end, as a list. With none, one agent works until it delivers."
    />
    <div class="pair">
      <${Field} label="Agent" name="agent" as="select">${options(new Set([agent, ...agents]))}<//>
      <${Field} label="Priority" name="priority" as="select">
        <option value="">The agent's default</option>
        ${options(PRIORITIES)}
      <//>
      <${Field} label="Budget" name="budget" placeholder="Such as 2M (tokens) or $5" />
      <${Field} label="Channel" name="notify" as="select">
        <option value="">The agent's default</option>
        ${options(channels)}
      <//>
    </div>
    <${Tick} name="propose" label="Show me the plan before anything runs" />
  `;
}

/** What is left empty is not sent, so that the agent's defaults apply. */
async function launch(values) {
  const spec = Object.fromEntries(Object.entries(values).filter(([name, value]) => name === "goal" || value.trim()));
  const kind = spec.rubric ? "mission" : "goal";
  const mission = await send("missions", { ...spec, kind, propose: spec.propose ? true : undefined });
  go(address({ view: "active", mission: mission.id }));
}

export function askToLaunch() {
  ask({
    title: "New mission",
    fields: html`<${Fields} />`,
    confirm: "Launch",
    submit: launch,
  });
}
