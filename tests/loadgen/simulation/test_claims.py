"""The claims of Walter, Battiston and Schweitzer, and the extensions, on small seeded societies."""

from functools import cache

import pytest

from loadgen.simulation.measure import mean_trust, run
from loadgen.simulation.model import Model
from loadgen.simulation.society import Society

SMALL = Model(agents=40, degree=6, steps=80)


@cache
def played(**changes):
    society = Society(SMALL.but(**changes), seed=0)
    return society, run(society)


def utility(rule="trust", **changes):
    return played(**changes)[1].utility(rule)


def gain(**changes):
    return utility(**changes) - utility("majority", **changes)


def test_trust_gains_nothing_below_a_critical_density():
    assert abs(gain(degree=0.5, agents=200)) < 0.05
    assert played(degree=0.5, agents=200)[1].answered < 0.25


def test_trust_gains_clearly_above_it():
    assert gain() > 0.5
    assert abs(utility("no trust")) < 0.1


def test_the_gain_falls_as_agents_grow_alike():
    assert gain() > gain(share=0.7) > gain(share=0.9)
    assert gain(share=1) == pytest.approx(0)


def test_the_gain_falls_when_agents_are_too_diverse():
    assert gain(profiles=40) < gain() / 2


def test_links_strengthen_within_a_profile_and_weaken_between_profiles():
    start, end = Society(SMALL, seed=0), played()[0]
    assert mean_trust(start, alike=True) == mean_trust(start, alike=False) == 0.5
    assert mean_trust(end, alike=True) > 0.6
    assert mean_trust(end, alike=False) < 0.15


def test_the_gain_needs_the_trust_to_be_learned():
    assert abs(utility(gain=0)) < 0.25


@pytest.mark.parametrize(
    "changes", [{"graph": "small-world"}, {"graph": "scale-free"}, {"continuous": True}], ids=str
)
def test_the_gain_holds_beyond_the_special_case(changes):
    assert gain(**changes) > 0.4


def test_cost_is_paid_for_each_agent_asked():
    outcome = played()[1]
    assert 30 < outcome.asked < 40
    assert outcome.utility("trust", cost=0.01) == pytest.approx(utility() - outcome.asked / 100)


def test_rewiring_helps_a_sparse_network_and_keeps_its_size():
    assert utility(degree=2, rewire=0.5) > utility(degree=2) + 0.2
    assert sum(map(len, played(degree=2, rewire=0.5)[0].trusts.values())) == 2 * SMALL.agents


def test_selfish_agents_thin_the_network():
    assert utility(selfish=0.75) < utility() - 0.3


def test_trust_withstands_liars_who_capture_the_majority():
    assert utility("majority", share=1, malicious=0.3) < -0.5
    assert utility(share=1, malicious=0.3) > 0.7


def test_faster_loss_of_trust_helps_against_occasional_liars():
    liars = {"share": 1, "malicious": 0.3, "lying": 0.3}
    assert utility(**liars, loss=4) > utility(**liars) + 0.05
