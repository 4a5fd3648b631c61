import subprocess
import sys

from node.server.usage import peak_memory

MIB = 2**20


def test_a_process_reports_its_own_peak_and_not_its_launchers():
    ballast = b"x" * (300 * MIB)
    program = f"from node.server.usage import *; len(b'x' * {100 * MIB}); print(peak_memory())"
    child = int(subprocess.check_output([sys.executable, "-c", program]))
    assert 100 * MIB < child < 200 * MIB < len(ballast) < peak_memory()
