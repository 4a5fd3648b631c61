"""One Compose project of five replicas. Each test leaves it whole, with the same ratings."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import pytest

from tests.containers.stack import Stack, address, inside, ratings_of, wait_for
from tests.support.cluster import call, until
from trustmesh import Client, Unauthorised, Unavailable

pytestmark = [pytest.mark.containers, pytest.mark.usefixtures("image")]

NODES = 5
ADOPT_AFTER = 20
"""Longer than any restart here, and shorter than the default only to save time."""


@pytest.fixture(scope="module")
def loaded(ratings):
    with Stack(TRUSTMESH_ADOPT_AFTER=str(ADOPT_AFTER)) as stack:
        stack.up(NODES)
        wait_for(stack.client, NODES)
        stack.client.add_ratings(ratings)
        wait_for(stack.client, NODES, ratings.height)
        yield stack


@pytest.fixture
def stack(loaded, ratings):
    yield loaded
    loaded.up(NODES)
    wait_for(loaded.client, NODES, ratings.height)
    assert ratings_of(loaded.client).equals(ratings)
    assert [event for event in loaded.events() if event["level"] == "error"] == []


def member_ids(stack):
    return {member.id for member in stack.client.status().members}


def direct(container, retries=0):
    return Client(f"{address(container)}:8080", api_key="", retries=retries)


def folders(stack):
    return inside(stack.containers("node")[0], "ls", "/data", user="trustmesh").split()


@contextmanager
def cut_off(minority, others):
    """The minority drops what it would send to the others, so their calls to it just hang."""

    def routes(verb):
        for container in minority:
            for other in others:
                inside(container, "busybox", "ip", "route", verb, "blackhole", address(other))

    routes("add")
    try:
        yield
    finally:
        routes("del")


def test_each_replica_has_its_own_address_and_folder(stack):
    addresses = {f"{address(container)}:8080" for container in stack.containers("node")}
    assert {member.address for member in stack.client.status().members} == addresses
    assert len(addresses) == len(folders(stack)) == NODES


def test_the_front_door_predicts_and_describes_itself(stack):
    stack.client.wait_until_settled(120)
    assert 1 <= call(stack.url, "GET", "/predict?item=i7").json()["rating"] <= 5
    answers = stack.client.predict_many([(f"u{n}", "i7") for n in range(100)], method="thesis")
    assert "neighbours" in answers["basis"]
    assert not answers["partial"].any()
    assert call(stack.url, "GET", "/openapi.json").json()["info"]["version"]
    assert call(stack.url, "GET", "/").status < 400


def test_only_the_front_door_is_published_and_only_on_loopback(stack):
    published = [
        binding["HostIp"]
        for container in stack.containers()
        for bindings in container.ports.values()
        for binding in bindings or ()
    ]
    assert published == ["127.0.0.1"]


def test_servers_run_without_privileges(stack):
    for container in stack.containers():
        server = inside(container, "cat", "/proc/1/task/1/children").split()[0]
        lines = inside(container, "cat", f"/proc/{server}/status").splitlines()
        status = {name: values for name, *values in map(str.split, lines)}
        assert status["Name:"][0].startswith("trustmesh-")
        assert set(status["Uid:"]) == {"10001"}
        assert int(status["CapPrm:"][0], 16) == 0


def test_the_image_has_bytecode_and_nothing_of_loadgen(stack):
    script = """
import importlib.util, os, sys, bootstrap.main, node.server.node
cached = [getattr(module, "__cached__", None) for module in list(sys.modules.values())]
print(*(path for path in cached if path and not os.path.exists(path)))
print(*filter(importlib.util.find_spec, ["loadgen", "polars", "matplotlib", "pip"]))
"""
    assert inside(stack.containers("node")[0], "python", "-c", script).split() == []


def test_replicas_know_no_neighbour_but_the_gateway(stack):
    for container in stack.containers():
        assert len(inside(container, "cat", "/proc/net/arp").splitlines()[1:]) == 1


def test_health_checks_pass(stack):
    until(lambda: {container.health for container in stack.containers()} == {"healthy"}, 120)


def test_a_killed_replica_is_covered_for_and_comes_back(stack, ratings):
    before, victim = member_ids(stack), stack.containers("node")[0]
    victim.kill()
    until(lambda: stack.client.status().nodes == NODES - 1)
    assert stack.client.add_ratings(ratings) == ratings.height
    victim.start()
    assert ratings_of(stack.client).equals(ratings)
    wait_for(stack.client, NODES)
    assert member_ids(stack) == before


def test_a_replica_that_is_cut_off_refuses_writes_and_catches_up(stack, ratings):
    lonely, *others = stack.containers("node")
    changed = ratings.with_columns(rating=6 - ratings["rating"])
    with direct(lonely) as alone, cut_off([lonely], others + stack.containers("bootstrap")):
        until(lambda: stack.client.status().nodes == NODES - 1 and alone.status().nodes == 1)
        for row in ratings.unique("user", maintain_order=True).head(3).rows():
            with pytest.raises(Unavailable):
                alone.rate(*row)
        stack.client.add_ratings(changed)
    wait_for(stack.client, NODES)
    with direct(lonely, retries=12) as healed:
        assert ratings_of(healed).equals(changed)
    stack.client.add_ratings(ratings)


def test_writes_acknowledged_on_either_side_of_a_partition_survive(stack, ratings):
    nodes = stack.containers("node")
    small, large = nodes[:2], nodes[2:]
    rows = ratings.unique("user", maintain_order=True).head(60).rows()
    with direct(small[0]) as left, direct(large[0]) as right:

        def write(client, row):
            user, item, rating = row
            with suppress(Unavailable):
                client.rate(user, item, rating % 5 + 1)
                return client, user, item, rating % 5 + 1

        with cut_off(small, large + stack.containers("bootstrap")), ThreadPoolExecutor(120) as pool:
            until(lambda: (left.status().nodes, right.status().nodes) == (2, 3))
            writes = [pool.submit(write, client, row) for row in rows for client in (left, right)]
            acknowledged = [done for one in writes if (done := one.result())]
    # Of a user's three holders, exactly one side has two.
    assert sorted(user for _, user, _, _ in acknowledged) == sorted(row[0] for row in rows)
    assert {client for client, *_ in acknowledged} == {left, right}
    wait_for(stack.client, NODES)
    for _, user, item, rating in acknowledged:
        assert stack.client.ratings(user)[item] == rating
    stack.client.add_ratings(rows)


def test_a_stop_is_clean(stack):
    stack.compose("stop")
    assert {container.attrs["State"]["ExitCode"] for container in stack.containers()} == {0}


@pytest.mark.parametrize("command", ["restart", "kill", "down", "recreate"])
def test_members_and_ratings_survive(stack, command):
    before = member_ids(stack)
    if command == "recreate":
        stack.up(NODES, "--force-recreate")
    else:
        stack.compose(command)
        stack.up(NODES)
    wait_for(stack.client, NODES)
    assert member_ids(stack) == before


def test_the_cluster_answers_while_it_grows_and_loses_nothing_as_it_shrinks(stack, ratings):
    profiles = {
        user: dict(rows.select("item", "rating").rows())
        for (user,), rows in ratings.head(6 * 40).group_by("user")
    }

    def grow():
        stack.up(NODES + 2)
        wait_for(stack.client, NODES + 2, ratings.height)

    with ThreadPoolExecutor(1) as pool:
        growing = pool.submit(grow)
        while not growing.done():
            assert {user: stack.client.ratings(user) for user in profiles} == profiles
            time.sleep(0.2)
        growing.result()
    assert all(member.stored_rows for member in stack.client.status().members)

    stack.up(2)
    until(lambda: stack.client.status().nodes == 2)
    with ThreadPoolExecutor(len(profiles)) as pool:
        answers = list(pool.map(lambda u: call(stack.url, "GET", f"/ratings?user={u}"), profiles))
    assert {answer.status for answer in answers} == {200, 503}
    for answer, profile in zip(answers, profiles.values(), strict=True):
        if answer.status == 200:
            assert {row["item"]: row["rating"] for row in answer.json()["ratings"]} == profile
    wait_for(stack.client, 2, ratings.height)
    assert ratings_of(stack.client).equals(ratings)
    until(lambda: len(folders(stack)) == 2)


def test_plain_up_gives_three_replicas_and_takes_the_keys():
    keys = {f"TRUSTMESH_{kind}_KEY": f"a-test-key-to-{kind}" for kind in ("API", "WRITE", "READ")}
    with Stack(**keys) as stack, ExitStack() as clients:
        operator, writer, reader = (
            clients.enter_context(Client(stack.url, api_key=key)) for key in keys.values()
        )
        stack.up()
        wait_for(reader, 3)
        writer.rate("ann", "heat", 5)
        for refused in (stack.client.status, lambda: reader.rate("ann", "heat", 1), writer.reset):
            with pytest.raises(Unauthorised):
                refused()
        assert ratings_of(operator).rows() == [("ann", "heat", 5)]
