"""Runs checks in a copy that is thrown away, and gets a result for each of their tests."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from missionlog.agents.checks import unbound, variables
from missionlog.agents.checks.run import time_allowed
from missionlog.agents.checks.work import DoneWork, Versions
from missionlog.agents.ecosystems import listed, untrusted
from missionlog.agents.ecosystems.recording import Recording
from missionlog.agents.environment.base import Environment
from missionlog.agents.environment.host import Host
from missionlog.agents.environment.reaper import CANNOT_START
from missionlog.agents.environment.scratch import Scratch
from missionlog.agents.environment.variables import plain_environment, variables_named
from missionlog.agents.files import ignores
from missionlog.agents.files.copies import PrivateCopy
from missionlog.agents.files.disk import from_os
from missionlog.agents.files.recorded_files import RecordedFiles
from missionlog.agents.job import Job
from missionlog.agents.workplaces.throwaway import Throwaway
from missionlog.domain.mission.checks.run import RunCheck
from missionlog.domain.mission.checks.test_results import RunResults
from missionlog.domain.mission.files.changes import FileChange, is_file, net
from missionlog.store.errors import raise_if_host_fault

_LONG_AGO = (10**9, 10**9)


class OneRun(NamedTuple):
    results: RunResults
    written_before: list[FileChange]  # in its copy, by the checks before it


class CheckRunner:
    """The checks of one call share a copy, so that one can use what another has built."""

    def __init__(
        self, host: Host, job: Job, files: RecordedFiles, work: DoneWork, approved: Sequence[str] = ()
    ) -> None:
        self.host, self.job, self.files, self.work, self._approved = host, job, files, work, approved
        self._mask = partial(variables.masked, variables.of_all_checks(job.mission.rubric))

    async def at_start(self, checks: Sequence[RunCheck]) -> list[RunResults]:
        async with self.host.throwaway(self.job, self.work.undone, approved=self._approved) as environment:
            digest = await self.files.run(_digest, _copy_of(environment))
            runs = await self._in_order(environment, checks, self.work.undone)
        return [
            results.model_copy(update={"files": digest, "written": tuple(change.path for change in written)})
            for results, written in runs
        ]

    async def digest_at_start(self) -> str:
        """It differs from a baseline's once the person has edited the files."""
        async with self.host.throwaway(self.job, self.work.undone) as environment:
            return await self.files.run(_digest, _copy_of(environment))

    async def at_end(self, checks: Sequence[RunCheck]) -> list[OneRun]:
        async with self.host.throwaway(self.job, approved=self._approved) as environment:
            return await self._in_order(environment, checks, {})

    async def last_with(self, checks: Sequence[RunCheck], put_back: Versions) -> RunResults:
        """The last check on the final files with some put back, also where the checks before it write to those."""
        *earlier, last = checks
        async with self.host.throwaway(self.job, put_back, approved=self._approved) as environment:
            if refused := await self._prepare(environment, put_back):
                return refused
            for check in earlier:
                await self._run(environment, check)
            if earlier:
                await self.files.run(_copy_of(environment).tracker.disk.force, put_back)
            return await self._run(environment, last)

    async def _in_order(self, environment: Environment, checks: Sequence[RunCheck], put_back: Versions) -> list[OneRun]:
        if refused := await self._prepare(environment, put_back):
            return [OneRun(refused, []) for _ in checks]
        runs: list[OneRun] = []
        written: list[FileChange] = []
        for previous, check in zip([None, *checks], checks, strict=False):
            if previous and not previous.read:  # even the name of a file could carry held-out tests to an agent
                written = net([*written, *await self.files.run(_copy_of(environment).changes)])
            runs.append(OneRun(await self._run(environment, check), written))
        return runs

    async def _prepare(self, environment: Environment, put_back: Versions) -> RunResults | None:
        """It gives the results to report if nothing may be run in the copy."""
        try:
            await self.files.run(listed.remove_stale, environment.real_directory)
        except OSError as error:
            raise_if_host_fault(error)
            return RunResults(exit_code=CANNOT_START, output="it was not run, as old build output could not be removed")
        await self.files.run(_set_times, _copy_of(environment), {*self.work.undone, *put_back})
        return None

    async def _run(self, environment: Environment, check: RunCheck) -> RunResults:
        own, run = variables_named(check.env), self.files.run
        command, copy, origin = check.run, environment.real_directory, environment.workplace.view.origin
        if environment.directory == copy:
            own |= await run(unbound.variables_in, copy, origin, plain_environment() | own)
            if not environment.needs_approval:  # an approval is for the very command that the person saw
                command = unbound.command_in(copy, origin, command)
        if check.read:
            await run(_copy_of(environment).withhold_output)
        scratch = await run(Scratch, self.host.config.home)
        try:
            recording = await run(
                Recording,
                command,
                environment.real_directory,
                scratch.path,
                self.host.plain_variables(self.job) | own,
                check.report,
                environment.directory,
            )
            ran = await environment.run(
                command,
                timeout_s=time_allowed(self.job),
                env=own | recording.variables,
                shared=[scratch.path],
                read=[Path(path).expanduser() for path in check.read],
                as_task=False,
                output_file=recording.output,
            )
            results = await run(recording.results, None if ran.timed_out else ran.exit_code, self._mask)
        finally:
            await run(scratch.remove)
        return results if results.output else results.model_copy(update={"output": self._mask(ran.output.strip())})


def _copy_of(environment: Environment) -> PrivateCopy:
    assert isinstance(environment.workplace, Throwaway) and environment.workplace.copy
    return environment.workplace.copy


def _digest(copy: PrivateCopy) -> str:
    found = sorted(
        (path, version.sha256)
        for folder, names in untrusted.walk(copy.path)
        for path in (from_os((folder / name).relative_to(copy.path)) for name in names)
        if (version := copy.tracker.index.get(path))
    )
    return sha256(json.dumps(found).encode()).hexdigest()


def _set_times(copy: PrivateCopy, changed: set[str]) -> None:
    """Make trusts what is newer than its sources. So changed sources become new, and what a worker built, old."""
    versions = {path: version for path in changed if is_file(version := copy.tracker.index.get(path))}
    rules = copy.tracker.layout.rules
    built = ignores.ignored(json.loads(rules) if rules else None, versions)
    for path, version in versions.items():
        is_program = version.mode & 0o100 and b"\0" in (untrusted.content(copy.path, copy.path / path, 512) or b"")
        is_built = path in built or is_program or untrusted.matches(path, listed.BUILD_OUTPUT)
        with suppress(OSError), copy.tracker.disk.writable_parent(path) as (folder, name):
            os.utime(name, _LONG_AGO if is_built else None, dir_fd=folder, follow_symlinks=False)
