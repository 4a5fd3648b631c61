from math import exp
from statistics import fmean

import pytest

from loadgen.simulation.meanfield import expected_utility
from loadgen.simulation.model import Model
from loadgen.simulation.society import Society


@pytest.mark.parametrize("degree", [1, 2, 4, 8])
def test_it_predicts_societies_whose_learning_is_complete(degree):
    model = Model(degree=degree)
    utilities = []
    for seed in range(20):
        society = Society(model, seed)
        for user, agent in society.agents.items():
            for friend in agent.learned:
                alike = society.agents[friend].profile == agent.profile
                agent.learned[friend] = 1e6 if alike else -1e6
                society.trusts[user][friend] = float(alike)
        utilities += [purchase.preference for purchase in society.step()]
    assert expected_utility(model) == pytest.approx(fmean(utilities), abs=0.06)


def test_with_one_taste_and_one_hop_it_is_the_chance_that_a_friend_knows():
    model = Model(agents=10_000, degree=3, share=1, depth=1)
    assert expected_utility(model) == pytest.approx(1 - exp(-3 * 0.2), abs=1e-3)


def test_a_blind_choice_or_no_friends_give_nothing():
    assert expected_utility(Model(beta=0)) == pytest.approx(0, abs=1e-9)
    assert expected_utility(Model(degree=0)) == 0


def test_it_declines_outside_the_special_case():
    assert expected_utility(Model(profiles=4)) is None
