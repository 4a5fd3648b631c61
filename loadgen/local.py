"""A cluster of processes on this machine: one bootstrap service and some nodes, on loopback.

Its folder holds `secret`, `node-0/`, `node-1/`, ... and `logs/`.
"""

import fcntl
import os
import secrets
import socket
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from loadgen.errors import UserError
from loadgen.process import START_SECONDS, Server, pause, stop_all
from trustmesh import Client, Error, Member, Status

DEFAULT_NODES = 4
MAX_NODES = 200
"""This guards against a mistyped count: each process takes some 50 MiB before any data."""
HOST = "127.0.0.1"

_NOT_INHERITED = tuple(
    f"TRUSTMESH_{name}" for name in ("JOIN", "ADVERTISE", "USER", "TLS", "LOG", "NEW", "EXPECT")
)
"""Prefixes of variables that are meant for some other cluster, or could hide a port's log line."""

_KEYS = [f"TRUSTMESH_{kind}_KEY" for kind in ("API", "WRITE", "READ")]
_NO_NARROW_KEYS = dict.fromkeys(_KEYS[1:], "")
"""A temporary cluster serves only the command that starts it, which must be allowed everything."""
_MIN_FREE_BYTES = 2**20
"""Bytes that the disk must be able to take."""
_DISK_CHECK_SECONDS = 2.0
"""How often the disk is tried again while the nodes start."""


class LocalCluster:
    """Entering starts the processes and returns at once; `wait_ready` waits; leaving stops them.

    Without `folder`, the data is temporary. Every node that `folder` already holds is started,
    even beyond `nodes`, as it may have the only copy of some rows. Port 0 takes a free one.
    """

    bootstrap: Server
    folder: Path
    url: str

    def __init__(
        self,
        nodes: int = DEFAULT_NODES,
        folder: Path | None = None,
        port: int = 0,
        environment: Mapping[str, str] | None = None,
        python: str = sys.executable,
    ) -> None:
        self._python = python
        self.nodes: list[Server] = []
        self._count = nodes
        self._given_folder = folder
        self._port = port
        self._extra = dict(environment or {})

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self.folder = self._given_folder or Path(
                stack.enter_context(tempfile.TemporaryDirectory(prefix="trustmesh-"))
            )
            self._environment = {
                **{k: v for k, v in os.environ.items() if not k.startswith(_NOT_INHERITED)},
                "OPENBLAS_NUM_THREADS": "1",
                "MALLOC_ARENA_MAX": "1",  # threads then reuse each other's freed memory
                "TRUSTMESH_SECRET": self._claim_folder(stack),
                "TRUSTMESH_PARENT": str(os.getpid()),
                **({} if self._given_folder else _NO_NARROW_KEYS),
                **self._extra,
            }
            self._door = f"{HOST}:{free_port(self._port)}"
            self.url = f"http://{self._door}"
            door = ["bootstrap", "--listen", self._door]
            self.bootstrap = Server(
                self.folder / "bootstrap", door, self._environment, self._python
            )
            stack.callback(lambda: stop_all([self.bootstrap, *self.nodes]))
            # The nodes create a new cluster only if all of them are empty.
            folders = node_folders(self.folder)
            expect = {"TRUSTMESH_EXPECT": str(max(self._count, len(folders)))}
            for folder in folders:
                self._start(folder, expect)
            while len(self.nodes) < self._count:
                self.add(expect)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def add(self, environment: Mapping[str, str] | None = None) -> Server:
        """Start one more node, with some more variables."""
        taken = [*node_folders(self.folder), *(node.folder for node in self.nodes)]
        number = max(map(_number, taken), default=-1) + 1
        return self._start(self.folder / f"node-{number}", environment or {})

    def set_aside(self, node: Server) -> None:
        """Stop a node whose rows are held elsewhere, and keep its folder from starting again."""
        node.stop()
        self.nodes.remove(node)
        node.folder.rename(tempfile.mkdtemp(prefix=f"retired-{node.name}-", dir=self.folder))

    def client(self, server: Server | None = None, retries: int = 12) -> Client:
        """A client of one node, or of the front door."""
        key = next(filter(None, map(self._environment.get, _KEYS)), "")
        return Client(server.url if server else self.url, api_key=key, retries=retries)

    def members(self, server: Server | None = None) -> dict[str, Member]:
        """By address, the nodes that a server knows; none while it cannot say."""
        return _by_address(self._status(server))

    def wait_ready(
        self, timeout: float = START_SECONDS, progress: Callable[[int], object] | None = None
    ) -> dict[str, Member]:
        """Wait until the front door and each node see every node ready, or retired.

        Nodes that were stopped or killed on purpose are left out. `progress` is given the number
        that the front door sees. Returns its `members`. The time starts again whenever a rebuild of
        the model makes progress.
        """
        deadline, learned = time.monotonic() + timeout, 0
        nodes = [node for node in self.nodes if node.wanted]

        def wait_for(observer: Server) -> dict[str, Member]:
            nonlocal deadline, learned
            while True:
                ended = [server for server in (self.bootstrap, *nodes) if not server.running]
                if ended or time.monotonic() > self._disk_checked + _DISK_CHECK_SECONDS:
                    self._check_disk_space()
                if ended:
                    raise UserError(ended[0].exit_reason())
                status = self._status(None if observer is self.bootstrap else observer)
                if status and status.complete and status.sweeps + status.rounds > learned:
                    deadline, learned = time.monotonic() + timeout, status.sweeps + status.rounds
                known = _by_address(status)
                late = [
                    n.name
                    for n in nodes
                    if not _ready_or_retired(known.get(n.known_address() or ""))
                ]
                if progress and observer is self.bootstrap:
                    progress(len(nodes) - len(late))
                if not late and observer.known_address():
                    return known
                pause(
                    deadline,
                    f"after {timeout:g} s, {observer.name} does not see {', '.join(late)} ready",
                )

        known = wait_for(self.bootstrap)
        for node in nodes:
            if known[node.address].state != "retired":
                wait_for(node)
        return known

    def _status(self, server: Server | None) -> Status | None:
        with self.client(server, retries=0) as client:
            try:
                return client.status()
            except Error:
                return None

    def _start(self, folder: Path, environment: Mapping[str, str]) -> Server:
        arguments = ["node", "--data", str(folder), "--listen", f"{HOST}:0", "--join", self._door]
        variables = {**self._environment, **environment}
        self.nodes.append(Server(folder, arguments, variables, self._python))
        return self.nodes[-1]

    def _check_disk_space(self) -> None:
        """Fail if the disk is full. A server cannot report that, since its log is on that disk."""
        self._disk_checked = time.monotonic()
        try:
            with tempfile.TemporaryFile(dir=self.folder) as file:
                file.write(bytes(_MIN_FREE_BYTES))
        except OSError as error:
            raise UserError(f"cannot write to {self.folder}: {error.strerror}") from None

    def _claim_folder(self, stack: ExitStack) -> str:
        """Lock the folder for as long as the cluster runs, and return its secret."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._check_disk_space()
        (self.folder / "logs").mkdir(exist_ok=True)
        descriptor = os.open(self.folder / "secret", os.O_RDWR | os.O_CREAT, 0o600)
        file = stack.enter_context(os.fdopen(descriptor, "r+"))
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(
                f"another cluster is using {self.folder}; choose another --data"
            ) from None
        secret = file.read().strip()
        if not secret:
            secret = secrets.token_urlsafe(32)
            print(secret, file=file, flush=True)
        return secret


def node_folders(folder: Path) -> list[Path]:
    found = [path for path in folder.glob("node-*") if path.name.removeprefix("node-").isdecimal()]
    return sorted(found, key=_number)


def free_port(wanted: int = 0) -> int:
    """`wanted` if nothing listens on it; for 0, any such port.

    A closed connection is left on it, in TIME_WAIT. So the system gives the port to no other
    socket, such as a node's, before the server that it is meant for asks for it by number.
    """
    try:
        with socket.create_server((HOST, wanted)) as probe:
            with socket.create_connection(probe.getsockname()):
                probe.accept()[0].close()
            return probe.getsockname()[1]
    except OSError as error:
        reason = os.strerror(error.errno or 0).lower()
        raise UserError(
            f"cannot listen on port {wanted} ({reason}); choose another --port"
        ) from None


def _number(node_folder: Path) -> int:
    return int(node_folder.name.removeprefix("node-"))


def _by_address(status: Status | None) -> dict[str, Member]:
    # A departed node's port may have been reused, so live members take precedence.
    members = sorted(status.members if status else (), key=lambda one: one.state == "alive")
    return {one.address: one for one in members}


def _ready_or_retired(member: Member | None) -> bool:
    if member is None:
        return False
    return member.state == "retired" or (member.state == "alive" and member.ready)
