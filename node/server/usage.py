"""What this process takes of the machine."""

import ctypes
import resource
import sys
import time
from pathlib import Path

_PERIOD, _IDLE = 2.0, 0.03
"""A process is idle if it has worked for no more than so many seconds in a period."""
_WORK, _WORK_WHEN_IDLE = 4.0, 0.5
"""Memory is given back after so many seconds of work. Taking it again costs a page fault for every
4 kB, so a busy process gives it back seldom."""


def peak_memory() -> int:
    """The most bytes that have been resident."""
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # On Linux, `getrusage` starts from the peak of the process that launched this one.
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split(maxsplit=1)[0])


class Trimmer:
    """Gives freed memory back to the system. glibc would keep it: a third of a node's, in time."""

    def __init__(self) -> None:
        self._trim = getattr(ctypes.CDLL(None), "malloc_trim", lambda _: 0)
        self._trimmed = self._seen = 0.0

    async def step(self) -> float:
        before, self._seen = self._seen, time.process_time()
        if self._seen - self._trimmed > (_WORK_WHEN_IDLE if self._seen - before < _IDLE else _WORK):
            self._trim(ctypes.c_size_t(0))
            self._trimmed = self._seen
        return _PERIOD
