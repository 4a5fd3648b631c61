"""Finding the cluster again, and staying out of another."""

import os
import shutil
import subprocess
import sys
import threading
from functools import partial

import orjson
import psutil
import pytest

from loadgen.process import START_SECONDS
from tests.chaos.rig import Rig
from tests.support.cluster import call, until
from tests.support.faults import exported, fill, repeatedly, store
from trustmesh import Error

NODES = 3


def test_without_the_bootstrap_service_a_node_rejoins_on_a_new_address_and_peers_follow(rig):
    ratings = fill(rig)
    moved, other, _ = rig.nodes
    rig.door.kill()
    moved.kill()
    moved.restart(moved=True)
    rig.wait_whole()
    assert {member.id: member.address for member in other.status().members}[
        moved.id
    ] == moved.link.address
    ratings |= (new := {(f"user-{number}", "new"): 3.0 for number in range(50)})
    with other.client() as client:
        store(client, new)
    assert exported(moved) == ratings

    rig.door.restart()
    rig.wait_whole()
    assert exported(rig.door) == ratings


def test_nodes_follow_a_bootstrap_address_that_leads_to_another_and_empty_service(rig):
    ratings = fill(rig)
    old, rig.door = rig.door, rig.spawn("second-door", "bootstrap")
    rig.door.link = old.link
    rig.door.attach()
    rig.add()
    rig.wait_whole()
    assert old.running
    assert exported(rig.nodes[-1]) == ratings


def test_restarting_nodes_one_by_one_loses_no_request_that_is_retried_once(rig):
    ratings = fill(rig)

    def twice(request, *arguments):
        try:
            return request(*arguments)
        except Error:
            return request(*arguments)

    def use(number):
        user = f"user-{number % 200}"
        twice(client.rate, user, f"new-{number}", 4)
        ratings[user, f"new-{number}"] = 4
        assert twice(client.ratings, user)[f"new-{number}"] == 4
        assert twice(partial(client.predict, deadline=20), user, f"new-{number}").basis == "own"

    with rig.client() as client, repeatedly(use, threads=4):
        for node in rig.nodes:
            node.restart(moved=True)
            rig.wait_whole()
    assert len(ratings) > 2000
    assert exported(rig.door) == ratings


def test_a_cluster_of_one_acknowledges_alone_and_is_refused_by_another_but_not_wiped(rig, tmp_path):
    ratings = fill(rig)
    with Rig(tmp_path, 1, TRUSTMESH_SECRET=rig.secret) as other:
        (stranger,) = other.nodes
        own = fill(other, users=5)
        stranger.restart(TRUSTMESH_JOIN=f"{rig.door.link.address},{rig.nodes[0].link.address}")
        until(lambda: "serves another cluster" in stranger.whole_log())
        until(lambda: "belong to different clusters" in stranger.whole_log())
        assert stranger.id not in rig.door.states()
        assert exported(stranger) == own
    assert exported(rig.door) == ratings


def test_a_newcomer_that_is_first_at_a_restarted_front_door_waits_for_the_older_nodes(tmp_path):
    with Rig(tmp_path, 1) as rig:
        ratings = fill(rig, users=20)
        (first,) = rig.nodes
        first.pause()
        rig.door.restart()
        (second,) = rig.add()
        until(lambda: second.events("not a member"))
        threading.Timer(0.2, first.resume).start()
        store(rig.door.client(retries=5), new := {("late", "item"): 4})
        rig.wait_whole()
        assert exported(rig.door) == ratings | new


def test_a_named_node_that_began_alone_serves_no_empty_profile_before_or_after_joining(tmp_path):
    with Rig(tmp_path, 1, TRUSTMESH_CLUSTER="shop") as rig:
        ratings = fill(rig)
        (first,) = rig.nodes
        rig.network.cut([rig.door], [first])
        rig.door.restart()
        (second,) = rig.add()
        until(lambda: "--expect N" in second.whole_log())
        assert call(second.url, "GET", "/export").status == 503
        rig.network.heal()
        until(lambda: first.id in second.states())
        assert exported(second) == ratings


def test_the_death_of_their_parent_ends_a_local_cluster(tmp_path):
    command = [sys.executable, "-m", "loadgen", "up", "--nodes", "2", "--port", "0"]
    with psutil.Popen([*command, "--data", tmp_path], stdout=subprocess.PIPE) as parent:
        assert b"is ready" in parent.stdout.readline()
        children = parent.children()
        parent.kill()
    assert len(children) == 3

    def ended(child):
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    until(lambda: all(map(ended, children)))


def test_listening_everywhere_advertises_a_public_address_or_says_why_it_cannot(tmp_path):
    isolated = ["unshare", "--map-root-user", "--net"]
    tools = shutil.which("unshare") and shutil.which("ip")
    if not tools or subprocess.run([*isolated, "true"], capture_output=True).returncode:
        pytest.skip("needs `ip`, and leave to make a network namespace")

    def start(setup):
        node = [sys.executable, "-m", "node", "--data", tmp_path, "--listen", "0.0.0.0:7000"]
        script = f'ip link set lo up && {setup} && exec "$@" --open --join 203.0.113.9:7000'
        environment = os.environ | {"TRUSTMESH_SECRET": "a secret for this test"}
        command = [*isolated, "sh", "-c", script, "sh", *node]
        return subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)

    assert "give --advertise" in start("true").communicate(timeout=START_SECONDS)[1]
    with start("ip address add 203.0.113.5/24 dev lo") as node:
        first_line = node.stderr.readline()
        node.terminate()
    assert "listening" in first_line
    (member,) = orjson.loads((tmp_path / "node.json").read_bytes())["members"]
    assert member["address"].startswith("203.0.113.")
