"""Stream ids, and what a stream's events add up to.

An id begins with its kind and its workspace, so a lookup cannot stray into another tenant.
"""

from collections.abc import Callable
from datetime import datetime
from functools import lru_cache
from typing import Any

from msgspec import Struct

from missionlog.domain.billing import account
from missionlog.domain.conversation import conversation
from missionlog.domain.mission import folds, session
from missionlog.domain.shared.errors import NotFound
from missionlog.domain.shared.event import Event
from missionlog.domain.shared.fields import is_name
from missionlog.domain.workspace import audit, load, receipt, restore, schedules, signing, workspace

Evolve = Callable[[Any, Event, datetime], Any]
EVOLVE: dict[str, Evolve] = {
    "mission": folds.evolve,
    "session": session.evolve,
    "conversation": conversation.evolve,
    "workspace": workspace.evolve,
    "account": account.evolve,
    "schedule": schedules.evolve,
    "audit": audit.evolve,
    "load": load.evolve,
    "request": receipt.evolve,
    "keys": signing.evolve,
    "restore": restore.evolve,
    "store": restore.evolve,
}
KEYS_STREAM = "keys/default"
STORE_STREAM = "store/default"  # the notices of restores that name every workspace, and so go only to Kafka


class Stream(Struct, frozen=True, gc=False):
    id: str
    version: int = 0
    state: Any = None  # None until the first event, and once it is erased
    head: str = ""  # the hash of the last event
    correlation: str = ""  # that of the last event
    size: int = 0  # in stored bytes
    generations: tuple[tuple[int, int], ...] = ()  # after each restore: the first version written, and its generation

    @property
    def is_erased(self) -> bool:
        return self.version > 0 and self.state is None

    def generation_at(self, version: int) -> int:
        return next((generation for first, generation in reversed(self.generations) if first <= version), 0)

    @property
    def generation(self) -> int:
        """That of the last event."""
        return self.generations[-1][1] if self.generations else 0


@lru_cache(maxsize=4096)
def kind_of(stream: str) -> str:
    return stream.partition("/")[0]


@lru_cache(maxsize=4096)
def has_jobs(stream: str) -> bool:
    return stream.startswith(("mission/", "conversation/"))


@lru_cache(maxsize=4096)  # asked many times for each command
def workspace_of(stream: str) -> str:
    return stream.split("/", 2)[1]


def subject_of(stream: str) -> str:
    """The mission's id, the conversation's name, or the workspace."""
    return stream.split("/", 3)[:3][-1]


def mission_stream(workspace: str, mission_id: str) -> str:
    if not is_name(mission_id):
        raise NotFound(f"no mission {mission_id[:100]!r}")
    return f"mission/{workspace}/{mission_id}"


def session_stream(mission: str, name: str) -> str:
    """`mission` is the mission's stream id."""
    return f"session/{mission.removeprefix('mission/')}/{name}"


def conversation_stream(workspace: str, name: str) -> str:
    return f"conversation/{workspace}/{name}"


@lru_cache(maxsize=4096)
def workspace_stream(workspace: str) -> str:
    return f"workspace/{workspace}"


def account_stream(workspace: str) -> str:
    return f"account/{workspace}"


def schedule_stream(workspace: str) -> str:
    """It has all of the workspace's schedules."""
    return f"schedule/{workspace}"


def audit_stream(workspace: str, mission_id: str | None = None) -> str:
    return f"audit/{workspace}/{mission_id}" if mission_id else f"audit/{workspace}"


def load_stream(workspace: str) -> str:
    return f"load/{workspace}"


def restore_stream(workspace: str) -> str:
    return f"restore/{workspace}"


def request_stream(workspace: str, key_hash: str) -> str:
    return f"request/{workspace}/{key_hash}"
