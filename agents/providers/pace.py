"""When the next call to one model may start, learnt from how earlier calls fared. Times are in seconds."""

import math
import random

SLOWDOWN = 1.5  # each refusal makes the gap between calls this much longer
SPEEDUP = 0.01  # the nth step since a refusal shortens it by n times this share, so it soon closes if a limit lifts
SHORTEST_GAP_S = 0.001
LONGEST_GAP_S = 60
LONGEST_PROBE_PAUSE_S = 30
FORGET_AFTER_S = 300


def growing_pause(first_s: float, number: int, longest_s: float) -> float:
    """It doubles each time. The jitter keeps processes that failed together from trying again together."""
    return min(first_s * 2.0 ** min(number - 1, 30), longest_s) * random.uniform(0.75, 1)


class Pace:
    def __init__(self, first_pause_s: float) -> None:
        self._first_pause_s = first_pause_s
        self._first_gap_s = first_pause_s / 8
        self.opens_at = -math.inf  # no call starts before this
        self.down_since: float | None = None  # while it is set, calls go one at a time, as probes
        self._gap_s = 0.0
        self._steps = 0  # by which the gap has been shortened since the last refusal
        self._stepped_at = -math.inf
        self._slowed_at = -math.inf
        self._held_until = -math.inf  # what the provider has asked for, which no good news shortens
        self._last_to_fail: object = None
        self._probes = 0
        self._fails_midway = False

    def forget_if_idle(self, now: float) -> None:
        if now > self.opens_at + FORGET_AFTER_S:
            self._gap_s, self.down_since, self._last_to_fail = 0, None, None

    def call_started(self, now: float) -> None:
        if self.down_since is not None:
            self._probes += 1
            self.opens_at = now + self._probe_pause()
            return
        # Not at every call: a provider allows a short burst after a pause, which says nothing about its limit.
        if now - self._stepped_at >= self._first_pause_s / 2:
            self._steps, self._stepped_at = self._steps + 1, now
            self._gap_s /= 1 + SPEEDUP * self._steps
        if self._gap_s < SHORTEST_GAP_S:
            self._gap_s = 0
        self.opens_at = now + self._gap_s * random.uniform(0.9, 1.1)

    def slow_down(self, now: float, started_at: float) -> bool:
        """Says whether it did. Calls that were under way at the last slowdown say nothing about the new pace."""
        if started_at <= self._slowed_at:
            return False
        self._gap_s = min(self._gap_s * SLOWDOWN, LONGEST_GAP_S) or self._first_gap_s
        self._slowed_at, self._steps = now, 0
        self.opens_at = max(self.opens_at, now + self._gap_s)
        return True

    def hold(self, until: float) -> None:
        self._held_until = max(self._held_until, until)
        self.opens_at = max(self.opens_at, until)

    def call_failed(self, now: float, call: object, is_midway: bool) -> None:
        """It takes two different calls to show an outage: one that fails alone may have only itself to blame."""
        if self.down_since is None and self._last_to_fail not in (None, call):
            self.down_since, self._probes = now, 1
            self.opens_at = max(self.opens_at, now + self._probe_pause())
        self._last_to_fail, self._fails_midway = call, is_midway

    def reply_began(self, now: float) -> None:
        if not self._fails_midway:  # otherwise only a whole reply shows that the provider is back
            self.reply_ended(now)

    def reply_ended(self, now: float) -> None:
        self._last_to_fail = None
        if self.down_since is not None:
            self.down_since, self.opens_at = None, max(now, self._held_until)
            # Those that waited start a little apart, so as not to knock it down again.
            self._gap_s, self._steps = max(self._gap_s, self._first_gap_s), 0

    def _probe_pause(self) -> float:
        return growing_pause(self._first_pause_s, self._probes, LONGEST_PROBE_PAUSE_S)
