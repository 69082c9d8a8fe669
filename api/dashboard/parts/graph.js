import { whole, words } from "../lib/format.js";
import { html, useMemo, useState } from "../lib/html.js";
import { moveAmongLinks } from "./arrows.js";
import { layOut } from "./layout.js";
import { Badge, StatusIcon, toneOf } from "./status.js";

const px = (value) => `${value}px`;
const joined = (edges) => edges.map((edge) => edge.path).join("");

function Node({ node, isFirst, layout: { dense, size, slots } }) {
  const { x, y } = slots.get(node.id);
  const state = [words(node.status), node.note].filter(Boolean).join(" · ");
  const style = { left: px(x), top: px(y - size.height / 2), width: px(size.width), height: px(size.height) };
  return html`
    <a
      class="node ${toneOf(node.status)}"
      style=${style}
      href=${node.href}
      data-id=${node.id}
      title="${node.label}: ${state}"
      tabindex=${dense && !isFirst ? -1 : undefined}
    >
      <${StatusIcon} status=${node.status} />
      ${
        !dense &&
        html`
          <span class="node-text">
            <strong>${node.label}</strong> <small>${state}</small>
          </span>
        `
      }
    </a>
  `;
}

/** `nodes` are `{ id, layer, needs, label, status, note, href }`. Pointing at one, or its focus, lights its edges. */
export function Graph({ nodes, label }) {
  const shape = useMemo(() => JSON.stringify(nodes.map(({ id, layer, needs }) => [id, layer, needs])), [nodes]);
  const layout = useMemo(() => layOut(nodes), [shape]);
  const edges = useMemo(() => joined(layout.edges), [layout]);
  const drawn = useMemo(() => {
    const first = nodes.find(({ href }) => href);
    return nodes.map((node) => html`<${Node} key=${node.id} node=${node} isFirst=${node === first} layout=${layout} />`);
  }, [nodes]);
  const [lit, setLit] = useState(null);
  const light = (event) => setLit(event.target.closest(".node")?.dataset.id);
  const counts = [...Map.groupBy(nodes, (node) => node.status)].sort(([a], [b]) => a.localeCompare(b));

  return html`
    <div class=${layout.dense ? "graph dense" : "graph"}>
      <div class="graph-view" role="group" aria-label=${label} tabindex="0" onPointerOver=${light} onFocusIn=${light}>
        <div
          class="graph-sheet"
          style=${{ width: px(layout.width), height: px(layout.height) }}
          onKeyDown=${moveAmongLinks}
        >
          <svg class="edges" aria-hidden="true"><path d=${edges} /></svg>
          <svg class="edges lit" aria-hidden="true">
            <path d=${joined(layout.edges.filter((edge) => edge.from === lit || edge.to === lit))} />
          </svg>
          ${drawn}
        </div>
      </div>
      ${
        layout.dense &&
        html`
          <div class="legend">
            ${counts.map(([status, { length }]) => html`<${Badge} status=${status} detail=${whole(length)} />`)}
            <span class="muted clip">${nodes.find((node) => node.id === lit)?.label}</span>
          </div>
        `
      }
    </div>
  `;
}
