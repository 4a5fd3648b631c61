"""The one policy by which a server repeats a call to a peer: exponential backoff."""

import asyncio
import time
from typing import NamedTuple

from node.wire.errors import Refusal, Unavailable, Unwritable

FIRST_PAUSE, LONGEST_PAUSE = 0.005, 0.4
SAME_NODE = 0.5
"""Seconds of retries for a call that only one node can answer. They cover broken connections."""
HANDOVER = 4.0
"""Seconds of retries for a call to a former owner, while the news of the new one is on its way."""
FAILOVER = 12.0
"""Seconds of retries for a call to an owner. They are enough for the next holder to take over."""


class Backoff(NamedTuple):
    """Where a call stands: when its retries end, on the monotonic clock, and its next pause."""

    until: float
    pause: float = FIRST_PAUSE

    async def after(self, refusal: Refusal) -> "Backoff | None":
        """Pause, and give the next state. None means that the call is not to be repeated."""
        temporary = isinstance(refusal, Unavailable) and not isinstance(refusal, Unwritable)
        if not temporary or time.monotonic() + 2 * self.pause > self.until:
            return None
        await asyncio.sleep(self.pause)
        return Backoff(self.until, min(2 * self.pause, LONGEST_PAUSE))
