"""The times at which tasks wake, as an immutable leftist heap: adding one or taking the first is logarithmic."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple


class Alarms(NamedTuple):
    at: datetime
    task: int
    rank: int = 1  # the length of the rightmost path
    left: "Alarms | None" = None
    right: "Alarms | None" = None


def merge(one: Alarms | None, other: Alarms | None) -> Alarms | None:
    if one is None or other is None:
        return one or other
    if other[:2] < one[:2]:
        one, other = other, one
    left, right = one.left, merge(one.right, other)
    if left is None or (right and right.rank > left.rank):
        left, right = right, left
    return Alarms(one.at, one.task, right.rank + 1 if right else 1, left, right)


def up_to(alarms: Alarms | None, moment: datetime) -> Iterator[Alarms]:
    unseen = [alarms]
    while unseen:
        if (alarm := unseen.pop()) and alarm.at <= moment:
            yield alarm
            unseen += (alarm.left, alarm.right)
