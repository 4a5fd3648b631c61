"""What every method in the table promises."""

import numpy as np
import pytest

from loadgen.methods import sparse
from loadgen.methods.interface import MissingLinksError, Predictor, Ranker
from loadgen.methods.registry import METHODS, Method
from tests.support.methods import FOUR_CRITICS, ITEMS, USERS, codes, training, unrated

NAMES = [*METHODS, "tidaltrust@graded=true", "moletrust@graded=true"]
NEED_LINKS = {"trustwalker", "tidaltrust", "moletrust"}
LINKS = "ab ac bc cd de ea fa ga gb"

pytestmark = [pytest.mark.parametrize("name", NAMES), pytest.mark.filterwarnings("error")]


def drawn(values):
    """User g and item z have no ratings."""
    random = np.random.default_rng(1)
    return {
        user: {item: random.choice(values) for item in random.permutation(list(ITEMS[:-1]))[:4]}
        for user in USERS[:-1]
    }


def outputs(name, data, pairs):
    model, (users, items) = Method.named(name).fit(data), codes(data, *pairs)
    ratings = model.predict(users, items).rating if isinstance(model, Predictor) else None
    lists = model.recommend(users, 4) if isinstance(model, Ranker) else None
    return ratings, lists


@pytest.mark.parametrize(
    ("profiles", "scale"),
    [
        (drawn([1, 2, 3, 4, 5]), (1, 5)),
        (drawn([0, 1]), (0, 1)),
        (drawn([-10, -2.5, 0, 9.75]), (-10, 10)),
        (drawn([0]), (0, 5)),
        ({"b": {"t": 3}}, (1, 5)),
    ],
    ids=["stars", "binary", "signed", "all zero", "one rating"],
)
def test_answers_are_on_the_scale_and_lists_hold_only_new_items(name, profiles, scale):
    data, pairs = training(profiles, LINKS, scale), unrated(profiles)
    before = data.frame()
    ratings, lists = outputs(name, data, pairs)
    if ratings is not None:
        assert ratings.shape == (len(pairs),)
        assert not ((ratings < scale[0]) | (ratings > scale[1])).any()
    if lists is not None:
        for pair, row in zip(pairs, lists, strict=True):
            listed = data.ids.items.gather(row[row >= 0])
            assert listed.is_unique().all()
            assert set(listed) <= set(before["item"]) - set(profiles.get(pair[0], ()))
    assert data.frame().equals(before)


def test_answers_depend_on_neither_block_size_nor_order_nor_company(name, monkeypatch):
    profiles = drawn([1, 2, 3, 4, 5])
    pairs = unrated(profiles)
    whole = outputs(name, training(profiles, LINKS), pairs)
    monkeypatch.setattr(sparse, "BLOCK_CELLS", 1)
    places = [*range(len(pairs) - 1, -1, -2), 0, 0]
    some = outputs(name, training(profiles, LINKS), [pairs[place] for place in places])
    for expected, found in zip(whole, some, strict=True):
        if expected is not None:
            assert (expected >= 0).any()
            np.testing.assert_allclose(found, expected[places], rtol=1e-5)


def test_no_pairs_give_no_answers(name):
    model, nothing = Method.named(name).fit(training(FOUR_CRITICS, LINKS)), np.zeros(0, np.int64)
    if isinstance(model, Predictor):
        assert model.predict(nothing, nothing).rating.shape == (0,)
    if isinstance(model, Ranker):
        assert model.recommend(nothing, 3).shape == (0, 3)


def test_a_method_that_needs_links_says_so(name):
    data = training(FOUR_CRITICS, "aa")
    if name.partition("@")[0] in NEED_LINKS:
        with pytest.raises(MissingLinksError, match="needs links"):
            Method.named(name).fit(data)
    else:
        assert isinstance(Method.named(name).fit(data), Predictor | Ranker)
