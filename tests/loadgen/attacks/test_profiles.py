import numpy as np
import pytest

from loadgen.attacks.profiles import Aim, Attack, Filler, Kind, choose_targets, inject
from loadgen.data.synthetic import generate
from loadgen.errors import UserError
from loadgen.methods.interface import Training
from tests.support.methods import FOUR_CRITICS, training

HONEST = Training.of(generate(200, items=150, ratings=4_000).frame, (1, 5))
MEANS = HONEST.by_item.sum(axis=1) / HONEST.rater_counts


def injected(kind, aim=Aim.PUSH, filler=Filler.UNIFORM):
    """The fake profiles as a dense matrix, and the targets."""
    targets = choose_targets(HONEST, aim, 3)
    attacked = inject(HONEST, Attack(kind, aim, 50, filler), targets)
    assert (attacked.ratings[:200] != HONEST.ratings).nnz == 0
    assert attacked.ids.users.n_unique() == attacked.declared.shape[0] == 300
    return attacked.ratings[200:].toarray(), targets


@pytest.mark.parametrize("kind", Kind)
@pytest.mark.parametrize(("aim", "extreme"), [(Aim.PUSH, 5), (Aim.SINK, 1)])
def test_profiles_rate_the_targets_at_the_extreme_and_as_much_else_as_people(kind, aim, extreme):
    profiles, targets = injected(kind, aim)
    assert (profiles[:, targets] == extreme).all()
    assert (np.count_nonzero(profiles, axis=1) == 3 + 20).all()
    assert set(profiles.ravel()) <= {0, 1, 2, 3, 4, 5}


def test_only_average_profiles_follow_the_items_means():
    def agreement(kind):
        profiles, targets = injected(kind)
        profiles[:, targets] = 0
        return np.corrcoef(profiles[profiles > 0], MEANS[profiles.nonzero()[1]])[0, 1]

    assert abs(agreement(Kind.RANDOM)) < 0.1 < 0.3 < agreement(Kind.AVERAGE)


def test_bandwagon_profiles_all_praise_the_most_rated_item():
    profiles, _ = injected(Kind.BANDWAGON)
    assert (profiles[:, HONEST.rater_counts.argmax()] == 5).all()


def test_popular_filler_picks_items_with_more_ratings():
    uniform, popular = (
        HONEST.rater_counts[injected(Kind.AVERAGE, filler=filler)[0].nonzero()[1]].mean()
        for filler in Filler
    )
    assert popular > 1.3 * uniform


def test_poor_items_are_pushed_and_good_ones_sunk():
    pushed, sunk = (MEANS[choose_targets(HONEST, aim, 10)] for aim in Aim)
    assert pushed.max() <= HONEST.ratings.data.mean() < sunk.min()


def test_data_without_a_target_is_refused():
    with pytest.raises(UserError, match="no item to push"):
        choose_targets(training(FOUR_CRITICS), Aim.PUSH, 1)
