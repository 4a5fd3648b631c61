"""A question takes bounded memory, stops when it is overdue, and leaves nothing that piles up."""

import itertools
import tracemalloc

import numpy as np
import pytest

from node.arrays.keys import keys_of
from node.model import item_cache
from node.query import popular, recommendation, recursion
from node.query.prediction import NONE, Predict
from node.query.recommendation import Recommend
from node.shard.snapshot import Record
from node.wire.errors import Unavailable
from node.wire.steps import Overdue, Pause, ask
from tests.support.profiles import population, settled

DENSE = population(120, 30, 12)
SPARSE = population(60, 90, 4)


def peak_of(work):
    """The result, and the most MiB that all the nodes together had allocated meanwhile."""
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


def only_engine(cluster):
    ((node, engine),) = cluster.engines.items()
    return node, engine


def answer(cluster, request, checkpoints=10**9):
    """A lone node's answer, if its time is up after so many checkpoints."""
    node, engine = only_engine(cluster)
    steps, passed = engine.handle(request), 0
    try:
        requests = next(steps)
        while True:
            passed += isinstance(requests, Pause)
            if passed <= checkpoints:
                requests = steps.send(cluster.run(node, ask(requests)))
            elif isinstance(requests, Pause):
                requests = steps.throw(Overdue())
            else:
                requests = steps.send({})
    except StopIteration as stop:
        return stop.value


@pytest.fixture(scope="module")
def dense():
    return settled(DENSE, neighbours=100)


@pytest.fixture(scope="module")
def lone():
    return settled(population(200, 60, 8), nodes=1, neighbours=8)


@pytest.mark.parametrize(
    ("method", "form", "ttl", "pairs"),
    [
        ("thesis", "lazy", 2, 40),
        ("blend", "eager", 2, 40),
        ("blend", "lazy", 3, 24),
        ("thesis", "eager", 3, 24),
    ],
)
def test_the_memory_of_a_walk_follows_the_size_of_its_pieces(
    dense, monkeypatch, method, form, ttl, pairs
):
    dense.configure(recursion=form)
    users = list(itertools.islice(itertools.cycle(DENSE), pairs))
    items = [f"unknown{number}" for number in range(pairs)]
    _, whole = peak_of(lambda: dense.predict(users, items, method, ttl))
    monkeypatch.setattr(recursion, "CELLS", 10_000)
    found, cut = peak_of(lambda: dense.predict(users, items, method, ttl))
    assert not found.partial.any()
    assert cut < 2 < whole / 2


@pytest.mark.parametrize("poll_above", [0, 10**9], ids=["polled", "asked"])
@pytest.mark.parametrize("form", ["lazy", "eager"])
def test_pieces_change_no_answer_even_when_a_node_is_silent(form, poll_above, monkeypatch):
    monkeypatch.setattr(recursion, "POLL_ABOVE", poll_above)
    cluster = settled(SPARSE, neighbours=4, recursion=form)
    users, items = zip(*itertools.product(list(SPARSE)[:12], ["i0", "i7", "i30"]), strict=True)
    for cut, method, ttl in itertools.product([[], ["1"]], ["thesis", "blend"], [1, 2, 3]):
        cluster.cut = set(cut)
        whole = cluster.predict(users, items, method, ttl)
        with monkeypatch.context() as patch:
            patch.setattr(recursion, "CELLS", 28)
            pieces = cluster.predict(users, items, method, ttl)
        for name, expected in vars(whole).items():
            np.testing.assert_allclose(getattr(pieces, name), expected, atol=1e-6)


@pytest.mark.parametrize("kind", [recursion.Consult, recursion.Poll])
def test_a_peer_refuses_a_piece_that_was_cut_for_smaller_neighbourhoods(kind):
    cluster = settled(population(5, 5, 3), nodes=1, neighbours=500)
    keys = np.arange(20_000)
    request = kind(keys, keys, "thesis", *([True] if kind is recursion.Consult else []))
    with pytest.raises(Unavailable, match="other settings"):
        answer(cluster, request)


def test_a_poll_answers_for_as_many_users_as_its_limit_allows(lone):
    users, items = keys_of(f"u{n}" for n in range(200)), keys_of(f"i{n}" for n in range(60))
    whole = answer(lone, recursion.Poll(users, items, "thesis"))
    cut = answer(lone, recursion.Poll(users, items, "thesis", most=500))
    assert 0 < len(cut.values) <= 500 < len(whole.values)
    np.testing.assert_equal(cut.lengths, whole.lengths[: len(cut.users)])
    assert len(answer(lone, recursion.Poll(users, items, "thesis", most=0)).users) == 1


def test_an_overdue_batch_keeps_the_pairs_that_were_finished(lone):
    users, items = keys_of(f"u{n}" for n in range(40)), keys_of(f"i{n}" for n in range(40))
    request = Predict(users, items, np.zeros(40, bool), "thesis", 3)
    whole, cut = answer(lone, request), answer(lone, request, checkpoints=2)
    assert (whole.basis != NONE).all()
    assert (~cut.partial).sum() == 16
    assert (cut.basis[cut.partial] == NONE).all()
    np.testing.assert_equal(cut.rating[~cut.partial], whole.rating[~cut.partial])


def test_an_overdue_batch_keeps_the_recommendations_that_were_finished(lone):
    users = keys_of(f"u{n}" for n in range(200))
    request = Recommend(users, 5, users[:0], None)
    cut, whole = answer(lone, request, checkpoints=1), answer(lone, request)
    assert (len(whole.lists), cut.lists) == (200, whole.lists[:128])
    assert {(partial, len(items)) for _, partial, items in cut.lists} == {(False, 5)}


@pytest.mark.parametrize("category", [None, "all"])
def test_many_exclusions_do_not_multiply_the_catalogue_by_the_users(category, monkeypatch):
    profiles = population(40, 3_000, 200)
    cluster = settled(profiles, nodes=1)
    cluster.describe([Record(f"i{n}", None, ("all",)) for n in range(3_000)])
    cluster.settle()
    users, exclude = keys_of(list(profiles) * 5), keys_of(f"i{n}" for n in range(0, 6_000, 2))
    request = Recommend(users, 5, exclude, category)
    expected, whole = peak_of(lambda: answer(cluster, request))
    monkeypatch.setattr(recommendation, "CANDIDATES", 15_000)
    found, cut = peak_of(lambda: answer(cluster, request))
    assert found == expected
    assert {int(item[1:]) % 2 for _, _, items in found.lists for item, _, _ in items} == {1}
    assert cut < 2.5 < whole / 2


def test_the_least_recently_used_lists_of_popular_items_are_evicted(monkeypatch):
    monkeypatch.setattr(popular, "CACHED_ENTRIES", 12_000)
    cluster = settled(SPARSE, nodes=1)
    node, engine = only_engine(cluster)
    for category in ("a", "b", "c", "a", "d"):
        cluster.run(node, engine.popular.best(category, 10))
    assert {category for category, _ in engine.popular.cached} == {"a", "c", "d"}


def test_items_that_were_only_asked_about_do_not_pile_up(monkeypatch):
    monkeypatch.setattr(item_cache, "SPARE_ITEMS", 50)
    cluster = settled(population(10, 10, 4), nodes=1)
    _, engine = only_engine(cluster)
    for turn in range(20):
        items = [f"asked{turn}-{number}" for number in range(20)]
        cluster.predict(["u0"] * 20, items, "blend")
        cluster.rate([("u1", item, 5.0) for item in items])
        cluster.settle()
        assert set(items) <= set(cluster.recommend(["stranger"], 30)[0])
        cluster.rate([("u1", item, None) for item in items])
        cluster.predict(["u0"] * 20, [f"unknown-{item}" for item in items], "blend")
    assert len(engine.catalogue) < 200
    assert len(engine.users.items) < 200


@pytest.mark.parametrize("kind", ["rows", "records"])
def test_questions_that_wait_together_do_not_evict_each_others_items(kind, monkeypatch):
    monkeypatch.setattr(item_cache, "CACHED_ITEMS", 0)
    cluster = settled(SPARSE)
    node = cluster.placement.owners[0]
    engine = cluster.engines[node]
    rated = keys_of({item for profile in SPARSE.values() for item in profile})
    elsewhere = np.setdiff1d(rated, engine.users.items.keys)[:8].reshape(4, 2)

    def fetch(keys):
        if kind == "rows":
            return engine.learning.users.copies.current(keys)
        return engine.catalogue.look_up(keys)

    cluster.run(node, fetch(elsewhere[:, 0]))
    questions = [fetch(keys) for keys in elsewhere]
    for steps, requests in [(steps, next(steps)) for steps in questions]:
        with pytest.raises(StopIteration) as stop:
            steps.send(cluster.run(node, ask(requests)))
        slots, _ = stop.value.value
        if kind == "rows":
            assert engine.learning.users.copies.raters[slots].all()
        else:
            assert all(record.item for record in engine.catalogue.record[slots])
