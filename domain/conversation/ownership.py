"""Which events of a conversation go when one of its missions is erased."""

from collections import deque
from collections.abc import Iterable, Sequence

from missionlog.domain.conversation import conversation as c
from missionlog.domain.mission.events import EarlierMessage
from missionlog.domain.shared.erasure import EventErased
from missionlog.domain.shared.event import Event


def versions_about(mission_id: str, events: Iterable[Event]) -> list[int]:
    """`events` are all of the conversation's.

    A person's message names no mission, but the reply to it does. A command whose reply names none goes with the run
    that the conversation had then, as a mistyped one can hold what was meant for that run.
    """
    found: list[int] = []
    linked: str | None = None
    unanswered: list[int] = []  # they go where the platform's next message does
    waiting: list[list[int]] = []  # for each message that is yet to be classified, its events
    awaits_receipt = is_classified = False
    for version, event in enumerate(events, 1):
        match event:
            case c.MissionLinked():
                linked = event.mission_id
            case c.MessagePosted(author="user"):
                unanswered = [version]
            case c.ClassificationRequested():
                waiting.append([*unanswered, version])
                unanswered, awaits_receipt = [], True
            case c.MessagePosted() | EventErased() if awaits_receipt:  # "On it."
                waiting[-1].append(version)
                awaits_receipt = False
            case c.MessageClassified():
                unanswered, is_classified = [*waiting.pop(0), version], True
            case c.MessagePosted():
                if mission_id == (event.mission_id or (None if is_classified else linked)):
                    found += [*unanswered, version]
                unanswered, is_classified = [], False
            case EventErased():
                unanswered, is_classified = [], False
    return sorted(found)


def runs_that_may_quote(mission_id: str, events: Sequence[Event]) -> dict[str, set[EarlierMessage]]:
    """The runs that began while the conversation remembered lines about the mission, each with those lines."""
    its_own, runs = set(versions_about(mission_id, events)), {}
    recent: deque[EarlierMessage | None] = deque(maxlen=c.REMEMBERED_MESSAGES + 1)  # a proposal is told before the link
    for version, event in enumerate(events, 1):
        if message := c.as_remembered(event):
            recent.append(message if version in its_own else None)
        elif isinstance(event, c.MissionLinked) and event.mission_id != mission_id and any(recent):
            runs[event.mission_id] = set(filter(None, recent))
    return runs
