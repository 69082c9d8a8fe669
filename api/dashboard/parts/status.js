// Every state has a shape and a word as well as a colour.

import { words } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Icon } from "./icon.js";

const LOOKS = {
  proposed: ["dashed", "violet"],
  running: ["half", "blue"],
  needs_revision: ["again", "amber"],
  paused: ["paused", "amber"],
  satisfied: ["done", "green"],
  completed: ["done", "green"],
  blocked: ["alert", "red"],
  failed: ["crossed", "red"],
  max_iterations: ["minus", "amber"],
  partially_failed: ["alert", "amber"],
  cancelled: ["stopped", "grey"],
  pending: ["ring", "grey"],
  waiting: ["clock", "amber"],
  skipped: ["minus", "grey"],
  met: ["done", "green"],
  unmet: ["crossed", "red"],
  ungraded: ["dashed", "grey"],
  baseline: ["ring", "blue"],
  kept: ["done", "green"],
  dropped: ["stopped", "grey"],
  passed: ["done", "green"],
  added: ["plus", "green"],
  modified: ["half", "blue"],
  deleted: ["minus", "red"],
};

const lookOf = (status) => LOOKS[status] ?? LOOKS.pending;

export const toneOf = (status) => lookOf(status)[1];
export const isActive = ({ status }) => ["proposed", "running", "needs_revision", "paused"].includes(status);
export const isOpen = ({ status }) => ["pending", "running", "blocked"].includes(status);

/** A blocked task only waits, whereas a blocked mission has ended. */
export const taskStatus = ({ status }) => (status === "blocked" ? "waiting" : status);

export function StatusIcon({ status }) {
  return html`<${Icon} name=${lookOf(status)[0]} />`;
}

/** The shape alone, with the word as its name. */
export function Mark({ status }) {
  return html`
    <span class="mark ${toneOf(status)}" role="img" aria-label=${words(status)} title=${words(status)}>
      <${StatusIcon} status=${status} />
    </span>
  `;
}

export function Badge({ status, detail }) {
  return html`
    <span class="badge ${toneOf(status)}">
      <${StatusIcon} status=${status} />
      ${words(status)}${detail && ` · ${detail}`}
    </span>
  `;
}

export function MissionBadge({ mission }) {
  const { status, kind, iteration, max_iterations, pause_reason, tasks_running } = mission;
  const iterating = ["running", "needs_revision"].includes(status) && kind !== "batch";
  const isAnswered = pause_reason === "user" || (pause_reason === "budget" && !mission.budget_is_spent);
  const stillRunning = !isActive(mission) && tasks_running > 0 && `${tasks_running} still running`;
  const cause = stillRunning || (!isAnswered && pause_reason?.replaceAll("_", " "));
  return html`<${Badge} status=${status} detail=${iterating ? `${iteration}/${max_iterations}` : cause} />`;
}
