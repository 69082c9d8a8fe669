import { request } from "../lib/api.js";
import { html } from "../lib/html.js";
import { address, go, route } from "../lib/route.js";
import { ask, Field, Tick } from "../parts/actions.js";
import { options, useNames } from "../parts/names.js";
import { RubricField } from "../parts/rubric-field.js";

const PRIORITIES = ["low", "standard", "high", "critical"];
const MOST_FILE_BYTES = 128 * 2 ** 20;

export function MissionFields() {
  const [agents, channels] = [useNames("agents"), useNames("channels")];
  const agent = route.get().agent ?? "default";
  return html`
    <${Field} label="Goal" name="goal" as="textarea" rows="3" required placeholder="What should be achieved?" />
    <${RubricField} hint="What must be true at the end, as a list. With none, one agent works until it delivers." />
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
  `;
}

/** What is left empty is not sent, so that the agent's defaults apply. */
export function readMission(values) {
  const spec = Object.fromEntries(Object.entries(values).filter(([name, value]) => name === "goal" || value.trim()));
  return { ...spec, kind: spec.rubric ? "mission" : "goal", propose: spec.propose ? true : undefined };
}

// A form that is sent again names the same uploads, so that it is the same command.
const uploaded = new WeakMap();

async function upload(files) {
  const large = files.find(({ size }) => size > MOST_FILE_BYTES);
  if (large) throw new Error(`${large.name} is over 128 MiB, which is the most that can be uploaded.`);
  if (new Set(files.map(({ name }) => name)).size < files.length) throw new Error("Two files have the same name.");
  for (const file of files) {
    if (!uploaded.has(file)) uploaded.set(file, (await (await request("POST", "files", { body: file })).json()).id);
  }
  return Object.fromEntries(files.map((file) => [file.name, uploaded.get(file)]));
}

export function askToLaunch() {
  ask({
    title: "New mission",
    anywhere: true,
    fields: html`
      <${MissionFields} />
      <${Field} label="Files" name="files" type="file" multiple hint="They are placed in the mission's directory." />
      <${Tick} name="propose" label="Show me the plan before anything runs" />
    `,
    confirm: "Launch",
    submit: async ({ files, ...values }, post) =>
      post("missions", { ...readMission(values), files: await upload(files) }),
    then: ({ id }) => go(address({ view: "active", mission: id })),
  });
}
