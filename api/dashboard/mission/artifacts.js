// An artifact is shown as Markdown, as an image or as text. HTML is never rendered, whatever its type says.

import { download, getBlob, path } from "../lib/api.js";
import { bytes } from "../lib/format.js";
import { html } from "../lib/html.js";
import { imageType, MOST_IMAGE_BYTES } from "../lib/images.js";
import { useOnce } from "../lib/live.js";
import { Action } from "../parts/actions.js";
import { Awaited, Empty, Fold, Prose, useFirst } from "../parts/blocks.js";
import { Icon } from "../parts/icon.js";
import { Markdown, Picture } from "../parts/rich.js";

const MOST_TEXT_BYTES = 2e6;

const isMarkdown = ({ name, type }) => /\.(md|markdown)$/i.test(name) || (type === "report" && !/\.\w+$/.test(name));

export function Artifacts({ mission }) {
  const every = mission.everyTask.flatMap((task) => task.result?.artifacts.map((each) => [task, each]) ?? []);
  const [artifacts, more] = useFirst(every, 100);
  if (!every.length)
    return html`<${Empty} icon="file" title="No artifacts">What tasks save with their results appears here.<//>`;
  return html`
    <div class="stack">
      ${artifacts.map(([task, artifact]) => {
        const summary = html`
          <${Icon} name="file" />
          <strong class="clip">${artifact.name}</strong>
          <span class="muted clip">${artifact.type} · ${task.key} · iteration ${task.iteration}</span>
          <span class="muted">${bytes(artifact.size)}</span>
        `;
        const body = () => html`<${Artifact} mission=${mission} artifact=${artifact} />`;
        const key = `${task.number} ${task.result.artifacts.indexOf(artifact)}`;
        return html`<${Fold} key=${key} summary=${summary} body=${body} />`;
      })}
      ${more}
    </div>
  `;
}

function Artifact({ mission, artifact }) {
  if (mission.purged) return html`<p class="muted">Its content was purged.</p>`;
  const { name, sha256, size, encoding } = artifact;
  const [where, type] = [path("missions", mission.id, "artifacts", sha256), imageType(name)];
  function content() {
    if (size > (type ? MOST_IMAGE_BYTES : MOST_TEXT_BYTES)) return html`<p class="muted">It is too large to show.</p>`;
    if (type) return html`<${Picture} name=${name} type=${type} where=${where} />`;
    if (encoding === "base64") return html`<p class="muted">It is not UTF-8 text.</p>`;
    return html`<${Text} mission=${mission} artifact=${artifact} where=${where} />`;
  }
  return html`
    ${content()}
    <div><${Action} icon="download" run=${() => download(name, where)}>Download<//></div>
  `;
}

function Text({ mission, artifact, where }) {
  const { data: text, error } = useOnce(where, async () => (await getBlob(where)).text());
  if (text === undefined) return html`<${Awaited} error=${error} />`;
  return isMarkdown(artifact)
    ? html`<${Markdown} text=${text} lines=${200} mission=${mission} />`
    : html`<${Prose} text=${text} lines=${40} code />`;
}
