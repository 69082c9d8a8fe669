import { path, send } from "../lib/api.js";
import { html } from "../lib/html.js";
import { usePages } from "../lib/live.js";
import { address } from "../lib/route.js";
import { mayOperate } from "../lib/session.js";
import { ask, Button, reasonField } from "../parts/actions.js";
import { Ago } from "../parts/blocks.js";
import { Callout, Decision } from "../parts/callout.js";
import { ToolInput } from "../parts/tool-input.js";

// A payload's numbers are kept as they were written: as JavaScript numbers, those past 2^53 would change.
const exactNumbers = (_, value, context) => (typeof value === "number" ? JSON.rawJSON(context.source) : value);

/** The open approvals of a mission, or of all. Oldest first, so that a new one never takes another's place. */
export function useApprovals(missionId, options) {
  const query = { mission_id: missionId, status: "pending", order: "oldest", limit: 20 };
  return usePages("approvals", query, { ...options, reviver: exactNumbers });
}

export function Approval({ approval, withMission }) {
  const { id, tool, task, payload, payload_hash, mission_id, mission_title, requested_at } = approval;
  const deny = () =>
    ask({
      title: `Deny ${tool}`,
      text: "The worker is told the reason.",
      fields: html`<${ToolInput} tool=${tool} input=${payload} />${reasonField()}`,
      confirm: "Deny",
      look: "danger",
      submit: (body, post) => post(path("approvals", id, "deny"), body),
    });
  const tools =
    mayOperate() &&
    html`
      <${Decision} look="primary" run=${() => send(path("approvals", id, "approve"))}>Approve<//>
      <${Button} onClick=${deny}>Deny<//>
    `;
  const note = html`
    ${task && `${task} · `}
    <${Ago} time=${requested_at} />
  `;
  return html`
    <${Callout} icon="alert" tone="amber" title="Approve ${tool}?" note=${note} tools=${tools}>
      ${withMission && html`<a class="clip" href=${address({ mission: mission_id })}>${mission_title}</a>`}
      <${ToolInput} tool=${tool} input=${payload} />
      <small class="clip" title=${payload_hash}>Payload hash ${payload_hash}</small>
    <//>
  `;
}
