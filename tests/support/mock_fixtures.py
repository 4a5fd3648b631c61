"""Fixtures over the stand-ins for the HTTP API and the server processes."""

import pytest

from loadgen.main import run
from tests.support import mock_process
from tests.support.mock_api import MockApi


@pytest.fixture
def api():
    with MockApi() as api:
        yield api


@pytest.fixture
def pauses(monkeypatch):
    """The seconds that retries would have slept."""
    slept = []
    monkeypatch.setattr("urllib3.util.retry.time", type("Clock", (), {"sleep": slept.append}))
    return slept


@pytest.fixture
def mock_servers(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", mock_process.install(tmp_path / "mocks"))


@pytest.fixture
def loadgen(capsys):
    """Run a command line in this process: (exit code, stdout, stderr)."""
    return lambda *arguments: (run(list(map(str, arguments))), *capsys.readouterr())
