// What workers, the planner and the evaluator were told, said and ran.

import { get, path } from "../lib/api.js";
import { sum, whole } from "../lib/format.js";
import { html, useEffect, useMemo, useState } from "../lib/html.js";
import { useLive } from "../lib/live.js";
import { go, inTab } from "../lib/route.js";
import { Button } from "../parts/actions.js";
import { Awaited, SearchBox } from "../parts/blocks.js";
import { inGroups, Lazy, useFollowing } from "../parts/long.js";
import { loadParser } from "../parts/rich.js";
import { Row } from "./entries.js";
import { awaitsResult, excerpt, hasCall, SessionRows } from "./rows.js";
import { namer } from "./tasks.js";

const POLL_MS = 1000;
const FIRST_PAGE = 40; // so that something shows soon
const PAGE = 500;
const GROUP_SIZES = [60, 3]; // in rows
const ROWS_AT_ONCE = 12;
const ROW_HEIGHT = 60; // a guess, in pixels
const FEW_MATCHES = 5;

/** All of them, a page at a time. They are not in the event stream, so they are asked for while a job runs. */
function useEntries(mission, job, isRunning) {
  async function readOn(known) {
    const query = { job, after: known?.position, limit: known ? PAGE : FIRST_PAGE };
    // The first rows wait for the parser, or they would all be drawn twice, and move while they are being read.
    const [page] = await Promise.all([get(path("missions", mission.id, "entries"), query), loadParser()]);
    const { items, position, next_cursor } = page;
    if (position === known?.position && !known.isPartial) return known;
    const { sessions = new Map(), total = 0 } = known ?? {};
    for (const entry of items) {
      if (!sessions.has(entry.session)) sessions.set(entry.session, new SessionRows());
      sessions.get(entry.session).add(entry);
    }
    return { sessions, total: total + items.length, position, isPartial: Boolean(next_cursor) };
  }
  const { data, error, readAgain } = useLive(`${mission.id} ${job}`, readOn, { subject: mission.id, restMs: 50 });
  useEffect(() => {
    const timer = isRunning && setInterval(() => document.hidden || readAgain(), POLL_MS);
    return () => clearInterval(timer);
  }, [isRunning]);
  return { ...data, error };
}

function matching(rows, words) {
  if (!words) return rows;
  const pattern = new RegExp(words.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
  return rows.map((row) => ({ ...row, pattern, found: excerpt(row, pattern) })).filter(({ found }) => found);
}

export function Transcript({ mission, place: { job, call, find } }) {
  const nameOf = namer(mission);
  const jobs = new Map(
    mission.everyTask.filter((task) => task.started_at).map((task) => [`task-${task.number}`, nameOf(task)]),
  );
  if (job && !jobs.has(job)) jobs.set(job, job);
  const choice = html`
    <select
      aria-label="Task"
      value=${job ?? ""}
      onChange=${({ target }) => go(inTab("transcript", { job: target.value }))}
    >
      <option value="">All tasks</option>
      ${[...jobs].map(([name, title]) => html`<option key=${name} value=${name}>${title}</option>`)}
    </select>
  `;
  return html`<${Entries} ...${{ mission, job, call, find, choice }} followsAtFirst=${!call && !find} />`;
}

export function TaskTranscript({ mission, task }) {
  return html`<${Entries} mission=${mission} job="task-${task.number}" />`;
}

function Entries({ mission, job, call, find, choice, followsAtFirst = false }) {
  const running = mission.jobs_running.filter((each) => !job || each === job);
  const { sessions, total, isPartial, error } = useEntries(mission, job, running.length > 0);
  const [words, setWords] = useState(find ?? "");
  const { list, following, setFollowing } = useFollowing(followsAtFirst && running.length > 0, running.length > 0);

  const shown = useMemo(
    () =>
      [...(sessions ?? [])]
        .map(([name, { rows }]) => ({ name, rows: matching(rows, words) }))
        .filter(({ rows }) => rows.length),
    [sessions, total, words],
  );
  const count = sum(shown.map(({ rows }) => rows.length));
  const isRunning = ({ rows }) => running.includes(rows.at(-1).entry.job);
  // While it is followed, the sessions that can still grow come last.
  const ordered = following ? shown.toSorted((a, b) => isRunning(a) - isRunning(b)) : shown;
  const drawn = useMemo(() => {
    const nameOf = namer(mission);
    return ordered.map((session, index) => {
      const task = !job && mission.everyTask[session.rows[0].entry.task_number - 1];
      const unanswered = isPartial ? "" : isRunning(session) ? "No result yet" : "No result";
      const title = !job && (task ? nameOf(task) : session.name);
      const more = { mission, target: call, unanswered, opensMatches: count <= FEW_MATCHES };
      return html`<${Session}
        key=${session.name}
        rows=${session.rows}
        title=${title}
        isFirst=${!index}
        more=${more}
      />`;
    });
  }, [shown, following, isPartial, call, String(running)]);

  const none = words
    ? "Nothing matches."
    : "Models and shell commands leave a transcript. External workers keep their own.";
  const status = isPartial ? "Reading…" : words ? `${whole(count)} found` : `${whole(total ?? 0)} entries`;
  return html`
    <div class="transcript" ref=${list}>
      <div class="filters">
        ${choice}
        <${SearchBox} label="Search the transcript" value=${words} onChange=${setWords} />
        <small>${sessions && status}</small>
        <${Button} icon="down" aria-pressed=${following} onClick=${() => setFollowing(!following)}>Follow<//>
      </div>
      ${!sessions && html`<${Awaited} error=${error} />`}
      ${sessions && !isPartial && !count && html`<p class="none muted">${none}</p>`}
      ${drawn}
    </div>
  `;
}

/** All that can change in rows that have been drawn. */
function versionOf(rows, { target, unanswered, opensMatches }) {
  const changedBy = Math.max(...rows.map((row) => row.changedBy));
  return [changedBy, rows.length, rows[0].pattern, target, opensMatches, rows.some(awaitsResult) && unanswered].join();
}

/** In groups within groups, so that there are few gaps to watch, and little to draw when one is filled. */
function lazily(rows, [size, ...smaller], isFirst, more) {
  if (!size) return rows.map((row) => html`<${Row} key=${row.entry.number} row=${row} ...${more} />`);
  return inGroups(rows, size).map((group, index) => {
    const isAtTop = isFirst && index * size < ROWS_AT_ONCE;
    const lazy = {
      height: group.length * ROW_HEIGHT,
      atOnce: isAtTop || group.some((row) => hasCall(row, more.target)),
      draw: () => lazily(group, smaller, isAtTop, more),
      version: versionOf(group, more),
    };
    return html`<${Lazy} key=${group[0].entry.number} ...${lazy} />`;
  });
}

function Session({ rows, title, isFirst, more }) {
  const heading = title && html`<h2>${title}</h2>`;
  return html`<div class="session">${heading}${lazily(rows, GROUP_SIZES, isFirst, more)}</div>`;
}
