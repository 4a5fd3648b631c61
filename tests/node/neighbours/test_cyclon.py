import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from node.arrays.keys import NOBODY, keys_of
from node.cluster.settings import Settings
from node.neighbours.cyclon import Views

USERS = keys_of(map(str, range(400)))


class Network:
    def __init__(self, start, **settings):
        self.random = np.random.default_rng(0)
        self.views = Views(Settings(**settings))
        contacts = {"ring": np.roll(USERS, 1), "star": np.full_like(USERS, USERS[0])}[start]
        ages = np.zeros((len(USERS), 1), np.int32)
        self.views.accept(self.views.add(USERS), contacts[:, None], ages, self.random)

    def run(self, rounds):
        """Everyone starts at once, as on a node."""
        views, random, slots = self.views, self.random, np.flatnonzero(self.views.used)
        for _ in range(rounds):
            peers = views.pick(slots, random)
            reply = views.answer(views.find(peers), *views.start(slots, random), random)
            views.finish(slots, peers, *reply, random)

    @property
    def entries(self):
        return self.views.entries[self.views.used]

    @property
    def graph(self):
        living = np.sort(self.views.keys[self.views.used])
        rows, columns = np.nonzero(np.isin(self.entries, living))
        ends = self.views.keys[self.views.used][rows], self.entries[rows, columns]
        return coo_array((np.ones(len(rows)), living.searchsorted(ends)), (len(living),) * 2)

    @property
    def connected(self):
        return connected_components(self.graph, connection="strong")[0] == 1


@pytest.mark.parametrize(
    ("start", "peer", "spread"),
    [("ring", "oldest", 4.3), ("star", "oldest", 4.3), ("star", "random", 5)],
)
def test_views_become_a_connected_overlay_with_an_even_in_degree(start, peer, spread):
    """Views drawn at random would have a spread of 4.4."""
    network = Network(start, peer=peer)
    network.run(40)
    assert network.connected
    degrees = network.graph.sum(axis=0)
    assert degrees.mean() == 20
    assert 8 <= degrees.min() <= degrees.max() <= 40
    assert degrees.std() < spread
    for user, view in zip(network.views.keys, network.entries, strict=False):
        assert len(set(view) - {user, NOBODY}) == 20


def test_dead_entries_are_removed_and_healing_hastens_it():
    def dead_after(rounds, healing):
        network = Network("star", healing=healing, swap=10 - healing)
        network.run(20)
        network.views.remove(network.views.find(USERS[::2]))
        assert np.isin(network.entries, USERS[::2]).mean() > 0.4
        network.run(rounds)
        assert network.connected
        return np.isin(network.entries, USERS[::2]).sum()

    assert dead_after(25, healing=1) == 0
    assert dead_after(9, healing=5) < dead_after(9, healing=0) / 10


def test_a_shuffle_goes_to_the_oldest_peer_and_offers_the_younger_entries():
    random, views = np.random.default_rng(0), Views(Settings(view=6, healing=3, swap=0))
    slot = views.add(USERS[:1])
    views.accept(slot, USERS[None, 1:7], np.arange(6, dtype=np.int32)[None], random)
    assert views.pick(slot, random) == USERS[6]
    (entries,), (ages,) = views.start(slot, random)
    assert (entries[0], ages[0]) == (USERS[0], 0)
    assert len(entries) == 3
    assert set(entries[1:]) < set(USERS[1:4])


def test_of_two_entries_for_one_user_the_younger_stays():
    random, views = np.random.default_rng(0), Views(Settings())
    slot = views.add(USERS[:1])
    for age in (7, 2, 5):
        views.accept(slot, USERS[None, 1:2], np.array([[age]], np.int32), random)
    assert views.ages[slot][views.entries[slot] != NOBODY].tolist() == [2]
