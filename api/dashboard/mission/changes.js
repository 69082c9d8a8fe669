// What a mission, or one of its tasks, did to files.

import { download, get, getPages, path } from "../lib/api.js";
import { bytes, counted, dateAndTime } from "../lib/format.js";
import { html, useMemo, useState } from "../lib/html.js";
import { imageType, MOST_IMAGE_BYTES } from "../lib/images.js";
import { useLive } from "../lib/live.js";
import { go, inTab, nearby } from "../lib/route.js";
import { Action } from "../parts/actions.js";
import { Awaited, Exact, Problem, SearchBox, Section, useFirst } from "../parts/blocks.js";
import { Diff, linesOfHunks } from "../parts/diff.js";
import { inGroups, Lazy, useTarget } from "../parts/long.js";
import { Picture } from "../parts/rich.js";
import { Mark } from "../parts/status.js";
import { Checks } from "./checks.js";
import { namer } from "./tasks.js";
import { UndoButton, Undone } from "./undo.js";

const FILES_A_READ = 5;
const FILE_HEIGHT = 220; // a guess, in pixels

export function Changes({ mission, place }) {
  const task = mission.everyTask[place.of - 1];
  return html`
    <${Undone} mission=${mission} />
    <${Checks} mission=${mission} place=${place} />
    <${Files} mission=${mission} task=${task} target=${place.path} />
  `;
}

function Files({ mission, task, target }) {
  const { id, at, files_version, purged } = mission;
  async function read() {
    const query = { task_number: task?.number, at };
    return { query, ...(await getPages(path("missions", id, "changes"), { ...query, net: true, limit: 1000 })) };
  }
  const { data, error } = useLive(`${id} ${task?.number}`, read, { subject: false, also: files_version });
  const [wanted, setWanted] = useState("");
  const { items: every = [], query } = data ?? {}; // in a replay, the list may be a step behind `at`
  const changes = every.filter((change) => change.path.toLowerCase().includes(wanted.toLowerCase()));

  const name = task ? `${id}-${task.key}.diff` : `${id}.diff`;
  const save = () => download(name, path("missions", id, "diff"), query);
  const isStanding = every.some(({ merged, undone }) => merged && !undone);
  const tools = html`
    ${every.length > 0 && !purged && html`<${Action} icon="download" run=${save}>Download<//>`}
    ${isStanding && html`<${UndoButton} mission=${mission} task=${task} />`}
  `;
  const [nameOf, started] = [namer(mission), mission.everyTask.filter(({ started_at }) => started_at)];
  const none = wanted ? "No file matches." : nothing(mission, task);
  return html`
    <${Section} title="Files" note=${data && counted(every.length, "file")} tools=${tools}>
      <div class="filters">
        <select
          aria-label="Whose changes"
          value=${task?.number ?? ""}
          onChange=${({ target }) => go(inTab("changes", { of: target.value }))}
        >
          <option value="">The whole mission</option>
          ${started.map((each) => html`<option value=${each.number}>${nameOf(each)}</option>`)}
        </select>
        <${SearchBox} label="Find a file" value=${wanted} onChange=${setWanted} />
      </div>
      ${!data && html`<${Awaited} error=${error} />`}
      ${data && !changes.length && html`<p class="none muted">${none}</p>`}
      ${every.length > 0 && !isStanding && html`<p class="muted">These changes are not in the mission's directory.</p>`}
      ${every.length > 0 && purged && html`<p class="muted">The contents of the files were purged.</p>`}
      <${Index} changes=${changes} />
      <div>
        ${inGroups(purged ? [] : changes, FILES_A_READ).map((group, index) => {
          const draw = () => html`<${Group} mission=${mission} changes=${group} query=${query} target=${target} />`;
          const atOnce = index === 0 || group.some((change) => change.path === target);
          return html`<${Lazy}
            key=${group[0].path}
            height=${group.length * FILE_HEIGHT}
            atOnce=${atOnce}
            draw=${draw}
          />`;
        })}
      </div>
    <//>
  `;
}

function nothing(mission, task) {
  if (task) return "This task changed no file.";
  const unmerged = mission.files_version ? " A task's own changes are shown when you choose it." : "";
  return `No change of this mission is in its directory.${unmerged}`;
}

function Index({ changes }) {
  const [first, more] = useFirst(changes, 10);
  return html`
    <ul class="files" aria-label="Changed files">
      ${first.map(
        (change) => html`
          <li key=${change.path}>
            <${Mark} status=${change.kind} />
            <a class="clip" href=${nearby({ path: change.path })}><${Exact} text=${change.path} /></a>
          </li>
        `,
      )}
    </ul>
    ${more}
  `;
}

/** A few files, whose diffs are read together, and again only when one of them has changed. */
function Group({ mission, changes, query, target }) {
  const paths = changes.map((change) => change.path);
  const contents = JSON.stringify(changes.map(({ before, after, version }) => [before, after, version]));
  async function read(known) {
    if (known?.contents === contents) return known;
    return { contents, ...(await get(path("missions", mission.id, "patches"), { ...query, path: paths })) };
  }
  const { data, error } = useLive(JSON.stringify(paths), read, { subject: false, also: contents });
  return html`
    <${Problem} error=${error} />
    ${changes.map((change) => {
      const patch = data && (data.items.find((each) => each.path === change.path) ?? { hunks: "", made_by: [] });
      const file = { mission, change, patch, query, isTarget: change.path === target };
      return html`<${File} key=${change.path} ...${file} />`;
    })}
  `;
}

function File({ mission, change, patch, query, isTarget }) {
  const { path: name, before, after, kind } = change;
  const lines = useMemo(() => (patch?.hunks ? linesOfHunks(patch.hunks) : []), [patch?.hunks]);
  const count = (wanted) => lines.filter(({ sign }) => sign === wanted).length;
  const [where, type] = [path("missions", mission.id, "files", name), imageType(name)];
  const counts = html`<span class="green">+${count("+")}</span><span class="red">−${count("-")}</span>`;
  const isFile = after?.kind === "file";
  const isImage = type && isFile && after.size <= MOST_IMAGE_BYTES;
  const save = () => download(name.split("/").at(-1), where, query);
  return html`
    <div
      class=${patch ? "file" : "file awaited"}
      role="group"
      aria-label=${name}
      tabindex="-1"
      ref=${useTarget(isTarget, Boolean(patch))}
    >
      <div class="file-head">
        <${Mark} status=${kind} />
        <h3><${Exact} text=${name} /></h3>
        ${lines.length > 0 && !patch.is_cut && counts}
        ${isFile && html`<${Action} icon="download" look="quiet" label="Download ${name}" run=${save} />`}
      </div>
      ${patch?.made_by.length > 0 && html`<${MadeBy} origins=${patch.made_by} />`}
      ${patch && notesOn(before, after, patch).map((note) => html`<p class="muted">${note}</p>`)}
      ${isImage && html`<${Picture} name=${name} type=${type} where=${where} query=${query} version=${after.sha256} />`}
      ${lines.length > 0 && html`<${Diff} lines=${lines} />`}
    </div>
  `;
}

/** What the lines do not show. */
function notesOn(before, after, { hunks, is_cut }) {
  const mode = (side) => side.mode.toString(8);
  const sizes = [before, after].filter(Boolean).map(({ size }) => bytes(size));
  return [
    hunks === null && `A binary or large file: ${sizes.join(" → ")}.`,
    hunks === "" && !(before && after) && "An empty file.",
    after?.kind === "link" && "A link, whose content is its target.",
    before && after && before.kind !== after.kind && `It was a ${before.kind}, and is a ${after.kind}.`,
    before && before.kind === after?.kind && before.mode !== after.mode && `Mode ${mode(before)} → ${mode(after)}.`,
    !before && after.kind === "file" && after.mode & 0o100 && "It is executable.",
    is_cut && "Only the start of this diff is shown. Download has all of it.",
  ].filter(Boolean);
}

function MadeBy({ origins }) {
  return html`
    <p class="chips">
      ${origins.map(({ task, task_number, call, tool, time }) => {
        const href = inTab("transcript", { job: task_number && `task-${task_number}`, call, at: null });
        const words = `${task ?? "Several tasks"} · ${tool ?? "command"}`;
        return html`<a class="chip clip" href=${href} title="${words}, ${dateAndTime(time)}">${words}</a>`;
      })}
    </p>
  `;
}
