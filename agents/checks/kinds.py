"""Who measures each kind of check that reads files."""

from typing import Any

from missionlog.agents.checks.base import Measurer
from missionlog.agents.checks.run_measurer import RunMeasurer
from missionlog.agents.checks.unchanged import UnchangedMeasurer

# By the `key` of the kind's class in `domain/mission/checks`. Commands come last, as they may change the files.
MEASURERS: dict[str, Measurer[Any]] = {"unchanged": UnchangedMeasurer(), "run": RunMeasurer()}
