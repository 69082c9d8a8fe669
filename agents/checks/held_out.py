"""Held-out tests: the files that a check's `read` opens. Agents learn only numbers from such a check."""

import os
from pathlib import Path

from missionlog.agents.environment import sandbox
from missionlog.agents.job import Job
from missionlog.domain.mission.checks.run import RunCheck
from missionlog.domain.mission.checks.test_results import RunResults
from missionlog.domain.mission.session import Entry
from missionlog.domain.mission.spec import MissionSpec, Sandbox
from missionlog.domain.shared.errors import Invalid


async def withhold(job: Job, check: RunCheck, whole: str, results: RunResults, numbers: str) -> str:
    """Puts the whole in the job's transcript, which only people can read, and gives what agents may be told."""
    output = "" if results.output in whole else results.output
    await job.record(Entry("output", {"text": "\n".join(filter(None, [f"$ {check.run}", whole, output])) + "\n"}))
    return f"{numbers} The tests are held out, so their names and output are only in the transcript, for the owner."


def must_be_hidden(name: str, spec: MissionSpec, data: Path) -> None:
    """This blocks."""
    if not spec.may_need_sandbox:
        raise Invalid(
            "read: only a sandbox can hide held-out tests, and this mission has none, as it has no model's task "
            "or turns the sandbox off"
        )
    if cause := sandbox.unavailable():
        raise Invalid(f"read: only a sandbox can hide held-out tests, and {cause.partition(', or run without')[0]}")
    if fault := _fault(Path(os.path.expanduser(name)), spec, data.resolve()):
        raise Invalid(f"read: {name[:500]!r} {fault}")


def _fault(given: Path, spec: MissionSpec, data: Path) -> str | None:
    if not given.is_absolute():
        return "is relative; give an absolute path"
    if not os.path.exists(given):
        return "does not exist"
    path = given.resolve()
    named = (spec.workdir, spec.checkout, spec.research.repo if spec.research else None)
    directories = [Path(name).resolve() for name in named if name]
    for directory in directories:
        if path.is_relative_to(directory) or Path(os.path.normpath(given)).is_relative_to(directory):
            return "is inside the working directory, where every agent can see it; move it elsewhere"
        if directory.is_relative_to(path):
            return "holds the working directory; name only the held-out tests"
    if path.is_relative_to(data) or data.is_relative_to(path):
        return "overlaps missionlog's own data directory; keep the held-out tests elsewhere"
    for shown in sandbox.places_shown(spec.sandbox or Sandbox(), directories[0] if directories else data):
        if path.is_relative_to(shown) or shown.is_relative_to(path):
            return f"is visible to agents anyway, as their sandbox shows {shown}; move it elsewhere"
    return None
