"""Looks at the disk before a mission starts, and refuses one that could not work there."""

import json
import os
from pathlib import Path
from typing import Any

from missionlog.agents.checks import refusals, unchanged
from missionlog.agents.checks.kinds import MEASURERS
from missionlog.agents.environment import programs
from missionlog.agents.environment.host import Host
from missionlog.agents.files import git
from missionlog.agents.files.instructions import instructions_in
from missionlog.agents.files.pool import for_requests
from missionlog.commands.handlers.missions import StartingPoint
from missionlog.domain.mission.events import Directory
from missionlog.domain.mission.spec import MissionSpec
from missionlog.domain.shared.errors import Invalid


class Preflight:
    def __init__(self, host: Host) -> None:
        self._config = host.config

    async def __call__(self, spec: MissionSpec, path: Path | None = None) -> StartingPoint:
        """`path` is where the mission's files are, if they are there already."""
        try:
            directory = spec.research.repo if spec.research else spec.workdir
            return await for_requests.run(directory or "", self._inspect, spec, str(path) if path else spec.workdir)
        except git.GitError as error:
            raise Invalid(str(error)) from None

    def _inspect(self, spec: MissionSpec, workdir: str | None) -> StartingPoint:
        refusals.must_be_usable(spec, self._config.home)
        guarded = unchanged.globs_of(spec.rubric)
        if spec.research:
            return self._repository(self._existing("research.repo", spec.research.repo), guarded)
        if not workdir:
            if guarded:
                raise Invalid(
                    f"unchanged: {guarded[0]!r} matches nothing in a new directory; give a `workdir` or `files`"
                )
            return StartingPoint()
        path = self._existing("workdir", workdir)
        if spec.may_need_sandbox and (imported := programs.imported_from(path)):
            raise Invalid(
                f"workdir: missionlog's own Python imports from {imported[0]}, so a worker's code there would run "
                "outside the sandbox; install missionlog apart from the project (`uv tool install`, or pipx), with "
                "no PYTHONPATH, or run without a sandbox"
            )
        baseline: dict[str, Any] = {}
        for key, measurer in MEASURERS.items():
            if checks := [each.check for each in spec.rubric if each.check and each.check.key == key]:
                baseline |= measurer.at_start(checks, path, self._config.home)
        return self._in(path)._replace(baseline=json.dumps(baseline).encode() if baseline else None)

    def _repository(self, repo: Path, guarded: list[str]) -> StartingPoint:
        """Research compares commits, so it needs no baseline of files."""
        if git.top_level(repo) != repo:
            raise Invalid(f"research.repo: {repo} is not the top of a git repository")
        if not git.commit_at(repo, "HEAD"):
            raise Invalid(f"research.repo: {repo} has no commit to start from")
        committed = git.names(git.run(repo, "ls-tree", "-r", "-z", "--name-only", "HEAD"))
        for glob in guarded:
            if not unchanged.matching(glob, committed):
                raise Invalid(f"unchanged: {glob!r} matches nothing that is committed in {repo}")
        return self._in(repo)

    def _existing(self, field: str, name: str) -> Path:
        if not os.path.isabs(name):
            raise Invalid(f"{field}: {name[:500]!r} is relative; give an absolute path")
        if not os.path.isdir(name):
            raise Invalid(f"{field}: {name[:500]!r} is not a directory")
        path = Path(name).resolve()
        if path == self._config.home.resolve():
            raise Invalid(f"{field}: {path} is missionlog's own data directory; work in another")
        return path

    def _in(self, path: Path) -> StartingPoint:
        directory = Directory(volume=self._config.volume, path=str(path))
        return StartingPoint(directory, instructions=instructions_in(path, self._config.home))
