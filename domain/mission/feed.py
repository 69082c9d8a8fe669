"""Events in words: the lines of a mission's feed, and the notices that people get unasked."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from missionlog.domain.mission import events as e
from missionlog.domain.mission.files.changes import FileChange
from missionlog.domain.mission.outcomes import CheckBaseline
from missionlog.domain.shared.choices import NoticeKind as NoticeKind
from missionlog.domain.shared.counts import in_words
from missionlog.domain.shared.event import Event
from missionlog.domain.shared.wording import because, brief, counted

NOTICE_EVENTS = (
    e.ChecksBaselined,
    e.MissionDelayed,
    e.MissionProposed,
    e.MissionPaused,
    e.ApprovalRequested,
    e.StallWarned,
    e.MissionEnded,
)


_MERGED: dict[e.MergeCause, str] = {
    "task": "The changes of task {key} were merged",
    "undo": "Changes were undone",
    "redo": "Undone changes were put back",
    "given": "The given files were placed",
    "fork": "Files were taken over from the earlier mission",
}


class Notice(NamedTuple):
    kind: NoticeKind
    priority: Literal["normal", "high"]
    text: str


def notice(event: Event) -> Notice | None:
    """What a person should be told unasked: the mission ended, stalls, or starts to wait for somebody."""
    if not isinstance(event, NOTICE_EVENTS) or (isinstance(event, e.MissionPaused) and event.reason == "user"):
        return None
    if isinstance(event, e.ChecksBaselined) and all(b.outcome == "fails" and not b.skipped for b in event.baselines):
        return None  # a check that fails before the work is no surprise
    line = feed_line(event) or ""
    if isinstance(event, e.StallWarned) or (isinstance(event, e.MissionPaused) and event.reason == "stalled"):
        return Notice("stall", "high", line)
    return Notice("ended" if isinstance(event, e.MissionEnded) else "waiting", "normal", line)


def feed_line(event: Event) -> str | None:
    """One line for each event that a person would want to read, and None for bookkeeping."""
    match event:
        case e.MissionStarted():
            return f"Started by {event.owner}: {brief(event.spec.goal)}"
        case e.MissionProposed():
            return (
                f"Proposed: {counted(event.tasks, 'task')}, about {event.estimate:.2f} credits. It waits for a launch"
            )
        case e.PlanWithdrawn():
            return "The proposed plan was replaced"
        case e.MissionLaunched():
            return "Launched as a single agent" if event.single_agent else "Launched"
        case e.IterationStarted():
            return f"Iteration {event.iteration} began"
        case e.MissionSteered():
            return f"Steered{because(event.text)}"
        case e.MissionPaused():
            return f"Paused ({event.reason}){because(event.detail)}"
        case e.MissionDelayed():
            return f"Delayed by the {event.cause}{because(event.detail)}"
        case e.DelayEnded():
            return f"No longer delayed by the {event.cause}"
        case e.UsagePriced():
            return f"The usage of job {event.job} was priced at {event.credits:.2f} credits"
        case e.MissionResumed():
            return f"Resumed{because(event.reason)}"
        case e.MissionEnded():
            return f"Ended as {event.status}{because(event.reason)}"
        case e.JobFailed():
            return f"Job {event.job} failed{because(event.error)}"
        case e.JobReleased(until=until) if until:
            return f"Job {event.job} waits until {until:%H:%M:%S %Z}{because(event.reason)}"
        case e.TasksPlanned():
            keys = brief(", ".join(task.key for task in event.tasks[:50]))
            return f"{'Added' if event.added else 'Planned'} {counted(len(event.tasks), 'task')}: {keys}"
        case e.ObjectiveDeclared():
            return f"The planner holds the work complete{because(event.reply)}"
        case e.PlannerNudged():
            return f"The planner was nudged{because(event.reason)}"
        case e.SignalSent():
            return f"Signal {event.name} was sent"
        case e.ApprovalRequested():
            return f"Approval needed for {event.tool} ({event.approval})"
        case e.ApprovalDecided():
            return f"{event.by} {'approved' if event.approved else 'denied'} {event.approval}{because(event.reason)}"
        case e.HostRefused():
            return f"The sandbox may not reach {event.host}, as {event.reason}. `missionlog allow-host` allows it"
        case e.HostAllowed():
            return f"{event.by} allowed the host {event.host}"
        case e.StallWarned():
            return f"[STALL WARNING] {event.evidence}"
        case e.VerdictRecorded():
            why = f"demoted, as {event.demoted}" if event.demoted else event.explanation
            return f"{'Verdict' if event.final else 'Interim verdict'} {event.verdict}{because(why)}"
        case e.VerdictHeld():
            return "A verdict arrived, and takes effect on the resume"
        case e.VerdictUnreadable():
            return f"The evaluator's answer was unreadable{because(event.error)}"
        case e.RubricProposed():
            return f"The evaluator proposes another rubric{because(event.evidence)}"
        case e.RubricAccepted():
            return f"{event.by} accepted the proposed rubric"
        case e.RubricRejected():
            return f"The proposed rubric was turned down{because(event.reason)}"
        case e.BudgetChanged():
            ceiling = in_words(event.budget)
            return f"Limits are now {ceiling} and {counted(event.max_iterations, 'iteration')}"
        case e.ChecksBaselined():
            return "; ".join(map(_baseline_words, event.baselines)) or None
        case e.BaselineMeasured():
            return f"The score to beat is {event.measurement.score}"
        case e.MissionForked():
            kept = counted(sum(task.status != "pending" for task in event.tasks), "finished task")
            return f"Forked from {event.parent} at version {event.parent_version}, with {kept}"
        case e.MissionErased():
            return f"Erased{because(event.reason)}"
        case e.MissionPurged():
            return f"Transcripts, checkpoints and artifacts were purged{because(event.reason)}"
        case e.FilesMerged():
            return f"{_MERGED[event.cause].format(key=event.key)}: {_paths(event.changes)}"
        case e.FilesChanged(in_place=True):
            return f"{f'Task {event.key}' if event.key else 'The commands'} changed {_paths(event.changes)}"
        case e.DirectoryReleased():
            return f"Volume {event.volume} has no worker, so another makes the files from the log"
        case e.MergeWithdrawn():
            return "The last merge could not be written, and changed nothing"
        case e.MergeConflicted():
            return f"Task {event.key} has conflicts to resolve: {brief('; '.join(map(str, event.conflicts)))}"
        case e.ChangesCommitted():
            return f"The changes were committed as {event.commit[:12]}" + (
                f" on {event.branch}" if event.branch else ""
            )
        case e.TaskEvent():
            return _task_line(event)
    return None


def _baseline_words(baseline: CheckBaseline) -> str:
    first, *others = baseline.text.split("\n")
    warnings = [line for line in others if line.startswith(("Skipped, so", "Not set in"))]
    told = others[-2:] if baseline.outcome == "cannot_run" else warnings
    return f"`{brief(baseline.check.run, 60)}`: {brief(' '.join([first, *told]), 500)}"


def _paths(changes: Sequence[FileChange]) -> str:
    return brief(", ".join(change.path for change in changes[:50]))


def _task_line(event: e.TaskEvent) -> str | None:
    task = f"Task {event.key}"
    match event:
        case e.TaskStarted():
            return f"{task} started" + (f" (attempt {event.attempt})" if event.attempt > 1 else "")
        case e.TaskCompleted():
            degraded = " (degraded)" if event.degraded else ""
            return f"{task} completed{degraded}{because(brief(event.result.summary))}"
        case e.TaskFailed():
            return f"{task} {'will be tried again' if event.retry else 'failed'}{because(event.error)}"
        case e.TaskCancelled():
            return f"{task} was stopped{because(event.reason)}"
        case e.TaskSkipped():
            return f"{task} was skipped, because {event.cause} did not complete"
        case e.TaskRedirected():
            return f"{task} was redirected{because(event.directive)}"
        case e.TaskBlocked():
            until = f" until {event.until:%Y-%m-%d %H:%M:%S %Z}" if event.until else ""
            return f"{task} waits{until}{because(event.reason)}"
        case e.ExperimentMeasured():
            return f"Experiment {event.key} was {'kept' if event.kept else 'dropped'}{because(event.reason)}"
    return None
