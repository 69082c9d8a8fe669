// One row of a transcript.

import { path } from "../lib/api.js";
import { timeOfDay } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Fold, Prose } from "../parts/blocks.js";
import { Icon } from "../parts/icon.js";
import { useTarget } from "../parts/long.js";
import { Markdown, Picture } from "../parts/rich.js";
import { ToolInput } from "../parts/tool-input.js";
import { excerpt, hasCall } from "./rows.js";

const LABELS = { prompt: "Prompt", reply: "Model", output: "Output", tool_started: "Tool", tool_result: "Tool" };

/** `unanswered` is what is said of a call that has no result. */
export function Row({ row, mission, target, unanswered, opensMatches }) {
  const { entry, parts, found } = row;
  const isTarget = hasCall(row, target);
  const label = entry.data ? (LABELS[entry.kind] ?? "Note") : "Purged";
  function draw(part) {
    if (part.type === "said") return html`<${Markdown} text=${part.text} lines=${20} mission=${mission} />`;
    if (part.type === "thought")
      return html`<div class="muted"><${Prose} text="Thinking: ${part.text}" lines=${2} /></div>`;
    if (part.type === "output") return html`<${Prose} text=${part.text} lines=${20} code />`;
    if (part.type !== "call") return html`<${Prose} text=${part.text} lines=${part.type === "note" ? 12 : 4} />`;
    const startsOpen = part.id === target || Boolean(opensMatches && found && excerpt({ parts: [part] }, row.pattern));
    return html`<${Call} key=${`${part.id} ${startsOpen}`} ...${{ call: part, mission, startsOpen, unanswered }} />`;
  }
  return html`
    <div class=${isTarget ? "entry target" : "entry"} tabindex=${isTarget ? -1 : undefined} ref=${useTarget(isTarget)}>
      <span class="muted" title=${timeOfDay(entry.time)}>${label}</span>
      <div class="stack">
        ${found && html`<small class="prose">…${found[0]}<mark>${found[1]}</mark>${found[2]}…</small>`}
        ${parts.map(draw)}
      </div>
    </div>
  `;
}

/** The one text that says most about a call. A guest names files by their whole path, whose end would be cut off. */
function gistOf(input, { workdir }) {
  const gist = [input?.command, ...Object.values(input ?? {})].find((value) => typeof value === "string");
  return workdir && gist?.startsWith(`${workdir}/`) ? gist.slice(workdir.length + 1) : gist;
}

function Call({ call: { name, input, result }, mission, startsOpen, unanswered }) {
  const gist = gistOf(input, mission);
  const summary = html`
    <${Icon} name="tool" />
    <strong>${name}</strong>
    <code class="clip muted">${gist?.slice(0, 200)}</code>
    ${result?.is_error && html`<span class="red">Failed</span>`}
    ${!result && html`<span class="muted">${unanswered}</span>`}
  `;
  const body = () => html`
    ${input && html`<${ToolInput} tool=${name} input=${input} />`}
    ${result && html`<div><small>result</small><${Prose} text=${result.content} lines=${20} code /></div>`}
  `;
  return html`
    <${Fold} summary=${summary} body=${body} startsOpen=${startsOpen} />
    ${result?.media?.map(({ media_type }, index) => {
      const where = path("missions", mission.id, "entries", result.entry.session, result.entry.number, "media", index);
      return (
        media_type.startsWith("image/") && html`<${Picture} name=${gist ?? name} type=${media_type} where=${where} />`
      );
    })}
  `;
}
