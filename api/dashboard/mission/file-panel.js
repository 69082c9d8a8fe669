// A file that a verdict gives as evidence, as it was when it was judged.

import { getBlob, path } from "../lib/api.js";
import { html, useLayoutEffect, useRef, useState } from "../lib/html.js";
import { imageType } from "../lib/images.js";
import { useOnce } from "../lib/live.js";
import { nearby, replace } from "../lib/route.js";
import { Dialog } from "../parts/actions.js";
import { Awaited, More } from "../parts/blocks.js";
import { Lines } from "../parts/diff.js";
import { Picture } from "../parts/rich.js";

const AROUND = 200; // lines

export function FilePanel({ mission, place: { file, lines } }) {
  const where = path("missions", mission.id, "files", file);
  const query = { at: mission.verdict_version ?? mission.at };
  const type = imageType(file);
  return html`
    <${Dialog} title=${file} look="panel" onClose=${() => replace(nearby({ file: null, lines: null }))}>
      <div class="panel-body" tabindex="0">
        ${mission.verdict_version && html`<p class="muted">As it was at the latest verdict.</p>`}
        ${
          type && !lines
            ? html`<${Picture} name=${file} type=${type} where=${where} query=${query} />`
            : html`<${Text} where=${where} query=${query} marked=${lines} />`
        }
      </div>
    <//>
  `;
}

function Text({ where, query, marked }) {
  const read = async () => (await (await getBlob(where, query)).text()).replace(/\n$/, "").split("\n");
  const { data: all, error } = useOnce(JSON.stringify([where, query]), read);
  const [first = 0, last = first] = marked?.split("-").map(Number) ?? [];
  const [[before, after], setShown] = useState([AROUND, AROUND]);
  const box = useRef(null);
  useLayoutEffect(() => void box.current?.querySelector(".marked")?.scrollIntoView({ block: "center" }), [all, marked]);
  if (!all) return html`<${Awaited} error=${error} />`;

  const [start, end] = [Math.max(0, first - before), first + after];
  const lines = all.slice(start, end).map((text, index) => {
    const number = start + index + 1;
    return { text, after: number, isMarked: first <= number && number <= last };
  });
  return html`
    <div class="stack" ref=${box}>
      <${More} label="Show earlier lines" onClick=${start > 0 && (() => setShown([before * 3, after]))} />
      <${Lines} lines=${lines} numbered />
      <${More} label="Show later lines" onClick=${end < all.length && (() => setShown([before, after * 3]))} />
    </div>
  `;
}
