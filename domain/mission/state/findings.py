"""What a research mission has measured."""

from msgspec import Struct

from missionlog.domain.mission import events as e
from missionlog.domain.mission.outcomes import Measurement


class Findings(Struct, frozen=True, kw_only=True, gc=False):
    baseline: Measurement | None = None
    best: Measurement | None = None
    experiments: tuple[e.ExperimentMeasured, ...] = ()
    without_gain: int = 0  # experiments in a row
