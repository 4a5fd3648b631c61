"""Learning `blend` by exchange, on the in-memory cluster."""

import numpy as np
import pytest

from node.arrays.keys import keys_of
from node.engine.memory import MemoryCluster
from node.model import blend
from node.query.prediction import BASES
from tests.support.blend import answers, hold_out, learned, rating, rest, rmse, stars, tastes

TRAIN, TEST = hold_out(stars(users=300))


@pytest.fixture(scope="module")
def whole():
    return learned(TRAIN, nodes=1)


def basis(cluster, user, item):
    return BASES[answers(cluster, [(user, item)]).basis[0]]


def test_tastes_are_learned(whole):
    assert rmse(whole, TEST) < 0.6 * np.std([row[2] for row in TEST])


def test_each_of_16_nodes_fits_only_its_own_users_and_homed_items(whole, monkeypatch):
    cluster, fitted = MemoryCluster(16), {"fit_users": set(), "fit_items": set()}

    def watch(name, fit):
        def watched(ratings, counterparts, previous, keys, prior):
            (node,) = (
                n for n, engine in cluster.engines.items() if engine.learning.prior.value is prior
            )
            assert {owner for owner, _ in cluster.placement.split(keys)} <= {node}
            fitted[name].update(keys.tolist())
            return fit(ratings, counterparts, previous, keys, prior)

        monkeypatch.setattr(blend, name, watched)

    for name in fitted:
        watch(name, getattr(blend, name))
    cluster.rate(TRAIN)
    cluster.settle()
    assert fitted["fit_users"] == set(keys_of(row[0] for row in TRAIN).tolist())
    assert fitted["fit_items"] == set(keys_of(row[1] for row in TRAIN).tolist())
    assert rmse(cluster, TEST) == pytest.approx(rmse(whole, TEST), abs=0.003)


def test_loading_shuffled_in_ten_parts_ends_at_the_same_accuracy(whole):
    cluster = MemoryCluster(2)
    for part in np.array_split(np.random.default_rng(0).permutation(len(TRAIN)), 10):
        cluster.rate(TRAIN[row] for row in part)
        cluster.settle()
    assert rmse(cluster, TEST) == pytest.approx(rmse(whole, TEST), abs=0.005)


def test_lost_messages_and_a_dead_node_do_not_change_the_accuracy(whole):
    cluster = MemoryCluster(3)
    cluster.loss = 0.3
    cluster.rate(TRAIN)
    cluster.settle()
    cluster.fail_over(["1"])
    cluster.settle()
    cluster.loss = 0
    rest(cluster)
    assert rmse(cluster, TEST) == pytest.approx(rmse(whole, TEST), abs=0.005)
    assert {cluster.engines[node].learning.prior.value.count for node in "02"} == {len(TRAIN)}


def test_a_new_changed_or_deleted_rating_shapes_its_users_answers_at_once():
    cluster = learned(TRAIN)
    unknown = rating(cluster, "new", "i0")
    cluster.rate([("new", "i2", 5), ("new", "i1", 1)])
    assert rating(cluster, "new", "i0") > unknown + 0.2
    cluster.rate([("new", "i2", 1), ("new", "i1", 5)])
    assert rating(cluster, "new", "i0") < unknown - 0.2
    cluster.rate([("new", "i2", None), ("new", "i1", None)])
    assert rating(cluster, "new", "i0") == pytest.approx(unknown)


def test_ratings_shape_other_users_answers_and_leave_with_their_users():
    cluster, raters = learned(TRAIN), [f"u{user}" for user in range(1, 21)]
    unknown = rating(cluster, "u0", "fresh")
    cluster.rate((user, "fresh", 5) for user in raters)
    cluster.settle()
    assert rating(cluster, "u0", "fresh") > unknown + 0.3
    cluster.rate((user, "fresh", 1) for user in raters)
    cluster.settle()
    assert rating(cluster, "u0", "fresh") < unknown - 0.3

    cluster.rate((user, item, None) for user, item, _ in TRAIN if user in raters)
    cluster.rate((user, "fresh", None) for user in raters)
    cluster.settle()
    rest(cluster)
    left = [row for row in TRAIN if row[0] not in raters]
    assert basis(cluster, "u0", "fresh") == "user"
    assert answers(cluster, [("nobody", "i0")]).support[0] == sum(row[1] == "i0" for row in left)
    assert {engine.learning.prior.value.count for engine in cluster.engines.values()} == {len(left)}


def test_newcomers_get_labelled_answers_near_the_means(whole):
    user, item, given = TRAIN[0]
    pairs = [(user, item), ("nobody", item), (user, "nothing"), ("nobody", "nothing")]
    found = answers(whole, pairs)
    assert [BASES[number] for number in found.basis] == ["own", "item", "user", "global"]
    of_item, of_all = [row[2] for row in TRAIN if row[1] == item], [row[2] for row in TRAIN]
    expected = [given, np.mean(of_item), np.mean(of_all)]
    assert found.rating[[0, 1, 3]] == pytest.approx(expected, abs=0.25)


def test_an_empty_cluster_answers_mid_scale():
    assert rating(learned([], scale=(0, 10)), "nobody", "nothing") == pytest.approx(5, abs=0.1)


@pytest.mark.parametrize(
    ("low", "high", "step"),
    [(0.5, 5, 0.5), (0, 10, 1), (-10, 10, None), (0, 1, 1), (0, 100, 1), (1, 10, 1), (0, 1, None)],
)
def test_any_scale_is_learned_and_its_interval_holds(low, high, step):
    rows = [(user, item, (high - low) * liking) for user, item, liking in tastes()]
    rows = [(u, i, low + (round(r / step) * step if step else r)) for u, i, r in rows]
    train, test = hold_out(rows)
    cluster, actual = learned(train, nodes=1, scale=(low, high)), np.array([r[2] for r in test])
    assert rmse(cluster, test) < 0.65 * actual.std()
    found = answers(cluster, test)
    lower, upper = found.quantiles[:, 1:].T
    assert np.mean((lower <= actual + 1e-5) & (actual - 1e-5 <= upper)) >= 0.78
    assert np.mean(upper - lower) < 0.5 * (high - low)
    assert (
        low <= min(found.rating.min(), lower.min()) <= max(found.rating.max(), upper.max()) <= high
    )
    if step:
        assert found.quantiles / step == pytest.approx(np.rint(found.quantiles / step), abs=1e-4)


@pytest.mark.parametrize("value", [1, 3, 5])
def test_when_all_ratings_are_equal_so_are_the_answers(value):
    train, test = hold_out([(user, item, value) for user, item, _ in tastes()])
    cluster = learned(train, nodes=1)
    found = answers(cluster, [*test, ("nobody", "nothing")])
    assert found.rating == pytest.approx(value, abs=0.02)
    assert (found.quantiles == value).all()
    assert len(cluster.recommend(["u0"], 10)[0]) == 10


def test_a_friends_rating_moves_the_answer_for_as_long_as_link_and_rating_last():
    cluster = learned([*TRAIN, ("critic", "i0", 1), ("critic", "i2", 5), ("critic", "i4", 5)])

    def lead():
        cluster.settle()
        return rating(cluster, "fan", "i0") - rating(cluster, "stranger", "i0")

    cluster.link([("fan", "critic"), ("fan", "unheard of")])
    assert lead() < -0.3
    assert basis(cluster, "fan", "i0") == "neighbours"
    cluster.rate([("critic", "i0", 5), ("critic", "i2", 1), ("critic", "i4", 1)])
    assert lead() > 0.3
    cluster.rate([("critic", "i0", None)])
    assert lead() == 0
    cluster.rate([("critic", "i0", 5)])
    assert lead() > 0.3
    cluster._links["fan"].clear()
    cluster._deliver(["fan"])
    assert lead() == 0
