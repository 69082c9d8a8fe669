"""A research mission's measurements."""

from datetime import datetime

from missionlog.domain.mission import events as e
from missionlog.domain.mission.folds.registry import Folds
from missionlog.domain.mission.state.findings import Findings
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.structs import replace

folds = Folds[Findings]()


@folds.on(e.BaselineMeasured)
def _baseline_measured(findings: Findings, event: e.BaselineMeasured, m: Mission, at: datetime) -> Findings:
    return replace(findings, baseline=event.measurement, best=event.measurement)


@folds.on(e.ExperimentMeasured)
def _experiment_measured(findings: Findings, event: e.ExperimentMeasured, m: Mission, at: datetime) -> Findings:
    return replace(
        findings,
        experiments=(*findings.experiments, event),
        best=event.measurement if event.kept else findings.best,
        without_gain=0 if event.kept else findings.without_gain + 1,
    )


@folds.on(e.MissionForked)
def _forked(findings: Findings, event: e.MissionForked, m: Mission, at: datetime) -> Findings:
    kept = [tried.measurement for tried in event.experiments if tried.kept]
    best = kept[-1] if kept else event.baseline
    return replace(findings, baseline=event.baseline, best=best, experiments=event.experiments)
