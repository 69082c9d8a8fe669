"""When a person may take a mission's changes back, or commit them."""

from missionlog.domain.mission.state.files import UndoMerge
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.errors import Conflict


def standing_undos(mission: Mission) -> list[UndoMerge]:
    """Oldest first. A redo takes back the latest undo of the same task, or of the whole mission."""
    standing: list[UndoMerge] = []
    for undo in mission.files.undos:
        if not mission.files.merges[undo.merge]:
            continue
        if undo.is_redo:
            standing.remove([each for each in standing if each.key == undo.key][-1])
        else:
            standing.append(undo)
    return standing


def must_have_contents(mission: Mission) -> None:
    if mission.lifecycle.purged:
        raise Conflict("the mission has been purged, so the contents of its files are no longer kept")


def must_be_at_rest(mission: Mission) -> None:
    """No job of the mission uses its files, and none can start to."""
    if not mission.ending and not mission.pause:
        raise Conflict(f"the mission is {mission.status}, so it may still change its files; pause or cancel it first")
    if jobs := mission.jobs_touching_files:
        raise Conflict(
            f"the mission's job {min(jobs)} still uses its files; wait for it to end, or stop the running tasks"
        )


def must_be_undoable(mission: Mission) -> None:
    must_have_contents(mission)
    must_be_at_rest(mission)
    judging = mission.judging
    has_fresh_checks = judging.checked is not None and judging.checking == judging.revision
    if not mission.ending and (has_fresh_checks or judging.held or mission.lease_of_kind("evaluation")):
        raise Conflict(
            "the mission is being judged on its files as they are, and a resume would keep that evidence; "
            "cancel it first, or resume it and let it end"
        )
