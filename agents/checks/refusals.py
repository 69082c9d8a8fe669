"""What is wrong with a `run` check is said before its mission starts."""

from pathlib import Path

from missionlog.agents.checks import held_out, unchanged
from missionlog.domain.mission.checks.run import RunCheck
from missionlog.domain.mission.spec import MissionSpec


def must_be_usable(spec: MissionSpec, data: Path) -> None:
    """`data` is missionlog's data directory. This blocks."""
    for check in (each.check for each in spec.rubric if isinstance(each.check, RunCheck)):
        for field, globs in (("may_change", check.may_change), ("report", check.report)):
            for glob in globs:
                unchanged.matching(glob, [], field)
        for name in check.read:
            held_out.must_be_hidden(name, spec, data)
