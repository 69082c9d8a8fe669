"""Changes to files."""

from datetime import datetime

from missionlog.domain.mission import events as e
from missionlog.domain.mission.folds.registry import Folds
from missionlog.domain.mission.state.files import FileVersions, UndoMerge
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.structs import replace

folds = Folds[FileVersions]()


@folds.on(e.FilesChanged)
def _changed(files: FileVersions, event: e.FilesChanged, m: Mission, at: datetime) -> FileVersions:
    if event.task and event.task not in files.first_of_task:
        files = replace(files, first_of_task=files.first_of_task.set(event.task, m.version + 1))
    directory_changed_at = m.version + 1 if event.in_place else files.directory_changed_at
    return replace(files, job_changed_at=m.version + 1, directory_changed_at=directory_changed_at)


@folds.on(e.FilesMerged)
def _merged(files: FileVersions, event: e.FilesMerged, m: Mission, at: datetime) -> FileVersions:
    if event.cause in ("undo", "redo") and event.merge not in files.merges:
        undo = UndoMerge(event.merge, event.cause == "redo", event.key, m.version + 1, at)
        files = replace(files, undos=(*files.undos, undo))
    return replace(files, merges=files.merges.set(event.merge, True), directory_changed_at=m.version + 1)


@folds.on(e.MergeWithdrawn)
def _withdrawn(files: FileVersions, event: e.MergeWithdrawn, m: Mission, at: datetime) -> FileVersions:
    return replace(files, merges=files.merges.set(event.merge, False), directory_changed_at=m.version + 1)
