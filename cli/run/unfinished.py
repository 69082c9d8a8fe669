"""How a `run` that is started again finds the mission that it left unfinished."""

import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from missionlog.domain.mission.spec import MissionSpec

# The names of runs are stored. So that an upgrade keeps them, any other field is part of one only if it was given.
_ALWAYS_NAMED = {
    *("priority", "budget", "strict_budget", "max_iterations", "max_parallel", "evaluate_on", "eval_interval_s"),
    *("nudge_after_s", "worker", "evaluator", "queue", "notify", "propose", "goal", "rubric", "tasks", "research"),
    *("kind", "planner", "title", "agent", "metadata", "workdir", "sandbox"),
}


def name_of(spec: MissionSpec) -> str:
    named: dict[str, Any] = dict.fromkeys(_ALWAYS_NAMED | spec.model_fields_set, True)
    if spec.sandbox:
        named["sandbox"] = {"network", "read", "write"} | spec.sandbox.model_fields_set
    return spec.model_dump_json(include=named)


class UnfinishedRun:
    """It is on disk before the mission is asked for, and its `key` makes asking twice give the same mission."""

    def __init__(self, file: Path) -> None:
        self._file, self._uploads = file, file.with_suffix(".uploads")
        self.key = file.stem.partition("-")[2]
        self.is_new = not file.exists()
        file.touch()

    @property
    def mission_id(self) -> str | None:
        return self._file.read_text() or None

    def fill_in(self, mission_id: str) -> None:
        self._file.write_text(mission_id)

    @property
    def uploads(self) -> dict[str, str]:
        """The id of each local file. They are kept, as asking again under the same key needs the same body."""
        with suppress(FileNotFoundError, ValueError):  # a kill may have cut it short, before the mission was asked for
            return dict(json.loads(self._uploads.read_text()))
        return {}

    def keep_uploads(self, ids: dict[str, str]) -> None:
        self._uploads.write_text(json.dumps(ids))

    def forget_uploads(self) -> None:
        self._uploads.unlink(missing_ok=True)

    def discard(self) -> None:
        self.forget_uploads()
        self._file.unlink(missing_ok=True)
        self._file.with_suffix(".lock").unlink(missing_ok=True)


@contextmanager
def take_unfinished_run(directory: Path, command: str) -> Iterator[UnfinishedRun]:
    """One that the same command left behind, or a new one. A command that is still alive keeps its own."""
    directory.mkdir(parents=True, exist_ok=True)
    prefix = sha256(command.encode(errors="replace")).hexdigest()[:32]
    new = directory / f"{prefix}-{secrets.token_hex(8)}.ticket"
    for file in (*sorted(directory.glob(f"{prefix}-*.ticket")), new):
        lock = FileLock(file.with_suffix(".lock"))
        with suppress(Timeout):
            lock.acquire(blocking=False)
            if file == new or file.exists():
                break
            lock.release()
    try:
        yield UnfinishedRun(file)
    finally:
        lock.release()
