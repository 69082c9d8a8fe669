"""How the folds of one part of a mission are listed."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, Generic, TypeVar

from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.event import Event

Part = TypeVar("Part")
E = TypeVar("E", bound=Event)

# A part, an event, the whole mission as it was before the event, and the event's time give the next part.
Fold = Callable[[Part, E, Mission, datetime], Part]


class Folds(Generic[Part]):
    def __init__(self) -> None:
        self.by_event: dict[type[Event], Fold[Part, Any]] = {}

    def on(self, event_type: type[E]) -> Callable[[Fold[Part, E]], Fold[Part, E]]:
        def register(fold: Fold[Part, E]) -> Fold[Part, E]:
            assert event_type not in self.by_event, f"{event_type.__name__} has two folds for one part"
            self.by_event[event_type] = fold
            return fold

        return register

    def on_each(self, *event_types: type[Event]) -> Callable[[Fold[Part, Any]], Fold[Part, Any]]:
        def register(fold: Fold[Part, Any]) -> Fold[Part, Any]:
            for event_type in event_types:
                self.on(event_type)(fold)
            return fold

        return register
