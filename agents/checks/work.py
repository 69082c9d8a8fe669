"""What a mission's workers have changed, and so what its files would be without them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from missionlog.agents.ecosystems.ecosystem import Change
from missionlog.agents.files import commits
from missionlog.agents.files.contents import Contents
from missionlog.agents.files.disk import Disk, Unrecordable
from missionlog.agents.files.merging import plan_merge
from missionlog.agents.files.recorded_files import RecordedFiles
from missionlog.agents.job import Job
from missionlog.domain.mission.events import FilesMerged
from missionlog.domain.mission.files.changes import FileChange, FileVersion, inverse, is_directory, is_file, net
from missionlog.projections.queries.file_history import FileHistory

Versions = dict[str, FileVersion | None]  # by path; None means absent
_KEPT_BYTES = 256 * 2**20  # of all contents together, as a worker may have added any amount


@dataclass(frozen=True)
class DoneWork:
    changes: list[FileChange]  # one for each path, from the start to now
    contents: Contents

    @property
    def undone(self) -> Versions:
        return {change.path: change.before for change in self.changes}

    def followed_by(self, later: Iterable[FileChange]) -> "DoneWork":
        by_path = {change.path: change for change in self.changes}
        for change in later:
            by_path[change.path] = by_path.get(change.path, change).model_copy(update={"after": change.after})
        return DoneWork([change for change in by_path.values() if change.before != change.after], self.contents)

    def with_contents(self) -> list[Change]:
        """This blocks. What is too large to read stands as its hash, and can only be put back whole."""
        found, room = [], _KEPT_BYTES
        for change in sorted(self.changes, key=_size):
            room -= _size(change)
            sides = (change.before, change.after)
            before, after = (self._content(side, is_read=room >= 0) for side in sides)
            found.append(Change(change.path, before, after, all(is_directory(side) for side in sides if side)))
        return found

    def _content(self, version: FileVersion | None, *, is_read: bool) -> bytes | None:
        if version is None:
            return None
        content = self.contents.read(version) if is_read else None
        return f"\0{version.sha256}".encode() if content is None else content


def _size(change: FileChange) -> int:
    return sum(side.size for side in (change.before, change.after) if side)


async def work_of(job: Job, files: RecordedFiles) -> DoneWork:
    """In research it is what lies between the first commit and the best one."""
    disk, findings = Disk(job.directory.resolve(), files.on_disk.contents), job.mission.findings
    if findings.baseline and findings.best:
        return DoneWork(await files.run(_between, disk, findings.baseline.commit, findings.best.commit), disk.contents)
    steps = (await files.history(await job.latest())).of_directory().steps
    own = [step for step in steps if not (isinstance(step.event, FilesMerged) and step.event.cause == "given")]
    return DoneWork(await files.run(_without_others_edits, disk, await files.fetched(FileHistory(own))), disk.contents)


def _between(disk: Disk, first: str, last: str) -> list[FileChange]:
    with commits.index_of(disk, first) as old, commits.index_of(disk, last) as new:
        return [FileChange(path=path, before=old.get(path), after=after) for path, after, _ in old.differences(new)]


def _without_others_edits(disk: Disk, recorded: Sequence[FileChange]) -> list[FileChange]:
    changes = (_own_part(disk, list(steps)) for _, steps in groupby(net(recorded), key=lambda change: change.path))
    return [change for change in changes if change.before != change.after]


def _own_part(disk: Disk, steps: list[FileChange]) -> FileChange:
    """What the person has edited in the same file meanwhile counts as there from the start, if it can be told apart."""
    path, before = steps[0].path, steps[0].before
    try:
        now = disk.version(path)
    except Unrecordable:
        now = steps[-1].after
    if is_file(now) and (len(steps) > 1 or now != steps[0].after):
        undo = plan_merge(disk, disk.contents, inverse(steps))
        if not undo.conflicts:
            before = next((change.after for change in undo.changes if change.path == path), now)
    return FileChange(path=path, before=before, after=now)
