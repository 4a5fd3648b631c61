"""The quality of answers while nodes restart, die and join."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor, wait
from uuid import uuid4

import polars as pl
import pytest

from loadgen.bench.quality import QualityProbe
from loadgen.process import stop_all
from node.arrays.keys import PARTITIONS
from tests.support.blend import hold_out, stars
from tests.support.cluster import call, until

NODES = 4
TRAIN, TEST = hold_out(stars(users=400))


@pytest.fixture(scope="module")
def learned(shared_rig):
    with shared_rig.door.client(retries=12) as client:
        client.add_ratings(TRAIN)


@pytest.fixture
def probe(learned, rig):
    settle(rig)
    return probe_of(rig, TEST)


def probe_of(rig, rows):
    return QualityProbe(rig.client(), pl.DataFrame(rows, ["user", "item", "rating"], orient="row"))


def settle(rig):
    rig.wait_whole()
    with rig.door.client(retries=12) as client:
        return client.wait_until_settled(120)


def assert_good(quality):
    assert quality.whole_since
    assert quality.rmse_rise <= 0.01
    assert quality.overlap >= 0.85


def checkpoints(node):
    return node.folder / "checkpoints"


def test_every_holder_keeps_its_partitions_checkpoints(probe, rig):
    def copies():
        names = [path.name for node in rig.nodes for path in checkpoints(node).iterdir()]
        numbers = [int(name.partition("-")[2]) for name in names if name != "draft"]
        return {numbers.count(partition) for partition in range(PARTITIONS)}

    until(lambda: copies() == {3})


def test_after_all_are_killed_they_go_on_without_fitting_again(probe, rig):
    for node in rig.nodes:
        node.kill()
    with probe.watching() as quality:
        rig.restart(rig.nodes)
        status = settle(rig)
    assert_good(quality)
    assert status.sweeps == 0


def test_without_checkpoints_answers_are_partial_and_no_node_is_ready_too_soon(probe, rig):
    for node in rig.nodes:
        node.kill()
        shutil.rmtree(checkpoints(node))
    with probe.watching() as quality:
        rig.restart(rig.nodes)
        until(lambda: all(call(n.url, "GET", "/health/ready").status == 200 for n in rig.nodes))
        with probe.watching() as once_ready:
            settle(rig)
    assert_good(quality)
    assert quality.partial
    assert (once_ready.partial, once_ready.refused) == (0, 0)
    assert all(node.events("rebuild started") for node in rig.nodes)
    assert all(node.events("rebuild finished") for node in rig.nodes)


def test_a_failover_and_the_return_keep_the_answers(probe, rig):
    lost, sweeps = rig.nodes[0], settle(rig).sweeps
    with probe.watching() as quality:
        lost.kill()
        assert settle(rig).sweeps <= sweeps
    assert_good(quality)
    with probe.watching() as quality:
        lost.restart()
        assert settle(rig).sweeps <= sweeps
    assert_good(quality)
    assert (quality.partial, quality.refused) == (0, 0)


def test_a_node_that_hears_late_of_a_handover_waits_for_the_news(probe, rig):
    returning, late = rig.nodes[:2]
    returning_id, began = returning.id, []
    returning.kill()
    settle(rig)
    users, partial = sorted({user for user, _, _ in TRAIN}), 0

    def news_is_held(kind, *ends):
        """From the returning node's first message on, news passes for a moment every 2 s."""
        if ends[0] == returning_id and not began:
            began.append(time.monotonic())
        return (
            began and kind == "Swap" and late.id in ends and (time.monotonic() - began[0]) % 2 < 1.8
        )

    rig.network.hold = news_is_held
    with ThreadPoolExecutor(1) as pool, late.client() as client:
        back = pool.submit(lambda: (returning.restart(), settle(rig)))
        while not back.done():
            # No cache holds these items, so their homes are asked every time.
            pairs = [(user, uuid4().hex) for user in users]
            partial += client.predict_many(pairs)["partial"].sum()
    back.result()
    assert partial == 0


def while_ready(nodes, change):
    """Make the change, and give its result. These nodes must be ready all the while."""
    reasons = set()
    with ThreadPoolExecutor(1) as pool:
        changing = pool.submit(change)
        while not wait([changing], 0.02).done:
            reasons |= {call(it.url, "GET", "/health/ready").json().get("detail") for it in nodes}
    assert reasons == {None}
    return changing.result()


def test_no_answer_is_refused_or_partial_while_a_node_joins_and_another_retires(probe, rig):
    with probe.watching() as quality:
        (new,), _ = while_ready(list(rig.nodes), lambda: (rig.add(), settle(rig)))
        (member,) = (member for member in settle(rig).members if member.id == new.id)
        assert member.users > 50
        with rig.door.client(retries=12) as client:
            leaving = rig.nodes[1]
            while_ready(set(rig.nodes) - {leaving}, lambda: client.retire(leaving.id, 120))
        rig.remove_when_empty(leaving)
    assert_good(quality)
    assert (quality.partial, quality.refused) == (0, 0)


def test_a_wiped_node_that_founded_a_cluster_brings_no_claims_from_it(probe, rig):
    (wiped, *others), old_id = rig.nodes, rig.nodes[0].id
    stop_all(rig.nodes)
    wiped.lose_disk()
    wiped.restart(TRUSTMESH_NEW="true", TRUSTMESH_EXPECT="")
    until(lambda: call(wiped.url, "GET", "/health/ready").status == 200)
    with probe.watching() as quality:
        rig.restart(others)
        settle(rig)
    with rig.door.client(retries=12) as client:
        client.retire(old_id, 120)
    assert_good(quality)


def test_after_a_change_of_scale_answers_are_partial_until_they_are_good(probe, rig):
    with probe.watching() as quality, rig.door.client(retries=12) as client:
        client.configure(scale=(1, 5.5))
        settle(rig)
    assert_good(quality)
    assert quality.partial


def test_a_node_that_was_given_up_marks_its_answers_until_it_has_learned_what_it_missed(probe, rig):
    away, later = rig.nodes[0], [(f"later-{user}", *rest) for user, *rest in TRAIN]
    away.pause()
    until(lambda: rig.door.states()[away.id] == "dead")
    with rig.door.client(retries=12) as client:
        client.add_ratings(later)
    settle(rig)
    probe = probe_of(rig, [(f"later-{user}", *rest) for user, *rest in TEST])
    with probe.watching() as quality:
        away.resume()
        settle(rig)
    assert_good(quality)
