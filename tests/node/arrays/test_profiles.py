from math import hypot
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from node.arrays.profiles import Batch, Items, Profiles, Users

KEYS = np.arange(8)
group = st.dictionaries(st.integers(0, 7), st.dictionaries(st.integers(0, 7), st.integers(1, 5)))


def batch_of(profiles):
    items = list(dict.fromkeys(item for profile in profiles.values() for item in profile))
    return Batch(
        np.array(list(profiles), np.int64),
        np.array([len(profile) for profile in profiles.values()], np.int32),
        np.array(items, np.int64),
        np.array([items.index(item) for p in profiles.values() for item in p], np.int32),
        np.array([rating for p in profiles.values() for rating in p.values()], np.float32),
    )


def as_dicts(batch):
    entries = zip(batch.items[batch.columns].tolist(), batch.values.tolist(), strict=True)
    rows = zip(batch.users.tolist(), batch.lengths, strict=True)
    return {user: dict(next(entries) for _ in range(length)) for user, length in rows}


def assert_holds(store, model):
    slots = store.users.find(np.array(list(model), np.int64))
    assert as_dicts(store.batch(slots)) == model
    assert store.users.mean[slots] == pytest.approx(
        [fmean(p.values() or [0]) for p in model.values()]
    )
    norms = [hypot(*(rating + 1 for rating in p.values())) for p in model.values()]
    assert store.users.norm[slots] == pytest.approx(norms)
    expected = np.array([[model.get(user, {}).get(item, 0) for user in KEYS] for item in KEYS])
    columns = store.items.find(KEYS)
    assert np.array_equal(store.items.count[columns], np.count_nonzero(expected, axis=1))
    assert np.array_equal(store.matrix(store.users.find(KEYS)).toarray().T[columns], expected)
    known = columns >= 0
    by_item = store.by_item(columns[known]).toarray()
    assert np.array_equal(by_item[:, store.users.find(KEYS)], expected[known])
    for locate in (store.locate, store.locate_many):
        grid = np.zeros((8, 8 * 20))
        found, at = locate(np.tile(store.users.find(KEYS), (8, 20)), columns[:, None])
        grid.flat[found] = store.ratings[at]
        assert np.array_equal(grid, np.tile(expected, 20))
        assert np.array_equal(store.residuals[at], -store.ratings[at])


@given(st.lists(st.tuples(group, st.sets(st.integers(0, 7), max_size=2)), max_size=6))
def test_profiles_behave_as_a_dict_of_dicts(steps):
    store, model = Profiles(Users(), Items(), shift=1.0), {}
    for new, removed in steps:
        batch = batch_of(new)
        moved = {user: model.get(user, {}).items() ^ new[user].items() for user in new}
        pairs = sorted({(user, item) for user in moved for item, _ in moved[user]})
        assert sorted(zip(*store.differences(batch), strict=True)) == pairs
        store.put(batch, -batch.values)
        store.remove(store.users.present(np.array(sorted(removed), np.int64)))
        model = {user: profile for user, profile in (model | new).items() if user not in removed}
        assert_holds(store, model)


def test_a_kept_transpose_follows_changes_of_a_few_users():
    random, store = np.random.default_rng(0), Profiles(Users(), Items(), shift=0.0)

    def made(users):
        items = (random.choice(300, random.integers(30), replace=False).tolist() for _ in users)
        return {
            user: dict.fromkeys(some, 1 + user % 5) for user, some in zip(users, items, strict=True)
        }

    store.put(batch_of(made(range(2_000))))
    for _ in range(40):
        slots = random.choice(np.flatnonzero(store.items.used), 3, replace=False)
        expected = store.matrix(slice(None)).T.tocsr()[slots].toarray()
        assert np.array_equal(store.by_item(slots).toarray(), expected)
        store.put(batch_of(made([int(random.integers(2_020))])))
        store.remove(store.users.present(random.integers(2_000, size=1)))


def test_replacing_a_profile_again_and_again_takes_no_more_room():
    store = Profiles(Users(), Items(), shift=0.0)
    for number in range(200):
        store.put(batch_of({1: dict.fromkeys(range(10), 1 + number % 5)}))
    assert len(store.ratings) <= 30


@given(group, group)
def test_batches_are_joined_and_cut(first, second):
    second = {user + 8: profile for user, profile in second.items()}
    joined = Batch.joined([batch_of(first), batch_of(second)])
    assert as_dicts(joined) == first | second
    assert as_dicts(joined.rows(joined.users < 8)) == first


def test_a_batch_whose_parts_disagree_is_refused():
    batch = batch_of({1: {2: 3}})
    with pytest.raises(ValueError, match="differ in length"):
        Batch(batch.users, batch.lengths + 1, batch.items, batch.columns, batch.values)
    with pytest.raises(ValueError, match="out of range"):
        Batch(batch.users, batch.lengths, batch.items, batch.columns + 1, batch.values)
