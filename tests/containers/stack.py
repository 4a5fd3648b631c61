"""docker-compose.yml, run as a project of its own on a free port, and watched by the docker SDK."""

import os
import secrets
import shlex
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

import docker
import orjson

from loadgen.local import free_port
from node.cluster.placement import COPIES
from trustmesh import Client, Error

ROOT = Path(__file__).parents[2]
IMAGE = "trustmesh:local"
_SETTINGS = (
    "TRUSTMESH_API_KEY",
    "TRUSTMESH_WRITE_KEY",
    "TRUSTMESH_READ_KEY",
    "TRUSTMESH_SECRET",
    "TRUSTMESH_ADOPT_AFTER",
    "TRUSTMESH_LOG_LEVEL",
)


class NoEngine(Exception):
    pass


@cache
def engine():
    try:
        return docker.from_env(timeout=300)
    except docker.errors.DockerException as error:
        raise NoEngine(f"no Docker engine answers: {error}") from None


@cache
def compose_command():
    """$COMPOSE, or else whichever Compose is installed."""
    if given := os.environ.get("COMPOSE"):
        return shlex.split(given)
    for command in (["docker", "compose"], ["docker-compose"]):
        found = shutil.which(command[0])
        if found and not subprocess.run([*command, "version"], capture_output=True).returncode:
            return command
    raise NoEngine("Docker Compose is not installed")


def run(*command, **options):
    """A command's output. If it fails, the error quotes it."""
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(f"{shlex.join(map(str, command))}:\n{done.stdout}{done.stderr}")
    return done.stdout


def build():
    engine()
    run(*compose_command(), "build", cwd=ROOT)


def address(container):
    container.reload()
    (network,) = container.attrs["NetworkSettings"]["Networks"].values()
    return network["IPAddress"]


def inside(container, *command, user=""):
    code, output = container.exec_run(command, user=user)
    assert code == 0, output
    return output.decode()


def ratings_of(client):
    return client.export().select("user", "item", "rating").sort("user", "item")


def wait_for(client, nodes, rows=None, seconds=180):
    """Until there are exactly these many members, all ready, holding three copies of `rows`."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            status = client.request("GET", "/status")
        except Error as error:
            state = str(error)
        else:
            members = status["members"]
            ready = sum(member["ready"] for member in members)
            stored = sum(member["stored_rows"] or 0 for member in members)
            in_place = rows is None or stored == rows * min(nodes, COPIES)
            if status["complete"] and len(members) == ready == nodes and in_place:
                return
            state = f"{ready} of {len(members)} members are ready, with {stored:,} rows"
        if time.monotonic() > deadline:
            raise TimeoutError(f"no cluster of {nodes} after {seconds} s: {state}")
        time.sleep(1)


class Stack:
    """Leaving the `with` block removes its containers, its network and its volumes."""

    def __init__(self, **environment):
        self.project = f"trustmesh-test-{secrets.token_hex(3)}"
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.client = Client(self.url, api_key="")
        inherited = {name: value for name, value in os.environ.items() if name not in _SETTINGS}
        self.environment = inherited | {"TRUSTMESH_PORT": str(port)} | environment

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.close()
        self.compose("down", "--volumes")

    def compose(self, *arguments):
        command = *compose_command(), "--project-name", self.project, *arguments
        return run(*command, cwd=ROOT, env=self.environment)

    def up(self, nodes=None, *flags):
        scale = ["--scale", f"node={nodes}"] if nodes else []
        self.compose("up", "--detach", "--no-build", *scale, *flags)

    def containers(self, service=None):
        """Stopped ones too."""
        labels = [f"com.docker.compose.project={self.project}"]
        labels += [f"com.docker.compose.service={service}"] if service else []
        found = engine().containers.list(all=True, filters={"label": labels})
        return sorted(found, key=lambda container: container.name)

    def events(self):
        """The servers' log entries."""
        lines = (line for container in self.containers() for line in container.logs().splitlines())
        return [orjson.loads(line) for line in lines if line.startswith(b"{")]

    def usage(self):
        """CPU seconds so far and bytes of memory now, of all containers, as `docker stats` has."""

        def one(container):
            stats = container.stats(stream=False, one_shot=True)
            memory = stats["memory_stats"]
            idle_cache = memory["stats"].get("inactive_file", 0)
            return stats["cpu_stats"]["cpu_usage"]["total_usage"] / 1e9, memory[
                "usage"
            ] - idle_cache

        with ThreadPoolExecutor(8) as pool:
            return tuple(map(sum, zip(*pool.map(one, self.containers()), strict=True)))

    def neighbour_entries(self):
        """Of the kernel's one table: those in every container's namespace, and the host's."""
        processes = [container.attrs["State"]["Pid"] for container in self.containers()]
        entries = 0
        for process in (*filter(None, processes), "self"):
            with suppress(FileNotFoundError):
                entries += len(Path(f"/proc/{process}/net/arp").read_text().splitlines()) - 1
        return entries
