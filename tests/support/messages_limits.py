"""A provider's rate limit, as a bucket that refills steadily."""

import math
import time


class RateLimit:
    """It allows `per_s` calls a second, or with `counts_tokens` that many tokens, and saves up `burst_s` of them."""

    def __init__(self, per_s, *, counts_tokens=False, burst_s=1, says_when=True, clock=time.monotonic):
        self._per_s, self._counts_tokens, self._says_when, self._clock = per_s, counts_tokens, says_when, clock
        self._capacity = self._level = per_s * burst_s
        self._filled_at = clock()
        self.retry_after = None  # for the last call that it refused, in whole seconds as the header has them

    def admits(self, tokens):
        now, cost = self._clock(), tokens if self._counts_tokens else 1
        self._level = min(self._capacity, self._level + (now - self._filled_at) * self._per_s)
        self._filled_at = now
        if cost <= self._level:
            self._level -= cost
            return True
        if self._says_when:
            self.retry_after = math.ceil((cost - self._level) / self._per_s)
        return False
