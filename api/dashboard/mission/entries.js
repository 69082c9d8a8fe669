// A transcript's entries as rows. A tool's result is shown with its call.

import { path } from "../lib/api.js";
import { json, timeOfDay } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Fold, Prose } from "../parts/blocks.js";
import { Icon } from "../parts/icon.js";
import { useTarget } from "../parts/long.js";
import { Markdown, Picture } from "../parts/rich.js";
import { ToolInput } from "../parts/tool-input.js";

const LABELS = { prompt: "Prompt", reply: "Model", output: "Output", tool_started: "Tool", tool_result: "Tool" };

/** Of one session. A row is `{ entry, parts }`, and a part is `{ type, text }` or `{ type: "call", ... }`. */
export function rowsOf(entries) {
  const calls = new Map();
  function called({ id, name, input }) {
    calls.set(id, { type: "call", id, name, input });
    return calls.get(id);
  }
  function partsOfBlock(block, entry) {
    if (block.type === "tool_use" || block.type === "server_tool_use") return [called(block)];
    if (block.type === "text" && block.text) return [{ type: "said", text: block.text }];
    if (block.type === "thinking" && block.thinking) return [{ type: "thought", text: block.thinking }];
    const answered = calls.get(block.tool_use_id); // by a tool that the provider runs
    if (answered)
      answered.result = { entry, content: block.summary ?? "", is_error: Boolean(block.content.error_code) };
    return [];
  }
  function partsOf(entry) {
    const { kind, data } = entry;
    if (!data) return [{ type: "purged", text: "This entry's content was purged." }];
    if (kind === "reply") return data.content.flatMap((block) => partsOfBlock(block, entry));
    if (kind !== "tool_started" && kind !== "tool_result") return [{ type: kind, text: data.text ?? json(data) }];
    const parts = calls.has(data.id) ? [] : [called(data)];
    if (kind === "tool_result") calls.get(data.id).result = { ...data, entry };
    return parts;
  }
  return entries.map((entry) => ({ entry, parts: partsOf(entry) })).filter(({ parts }) => parts.length);
}

const textsIn = (value) => (typeof value === "object" && value ? Object.values(value).flatMap(textsIn) : [value ?? ""]);

/** The first match in a row as `[before, match, after]`, or null. */
export function excerpt({ parts }, pattern) {
  for (const text of parts.flatMap(({ text, name, input, result }) => textsIn([text, name, input, result?.content]))) {
    const { 0: match, index, input: whole } = pattern.exec(text) ?? {};
    if (match) return [whole.slice(Math.max(0, index - 60), index), match, whole.substr(index + match.length, 100)];
  }
  return null;
}

export const hasCall = ({ parts }, call) => Boolean(call) && parts.some(({ id }) => id === call);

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
    if (part.type !== "call") return html`<${Prose} text=${part.text} lines=${4} />`;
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

function Call({ call: { name, input, result }, mission, startsOpen, unanswered }) {
  const gist = Object.values(input ?? {}).find((value) => typeof value === "string");
  const summary = html`
    <${Icon} name="tool" />
    <strong>${name}</strong>
    <code class="clip muted">${gist?.slice(0, 200)}</code>
    ${result?.is_error && html`<span class="red">Failed</span>`}
    ${!result && html`<span class="muted">${unanswered}</span>`}
  `;
  const body = () => html`
    ${input && html`<${ToolInput} tool=${name} input=${input} />`}
    ${result && html`<${Prose} text=${result.content} lines=${20} code />`}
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
