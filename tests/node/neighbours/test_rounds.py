import numpy as np
import pytest

from node.arrays.keys import keys_of
from node.neighbours import cache
from node.neighbours.coraters import MAX_SAMPLE
from tests.support.profiles import assert_current, neighbours_of, population, quality, rows, settled


@pytest.fixture
def profiles():
    return population(120, 80, 5)


def overlays(cluster):
    return [engine.overlay for node, engine in cluster.engines.items() if node not in cluster.cut]


@pytest.mark.parametrize("loss", [0, 0.1, 0.3])
def test_the_overlay_settles_although_messages_are_lost(profiles, loss):
    assert_current(settled(profiles, nodes=5, loss=loss, neighbours=6), profiles)


def test_a_search_is_repeated_until_every_home_has_answered(profiles):
    cluster = settled({}, neighbours=6)
    cluster.rate(rows(profiles))
    while any(engine.learning_busy for engine in cluster.engines.values()):
        cluster.learn()
    cluster.loss = 1.0
    for _ in range(3):
        cluster.gossip()
    cluster.loss = 0.0
    assert quality(cluster, profiles) < 0.8
    cluster.settle()
    assert_current(cluster, profiles)


def test_the_next_holders_rebuild_a_dead_nodes_neighbourhoods(profiles):
    cluster = settled(profiles, nodes=4, neighbours=6)
    cluster.fail_over(["1"])
    cluster.settle()
    assert_current(cluster, profiles)


def test_a_settled_cluster_is_silent(profiles):
    cluster = settled(profiles)
    messages = cluster.messages
    cluster.gossip()
    assert cluster.messages == messages


def test_a_new_rating_wakes_only_those_whom_it_concerns():
    profiles = population(400, 600, 4)
    cluster = settled(profiles, neighbours=5)
    before, rounds = neighbours_of(cluster, profiles), cluster.rounds
    cluster.rate([("u0", "i7", 5.0)])
    profiles["u0"]["i7"] = 5.0
    while any(engine.learning_busy for engine in cluster.engines.values()):
        cluster.learn()
    related = {user for user in profiles if profiles[user].keys() & profiles["u0"].keys()}
    assert 0 < sum(overlay.pending for overlay in overlays(cluster)) <= len(related) < 20
    cluster.settle()
    after = neighbours_of(cluster, profiles)
    assert {"u0"} <= {user for user in profiles if before[user] != after[user]} <= related
    assert cluster.rounds <= rounds + 3


def test_a_newcomer_reaches_users_whose_items_are_too_popular_to_notice_it():
    profiles = {f"u{n}": {"hit": 4.0, f"own{n}": 4.0} for n in range(60)}
    fans = [f"fan{n}" for n in range(5)]
    profiles |= {fan: {"hit": 4.0} for fan in fans}
    cluster = settled(profiles, neighbours=5)
    cluster.rate([("newcomer", "hit", 5.0)])
    cluster.settle()
    assert all("newcomer" in others for others in neighbours_of(cluster, fans).values())


def test_changed_and_deleted_ratings_are_followed(profiles):
    cluster = settled(profiles, neighbours=6)
    for user in list(profiles)[:10]:
        dropped, changed, *_ = profiles[user]
        del profiles[user][dropped]
        profiles[user][changed] = profiles[user][changed] % 5 + 1
        cluster.rate([(user, dropped, None), (user, changed, profiles[user][changed])])
    cluster.settle()
    assert_current(cluster, profiles)


def test_a_deleted_user_leaves_every_cache_view_and_neighbourhood(profiles):
    cluster = settled(profiles, neighbours=6)
    gone = [f"u{number}" for number in range(5)]

    def traces():
        keys = keys_of(gone)
        return [
            sum(np.isin(column(overlay), wanted).sum() for overlay in overlays(cluster))
            for column, wanted in [
                (lambda overlay: overlay.cache.users.keys, keys),
                (lambda overlay: overlay.cache.users.name, gone),
                (lambda overlay: overlay.neighbourhoods.keys, keys),
                (lambda overlay: overlay.cache.users.keys[overlay.neighbourhoods.members], keys),
                (lambda overlay: overlay.exchanges.views.keys, keys),
                (lambda overlay: overlay.exchanges.views.entries, keys),
            ]
        ]

    assert all(traces())
    cluster.rate([(user, item, None) for user in gone for item in profiles.pop(user)])
    cluster.settle()
    assert not any(traces())
    for engine in cluster.engines.values():
        assert not np.isin(engine.users.users.name, gone).any()
    assert cluster.neighbours("u0").neighbours == []
    assert_current(cluster, profiles)


def test_a_cache_with_no_room_to_spare_keeps_just_the_neighbours(profiles, monkeypatch):
    monkeypatch.setattr(cache, "SPARE", 0)
    cluster = settled(profiles, nodes=6, neighbours=2)
    assert_current(cluster, profiles)
    for overlay in overlays(cluster):
        assert len(overlay.cache.users) <= 3 * len(overlay.neighbourhoods)


def test_new_settings_take_effect(profiles):
    cluster = settled(profiles, neighbours=6)
    cluster.configure(trust="equal")
    cluster.settle()
    assert list(neighbours_of(cluster, ["u0"])["u0"].values()) == [0.55] * 6
    cluster.configure(neighbours=2)
    cluster.settle()
    assert len(cluster.neighbours("u0").neighbours) == 2


def test_one_user_alone_settles_with_no_neighbours():
    cluster = settled({"only": {"a": 3.0}})
    assert (cluster.neighbours("only").neighbours, cluster.neighbours("only").stable) == ([], True)
    assert cluster.predict(["only"], ["b"], "thesis", 2).basis.tolist() == [0]


@pytest.mark.parametrize("metric", ["thesis", "rated", "pearson"])
@pytest.mark.parametrize("scale", [(0, 10), (-10, 10)])
def test_ratings_that_are_all_zero_or_all_equal_give_finite_answers(metric, scale):
    profiles = {
        "zeros": {"a": 0.0, "b": 0.0},
        "more zeros": {"a": 0.0, "b": 0.0, "c": 0.0},
        "tens": {"a": 10.0, "b": 10.0, "d": 10.0},
        "varied": {"a": float(scale[0]), "b": 7.0, "d": 3.0},
    }
    cluster = settled(profiles, nodes=2, scale=scale, similarity=metric, fill=True)
    neighbours = cluster.neighbours("zeros").neighbours
    assert len(neighbours) == 3
    assert all(0 <= other.similarity <= 1 and 0.1 <= other.trust <= 1 for other in neighbours)
    found = cluster.predict(["zeros", "tens"], ["c", "c"], "thesis")
    assert (found.rating.tolist(), found.support.tolist()) == ([0, 10], [1, 1])


def test_an_item_that_everyone_rated_and_a_user_who_rated_everything():
    profiles = {f"u{n}": {"hit": 4.0, f"i{n}": 2.0} for n in range(MAX_SAMPLE + 200)}
    profiles["glutton"] = {"hit": 5.0} | {f"i{n}": 1.0 + n % 5 for n in range(5_000)}
    cluster = settled(profiles, nodes=2, neighbours=5)
    neighbourhoods = neighbours_of(cluster, ["glutton", *list(profiles)[::50]])
    assert {len(others) for others in neighbourhoods.values()} == {5}
    assert cluster.rounds <= 5
