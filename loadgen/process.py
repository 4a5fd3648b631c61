"""One server of a local cluster, as a child process that logs to a file."""

import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import orjson

from loadgen.errors import UserError

START_SECONDS = 180.0
"""Fifty nodes on two cores can take over a minute and a half to start."""
STOP_SECONDS = 15.0


class Server:
    """One child process. It can be started again after it has ended."""

    wanted: bool
    """False once it has been stopped or killed on purpose."""
    _address: str | None

    def __init__(
        self,
        folder: Path,
        arguments: list[str],
        environment: Mapping[str, str],
        python: str = sys.executable,
    ) -> None:
        self.folder = folder
        self.name = folder.name
        self.log = folder.parent / "logs" / f"{self.name}.log"
        self._python = python
        self._arguments = arguments
        self._environment = environment
        self._process = self._spawn()

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    @property
    def address(self) -> str:
        """HOST:PORT of the latest start; waits until the server listens."""
        deadline = time.monotonic() + START_SECONDS
        while True:
            running = self.running
            if address := self.known_address():
                return address
            if not running:
                raise UserError(self.exit_reason())
            pause(deadline, f"{self.name} did not start listening; see {self.log}")

    def known_address(self) -> str | None:
        """Like `address`, but without waiting. It is None until the log says that it listens."""
        if self._address is None:
            for entry in map(_log_entry, self._log_lines()):
                if entry.get("event") == "listening":
                    self._address = entry["address"]
        return self._address

    @property
    def url(self) -> str:
        return f"http://{self.address}"

    def send_signal(self, number: int) -> None:
        self._process.send_signal(number)

    def kill(self) -> None:
        self.wanted = False
        self._process.kill()
        self._process.wait()

    def stop(self) -> None:
        """SIGTERM, then SIGKILL if that is not enough."""
        stop_all([self])

    def wait(self, timeout: float) -> None:
        """Wait up to `timeout` seconds for the process to end."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout)

    def restart(self) -> None:
        """Start again on the same folder; a node takes a new port."""
        self.stop()
        self._process = self._spawn()

    def exit_reason(self) -> str:
        """Why a server that has ended did so, as far as its log says."""
        line = (self._log_lines() or ["its log is empty"])[-1]
        if entry := _log_entry(line):
            said = (str(entry[key]).strip() for key in entry if key not in ("time", "level"))
            line = ": ".join(text.rpartition("\n")[2] for text in said)  # a traceback's last line
        return f"{self.name} ended with code {self._process.returncode}: {line}"

    def _spawn(self) -> subprocess.Popen[bytes]:
        self._address = None
        self.wanted = True
        with suppress(FileNotFoundError):
            self.log.replace(self.log.with_suffix(".previous.log"))
        with self.log.open("wb") as log:
            # -P keeps a `node` folder in the working directory from shadowing ours. In a session
            # of its own, a server does not get the terminal's Ctrl-C: its owner stops it.
            return subprocess.Popen(
                [self._python, "-P", "-m", *self._arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=self._environment,
                start_new_session=True,
            )

    def _log_lines(self) -> list[str]:
        return self.log.read_text(errors="replace").strip().splitlines()


def stop_all(servers: Sequence[Server]) -> None:
    """SIGTERM to all at once; SIGKILL after STOP_SECONDS, or on a second Ctrl-C."""
    deadline = time.monotonic() + STOP_SECONDS
    try:
        for server in servers:
            server.wanted &= not server.running
            server.send_signal(signal.SIGTERM)
            server.send_signal(signal.SIGCONT)  # a paused process would not see SIGTERM
        for server in servers:
            server.wait(max(0, deadline - time.monotonic()))
    finally:
        for server in servers:
            server.kill()


def _log_entry(line: str) -> dict[str, str]:
    try:
        return orjson.loads(line) if line.startswith("{") else {}
    except orjson.JSONDecodeError:
        return {}


def pause(deadline: float, complaint: str) -> None:
    """Sleep briefly in a polling loop, or fail if the monotonic `deadline` has passed."""
    if time.monotonic() > deadline:
        raise UserError(complaint)
    time.sleep(0.05)
