"""Settings, resets and retirements: logged, and right under races and faults."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.chaos.rig import Rig
from tests.support.cluster import call, until
from tests.support.faults import exported, files_holding, fill, rows_of, store
from trustmesh import Client, Conflict

NODES = 3


def at_once(*requests):
    """The statuses of requests that are each given as (process, method, path, body)."""
    with ThreadPoolExecutor(len(requests)) as pool:
        return list(pool.map(lambda one: call(one[0].url, *one[1:]).status, requests))


def settings_of(process):
    return call(process.url, "GET", "/settings").json()


def test_changes_of_different_fields_at_once_all_hold_and_are_logged_everywhere(rig):
    fill(rig, users=1)
    everyone = [rig.door, *rig.nodes]
    for number in range(2, 7):
        wanted = dict.fromkeys(["neighbours", "exchange", "gain", "sharpness"], 10 + number)
        changes = [{name: value} for name, value in wanted.items()]
        requests = [(p, "PUT", "/settings", one) for p, one in zip(everyone, changes, strict=True)]
        assert at_once(*requests) == [200] * 4
        for process in everyone:
            assert settings_of(process).items() >= wanted.items()
    for node in rig.nodes:
        assert {"neighbours": 16} in [one["settings"] for one in node.events("settings changed")]


def test_changes_through_two_coordinators_at_once_are_not_lost(rig):
    fill(rig, users=1)
    first, second, _ = sorted(rig.nodes, key=lambda node: node.id)
    rig.network.drop = lambda kind, sender, receiver: kind == "Configure" and receiver == first.id
    for value in range(10, 20):
        statuses = at_once(
            (first, "PUT", "/settings", {"neighbours": value}),
            (second, "PUT", "/settings", {"exchange": value}),
        )
        found = settings_of(rig.door)
        assert 200 in statuses
        for status, name in zip(statuses, ("neighbours", "exchange"), strict=True):
            assert status == 503 or (status, found[name]) == (200, value)


@pytest.mark.parametrize("name", ["max_rounds", "healing", "swap", "neighbours"])
def test_a_setting_past_its_limit_is_refused_and_breaks_nothing(rig, name):
    body = b'{"%b": 100000000000000000000}' % name.encode()
    assert call(rig.door.url, "PUT", "/settings", body).status == 400
    assert call(rig.door.url, "PUT", "/settings", {"neighbours": 7}).status == 200


def test_of_a_narrower_scale_and_a_rating_off_it_one_is_refused(rig):
    one, other, _ = rig.nodes
    with rig.client() as client:
        client.reset()
        client.configure(scale=[1, 10])
        # The write arrives after every node has reported its ratings, and before the decision.
        rig.network.hold = lambda kind, *_: kind == "Accept"
        asked = rig.network.requests["Accept"]
        with ThreadPoolExecutor(2) as pool:
            change = pool.submit(call, one.url, "PUT", "/settings", {"scale": [1, 5]})
            until(lambda: rig.network.requests["Accept"] > asked)
            write = pool.submit(call, other.url, "POST", "/ratings", rows_of({("u", "i"): 9}))
            client.rate("u", "within", 4)
            rig.network.heal()
        assert (change.result().status, write.result().status) == (200, 400)

        for user in range(10):
            client.configure(scale=[1, 10])
            statuses = at_once(
                (one, "PUT", "/settings", {"scale": [1, 5]}),
                (other, "POST", "/ratings", rows_of({(user, "i"): 9})),
            )
            assert statuses in ([200, 400], [409, 200])
            client.delete_user(user)


def test_a_reset_is_logged_everywhere_and_a_repeat_of_it_erases_nothing(rig):
    fill(rig, users=5)
    body = {"idempotency_key": "the-same"}
    epoch = call(rig.door.url, "POST", "/reset", body).json()["epoch"]
    with rig.client() as client:
        store(client, ratings := {("after", "item"): 2.0})
    for process in (rig.door, *rig.nodes):
        assert call(process.url, "POST", "/reset", body).json() == {"epoch": epoch}
    assert exported(rig.door) == ratings
    for node in rig.nodes:
        assert [(one["epoch"], one["erased"]) for one in node.events("reset")][-1] == (epoch, True)
    assert not files_holding(rig.folder, "user-4")


def test_the_client_succeeds_once_when_a_reply_to_feedback_or_to_a_reset_is_lost(rig):
    fill(rig, users=5)
    node, lose = rig.nodes[0], {"feedback", "reset"}
    rig.network.lose_reply = lambda kind, *_: kind in lose and not lose.remove(kind)
    with Client(node.link.address) as client:
        client.add_items([(f"item-{number}", None, ["films"]) for number in range(40)])
        client.add_links([("one", "user-0"), ("other", "user-0")])
        client.wait_until_settled(60)
        retried, plain = (client.ask(user, "films").ticket for user in ("one", "other"))
        assert client.feedback(retried, 5)["trust"] == client.feedback(plain, 5)["trust"] != 0.5
        with pytest.raises(Conflict, match="has been used"):
            client.feedback(retried, 5)
        resets = len(node.events("reset"))
        client.reset()
    assert (len(node.events("reset")), lose) == (resets + 1, set())


def test_a_read_that_meets_a_reset_is_answered_from_the_new_epoch(rig):
    fill(rig, users=5)
    network, reads = rig.network, rig.network.requests["Read"]
    network.hold = lambda kind, *_: kind == "Read"
    with ThreadPoolExecutor(1) as pool, rig.client() as client:
        read = pool.submit(client.ratings, "user-0")
        until(lambda: network.requests["Read"] > reads)
        client.reset()
        network.heal()
    assert read.result() == {}


def test_a_node_that_missed_a_reset_sets_its_rows_aside_and_says_where(rig):
    fill(rig, users=5)
    late = rig.nodes[0]
    late.stop()
    with rig.client() as client:
        client.reset()
        store(client, ratings := {("after", "item"): 2.0})
        late.restart()
        rig.wait_whole()
        client.delete_user("user-4")
        client.reset()
        store(client, ratings)
    assert exported(late) == ratings
    (event,) = late.events("reset missed, rows set aside")
    assert [str(path.parent) for path in files_holding(rig.folder, "user-4")] == [event["folder"]]


def test_a_reset_whose_coordinator_dies_is_finished_or_given_up_and_never_comes_back(rig):
    first, *others = sorted(rig.nodes, key=lambda node: node.id)
    for accepted in (False, True):
        ratings = fill(rig, users=5)
        network, seen = rig.network, rig.network.requests["Accept"]
        if accepted:
            network.lose_reply = lambda kind, *_: kind == "Accept"
        else:
            network.drop = lambda kind, *_: kind == "Accept"
        with ThreadPoolExecutor(1) as pool:
            pool.submit(call, first.url, "POST", "/reset", {})
            until(lambda: network.requests["Accept"] > seen + 4)  # noqa: B023
            first.kill()
        network.heal()
        with others[0].client(retries=12) as client:
            store(client, new := {("after", "item"): 2.0})
        first.restart()
        rig.wait_whole()
        assert exported(first) == (new if accepted else ratings | new)


def test_nodes_that_retire_one_another_at_once_leave_one_and_all_log_it(rig):
    ratings = fill(rig, users=30)
    nodes = rig.nodes
    requests = [(nodes[at - 1], "POST", "/retire", {"node": nodes[at].id}) for at in range(3)]
    statuses = at_once(*requests)
    assert sorted(statuses) == [200, 200, 409]
    retired = {node.id for node, status in zip(nodes, statuses, strict=True) if status == 200}
    for node in nodes:
        assert {event["member"] for event in node.events("member retired")} == retired
    assert exported(rig.door) == ratings


def test_two_nodes_that_retire_each_other_while_apart_both_carry_on(tmp_path):
    with Rig(tmp_path, 2) as rig:
        ratings = fill(rig, users=20)
        one, other = rig.nodes
        other.stop()
        assert call(one.url, "POST", "/retire", {"node": other.id}).status == 200
        one.stop()
        other.restart()
        until(lambda: other.states()[one.id] == "dead")
        assert call(other.url, "POST", "/retire", {"node": one.id}).status == 200
        one.restart()
        until(lambda: set(rig.door.states().values()) == {"retired"})
        assert exported(rig.door) == ratings
