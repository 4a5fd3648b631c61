"""What this process takes of the machine."""

import ctypes
import resource
import sys
import time
from pathlib import Path

_PERIOD, _WORK, _BUSY = 2.0, 0.15, 0.5
"""Memory is given back after this many seconds of work, unless this share of a core is in use."""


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
        if self._seen - self._trimmed > _WORK and self._seen - before < _BUSY * _PERIOD:
            self._trim(ctypes.c_size_t(0))
            self._trimmed = self._seen
        return _PERIOD
