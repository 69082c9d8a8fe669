// One mission: its heading, and a tab for each way of looking at it.

import { get, getPages, path } from "../lib/api.js";
import { words } from "../lib/format.js";
import { html, useLayoutEffect, useRef } from "../lib/html.js";
import { useLive } from "../lib/live.js";
import { address, inTab, nearby, replace } from "../lib/route.js";
import { Button } from "../parts/actions.js";
import { Ago, Awaited } from "../parts/blocks.js";
import { Icon } from "../parts/icon.js";
import { isActive, MissionBadge } from "../parts/status.js";
import { Artifacts } from "./artifacts.js";
import { Changes } from "./changes.js";
import { Controls } from "./controls.js";
import { Conversation } from "./conversation.js";
import { Experiments } from "./experiments.js";
import { Feed } from "./feed.js";
import { FilePanel } from "./file-panel.js";
import { Overview } from "./overview.js";
import { Progress } from "./progress.js";
import { Replay } from "./replay.js";
import { TaskPanel } from "./task-panel.js";
import { Transcript } from "./transcript.js";

/** Transcripts, artifacts and messages have no versions, so a replay leaves them out. */
function tabsOf(mission) {
  return new Map([
    ["overview", Overview],
    ...(mission.research ? [["experiments", Experiments]] : []),
    ["changes", Changes],
    ["progress", Progress],
    ["feed", Feed],
    ...(mission.replayed
      ? []
      : [
          ["transcript", Transcript],
          ["artifacts", Artifacts],
          ["conversation", Conversation],
        ]),
  ]);
}

/** Its `tasks` are the newest for each key, and `everyTask` also has those whose keys were taken over. */
async function read(id, at) {
  const mission = await get(path("missions", id), { at });
  const count = mission.tasks.at(-1)?.number ?? 0;
  if (count === mission.tasks.length) return { ...mission, everyTask: mission.tasks };
  const { items } = await getPages(path("missions", id, "tasks"), { at, limit: 1000 });
  return { ...mission, everyTask: items };
}

export function MissionPage({ place }) {
  const { mission: id, at, view, agent, q } = place;
  const present = useLive(id, () => read(id), { subject: id });
  const purged = present.data?.purged;
  const readPast = async () => at && { ...(await read(id, at)), at, replayed: true, purged };
  const past = useLive(`${id} ${Boolean(at)} ${purged}`, readPast, { subject: false, also: at, restMs: 30 });
  const mission = present.data && ((at && past.data) || present.data);
  const body = useRef(null);

  // An address that names only the mission opens the list that has it.
  useLayoutEffect(() => {
    if (present.data && !view) replace(nearby({ view: isActive(present.data) ? "active" : "history" }));
  }, [present.data, view]);
  useLayoutEffect(() => {
    document.title = mission ? `${mission.title} · missionlog` : "missionlog";
    return () => (document.title = "missionlog");
  }, [mission?.title]);
  useLayoutEffect(() => {
    body.current?.scrollTo(0, 0);
    document.querySelector(".tabs [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
  }, [place.tab, Boolean(mission)]);

  const back = html`
    <a class="back narrow-only" href=${address({ view, agent, q })} aria-label="Back to the list">
      <${Icon} name="back" />
    </a>
  `;
  if (!mission)
    return html`
      <div class="mission">
        <div class="mission-head">
          ${back}
          <${Awaited} error=${present.error} />
        </div>
      </div>
    `;

  const tabs = tabsOf(mission);
  const tab = tabs.has(place.tab) ? place.tab : "overview";
  const Tab = tabs.get(tab);
  const task = mission.everyTask[place.number - 1] ?? mission.tasks.find(({ key }) => key === place.task);
  // `purged` is in each key below, so that a purge leaves nothing of what had been read.
  return html`
    <article class="mission" aria-label="Mission">
      <div class="mission-head">
        <div class="mission-title">
          ${back}
          <h1 title=${mission.title}>${mission.title}</h1>
        </div>
        <div class="tools">
          <${Controls} mission=${mission} />
          <${Button}
            icon="history"
            aria-pressed=${Boolean(at)}
            onClick=${() => replace(nearby({ at: at ? null : mission.version }))}
          >
            Replay
          <//>
        </div>
        <div class="mission-facts muted">
          <${MissionBadge} mission=${mission} />
          <a href=${address({ agent: mission.agent })} title="This agent's missions">${mission.agent}</a>
          <span>${words(mission.priority)} priority</span>
          <span>Started <${Ago} time=${mission.created_at} /> by ${mission.owner}</span>
        </div>
        <nav class="tabs" aria-label="Parts of the mission">
          ${[...tabs.keys()].map(
            (name) => html`
              <a key=${name} href=${inTab(name)} aria-current=${name === tab ? "true" : undefined}>${words(name)}</a>
            `,
          )}
        </nav>
      </div>
      ${at && html`<${Replay} mission=${mission} at=${at} latest=${present.data.version} error=${past.error} />`}
      <div class="mission-body" ref=${body} role="group" aria-label=${words(tab)} tabindex="0">
        <${Tab} key=${`${tab} ${purged}`} mission=${mission} place=${place} />
      </div>
      ${task && html`<${TaskPanel} key=${`${task.number} ${purged}`} mission=${mission} task=${task} />`}
      ${place.file && html`<${FilePanel} key=${`${place.file} ${purged}`} mission=${mission} place=${place} />`}
    </article>
  `;
}
