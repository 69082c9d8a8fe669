// An artifact is shown as text or saved as a file. It is never rendered, whatever its type says.

import { path } from "../lib/api.js";
import { bytes } from "../lib/format.js";
import { html } from "../lib/html.js";
import { usePages } from "../lib/live.js";
import { Button } from "../parts/actions.js";
import { Awaited, Empty, More, Prose } from "../parts/blocks.js";
import { Icon } from "../parts/icon.js";

function save({ name, content, encoding }) {
  const data = encoding === "base64" ? Uint8Array.from(atob(content), (char) => char.charCodeAt(0)) : content;
  const href = URL.createObjectURL(new Blob([data], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

export function Artifacts({ mission }) {
  // They come with their content, so they are read again only when a task with some has ended.
  const makers = mission.tasks.filter(({ result }) => result?.artifacts.length).map(({ number }) => number);
  const { items, error, showMore } = usePages(
    path("missions", mission.id, "artifacts"),
    {},
    { subject: false, also: makers },
  );
  if (!items) return html`<${Awaited} error=${error} />`;
  if (!items.length)
    return html`<${Empty} icon="file" title="No artifacts">What tasks save with their results appears here.<//>`;
  return html`
    <div class="stack">
      ${items.map(
        (artifact) => html`
          <details class="fold" key=${`${artifact.iteration}/${artifact.task}/${artifact.name}`}>
            <summary>
              <${Icon} name="file" />
              <strong class="clip">${artifact.name}</strong>
              <span class="muted clip">${artifact.type} · ${artifact.task} · iteration ${artifact.iteration}</span>
              <span class="muted">${bytes(artifact.size)}</span>
            </summary>
            ${
              artifact.content === null
                ? html`<p class="muted">Its content is not stored.</p>`
                : html`
                    ${
                      artifact.encoding === "base64"
                        ? html`<p class="muted">It is not UTF-8 text.</p>`
                        : html`<${Prose} text=${artifact.content} lines=${40} code />`
                    }
                    <div><${Button} onClick=${() => save(artifact)}>Download<//></div>
                  `
            }
          </details>
        `,
      )}
      <${More} onClick=${showMore} />
    </div>
  `;
}
