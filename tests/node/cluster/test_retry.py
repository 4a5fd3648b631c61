import math
import time

import pytest

from node.cluster.retry import FIRST_PAUSE, LONGEST_PAUSE, Backoff
from node.wire.errors import NotFound, Unavailable, Unwritable


async def test_pauses_double_up_to_a_limit():
    assert await Backoff(math.inf).after(Unavailable()) == (math.inf, 2 * FIRST_PAUSE)
    last = Backoff(math.inf, 0.6 * LONGEST_PAUSE)
    assert await last.after(Unavailable()) == (math.inf, LONGEST_PAUSE)


async def test_retries_end_in_time():
    assert await Backoff(time.monotonic() + 10, pause=6).after(Unavailable()) is None


@pytest.mark.parametrize("refusal", [NotFound(), Unwritable()])
async def test_a_refusal_that_will_last_is_not_retried(refusal):
    assert await Backoff(math.inf).after(refusal) is None
