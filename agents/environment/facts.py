"""A few lines of fact on where a mission's commands run, for the prompt of any role."""

import asyncio
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from cachetools import LRUCache
from cachetools.func import ttl_cache

from missionlog.agents.environment.limits import size_in_words
from missionlog.agents.files.contents import FilesError
from missionlog.agents.files.git import GitError
from missionlog.agents.job import Classification, Job
from missionlog.agents.workplaces.base import open_files
from missionlog.domain.conversation.conversation import spec_for
from missionlog.domain.mission.files.changes import Unrecorded
from missionlog.domain.mission.spec import MissionSpec, Sandbox
from missionlog.domain.shared.access import HOST_WORKSPACE
from missionlog.domain.shared.wording import brief
from missionlog.store.log.streams import workspace_of

_TOOLCHAINS = (
    *("python3", "python", "uv", "conda", "node", "npm", "pnpm", "yarn", "go", "cargo", "java", "mvn", "gradle"),
    *("gcc", "clang", "make", "cmake", "git"),
)
_PATHS_NAMED = 12
_OF_A_TENANT = (
    "Commands have only the programs that are installed on the system, and no network, so nothing can be downloaded.",
    "Outside the working directory, commands can write only to /tmp and an empty home directory.",
)
_NO_PROJECT = "The work starts in an empty directory, with none of the sender's files."
_told: LRUCache[tuple[str, tuple[str, ...]], list[str]] = LRUCache(4_096)  # by mission and allowed hosts


async def of(job: Job, data: Path, *, is_confined: bool) -> list[str]:
    if job.mission.start.confined:
        return list(_OF_A_TENANT)
    hosts = job.mission.allowed_hosts
    described = partial(describe, job.mission.spec, is_confined=is_confined, hosts=hosts)
    lines: list[str] = []
    if job.mission.directory:
        with suppress(FilesError, GitError):  # the job's first use of the files says what is wrong
            files = await open_files(job, data)
            lines = await files.run(lambda: described(files.on_disk.read_only()))
    _told[job.stream, hosts] = lines = lines or await asyncio.to_thread(described, [])
    return lines


def last_told(job: Job) -> list[str] | None:
    """What this process last told a role of the mission. That will do for a role that runs no command."""
    return _told.get((job.stream, job.mission.allowed_hosts))


def of_a_message(job: Classification, *, is_confined: bool) -> list[str]:
    """Those of the mission that it will start. This blocks."""
    if workspace_of(job.stream) != HOST_WORKSPACE:
        return [_NO_PROJECT, *_OF_A_TENANT]
    return [_NO_PROJECT, *describe(spec_for(job.request, "medium"), [], is_confined=is_confined)]


def describe(
    spec: MissionSpec, read_only: Sequence[Unrecorded], *, is_confined: bool, hosts: Sequence[str] = ()
) -> list[str]:
    """This blocks. No program is run, as a worker may have replaced one."""
    found = _toolchains_on(os.environ.get("PATH", os.defpath))
    lines = [f"Toolchains on PATH: {', '.join(found) or 'none'}."]
    if environments := [each.path for each in read_only if each.reason == "environment"]:
        lines.append(f"The project's tool environments: {_listed(environments)}.")
    if not is_confined:
        return [*lines, "Commands run with no sandbox, and have the host's network."]
    sandbox = spec.sandbox or Sandbox()
    lines.append(_network(sandbox, hosts))
    lines.append("Python, Node, Go, Rust and Java find the packages that the user has already downloaded.")
    if spec.setup:
        lines.append(
            f"`{brief(spec.setup)}` has installed the project's tools, which are read-only. To add a dependency, "
            "declare it in the project's files: that command is then run again before your next one."
        )
    if read_only:
        lines.append(f"Read-only in the working directory: {_listed([each.path for each in read_only])}.")
    writable = _listed(["/tmp", "an empty home directory", "the tools' caches", *sandbox.write])
    lines.append(f"Outside the working directory, commands can write only to {writable}.")
    if sandbox.read:
        lines.append(f"Opened for reading: {_listed(sandbox.read)}.")
    limits = [
        sandbox.memory and f"{size_in_words(sandbox.memory)} of memory",
        sandbox.processes and f"{sandbox.processes:,} processes and threads",
        sandbox.disk and f"{size_in_words(sandbox.disk)} written",
    ]
    if any(limits):
        lines.append(f"A task's limits: {', '.join(limit for limit in limits if limit)}.")
    return lines


@ttl_cache(ttl=60)
def _toolchains_on(path: str) -> list[str]:
    return [program for program in _TOOLCHAINS if shutil.which(program, path=path)]


def _network(sandbox: Sandbox, hosts: Sequence[str]) -> str:
    if sandbox.network is True:
        return "Commands have the host's network."
    if hosts:
        return f"Commands can reach only these hosts, by the HTTP proxy that is set for them: {_listed(hosts)}."
    return "Commands have no network, so nothing can be downloaded."


def _listed(names: Sequence[str]) -> str:
    more = f", and {len(names) - _PATHS_NAMED:,} more" if len(names) > _PATHS_NAMED else ""
    return ", ".join(names[:_PATHS_NAMED]) + more
