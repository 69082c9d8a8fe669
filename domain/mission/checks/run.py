"""The `run` check."""

from missionlog.domain.mission.checks.base import BaseCheck
from missionlog.domain.shared.fields import Argument


class RunCheck(BaseCheck):
    """The command exits 0 in the working directory."""

    key = "run"
    form = "{run: COMMAND}"

    run: Argument

    @property
    def command(self) -> str:
        return self.run
