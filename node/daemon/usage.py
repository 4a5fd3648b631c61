"""What this process takes of the machine."""

import resource
import sys
from pathlib import Path


def peak_memory() -> int:
    """The most bytes that have been resident."""
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # On Linux, `getrusage` starts from the peak of the process that launched this one.
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split(maxsplit=1)[0])
