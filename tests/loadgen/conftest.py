import pytest

from loadgen.main import run
from tests.support.proxy import proxy

__all__ = ["proxy"]


@pytest.fixture
def loadgen(capsys):
    """Run a command line in this process: (exit code, stdout, stderr)."""
    return lambda *arguments: (run(list(map(str, arguments))), *capsys.readouterr())
