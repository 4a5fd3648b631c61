"""deploy/kubernetes, unchanged, on a real kubelet. The tests share one release, in this order."""

import time

import pytest

from tests.containers.kubernetes import Kubernetes, obstacle
from tests.containers.release import DOORS, Release, eventually, is_ready
from tests.containers.watch import url_of
from trustmesh import Client, Unauthorised

pytestmark = pytest.mark.kubernetes

NODES = [f"trustmesh-node-{number}" for number in range(3)]
FIRST, LAST = NODES[0], NODES[-1]
ALONE = 20
"""Seconds for which a pod is left by itself: twice as long as nodes take to give up on a peer."""


@pytest.fixture(scope="module")
def kubernetes(image, tmp_path_factory):
    if reason := obstacle():
        pytest.skip(reason)
    with Kubernetes(tmp_path_factory.mktemp("kubernetes"), "trustmesh:0.1.0") as kubernetes:
        yield kubernetes


@pytest.fixture(scope="module")
def started(kubernetes, ratings):
    """The first start. Each node takes a write as early as it will, which a split would lose."""
    release = Release(kubernetes)

    def all_took_a_write():
        for pod in set(NODES) - set(release.profiles):
            release.rate_through(pod, user=pod)
        return set(release.profiles) == set(NODES)

    with release.operator:
        with release.watch():
            eventually(all_took_a_write)
            release.check_whole()
            release.load(ratings)
            release.check_whole()
        yield release


@pytest.fixture
def release(started):
    """What this prints is shown only if the test fails."""
    yield started
    print(started.kubectl("get", "pods,persistentvolumeclaims", "--output=wide"))
    selector = "--selector=app.kubernetes.io/name=trustmesh"
    print(started.kubectl("logs", selector, "--prefix", "--tail=30", "--ignore-errors"))


def member_ids(release):
    return {member.id for member in release.operator.status().members}


def member_at(release, pod):
    url = url_of(release.pods()[pod])
    members = release.operator.status().members
    (member,) = (one for one in members if f"http://{one.address}" == url)
    return member


def listening(release):
    return sum(release.ask(pod, "GET", "/health/live") == 200 for pod in release.pods())


def retire_the_lost(release, lost):
    """The manual's last step: `loadgen status` shows the old member as dead, and it is retired."""

    def dead():
        return [one.id for one in release.operator.status().members if one.state == "dead"]

    release.wait_for_pods()
    eventually(lambda: dead() == [lost.id] and release.operator.status().nodes == 3)
    release.check_ratings()
    release.retire(lost.id)
    release.check_whole()


def test_the_first_start_makes_one_cluster_that_the_budget_covers(release):
    assert {member_at(release, pod).id for pod in NODES} == member_ids(release)
    claims = release.kubernetes.objects("persistentvolumeclaims")
    assert set(claims) == {f"data-{pod}" for pod in NODES}

    def budget():
        budgets = release.kubernetes.objects("poddisruptionbudgets", "apis/policy/v1")
        status = budgets["trustmesh-node"]["status"]
        return status["expectedPods"], status["disruptionsAllowed"]

    eventually(lambda: budget() == (3, 1))


def test_the_applications_key_can_write_but_not_reset(release):
    key = release.keys["TRUSTMESH_WRITE_KEY"]
    assert release.secret("trustmesh-application") == {"TRUSTMESH_WRITE_KEY": key}
    with Client(release.url, api_key=key) as application:
        application.rate("customer", "i0", 2)
        release.profiles["customer"] = {"i0": 2}
        with pytest.raises(Unauthorised):
            application.reset()
    release.check_whole()


def delete_the_pods(release):
    release.kubectl("delete", "pods", "--all")


def stop_all_then_start_all(release):
    """The manual's upgrade for a release that changes the peer protocol."""
    owners = "statefulset/trustmesh-node", "deployment/trustmesh-bootstrap"
    release.kubectl("delete", *owners, "--cascade=foreground")
    assert not release.pods()
    release.apply()


@pytest.mark.parametrize("delete", [delete_the_pods, stop_all_then_start_all])
def test_all_pods_are_deleted(release, delete):
    members, addresses = member_ids(release), set(map(url_of, release.pods().values()))
    with release.watch() as watch:
        delete(release)
        release.check_whole()
        watch.answers.clear()
        eventually(lambda: all(watch.answers[pod, 200] for pod in release.pods()))
    assert member_ids(release) == members
    assert addresses.isdisjoint(map(url_of, release.pods().values()))


def test_pod_0_gets_a_new_volume_while_the_others_run(release):
    lost = member_at(release, FIRST)
    with release.watch():
        release.kubectl("delete", f"persistentvolumeclaim/data-{FIRST}", f"pod/{FIRST}")
        retire_the_lost(release, lost)


@pytest.mark.parametrize("doors", [DOORS, 0], ids=["front doors stay", "front doors restart"])
def test_pod_0_gets_a_new_volume_and_starts_before_the_others(release, doors):
    lost = member_at(release, FIRST)
    with release.watch() as watch:
        release.scale(0, doors)
        eventually(lambda: len(release.pods()) == doors)
        release.kubectl("delete", f"persistentvolumeclaim/data-{FIRST}")
        release.scale(1)
        eventually(lambda: listening(release) == 1 + DOORS)
        watch.answers.clear()
        deadline = time.monotonic() + ALONE
        while time.monotonic() < deadline:
            assert release.ask(FIRST, "GET", "/health/ready") == 503
            assert not is_ready(release.pods()[FIRST])
            time.sleep(1)
        for pod in release.pods():
            assert release.rate_through(pod, "too early") == 503
        assert set(watch.answers) == {(pod, 503) for pod in release.pods()}
        release.scale(3)
        retire_the_lost(release, lost)


def test_the_cluster_shrinks_as_the_manual_says(release):
    with release.watch():
        release.retire(member_at(release, LAST).address)
        release.scale(2)
        release.kubectl("delete", f"persistentvolumeclaim/data-{LAST}")
        release.check_whole(2)
