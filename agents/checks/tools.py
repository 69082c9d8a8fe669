"""Tool environments that workers installed or changed, such as a new node_modules. Their contents are not recorded.

So they cannot be put back, and no reader sees them. They are tried on the files as at the start instead.
"""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from missionlog.agents.checks import unbound
from missionlog.agents.files.recorded_files import RecordedFiles
from missionlog.agents.job import Job
from missionlog.domain.mission.checks.test_results import RunResults, compare
from missionlog.domain.mission.checks.test_verdict import outcome_of

_CACHES = {"__pycache__", ".cache", ".vite", ".vite-temp", ".vitest"}
# A program or a package is missing, as opposed to a module of the project's own.
_LACKS = re.compile(
    r"No module named '?[\w-]+'?(\s|$)|Cannot find (module|package) '[^./]|Failed to (resolve import \"|load url )[^./]"
    r"|: (command )?not found|bin/[\w.-]+: No such file"
)


async def changed_by_workers(job: Job, files: RecordedFiles) -> list[str]:
    """In a sandbox they can only add new ones. Without one, any change since the start may be theirs."""
    found = await files.run(files.on_disk.kept_environments)
    if job.mission.spec.sandbox is False:
        since = job.mission.created_at.timestamp()
        for each in await files.run(files.on_disk.snapshot):
            if each.reason == "environment" and await files.run(_has_changed, job.directory / each.path, since):
                found.append(each.path)
    return sorted(found)


async def can_be_tried(job: Job, files: RecordedFiles, tools: Sequence[str]) -> bool:
    """Not if they lead to the workers' files even from a copy of the old ones."""
    origin = job.directory.resolve()
    return not any([await files.run(unbound.links_back, origin / path, origin) for path in tools])


def _has_changed(environment: Path, since: float) -> bool:
    for folder, folders, names in os.walk(environment):
        folders[:] = [name for name in folders if name not in _CACHES]
        for name in names:
            with suppress(OSError):
                if os.lstat(f"{folder}/{name}").st_ctime > since:
                    return True
    return False


def were_lacking(baseline: RunResults) -> bool:
    """The check could not show anything at the start, as something had to be installed."""
    said = "\n".join([baseline.output, *baseline.failures().values()])
    return outcome_of(baseline) == "cannot_run" or (outcome_of(baseline) == "fails" and bool(_LACKS.search(said)))


def do_the_work(baseline: RunResults, with_tools: RunResults) -> bool:
    """Both ran on the files as at the start."""
    now_passes = outcome_of(baseline) != "passes" and outcome_of(with_tools) == "passes"
    return now_passes or bool(compare(baseline, with_tools).fixed)


def describe(tools: Sequence[str], fault: str) -> str:
    told = f"It ran with tools that a worker installed or changed, which nobody has read: {', '.join(tools[:10])}."
    return f"{told} {fault}".strip()
