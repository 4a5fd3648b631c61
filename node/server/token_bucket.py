"""A token bucket, which lets a lone change through at once and makes a stream of them gather."""

import time


class TokenBucket:
    def __init__(self, period: float, burst: int) -> None:
        self._period = period
        self._burst = burst
        self._full_at = 0.0

    @property
    def delay(self) -> float:
        """Seconds until there is a token."""
        return max(self._full_at - (self._burst - 1) * self._period - time.monotonic(), 0)

    def spend(self) -> None:
        if not self.delay:
            self._full_at = max(self._full_at, time.monotonic()) + self._period

    def refill(self) -> None:
        self._full_at = 0.0
