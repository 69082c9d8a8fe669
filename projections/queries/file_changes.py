"""The list of a mission's changes to files."""

from collections.abc import Sequence
from typing import Any

from missionlog.contracts import models as m
from missionlog.domain.mission import events as e
from missionlog.domain.mission.files.changes import FileChange, earliest, is_directory, latest, net
from missionlog.domain.mission.state.mission import Mission
from missionlog.projections.queries.file_history import FileHistory, FileStep
from missionlog.projections.queries.paging import sliced

Listed = Sequence[tuple[FileStep, FileChange]]


def every_change(history: FileHistory, key: str | None) -> Listed:
    """Oldest first. A task's merge is not listed, as it would repeat the task's own changes."""
    return [
        (step, change)
        for step in history.steps
        if not step.is_tasks_merge and key in (None, step.event.key)
        for change in step.event.changes
    ]


def net_changes(history: FileHistory) -> Listed:
    """One for each file or link that ends up different, by path, under the last step that changed it."""
    last_steps = {change.path: step for step in history.steps for change in step.event.changes}
    changes = net(history.changes)
    before, after = earliest(changes), latest(changes)
    return [
        (last_steps[path], FileChange.model_construct(path=path, before=before[path], after=after[path]))
        for path in after
        if any(side and not is_directory(side) for side in (before[path], after[path]))
    ]


def page(mission: Mission, history: FileHistory, listed: Listed, cursor: str | None, limit: int) -> m.ChangePage:
    """`history` is the mission's whole one."""
    merges = {step.event.task: step.version for step in history.steps if step.is_tasks_merge}
    standing = {step.version for step in history.standing().steps}
    chosen, following = sliced(listed, cursor, limit)
    items = []
    for step, change in chosen:
        arrived_at = step.version if step.is_in_directory else merges.get(step.event.task, 0)
        is_merged = arrived_at >= step.version
        items.append(
            m.ChangeView(
                **origin_of(mission, step),
                **vars(change),
                kind=kind_of(change),
                merged=is_merged,
                undone=is_merged and step.is_work and arrived_at not in standing,
            )
        )
    return m.ChangePage(items=items, next_cursor=following, total=len(listed))


def origin_of(mission: Mission, step: FileStep) -> dict[str, Any]:
    """The fields of a `ChangeOrigin`."""
    event = step.event
    task = mission.graph.tasks.get(event.task or 0)
    return {
        "version": step.version,
        "time": step.time,
        "actor": step.actor,
        "cause": step.cause,
        "task": event.key,
        "task_number": event.task,
        "iteration": task.iteration if task else None,
        "call": step.call,
        "tool": event.tool if isinstance(event, e.FilesChanged) else None,
    }


def kind_of(change: FileChange) -> m.ChangeKind:
    if change.before and change.after:
        return "modified"
    return "added" if change.after else "deleted"
