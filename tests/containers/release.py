"""deploy/kubernetes as applied to a Kubernetes, and the ratings that it has acknowledged."""

import base64
import os
import shutil
import sys
import time

import urllib3

from tests.containers.stack import ROOT, ratings_of, run, wait_for
from tests.containers.watch import Watch, url_of
from tests.support.cluster import call
from trustmesh import Client

PATIENCE = 300
DOORS = 2


def copy_manifests(folder):
    """A copy with no secret.env, so that the tests never touch the operator's own."""
    ignored = shutil.ignore_patterns("secret.env")
    return shutil.copytree(ROOT / "deploy/kubernetes", folder / "manifests", ignore=ignored)


def eventually(condition):
    """Asks seldom, since the API server shares its cores with the pods."""
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"still false after {PATIENCE} s"
        time.sleep(1)


def is_ready(pod):
    conditions = {one["type"]: one["status"] for one in pod["status"].get("conditions", ())}
    return conditions.get("Ready") == "True" and "deletionTimestamp" not in pod["metadata"]


class Release:
    def __init__(self, kubernetes):
        self.kubernetes, self.kubectl = kubernetes, kubernetes.kubectl
        self.manifests = manifests = copy_manifests(kubernetes.folder)
        run(manifests / "make-secret.sh")
        self.keys = dict(line.split("=") for line in (manifests / "secret.env").read_text().split())
        self.apply()
        self.url = f"http://{kubernetes.objects('services')['trustmesh']['spec']['clusterIP']}:8080"
        self.operator = Client(self.url, api_key=self.keys["TRUSTMESH_API_KEY"])
        self.headers = {"Authorization": f"Bearer {self.keys['TRUSTMESH_API_KEY']}"}
        self.profiles = {}

    def apply(self):
        strictly = "--validate=strict", "--warnings-as-errors"
        self.kubectl("apply", *strictly, "--kustomize", self.manifests)

    def secret(self, name):
        data = self.kubernetes.objects("secrets")[name]["data"]
        return {key: base64.b64decode(text).decode() for key, text in data.items()}

    def pods(self):
        return self.kubernetes.objects("pods")

    def ask(self, pod, method, target, body=None):
        """The status of one call to a pod, or None if it is not listening."""
        if not (found := self.pods().get(pod)) or not (url := url_of(found)):
            return None
        try:
            return call(url, method, target, body, self.headers).status
        except urllib3.exceptions.HTTPError:
            return None

    def rate_through(self, pod, user):
        """Gives the status of one write, and remembers the rating if it was acknowledged."""
        status = self.ask(pod, "POST", "/ratings", [{"user": user, "item": "i0", "rating": 4}])
        if status == 200:
            self.profiles[user] = {"i0": 4}
        return status

    def load(self, ratings):
        self.operator.add_ratings(ratings)
        for (user,), rows in ratings.group_by("user"):
            self.profiles[user] = dict(rows.select("item", "rating").rows())

    def watch(self):
        return Watch(self.kubernetes, self.headers, self.profiles)

    def scale(self, nodes, doors=DOORS):
        self.kubectl("scale", "statefulset/trustmesh-node", f"--replicas={nodes}")
        self.kubectl("scale", "deployment/trustmesh-bootstrap", f"--replicas={doors}")

    def retire(self, member):
        command = sys.executable, "-m", "loadgen", "retire", member, "--cluster", self.url
        key = {"TRUSTMESH_API_KEY": self.keys["TRUSTMESH_API_KEY"]}
        run(*command, cwd=ROOT, env=os.environ | key, timeout=PATIENCE)

    def wait_for_pods(self, nodes=3):
        """Until the kubelet finds every pod ready."""
        eventually(lambda: list(map(is_ready, self.pods().values())) == [True] * (nodes + DOORS))

    def check_ratings(self):
        expected = {
            (user, item, rating)
            for user, profile in self.profiles.items()
            for item, rating in profile.items()
        }
        assert set(ratings_of(self.operator).rows()) == expected

    def check_whole(self, nodes=3):
        """These many members hold every copy of the acknowledged ratings, and of no others."""
        self.wait_for_pods(nodes)
        wait_for(self.operator, nodes, sum(map(len, self.profiles.values())), PATIENCE)
        self.check_ratings()
