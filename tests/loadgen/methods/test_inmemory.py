import numpy as np
from pytest import approx

from loadgen.data.datasets import load_dataset
from loadgen.data.split import split
from loadgen.methods.inmemory import Blend, Thesis, loaded_cluster
from loadgen.methods.scoring import Trial
from tests.support.methods import FOUR_CRITICS, predicted, recommended, training


def test_thesis_with_equal_trusts_adds_the_neighbours_mean_deviation():
    data = training(FOUR_CRITICS | {"e": {"t": 5, "w": 3}})
    model = Thesis(data, trust="equal", ttl=0)
    assert predicted(model, data, "at") == approx(2 + (1.5 + 0 - 1.5) / 3)
    assert predicted(model, data, "aw") is None
    # Only e has rated w, 1 below its mean, and a reaches e through b, c and d.
    assert predicted(Thesis(data, trust="equal", ttl=1), data, "aw") == approx(2 - 1)


def test_blend_answers_every_pair_and_ranks_what_is_left():
    data = training(FOUR_CRITICS)
    model = Blend(data)
    assert 1 <= predicted(model, data, "gw") <= 5
    assert recommended(model, data, "a", 3) == ["t"]


def test_thesis_loses_nothing_by_leaving_the_model_unlearned():
    source = load_dataset("synthetic:200").ratings
    trial = Trial.of(split(source, "holdout"), (1, 5), None, 0, 0)
    settled = loaded_cluster(trial.training, 2, {})
    settled.settle()
    ids = trial.training.ids
    found = settled.predict(ids.users.gather(trial.users), ids.items.gather(trial.items), "thesis")
    short = Thesis(trial.training).predict(trial.users, trial.items).rating
    assert np.mean(np.isnan(short) == (found.support == 0)) > 0.99
    assert np.nanmean(np.abs(short - found.rating)) < 0.02
