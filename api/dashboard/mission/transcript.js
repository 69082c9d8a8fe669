// What workers, the planner and the evaluator were told, said and ran.

import { path } from "../lib/api.js";
import { json, timeOfDay } from "../lib/format.js";
import { html } from "../lib/html.js";
import { usePages } from "../lib/live.js";
import { useNow } from "../lib/store.js";
import { Awaited, Empty, More, Prose } from "../parts/blocks.js";
import { Icon } from "../parts/icon.js";

const POLL_MS = 2000;

export function Transcript({ mission, task }) {
  const where = path("missions", mission.id, ...(task ? ["tasks", task.key] : []), "transcript");
  // Entries are not in the event stream, so they are asked for while a job runs.
  const beat = Math.floor(useNow() / POLL_MS);
  const running = task ? task.status === "running" : mission.jobs_running.length > 0;
  const { items, error, showMore } = usePages(where, {}, { subject: mission.id, also: running && beat, restMs: 500 });
  if (!items) return html`<${Awaited} error=${error} />`;
  if (!items.length) {
    const why = "Models and shell commands leave one as they work. External workers keep their own.";
    return task ? html`<p class="none muted">${why}</p>` : html`<${Empty} icon="tool" title="No transcript">${why}<//>`;
  }
  return html`
    ${[...Map.groupBy(items, ({ session }) => session)].map(
      ([session, entries]) => html`
        <div class="session" key=${session}>
          ${
            !task &&
            html`
              <h2>
                ${entries[0].task ?? session}
                <span class="muted">${entries[0].task && session}</span>
              </h2>
            `
          }
          <ol class="entries">
            ${linesOf(entries)}
          </ol>
        </div>
      `,
    )}
    <${More} onClick=${showMore} />
  `;
}

function line(label, time, content) {
  return html`
    <li>
      <span class="muted" title=${timeOfDay(time)}>${label}</span>
      <div class="stack">${content}</div>
    </li>
  `;
}

/** A tool's result is shown with its call, unless that is in a part of the session that was not read. */
function linesOf(entries) {
  const readable = entries.filter(({ data }) => data);
  const results = new Map(readable.filter(({ kind }) => kind === "tool_result").map(({ data }) => [data.id, data]));
  for (const part of readable.flatMap(({ kind, data }) => (kind === "reply" ? data.content : []))) {
    if (part.tool_use_id) results.set(part.tool_use_id, { content: part.summary, is_error: !!part.content.error_code });
  }
  const shown = new Set();
  function call({ id, name, input }) {
    if (shown.has(id)) return null;
    shown.add(id);
    return html`<${ToolCall} name=${name} input=${input} result=${results.get(id)} />`;
  }
  function block(part) {
    if (part.type === "tool_use" || part.type === "server_tool_use") return call(part);
    if (part.type === "thinking") return html`<div class="muted"><${Prose} text=${part.thinking} lines=${2} /></div>`;
    return part.type === "text" && html`<${Prose} text=${part.text} lines=${12} />`;
  }
  return entries.map(({ kind, data, time }) => {
    if (!data) return line("Purged", time, html`<span class="muted">This entry's content was purged.</span>`);
    if (kind === "reply") return line("Model", time, data.content.map(block));
    if (kind === "tool_started" || kind === "tool_result") return !shown.has(data.id) && line("Tool", time, call(data));
    const [label, lines] = { prompt: ["Prompt", 4], output: ["Output", 20] }[kind] ?? ["Note", 4];
    return line(
      label,
      time,
      html`<${Prose} text=${data.text ?? json(data)} lines=${lines} code=${kind === "output"} />`,
    );
  });
}

function ToolCall({ name, input = {}, result }) {
  const state = result
    ? result.is_error && html`<span class="red">Failed</span>`
    : html`<span class="muted">No result yet</span>`;
  return html`
    <details class="fold">
      <summary>
        <${Icon} name="tool" />
        <strong>${name}</strong>
        <code class="clip muted">
          ${Object.values(input)
            .find((value) => typeof value === "string")
            ?.slice(0, 200)}
        </code>
        ${state}
      </summary>
      <${Prose} text=${json(input)} lines=${20} code />
      ${result && html`<${Prose} text=${result.content} lines=${20} code />`}
    </details>
  `;
}
