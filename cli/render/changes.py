"""How a mission's changes to files look in a terminal."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.text import Text

from missionlog.agents.files import git
from missionlog.cli.render.terminal import clock, day_and_time, spelled_out, styled
from missionlog.client import Client
from missionlog.client.transport import path
from missionlog.contracts import models as m
from missionlog.domain.shared.wording import brief, counted

MOST_PATHS = 20


def diff_style(line: str) -> str:
    return {"+": "green", "-": "red", "@": "cyan", "d": "bold"}.get(line[:1], "")


def some_paths(paths: Sequence[str], count: int) -> list[str]:
    more = [f"  … and {count - MOST_PATHS:,} more"] if count > MOST_PATHS else []
    return [f"  {_one_line(name)}" for name in paths[:MOST_PATHS]] + more


def summary(client: Client, mission: m.MissionView, at: str | None = None) -> list[Text]:
    """What changed, and how to see, undo and commit it."""
    changed = client.get(m.ChangePage, path("missions", mission.id, "changes"), at=at, net=True, limit=MOST_PATHS)
    lines = []
    if changed.total:
        lines.append(f"\nChanged {counted(changed.total, 'file')}:")
        lines += some_paths([f"{change.kind:<8}  {change.path}" for change in changed.items], changed.total)
    if changed.total and not mission.purged:
        lines.append(f"See the changes:  missionlog diff {mission.id}" + (f" --at {mission.version}" if at else ""))
        if mission.result and not at:
            lines.append(f"Take them back:   missionlog undo {mission.id}")
            if mission.workdir and git.top_level(Path(mission.workdir)):
                lines.append(f"Commit them:      missionlog commit {mission.id}")
    if mission.result and not at and not mission.purged:
        lines += _unmerged(client, mission)
    return [*map(styled, lines), *undone(mission)]


def _unmerged(client: Client, mission: m.MissionView) -> Iterator[str]:
    for key in [task.key for task in mission.tasks if task.status in ("failed", "cancelled") and task.attempts][:5]:
        if any(not change.merged for change in client.changes(mission.id, key, net=True)):
            yield f"Task {key} has changes that were not merged: missionlog diff {mission.id} --task {shlex.quote(key)}"


def undone(mission: m.MissionView) -> list[Text]:
    lines = [
        f"The changes{f' of task {undo.task}' if undo.task else ''} were undone on {day_and_time(undo.time)}. "
        f"To see them: missionlog diff {mission.id} --at {undo.version - 1}"
        for undo in mission.undone
    ]
    if lines:
        lines.append(f"The status describes the files as they were. To put back: missionlog undo {mission.id} --redo")
    return [styled(line, "yellow") for line in lines]


def change_row(change: m.ChangeView) -> tuple[str, ...]:
    state = "undone" if change.undone else "merged" if change.merged else "unmerged"
    is_directory = all(side is None or side.kind == "directory" for side in (change.before, change.after))
    name = _one_line(change.path) + ("/" if is_directory else "")
    return str(change.version), clock(change.time), _who(change), change.tool or "", state, change.kind, name


def blame(found: m.Blame) -> Iterator[str]:
    """The lines, each with a version and a task, and then what each version was."""
    labels = {author.version: f"{author.version} {_who(author)}" for author in found.authors}
    width, digits = max(map(len, labels.values()), default=0), len(str(len(found.lines)))
    for number, line in enumerate(found.lines, 1):
        yield f"{labels.get(line.version or 0, ''):<{width}}  {number:>{digits}}  {spelled_out(line.text)}"
    for author in found.authors:
        call = f", {author.tool} call {author.call}" if author.call else ""
        yield f"\nVersion {author.version}, {day_and_time(author.time)}: {_who(author)}{call}"
        reasons = {"Title": author.title, "Prompt": author.prompt, "Command": author.run, "Said": author.said}
        yield from (f"  {name}: {brief(text, 500)}" for name, text in reasons.items() if text)


def _who(origin: m.ChangeOrigin) -> str:
    if origin.cause in ("undo", "redo"):
        return f"{origin.cause} by {brief(origin.actor, 30)}"
    if origin.task:
        return f"task {brief(origin.task, 30)}"
    return "given" if origin.cause == "given" else "the commands"


def _one_line(name: str) -> str:
    return spelled_out(name.replace("\n", "\\n"))
