"""Durations in output. Mostly they are noise, but one that keeps falling is the very thing that is being worked on."""

import re
from collections.abc import Sequence
from itertools import pairwise

TRACKED = 4  # the longest of a text; among dozens, some would fall by chance
NOTABLE = 0.05  # with ups and downs, a new best must be this much better
JITTER_S = 1  # and, if it is better by less than this, the readings around it must be better too
Readings = tuple[float, ...]

# Each is what follows the first digit. A pattern that begins with a plain digit is searched for several times faster.
_DATE = r"\d{3}-\d\d-\d\d(?:[T ]\d\d:\d\d)?[\d:.,+Z-]*"
_CLOCK = r"\d?:\d\d:\d\d(?:[.,]\d+)?"
_DURATION = r"\d{0,8}+(?:[hm] ?\d{1,9}){0,2}(?:\.\d{1,12})? ?(?:[nuµm]?s|secs?|seconds?|min|minutes?)\b"
_MAY_GO_ON = r"(?=\d{0,8}+[-:. hnuµms])"  # which rules most numbers out at once
_TIMES = re.compile(rf"[0-9]{_MAY_GO_ON}(?<!\w.)(?:{_DATE}|(?P<clock>{_CLOCK})|(?P<duration>{_DURATION}))")
_PART = re.compile(r"([\d.]+) ?([nuµm]s|[hms])")
_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9}
# What stands before the time that a command has taken or waited. That this rises is no gain.
_ELAPSED = re.compile(
    r"(?:\b(?:in|after|took|elapsed|waited|time|duration|real|user|sys)\W*|[(\[]\s*)\Z", re.IGNORECASE
)


def masked(text: str) -> str:
    """Equal for two texts that differ only in durations and timestamps."""
    return _TIMES.sub("#", text)


def readings(text: str) -> Readings:
    """In seconds. One that may also gain by rising, such as an uptime, is given a second time, negated."""
    found: list[tuple[float, bool]] = []
    for time in _TIMES.finditer(text):
        if time["clock"]:
            hours, minutes, seconds = map(float, time[0].replace(",", ".").split(":"))
            found.append((hours * 3600 + minutes * 60 + seconds, False))
        elif time["duration"]:
            seconds = sum(float(number) * _SECONDS[unit] for number, unit in _PART.findall(time[0]))
            found.append((seconds, not _ELAPSED.search(text[max(0, time.start() - 20) : time.start()])))
    longest = sorted(found, reverse=True)[:TRACKED]
    return (*(seconds for seconds, _ in longest), *(-seconds for seconds, may_rise in longest if may_rise))


def are_improving(history: Sequence[Readings]) -> bool:
    """Whether any of the durations has come down through these outputs, which are otherwise alike."""
    return any(map(_falls, zip(*history, strict=False)))


def _falls(series: Sequence[float]) -> bool:
    if all(later < earlier for earlier, later in pairwise(series)):
        return len(series) > 1
    half = len(series) // 2
    if half < 3:
        return False
    best_before, later = min(series[:half]), series[half:]
    gain = best_before - min(later)
    return gain > abs(best_before) * NOTABLE and (gain >= JITTER_S or max(later) < best_before)
