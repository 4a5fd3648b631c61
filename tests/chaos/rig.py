"""A cluster of real processes whose peer traffic passes through a `Network`."""

import os
import resource
import secrets
import shutil
import signal
import sqlite3
from collections import defaultdict
from contextlib import closing, suppress
from pathlib import Path

import orjson
import psutil

from loadgen.process import Server, stop_all
from node.storage import schema
from tests.chaos.network import Network
from tests.support.cluster import until
from trustmesh import Client, Error

_INJECT = Path(__file__).with_name("inject")


class Process(Server):
    """Variables that are given to a start stay for later ones."""

    def __init__(self, rig, name, program, variables):
        self.link = rig.network.link()
        self.paused = False
        self.id = None
        self._network = rig.network
        self._exits = rig.exits
        self._earlier_log = ""
        environment = {**rig.environment, "TRUSTMESH_ADVERTISE": self.link.address, **variables}
        super().__init__(rig.folder / name, [program, "--listen", "127.0.0.1:0"], environment)
        self.link.starting = self

    @property
    def up(self):
        return self.wanted and not self.paused

    @property
    def database(self):
        return self.folder / "rows.sqlite"

    def listening_at(self):
        with suppress(FileNotFoundError):
            found = _events(self.log.read_text(errors="replace"), "listening")
            return found[0]["address"] if found else None

    def attach(self):
        """Wait until it listens, and learn its id."""
        address = self.address
        self.link.member = self.id = self.events("listening")[-1]["member"] or "-"
        self.link.target = address
        return self

    def launch(self, moved=False, **variables):
        """Start it again, without waiting. `moved` gives it a new address."""
        self.stop()
        self._earlier_log = self.whole_log()
        if moved:
            self.link = self._network.link()
            variables["TRUSTMESH_ADVERTISE"] = self.link.address
        self._environment = {**self._environment, "TRUSTMESH_NEW": "", **variables}
        self._process = self._spawn()
        self.link.starting = self

    def restart(self, moved=False, **variables):
        self.launch(moved, **variables)
        self.attach()

    def kill(self):
        if self.wanted and not self.running:
            self._exits.append(self.exit_reason())
        self.wanted = self.paused = False
        self.link.target = self.link.starting = None
        super().kill()

    def pause(self):
        self.paused = True
        self.send_signal(signal.SIGSTOP)

    def resume(self):
        self.send_signal(signal.SIGCONT)
        self.paused = False

    def fill_disk(self, full=True):
        """While it is full, every write to a file fails."""
        limit = 0 if full else resource.RLIM_INFINITY
        resource.prlimit(self.pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))

    def lose_disk(self):
        self.kill()
        shutil.rmtree(self.folder)

    def copy_folder(self, target):
        """As a snapshot of its disk would have it."""
        self.send_signal(signal.SIGSTOP)
        try:
            until(lambda: not self.running or psutil.Process(self.pid).status() == "stopped")
            return shutil.copytree(self.folder, target)
        finally:
            if not self.paused:
                self.send_signal(signal.SIGCONT)

    def restore_folder(self, copy):
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)
        shutil.copytree(copy, self.folder)

    def damage_database(self):
        """Overwrite all but its first page, as a failing disk might."""
        self.kill()
        self.stored()  # which moves the write-ahead log into the file
        content = self.database.read_bytes()
        self.database.write_bytes(content[:4096].ljust(len(content), b"\xa5"))

    def stored(self):
        """By partition, the rows in the database of a node that is not running."""
        rows = defaultdict(list)
        with closing(sqlite3.connect(self.database)) as db:
            for table in schema.NAMES:
                for row in db.execute(f"SELECT * FROM {table} ORDER BY 1, 2, 3, 4"):
                    rows[row[0]].append(row)
        return rows

    def client(self, retries=0, timeout=60):
        return Client(self.url, api_key="", retries=retries, timeout=timeout)

    def status(self):
        with self.client() as client, suppress(Error):
            return client.status()

    def states(self):
        status = self.status()
        return {member.id: member.state for member in status.members} if status else {}

    def whole_log(self):
        return self._earlier_log + self.log.read_text(errors="replace")

    def events(self, name):
        """From the logs of all its starts."""
        return _events(self.whole_log(), name)


def _events(log, name):
    marked = [it for it in log.splitlines() if f'"event":"{name}"' in it and it.endswith("}")]
    return [orjson.loads(line[line.rindex('{"time"') :]) for line in marked]


class Rig:
    """`variables` go to every process."""

    def __init__(self, folder, nodes, seed=0, **variables):
        self.folder = folder
        self.secret = secrets.token_urlsafe(24)
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("TRUSTMESH_")}
        self.environment = inherited | {
            "OPENBLAS_NUM_THREADS": "1",
            "PYTHONPATH": os.pathsep.join(filter(None, [str(_INJECT), os.getenv("PYTHONPATH")])),
            "TRUSTMESH_SECRET": self.secret,
            "TRUSTMESH_PARENT": str(os.getpid()),
            **variables,
        }
        self.nodes = []
        self.processes = []
        """All that were ever started."""
        self.exits = []
        """The last words of the processes that ended by themselves."""
        self._count = nodes
        self._seed = seed

    def __enter__(self):
        (self.folder / "logs").mkdir(parents=True, exist_ok=True)
        self.network = Network(self._seed)
        try:
            self.door = self.spawn("door", "bootstrap")
            if self._count:
                self.add(self._count, TRUSTMESH_EXPECT=str(self._count))
            self.door.attach()
            if self._count:
                self.wait_whole()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
        self.network.close()

    def spawn(self, name, program, **variables):
        self.processes.append(Process(self, name, program, variables))
        return self.processes[-1]

    def spawn_node(self, **variables):
        """One that the rig does not count among its members."""
        name = f"node-{len(self.processes)}"
        usual = {
            "TRUSTMESH_DATA": str(self.folder / name),
            "TRUSTMESH_JOIN": self.door.link.address,
        }
        return self.spawn(name, "node", **usual | self.environment | variables)

    def spawn_twin(self, node, **variables):
        """A process on a copy of a node's folder."""
        node.copy_folder(self.folder / f"node-{len(self.processes)}")
        return self.spawn_node(**variables)

    def add(self, count=1, **variables):
        new = [self.spawn_node(**variables) for _ in range(count)]
        self.nodes += [node.attach() for node in new]
        return new

    def restart(self, processes, moved=False):
        stop_all(processes)
        for process in processes:
            process.launch(moved)
        for process in processes:
            process.attach()

    def remove_when_empty(self, node):
        """Delete a retired node and its folder, as an operator may once it stores no rows."""

        def empty():
            members = node.status().members
            return any((m.id, m.state, m.stored_rows) == (node.id, "retired", 0) for m in members)

        until(empty)
        node.stop()
        self.nodes.remove(node)
        node.lose_disk()

    def client(self):
        """Of the front door."""
        return self.door.client()

    def wait_whole(self, seconds=90):
        """Until every process that is up sees those nodes, and no others, alive and caught up."""
        nodes = [node for node in self.nodes if node.up]
        observers = [process for process in (self.door, *nodes) if process.up]

        def sees_all(observer):
            assert observer.running, observer.exit_reason()
            status = observer.status()
            if not status or not status.complete:
                return False
            there = [one for one in status.members if one.state != "dead"]
            return {one.id for one in there} == {node.id for node in nodes} and all(
                one.ready and one.state != "suspect" for one in there
            )

        until(lambda: all(map(sees_all, observers)), seconds, period=0.25)

    def crashes(self):
        """Log lines of exceptions that nothing expected."""
        lines = (line for process in self.processes for line in process.whole_log().splitlines())
        return [line for line in lines if "Traceback" in line]

    def unequal_partitions(self):
        """Stop the nodes, and list the partitions that do not have three equal copies on disk."""
        stop_all(self.nodes)
        copies = defaultdict(list)
        for node in self.nodes:
            for partition, rows in node.stored().items():
                copies[partition].append(rows)
        wanted = min(3, len(self.nodes))
        return sorted(p for p, found in copies.items() if found != [found[0]] * wanted)
