from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loadgen.simulation.measure import majority
from loadgen.simulation.model import Model
from loadgen.simulation.society import Society
from node.friends.choice import choose, recommend
from node.friends.search import Response, Search


@given(
    graph=st.sampled_from(["random", "small-world", "scale-free"]),
    degree=st.floats(0, 8),
    profiles=st.integers(1, 5),
    continuous=st.booleans(),
)
def test_a_society_is_drawn_as_described(graph, degree, profiles, continuous):
    model = Model(agents=50, graph=graph, degree=degree, profiles=profiles, continuous=continuous)
    agents = Society(model, seed=0).agents
    links = {(user, friend) for user, agent in agents.items() for friend in agent.learned}
    assert links == {(friend, user) for user, friend in links}
    assert len(links) / 50 == pytest.approx(degree, rel=0.1, abs=0.03)
    assert len({agent.profile for agent in agents.values()}) == profiles
    for agent in agents.values():
        assert len(agent.rated) == model.known
        assert all(abs(sum(items.values())) < 1e-9 for items in agent.tastes.values())


def test_the_majority_rule_takes_the_commonest_item_whatever_the_trust():
    responses = [Response("tea", 1, 0, "a"), Response("gin", 1, 1, "b"), Response("tea", 1, 0, "c")]
    assert majority(responses, beta=6) == [0.5, 0, 0.5]


def test_a_seed_fixes_the_whole_run():
    first, again, other = (Society(Model(agents=12), seed).step() for seed in (1, 1, 2))
    assert first == again != other


def test_purchases_can_be_replayed_from_ratings_links_and_seeds_alone():
    """What a cluster does: it holds ratings and links, and learns of a purchase as a rating."""
    model = Model(agents=12, degree=4, continuous=True, remember=True, categories=4, known=1)
    society, rule = Society(model, seed=0), model.rule
    start = Society(model, seed=0).agents
    for purchase in [purchase for _ in range(10) for purchase in society.step()]:
        own = start[purchase.user].rated.setdefault(purchase.category, {})
        links = {
            name: [(friend, rule.trust(memory)) for friend, memory in sorted(agent.learned.items())]
            for name, agent in start.items()
        }
        offers = {
            name: recommend(agent.rated.get(purchase.category, {}).items(), exclude=own)
            for name, agent in start.items()
        }
        search = Search(purchase.user, links[purchase.user])
        while search.frontier:
            search.advance({name: offers[name] or links[name] for name in search.frontier})
        chosen = choose(search.responses, model.beta, Random(purchase.seed))
        assert chosen == purchase.chosen
        if chosen:
            own[chosen.item] = purchase.preference
            learned = start[purchase.user].learned
            learned[chosen.via] = rule.learn(
                learned[chosen.via], purchase.preference, chosen.preference
            )
    assert all(start[name].learned == agent.learned for name, agent in society.agents.items())
    assert sum(any(agent.learned.values()) for agent in start.values()) == model.agents
