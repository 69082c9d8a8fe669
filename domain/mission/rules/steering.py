"""What people tell running work: a message to the whole mission, or a directive to one task."""

from missionlog.domain.mission import events as e
from missionlog.domain.mission.rules import tasks
from missionlog.domain.mission.state.graph import bytes_of
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.errors import Invalid
from missionlog.domain.shared.event import Event

# Every job is told all of it word for word, so it must fit in a prompt beside the goal and the work.
MAX_STEERING_BYTES = 256 * 1024
MAX_MESSAGES = 1_000


def steer(mission: Mission, text: str) -> list[Event]:
    mission.must_be_active()
    _must_fit(len(mission.people.steering), mission.people.steering_bytes + mission.people.most_directive_bytes, text)
    return [e.MissionSteered(text=text)]


def redirect(mission: Mission, key: str, directive: str) -> list[Event]:
    task = tasks.open_task(mission, key)
    count = len(mission.people.steering) + len(task.directives)
    _must_fit(count, mission.people.steering_bytes + bytes_of(task.directives), directive)
    return [e.TaskRedirected(task=task.number, key=key, directive=directive)]


def _must_fit(count: int, size: int, text: str) -> None:
    room = max(MAX_STEERING_BYTES - size, 0)
    if len(text.encode(errors="replace")) > room or count >= MAX_MESSAGES:
        raise Invalid(
            f"steering messages and a task's directives are limited to {MAX_STEERING_BYTES // 1024} KiB and "
            f"{MAX_MESSAGES:,} messages in all, and {count:,} of them leave {room:,} bytes; "
            "put long material in a file, and name the file"
        )
