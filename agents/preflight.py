"""Looks at the disk before a mission starts, and refuses one that could not work there."""

import json
import os
from pathlib import Path

from missionlog.agents.checks import unchanged
from missionlog.agents.environment import programs, sandbox
from missionlog.agents.environment.host import Host
from missionlog.agents.files import git
from missionlog.agents.files.pool import for_requests
from missionlog.commands.handlers.missions import Survey
from missionlog.domain.mission.events import Directory
from missionlog.domain.mission.spec import MissionSpec
from missionlog.domain.shared.errors import Invalid


class Preflight:
    def __init__(self, host: Host) -> None:
        self._config = host.config

    async def __call__(self, spec: MissionSpec) -> Survey:
        try:
            directory = spec.research.repo if spec.research else spec.workdir
            return await for_requests.run(directory or "", self._inspect, spec)
        except git.GitError as error:
            raise Invalid(str(error)) from None

    def _inspect(self, spec: MissionSpec) -> Survey:
        guarded = unchanged.globs_of(spec.rubric)
        if spec.research:
            return self._repository(self._existing("research.repo", spec.research.repo), guarded)
        if not spec.workdir:
            if guarded:
                raise Invalid(f"unchanged: {guarded[0]!r} matches nothing in a new directory; give a `workdir`")
            return Survey()
        path = self._existing("workdir", spec.workdir)
        if sandbox.is_needed(spec) and (imported := programs.imported_from(path)):
            raise Invalid(
                f"workdir: missionlog's own Python imports from {imported[0]}, so a worker's code there would run "
                "outside the sandbox; install missionlog apart from the project (`uv tool install`, or pipx), with "
                "no PYTHONPATH, or run without a sandbox"
            )
        if not guarded:
            return Survey(self._directory(path))
        start = unchanged.take(path, guarded, skipped=self._config.home.resolve())
        for glob, files in start["files"].items():
            if not files:
                raise Invalid(f"unchanged: {glob!r} matches nothing in {path} (caches and what git ignores aside)")
        return Survey(self._directory(path), json.dumps(start).encode())

    def _repository(self, repo: Path, guarded: list[str]) -> Survey:
        """Research compares commits, so it needs no baseline of files."""
        if git.top_level(repo) != repo:
            raise Invalid(f"research.repo: {repo} is not the top of a git repository")
        if not git.commit_at(repo, "HEAD"):
            raise Invalid(f"research.repo: {repo} has no commit to start from")
        committed = git.names(git.run(repo, "ls-tree", "-r", "-z", "--name-only", "HEAD"))
        for glob in guarded:
            if not unchanged.matching(glob, committed):
                raise Invalid(f"unchanged: {glob!r} matches nothing that is committed in {repo}")
        return Survey(self._directory(repo))

    def _existing(self, field: str, name: str) -> Path:
        if not os.path.isabs(name):
            raise Invalid(f"{field}: {name[:500]!r} is relative; give an absolute path")
        if not os.path.isdir(name):
            raise Invalid(f"{field}: {name[:500]!r} is not a directory")
        path = Path(name).resolve()
        if path == self._config.home.resolve():
            raise Invalid(f"{field}: {path} is missionlog's own data directory; work in another")
        return path

    def _directory(self, path: Path) -> Directory:
        return Directory(volume=self._config.volume, path=str(path))
