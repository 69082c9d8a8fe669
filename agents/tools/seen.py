"""What a task has read of files that others may change, so that its writes count from that and lose nobody's edit."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Any

from missionlog.agents.files.contents import ContentMissing, Contents
from missionlog.agents.files.pool import for_jobs
from missionlog.agents.files.read_contents import ReadContents
from missionlog.agents.job import Job
from missionlog.agents.tools.confined import FileError
from missionlog.domain.mission.files.changes import FileChange, FileVersion, is_file
from missionlog.domain.mission.files.lines import text_lines
from missionlog.domain.mission.files.text_merge import merge_lines


class Seen:
    """It is kept in the session, beside each call's result, so it outlasts a wait for approval or a crash."""

    def __init__(self, contents: Contents, job: Job) -> None:
        self._contents, self._job = contents, job
        self._read = ReadContents(contents, job.id)
        self.versions: dict[str, FileVersion] = {}
        self._unsaved: set[str] = set()

    def note(self, path: str, content: bytes, mode: int) -> None:
        version = FileVersion(kind="file", mode=mode, size=len(content), sha256=sha256(content).hexdigest())
        if self.versions.get(path) != version:
            self._read.add(content)
            self.versions[path] = version
            self._unsaved.add(path)

    def is_current(self, path: str, content: bytes) -> bool:
        return path in self.versions and self.versions[path].sha256 == sha256(content).hexdigest()

    def follow(self, own_changes: Sequence[FileChange]) -> list[str]:
        """Gives the paths that somebody else had changed between the task's read and its change."""
        known = [change for change in own_changes if change.path in self.versions]
        overwritten = [c.path for c in known if c.before and c.before.sha256 != self.versions[c.path].sha256]
        for change in known:
            if is_file(change.after):
                self.versions[change.path] = change.after
                self._unsaved.add(change.path)
        return overwritten

    def merged(self, path: str, current: bytes, new: bytes) -> bytes:
        """`new`, with what others have changed in the file since the task read it."""
        self._read.unpack()
        try:
            read = self._contents.read(self.versions.get(path))
        except ContentMissing:
            return new
        if read is None or current in (read, new):
            return new
        base, theirs, own = map(text_lines, (read, current, new))
        if base is not None and theirs is not None and own is not None:
            text, is_clean = merge_lines(base, theirs, own)
            if is_clean:
                return text
        raise FileError(
            f"Conflict: somebody else changed the same lines of {path} after you read it, so nothing was written. "
            "Read it again, and keep what both of you meant."
        )

    def for_entry(self) -> dict[str, Any]:
        """What to add to the next entry of the session."""
        files = {path: self.versions[path].model_dump() for path in sorted(self._unsaved)}
        self._unsaved.clear()
        return {"seen": {"job": self._job.id, "files": files}} if files else {}

    async def recall(self) -> None:
        """Takes in what the job's earlier claims saw."""
        earlier: dict[str, FileVersion] = {}
        for entry in await self._job.session():
            if entry.kind == "tool_result" and entry.data.get("seen", {}).get("job") == self._job.id:
                earlier |= {path: FileVersion(**version) for path, version in entry.data["seen"]["files"].items()}
        self.versions = earlier | self.versions
        await for_jobs.run(self._job.mission.id, self._read.unpack)
