"""The `unchanged` check."""

from missionlog.domain.mission.checks.base import BaseCheck
from missionlog.domain.shared.fields import Argument


class UnchangedCheck(BaseCheck):
    """No file that matches the glob was changed, added or removed since the start."""

    key = "unchanged"
    form = "{unchanged: GLOB}"
    compares_with_start = True

    unchanged: Argument
