"""The manifests, applied to a real API server. There is no kubelet: Docker runs the pods' specs."""

import base64
import secrets
import shutil
import subprocess
from contextlib import ExitStack

import orjson
import pytest
import trustme

from loadgen.local import free_port
from tests.containers.stack import IMAGE, ROOT, address, engine, ratings_of, run, wait_for
from tests.support.cluster import call, until
from trustmesh import Client

pytestmark = pytest.mark.containers

PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kubectl")


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    """Of a control plane on loopback, in a namespace that admits only restricted pods."""
    if missing := [program for program in PROGRAMS if not shutil.which(program)]:
        pytest.skip(f"not on PATH: {', '.join(missing)}")
    folder, token = tmp_path_factory.mktemp("kubernetes"), secrets.token_hex(16)
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "tls")
    (folder / "tokens").write_text(f"{token},test,test,system:masters\n")
    etcd, peer, port = (free_port() for _ in range(3))

    def kubectl(*arguments):
        return run("kubectl", "--kubeconfig=config", "--cache-dir=cache", *arguments, cwd=folder)

    def answers():
        try:
            return kubectl("get", "--raw", "/readyz")
        except RuntimeError:
            return False

    server = f"--server=https://127.0.0.1:{port}"
    kubectl("config", "set-cluster", "test", server, "--certificate-authority=ca.pem")
    kubectl("config", "set-credentials", "test", f"--token={token}")
    kubectl("config", "set-context", "test", "--cluster=test", "--user=test", "--namespace=test")
    kubectl("config", "use-context", "test")

    with ExitStack() as stack:

        def start(command):
            log = stack.enter_context((folder / f"{command.split()[0]}.log").open("w"))
            process = subprocess.Popen(command.split(), cwd=folder, stdout=log, stderr=log)
            stack.enter_context(process)
            stack.callback(process.kill)

        store = f"http://127.0.0.1:{etcd}"
        start(
            f"etcd --listen-client-urls={store} --advertise-client-urls={store} "
            f"--listen-peer-urls=http://127.0.0.1:{peer}"
        )
        start(
            f"kube-apiserver --etcd-servers={store} --bind-address=127.0.0.1 --secure-port={port} "
            "--advertise-address=127.0.0.1 --endpoint-reconciler-type=none "
            "--tls-cert-file=tls --tls-private-key-file=tls --token-auth-file=tokens "
            "--service-account-key-file=tls --service-account-signing-key-file=tls "
            "--service-account-issuer=test --service-cluster-ip-range=10.0.0.0/24"
        )
        until(answers, 120)
        start("kube-controller-manager --kubeconfig=config --secure-port=0 --leader-elect=false")
        kubectl("create", "namespace", "test")
        kubectl("label", "namespace", "test", "pod-security.kubernetes.io/enforce=restricted")
        manifests = folder / "manifests"
        ignored = shutil.ignore_patterns("secret.env")
        shutil.copytree(ROOT / "deploy/kubernetes", manifests, ignore=ignored)
        run(manifests / "make-secret.sh")
        kubectl("apply", "--validate=strict", "--warnings-as-errors", "--kustomize", manifests)
        until(lambda: len(objects(kubectl, "pods")) == 5, 120)
        yield kubectl


def objects(kubectl, kind, selector=None):
    labels = ",".join(f"{name}={value}" for name, value in (selector or {}).items())
    found = orjson.loads(kubectl("get", kind, f"--selector={labels}", "--output=json"))
    return {one["metadata"]["name"]: one for one in found["items"]}


def environment(kubectl, container):
    variables = {}
    for source in container["envFrom"]:
        if "secretRef" in source:
            data = objects(kubectl, "secrets")[source["secretRef"]["name"]]["data"]
            variables |= {name: base64.b64decode(text).decode() for name, text in data.items()}
        else:
            variables |= objects(kubectl, "configmaps")[source["configMapRef"]["name"]]["data"]
    return variables


def test_controllers_make_pods_and_claims_that_services_and_the_budget_select(kubectl):
    nodes = {f"trustmesh-node-{number}" for number in range(3)}
    assert set(objects(kubectl, "persistentvolumeclaims")) == {f"data-{node}" for node in nodes}
    selected = {
        name: set(objects(kubectl, "pods", service["spec"]["selector"]))
        for name, service in objects(kubectl, "services").items()
    }
    doors = set(objects(kubectl, "pods")) - nodes
    assert selected == {"trustmesh-node": nodes, "trustmesh": doors}
    until(lambda: objects(kubectl, "pdb")["trustmesh-node"]["status"]["expectedPods"] == 3)


def test_the_pods_form_a_cluster_that_can_retire_a_node(kubectl, image, ratings):
    pods, containers = objects(kubectl, "pods"), {}
    with ExitStack() as stack:
        network = engine().networks.create(f"trustmesh-test-{secrets.token_hex(3)}")
        stack.callback(network.remove)
        for name, pod in pods.items():
            spec, (server,) = pod["spec"], pod["spec"]["containers"]
            variables = environment(kubectl, server)
            containers[name] = container = engine().containers.create(
                IMAGE,
                entrypoint=server["command"],
                environment=variables,
                user=str(spec["securityContext"]["runAsUser"]),
                read_only=server["securityContext"]["readOnlyRootFilesystem"],
                cap_drop=server["securityContext"]["capabilities"]["drop"],
                volumes=[mount["mountPath"] for mount in server.get("volumeMounts", ())],
            )
            stack.callback(container.remove, force=True, v=True)
            engine().networks.get("bridge").disconnect(container)
            names = [f"{spec['hostname']}.{spec['subdomain']}"] if "subdomain" in spec else []
            network.connect(container, aliases=names)
            container.start()

        urls = {name: f"http://{address(one)}:8080" for name, one in containers.items()}
        door = next(url for name, url in urls.items() if "bootstrap" in name)
        client = stack.enter_context(Client(door, api_key=variables["TRUSTMESH_API_KEY"]))
        wait_for(client, 3)
        client.add_ratings(ratings)
        wait_for(client, 3, ratings.height)
        for name, pod in pods.items():
            for field, probe in pod["spec"]["containers"][0].items():
                if field.endswith("Probe"):
                    assert call(urls[name], "GET", probe["httpGet"]["path"]).status == 200

        (last,) = (m for m in client.status().members if m.address in urls["trustmesh-node-2"])
        client.retire(last.id, timeout=120)
        containers["trustmesh-node-2"].stop()
        wait_for(client, 2, ratings.height)
        assert ratings_of(client).equals(ratings)
