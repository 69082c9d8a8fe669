// The command center: the whole workspace at a glance.

import { get } from "../lib/api.js";
import { counted, credits, percent, short, sum, whole } from "../lib/format.js";
import { html } from "../lib/html.js";
import { useLive, usePages } from "../lib/live.js";
import { address } from "../lib/route.js";
import { Awaited, Elapsed, Facts, Meter, More, Section } from "../parts/blocks.js";
import { BarChart } from "../parts/chart.js";
import { isActive, MissionBadge, toneOf } from "../parts/status.js";
import { Waiting } from "./waiting.js";

const DAYS = 30;
const DAY_MS = 86_400_000;
const dayName = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", timeZone: "UTC" });

export function Center() {
  // The figures add up every mission, so they are read less often than the lists.
  const { data: stats } = useLive("stats", () => get("stats", { days: DAYS }), { restMs: 2000 });
  const { data: account } = useLive("credits", () => get("credits"), { restMs: 2000 });
  const ended = (...statuses) => whole(sum(statuses.map((status) => stats.by_status[status] ?? 0)));
  const totals = stats && {
    Active: whole(stats.active),
    Succeeded: ended("satisfied", "completed"),
    "Fell short": ended("blocked", "failed", "max_iterations", "partially_failed"),
    Tokens: short(stats.tokens_used),
    "Credits spent": credits(stats.credits) + (stats.unpriced_missions ? " (partial)" : ""),
    "Credits left": account?.metered && credits(account.balance),
  };
  return html`
    <main class="page" tabindex="0">
      <div class="center">
        <h1>Command center</h1>
        <div class="totals">${stats && html`<${Facts} look="tiles" facts=${totals} />`}</div>
        <div class="center-main">
          <${Cards} title="Active" view="active" none="Nothing is running. Start with New mission, or in Chat." />
          ${stats && html`<${Spend} stats=${stats} />`}
          <${Cards} title="Recent" view="history" none="Missions appear here when they end." />
        </div>
        <div class="center-side">
          <${Waiting} />
        </div>
      </div>
    </main>
  `;
}

function Cards({ title, view, none }) {
  const { items, error, showMore } = usePages("missions", { view, limit: 12 }, { restMs: 300 });
  // By their start, as cards that moved at every change could not be read.
  const steady = view === "active" ? items?.toSorted((a, b) => b.created_at.localeCompare(a.created_at)) : items;
  return html`
    <${Section} title=${title}>
      ${!items && html`<${Awaited} error=${error} />`}
      ${items?.length === 0 && html`<p class="none muted">${none}</p>`}
      <div class="cards">${steady?.map((mission) => html`<${Card} key=${mission.id} mission=${mission} />`)}</div>
      <${More} onClick=${showMore} />
    <//>
  `;
}

function Card({ mission }) {
  const facts = {
    Tasks: `${whole(mission.tasks_completed)}/${whole(mission.task_count)}`,
    Elapsed: html`
      <${Elapsed}
        from=${mission.created_at}
        to=${!isActive(mission) && Date.parse(mission.created_at) + 1000 * mission.duration_s}
      />
    `,
    Quality: percent(mission.quality),
    Artifacts: whole(sum(Object.values(mission.artifacts))),
  };
  return html`
    <a class="card" href=${address({ mission: mission.id })}>
      <strong class="clip" title=${mission.title}>${mission.title}</strong>
      <span class="row-facts">
        <${MissionBadge} mission=${mission} />
        <span class="clip">${mission.agent}</span>
      </span>
      <${Meter}
        label="Tasks completed"
        tone=${toneOf(mission.status)}
        value=${mission.tasks_completed}
        max=${mission.task_count}
      />
      <${Facts} look="inline" facts=${facts} />
    </a>
  `;
}

function Spend({ stats: { days, unpriced_missions } }) {
  const spent = new Map(days.map((each) => [Date.parse(each.day), each]));
  const today = Math.max(Date.now() - (Date.now() % DAY_MS), ...spent.keys());
  const shown = Array.from({ length: DAYS }, (_, index) => today - (DAYS - 1 - index) * DAY_MS);
  const chart = (title, field, format) => {
    const bars = shown.map((day) => ({ label: dayName.format(day), y: Number(spent.get(day)?.[field] ?? 0) }));
    return html`
      <${BarChart} title=${title} bars=${bars} format=${format} summary=${format(sum(bars.map(({ y }) => y)))} />
    `;
  };
  const unpriced = `. Credits are partial: ${counted(unpriced_missions, "mission")} used a model with no price`;
  return html`
    <${Section} title="Spend over time" note=${counted(DAYS, "day") + (unpriced_missions ? unpriced : "")}>
      ${
        days.length
          ? html`
              <div class="charts">
                ${chart("Credits a day", "credits", credits)}${chart("Tokens a day", "tokens", short)}
              </div>
            `
          : html`<p class="none muted">Nothing has been spent.</p>`
      }
    <//>
  `;
}
