"""A Kubernetes of one machine, inside one container that has no network but its pods' bridge.

The container runs the host's programs, as machine/start.sh says. Its processes, mounts, cgroups,
firewall rules and volumes all go when it does, which is when this process closes its input or dies.
"""

import ctypes
import io
import os
import secrets
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import orjson
import trustme
import urllib3

from tests.containers.stack import IMAGE, engine, run
from tests.support.cluster import until

PROGRAMS = (
    "containerd",
    "containerd-shim-runc-v2",
    "coredns",
    "ctr",
    "etcd",
    "ip",
    "iptables",
    "kube-apiserver",
    "kube-controller-manager",
    "kube-proxy",
    "kube-scheduler",
    "kubectl",
    "kubelet",
    "runc",
)
BRIDGE_PLUGIN = Path("/usr/lib/cni/bridge")
PAUSE = "trustmesh-pause:local"
SERVER = "https://127.0.0.1:6443"
HOST = "machine"
NAMESPACE = "test"
VOLUMES = 8
_CLONE_NEWNET = 0x40000000
# These are what running containers takes. `--privileged` fails on a host that lacks any capability.
_POWERS = (
    "--user=root",
    *(f"--cap-add={name}" for name in ("NET_ADMIN", "SYS_ADMIN", "SYS_PTRACE", "SYSLOG")),
    *(f"--security-opt={name}=unconfined" for name in ("apparmor", "seccomp", "systempaths")),
    "--device=/dev/kmsg:/dev/kmsg:r",
    "--cgroupns=private",
    "--network=none",
    "--dns=127.0.0.1",
)


def obstacle():
    """Why no kubelet can run here, or None."""
    if missing := [program for program in PROGRAMS if not shutil.which(program)]:
        return f"not on PATH: {', '.join(missing)}"
    if not BRIDGE_PLUGIN.exists():
        return f"{BRIDGE_PLUGIN} is missing: apt-get install containernetworking-plugins"
    if os.geteuid():
        return "entering the pods' network needs root"
    if os.cpu_count() < 2:
        return "the pods request two cores"
    try:
        run("docker", "run", "--rm", *_POWERS, IMAGE, "true")
    except RuntimeError as error:
        return f"the engine refuses a container that could run others: {error}"
    return None


@contextmanager
def _network_of(process):
    """Moves this thread, and the threads and programs that it starts, into a process's network."""

    def enter(namespace):
        if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), _CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), "cannot change the network namespace")

    with (
        Path("/proc/thread-self/ns/net").open() as home,
        Path(f"/proc/{process}/ns/net").open() as away,
    ):
        enter(away)
        try:
            yield
        finally:
            enter(home)


class Kubernetes:
    """Inside the `with` block, the addresses of pods and Services are the only ones in reach.

    `folder` gets the credentials and each program's log. The servers' image goes by the name `tag`.
    """

    def __init__(self, folder, tag):
        self.folder, self.tag = folder, tag
        self.name = f"trustmesh-test-{secrets.token_hex(3)}"

    def __enter__(self):
        with ExitStack() as stack:
            self._api = stack.enter_context(self._make_credentials())
            stack.enter_context(_network_of(stack.enter_context(self._container())))
            self._load_images()
            try:
                until(self._machine_is_ready, 180)
            except AssertionError as error:
                for log in self.folder.glob("*.log"):
                    error.add_note("\n".join([log.name, *log.read_text().splitlines()[-5:]]))
                raise
            self._make_volumes()
            self.kubectl("create", "namespace", NAMESPACE)
            level = "pod-security.kubernetes.io/enforce=restricted"
            self.kubectl("label", "namespace", NAMESPACE, level)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def kubectl(self, *arguments, **options):
        command = "kubectl", "--kubeconfig=config", "--cache-dir=cache", *arguments
        return run(*command, cwd=self.folder, timeout=180, **options)

    def objects(self, kind, group="api/v1"):
        """By name. This is cheap enough to call in a loop, which kubectl is not."""
        found = self._api.request("GET", f"{SERVER}/{group}/namespaces/{NAMESPACE}/{kind}").json()
        return {one["metadata"]["name"]: one for one in found["items"]}

    def _make_credentials(self):
        authority, token = trustme.CA(), secrets.token_hex(16)
        authority.cert_pem.write_to_path(self.folder / "ca.pem")
        certificate = authority.issue_cert("127.0.0.1")
        certificate.private_key_and_cert_chain_pem.write_to_path(self.folder / "tls")
        (self.folder / "tokens").write_text(f"{token},test,test,system:masters\n")
        for arguments in (
            ("set-cluster", "test", f"--server={SERVER}", "--certificate-authority=ca.pem"),
            ("set-credentials", "test", f"--token={token}"),
            ("set-context", "test", "--cluster=test", "--user=test", f"--namespace={NAMESPACE}"),
            ("use-context", "test"),
        ):
            self.kubectl("config", *arguments)
        headers = {"Authorization": f"Bearer {token}"}
        trusted = str(self.folder / "ca.pem")
        return urllib3.PoolManager(
            ca_certs=trusted, headers=headers, maxsize=2, retries=False, timeout=60
        )

    @contextmanager
    def _container(self):
        """Gives the id of its first process."""
        borrowed = {
            "/usr": "/usr",
            "/etc/alternatives": "/etc/alternatives",
            "/machine": Path(__file__).parent / "machine",
        }
        for program in PROGRAMS:
            if not (path := Path(shutil.which(program))).is_relative_to("/usr"):
                borrowed[f"/programs/{program}"] = path.resolve()
        command = [
            *("docker", "run", "--rm", "--interactive", f"--name={self.name}"),
            *_POWERS,
            *(f"--hostname={HOST}", "--tmpfs=/run", "--volume=/var/lib", "--workdir=/test"),
            "--env=PATH=/programs:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin",
            f"--volume={self.folder}:/test",
            *(f"--volume={source}:{target}:ro" for target, source in borrowed.items()),
            *(IMAGE, "/machine/start.sh"),
        ]
        log = self.folder / "start.log"
        with (
            log.open("w") as output,
            subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=output, stderr=output
            ) as docker,
        ):
            until(lambda: docker.poll() is not None or (self.folder / "etcd.log").exists(), 120)
            assert docker.poll() is None, log.read_text()
            yield engine().containers.get(self.name).attrs["State"]["Pid"]

    def _inside(self, *command, **options):
        return run("docker", "exec", "--interactive", self.name, *command, **options)

    def _load_images(self):
        """The image that holds a pod's namespaces open is the servers' own, made to sleep."""
        recipe = f'FROM {IMAGE}\nENTRYPOINT ["sleep", "infinity"]\n'
        engine().images.build(fileobj=io.BytesIO(recipe.encode()), tag=PAUSE, forcerm=True, rm=True)
        images = "ctr", "--namespace=k8s.io", "--connect-timeout=60s", "images"
        try:
            with subprocess.Popen(["docker", "save", IMAGE, PAUSE], stdout=subprocess.PIPE) as save:
                self._inside(*images, "import", "-", stdin=save.stdout)
        finally:
            engine().images.remove(PAUSE)
        names = self._inside(*images, "list", "--quiet").split()
        (name,) = (name for name in names if name.endswith(f"/{IMAGE}"))
        self._inside(*images, "tag", name, name.removesuffix(IMAGE) + self.tag)

    def _machine_is_ready(self):
        try:
            answer = self._api.request("GET", f"{SERVER}/api/v1/nodes/{HOST}")
        except urllib3.exceptions.HTTPError:
            return False
        conditions = answer.json()["status"]["conditions"] if answer.status == 200 else []
        return any((one["type"], one["status"]) == ("Ready", "True") for one in conditions)

    def _make_volumes(self):
        """Local volumes are never bound twice, so each new claim gets an empty folder."""
        paths = [f"/var/lib/volumes/{number}" for number in range(VOLUMES)]
        self._inside("mkdir", "--parents", *paths)
        here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [HOST]}
        volumes = [
            {
                "apiVersion": "v1",
                "kind": "PersistentVolume",
                "metadata": {"name": f"local-{number}"},
                "spec": {
                    "accessModes": ["ReadWriteOnce"],
                    "capacity": {"storage": "10Gi"},
                    "local": {"path": path},
                    "nodeAffinity": {
                        "required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}
                    },
                },
            }
            for number, path in enumerate(paths)
        ]
        listed = orjson.dumps({"apiVersion": "v1", "kind": "List", "items": volumes})
        self.kubectl("create", "--filename=-", input=listed.decode())
