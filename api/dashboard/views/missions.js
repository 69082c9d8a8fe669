// The list of missions on the left, and the selected one on the right.

import { html, useLayoutEffect, useRef } from "../lib/html.js";
import { usePages } from "../lib/live.js";
import { address, go, nearby, replace } from "../lib/route.js";
import { mayOperate } from "../lib/session.js";
import { MissionPage } from "../mission/page.js";
import { Button } from "../parts/actions.js";
import { moveAmongLinks, stopAt } from "../parts/arrows.js";
import { Ago, Awaited, Empty, More, Prose } from "../parts/blocks.js";
import { Icon } from "../parts/icon.js";
import { options, useNamed } from "../parts/names.js";
import { MissionBadge } from "../parts/status.js";
import { askToLaunch } from "./launch.js";

const sideBySide = matchMedia("(min-width: 801px)");

export function Missions({ place }) {
  const { agent, q } = place;
  const view = place.view === "history" ? "history" : "active";
  const list = usePages("missions", { view, agent, q }, { restMs: 300 });
  const newest = list.items?.[0];
  // The rows of the last search stay until the next has its answer, so that typing does not blank the list.
  const rows = useRef(null);
  if (list.items || list.error) rows.current = list.items;
  const agents = useNamed("agents");
  const profile = agents.find(({ name }) => name === agent);

  // It goes into the address, so that the selection stays put when another mission becomes the newest.
  useLayoutEffect(() => {
    if (!place.mission && newest && sideBySide.matches) replace(nearby({ view, mission: newest.id }));
  }, [place, newest]);

  const begin = list.items?.length === 0 && html`<${Begin} view=${view} filtered=${q || agent} />`;
  return html`
    <main class=${place.mission ? "split chosen" : "split"}>
      <section class="list" aria-label="Missions">
        <div class="list-head">
          <nav class="toggle" aria-label="Which missions">
            ${["active", "history"].map(
              (name) => html`
                <a href=${address({ view: name, agent, q })} aria-current=${name === view ? "true" : undefined}>
                  ${name.toUpperCase()}
                </a>
              `,
            )}
          </nav>
          <select
            aria-label="Filter by agent"
            value=${agent ?? ""}
            onChange=${(event) => go(address({ view, q, agent: event.target.value }))}
          >
            <option value="">All agents</option>
            ${options(new Set([...agents.map(({ name }) => name), ...(agent ? [agent] : [])]))}
          </select>
          <label class="search">
            <${Icon} name="search" />
            <input
              type="search"
              aria-label="Search missions"
              placeholder="Search"
              value=${q ?? ""}
              onInput=${(event) => replace(nearby({ q: event.target.value }))}
            />
            <kbd aria-hidden="true">/</kbd>
          </label>
        </div>
        <div class="list-body">
          ${profile && html`<${Agent} profile=${profile} />`}
          ${
            rows.current
              ? html`<${Rows} missions=${rows.current} place=${{ ...place, view }} />`
              : html`<${Awaited} error=${list.error} />`
          }
          <${More} onClick=${list.showMore} />
          ${
            begin &&
            html`
              <p class="wide-only muted none">No missions</p>
              <div class="narrow-only">${begin}</div>
            `
          }
        </div>
      </section>
      ${
        place.mission
          ? html`<${MissionPage} key=${place.mission} place=${place} />`
          : html`
              <div class="mission vacant">
                <h1 class="unseen">Missions</h1>
                ${begin}
              </div>
            `
      }
    </main>
  `;
}

function Begin({ view, filtered }) {
  if (filtered) {
    const clear = html`<a href=${address({ view })}>Clear the filters</a>`;
    return html`
      <${Empty} icon="search" title="No mission matches" action=${clear}>Try other words, or another agent.<//>
    `;
  }
  const action = mayOperate() && html`<${Button} look="primary" icon="plus" onClick=${askToLaunch}>Start a mission<//>`;
  const [icon, title] = view === "active" ? ["half", "No active missions"] : ["history", "No mission has ended yet"];
  return html`
    <${Empty} icon=${icon} title=${title} action=${action}>
      A mission keeps agents working on a goal until the evidence shows it is met. From a terminal, start one with
      <code>missionlog run "GOAL"</code>
    <//>
  `;
}

function Agent({ profile }) {
  return html`
    <div class="agent">
      <strong>${profile.name}</strong>
      <span class="muted">${profile.model ?? "Default model"}</span>
      <${Prose} text=${profile.instructions} lines=${2} />
    </div>
  `;
}

/** Rows keep their order while the pointer is over them, so that a click lands on what was aimed at. */
function Rows({ missions, place }) {
  const element = useRef(null);
  const shown = useRef([]);
  const rows = [...new Map(missions.map((mission) => [mission.id, mission])).values()];
  if (element.current?.matches(":hover, :has(:focus-visible)")) {
    const position = new Map(shown.current.map(({ id }, index) => [id, index]));
    const last = shown.current.length;
    const rank = (row) => position.get(row.id) ?? (rows.indexOf(row) < last ? -1 : last);
    shown.current = rows.toSorted((a, b) => rank(a) - rank(b));
  } else {
    shown.current = rows;
  }
  const { view, agent, q, tab } = place;
  const ids = shown.current.map(({ id }) => id);
  const tabindexOf = stopAt(place.mission, ids);
  // On a phone the list comes back in the mission's place, and the focus goes to the row that had opened it.
  const opened = useRef(null);
  useLayoutEffect(() => {
    const row = element.current.querySelectorAll("a")[ids.indexOf(opened.current)];
    if (!place.mission && !sideBySide.matches) row?.focus();
    opened.current = place.mission;
  }, [place.mission]);
  return html`
    <ul ref=${element} class="rows" onKeyDown=${moveAmongLinks}>
      ${shown.current.map(
        (mission) => html`
          <li key=${mission.id}>
            <a
              class="row"
              tabindex=${tabindexOf(mission.id)}
              href=${address({ view, agent, q, mission: mission.id, tab })}
              aria-current=${mission.id === place.mission ? "true" : undefined}
            >
              <strong class="clip" title=${mission.title}>${mission.title}</strong>
              <span class="row-facts">
                <${MissionBadge} mission=${mission} />
                ${
                  mission.open_approvals > 0 &&
                  html`
                    <span class="amber badge">
                      <${Icon} name="alert" />
                      Approval
                    </span>
                  `
                }
                <span class="clip agent-name">${mission.agent}</span>
                <${Ago} time=${mission.updated_at} />
              </span>
            </a>
          </li>
        `,
      )}
    </ul>
  `;
}
