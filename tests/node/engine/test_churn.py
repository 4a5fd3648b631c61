"""Users and items that come and go leave nothing behind."""

import numpy as np
import pytest

from node.arrays.keys import keys_of
from node.arrays.table import Table
from node.cluster.placement import Placement
from node.wire.steps import ask
from tests.support.profiles import assert_current, neighbours_of, population, rows, settled

STAYING = population(20, 20, 5)


def tables(cluster):
    """Every table that can be reached from an engine, by its path."""
    found, seen = {}, set()

    def visit(thing, path):
        if id(thing) in seen or not type(thing).__module__.startswith("node."):
            return
        seen.add(id(thing))
        if isinstance(thing, Table):
            found[path] = thing
        for name, part in getattr(thing, "__dict__", {}).items():
            visit(part, f"{path}.{name}")

    for node, engine in cluster.engines.items():
        visit(engine, node)
    return found


def holding(cluster, names):
    keys = keys_of(names)
    return [path for path, table in tables(cluster).items() if np.isin(table.keys, keys).any()]


def delete(cluster, profiles):
    for user in profiles:
        cluster._links.pop(user, None)
    cluster.rate([(user, item, None) for user, item, _ in rows(profiles)])


@pytest.mark.parametrize("loss", [0.0, 0.3])
def test_no_table_keeps_a_deleted_user_or_an_item_that_only_they_rated(loss):
    cluster = settled(STAYING, neighbours=5)
    cluster.loss = loss
    for turn in range(2):
        passing = {
            f"{user}-{turn}": profile | {f"fresh{turn}-{number % 9}": 3.0}
            for number, (user, profile) in enumerate(population(30, 20, 5, turn + 1).items())
        }
        names = [*passing, *(f"fresh{turn}-{number}" for number in range(9))]
        cluster.rate(rows(passing))
        cluster.link(list(zip(passing, reversed(passing), strict=True)))
        cluster.settle()
        assert len(holding(cluster, names)) == 33
        delete(cluster, passing)
        cluster.settle()
        assert holding(cluster, names) == []
    cluster.loss = 0.0
    assert_current(cluster, STAYING, least=0.95)


def test_rows_are_freed_though_a_write_arrives_during_every_feed():
    cluster = settled(STAYING, nodes=1)
    ((node, engine),) = cluster.engines.items()

    def feed_during_a_write(turn):
        feed = engine.feeds.compose(turn)[node]
        cluster.rate([("u0", "i0", 1 + turn / 20)])
        engine.feeds.settle(node, feed, node in cluster.run(node, ask({node: feed})))

    for turn in range(0, 40, 2):
        passing = {f"passing{turn}-{number}": {"i0": 3.0} for number in range(50)}
        cluster.rate(rows(passing))
        feed_during_a_write(turn)
        assert len(engine.items.raters) == len(STAYING) + 50
        delete(cluster, passing)
        feed_during_a_write(turn + 1)
        assert len(engine.items.raters) == len(engine.users.users) == len(STAYING)


def test_a_node_that_was_silent_during_a_deletion_still_hears_of_it():
    cluster = settled(STAYING, neighbours=5)
    silent = cluster.placement.owners[0]
    gone = {u: p for u, p in STAYING.items() if cluster.placement.owner_of(keys_of([u]))[0] > 0}
    cluster.cut.add(silent)
    delete(cluster, gone)
    for _ in range(5):
        cluster.learn()
    assert any(path.startswith(silent) for path in holding(cluster, gone))
    cluster.cut.clear()
    cluster.settle()
    assert holding(cluster, gone) == []


def test_the_items_that_a_friend_rates_no_more_leave_the_copy_of_their_profile():
    cluster = settled({"friend": {"old": 4.0, "kept": 3.0}}, nodes=1)
    cluster.link([("fan", "friend")])
    cluster.settle()
    cluster.rate([("friend", "old", None)])
    cluster.settle()
    assert holding(cluster, ["old"]) == []


def test_a_deleted_user_is_not_named_as_a_neighbour_while_gossip_has_yet_to_run():
    cluster = settled(STAYING, neighbours=5)

    def named():
        return any("u3" in neighbours for neighbours in neighbours_of(cluster, STAYING).values())

    assert named()
    delete(cluster, {"u3": STAYING["u3"]})
    cluster.learn()
    assert not named()
    cluster.rate(rows({"u3": STAYING["u3"]}))
    cluster.settle()
    assert named()
    assert_current(cluster, STAYING, least=0.95)


def test_nothing_is_kept_of_the_feed_of_a_retired_node():
    cluster = settled(STAYING)
    left = cluster.placement.placed - {"0"}
    cluster.cut.add("0")
    cluster.place(Placement.of(left, left))
    cluster.settle()
    assert cluster.engines["1"].feeds._peers.keys() == left
