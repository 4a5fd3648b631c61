import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from node.arrays.keys import NOBODY, keys_of
from node.cluster.settings import Settings
from node.neighbours.tman import Neighbourhoods
from tests.support.profiles import population, quality, settled

KEYS = keys_of(map(str, range(40)))


def alone(**settings):
    """The neighbourhood of the user whose profile slot is 0."""
    neighbourhoods = Neighbourhoods(Settings(neighbours=3, **settings))
    slots = neighbourhoods.add(KEYS[:1])
    neighbourhoods.profile[slots] = 0
    return neighbourhoods


def offer(neighbourhoods, scores):
    slots, candidates = neighbourhoods.newcomers(np.zeros(len(scores), int), np.array(list(scores)))
    neighbourhoods.merge(
        slots, candidates, np.array([scores[c] for c in candidates], np.float32), KEYS
    )
    return [member for member in neighbourhoods.members[0].tolist() if member != NOBODY]


@given(
    st.lists(st.integers(-2, 8), min_size=40, max_size=40),
    st.lists(st.sets(st.integers(0, 39), min_size=1), min_size=1, max_size=4),
)
def test_the_most_similar_of_all_who_were_offered_are_kept(eighths, offers):
    neighbourhoods = alone()
    for candidates in offers:
        members = offer(
            neighbourhoods, {candidate: eighths[candidate] / 8 for candidate in candidates}
        )
    met = [eighths[user] for user in set().union(*offers) - {0} if eighths[user] > 0]
    assert [eighths[member] for member in members] == sorted(met, reverse=True)[:3]
    assert len(set(members) - {0}) == len(members)


def test_a_tie_goes_to_the_incumbent():
    neighbourhoods = alone()
    members = offer(neighbourhoods, {1: 0.5, 2: 0.5, 3: 0.5})
    assert offer(neighbourhoods, dict.fromkeys(range(4, 40), 0.5)) == members
    assert set(offer(neighbourhoods, {4: 0.6, **dict.fromkeys(range(5, 40), 0.5)})) < {1, 2, 3, 4}


def test_fill_admits_users_with_nothing_in_common():
    assert offer(alone(), {1: 0.5, 2: 0}) == [1]
    assert offer(alone(fill=True), {1: 0.5, 2: 0}) == [1, 2]


@pytest.mark.parametrize(
    ("candidates", "score", "wakes"),
    [("homes", 0.501, False), ("homes", 0.6, True), ("plain", 0.501, True)],
)
def test_a_slight_gain_renews_trust_without_more_gossip(candidates, score, wakes):
    neighbourhoods = alone(candidates=candidates)
    offer(neighbourhoods, {1: 0.5, 2: 0.5, 3: 0.5})
    neighbourhoods.active_rounds[0], neighbourhoods.needs_trust[0] = 0, False
    assert offer(neighbourhoods, {4: score})[0] == 4
    assert neighbourhoods.needs_trust[0]
    assert (neighbourhoods.active_rounds[0] > 0) == wakes


def test_plain_gossip_converges_and_item_homes_get_there_at_once():
    profiles = population(200, 100, 6)
    early = settled(profiles, neighbours=8, view=8, swap=3, candidates="plain", max_rounds=1)
    plain = settled(profiles, neighbours=8, view=8, swap=3, candidates="plain")
    homes = settled(profiles, neighbours=8, max_rounds=1)
    assert quality(early, profiles) < 0.6
    assert quality(plain, profiles) > 0.99
    assert quality(homes, profiles) > 0.99
