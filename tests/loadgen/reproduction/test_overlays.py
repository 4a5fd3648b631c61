import numpy as np
import polars as pl
import pytest
from pytest import approx

from loadgen.methods.inmemory import finish_gossip
from loadgen.methods.odonovan import THRESHOLD
from loadgen.reproduction.experiment import Fold
from loadgen.reproduction.overlays import GrowingOverlay, sweep


def grown(fold, rounds=6):
    overlay = GrowingOverlay(fold, "thesis", 8)
    overlay.gossip_until(rounds, lambda _: None)
    return overlay


@pytest.mark.parametrize("trust", ["thesis", "pearson"])
def test_trust_inferred_at_a_round_is_what_a_node_stopped_there_infers(experiment, trust):
    overlay = grown(Fold(experiment(), 0))
    overlay.cluster.configure(trust=trust)
    finish_gossip(overlay.cluster)
    by_node = overlay.predict(1)
    overlay.use_trust("odonovan")
    assert not np.allclose(overlay.predict(1), by_node, equal_nan=True)
    overlay.use_trust(trust)
    assert overlay.cluster.rounds == 6
    np.testing.assert_allclose(overlay.predict(1), by_node, atol=1e-5)


def test_measuring_does_not_disturb_the_gossip(experiment):
    fold = Fold(experiment(), 0)
    watched, alone = grown(fold, 3), grown(fold)
    watched.use_trust("odonovan")
    watched.predict(2)
    watched.gossip_until(6, lambda _: None)
    for overlay in (watched, alone):
        overlay.use_trust("thesis")
    np.testing.assert_array_equal(watched.predict(1), alone.predict(1))


def test_odonovans_trust_is_each_neighbours_own_unless_it_is_too_low(experiment):
    fold = Fold(experiment(), 0)
    fold.odonovan.profile[::2] = THRESHOLD
    overlay, users = grown(fold), fold.training.ids.users
    overlay.use_trust("odonovan")
    found = [one for user in users[:10] for one in overlay.cluster.neighbours(user).neighbours]
    trusts = fold.odonovan.profile[[users.index_of(one.user) for one in found]]
    expected = np.where(trusts > THRESHOLD, trusts, 0)
    assert 0 < np.count_nonzero(expected) < len(found)
    assert [one.trust for one in found] == approx(expected, abs=1e-5)


def test_the_overlay_converges_and_a_longer_range_covers_more(experiment):
    rows = pl.DataFrame(
        sweep(Fold(experiment(rounds=20), 0), "thesis", 8, lambda _: None), infer_schema_length=None
    ).filter(trust="thesis")
    quality = rows.filter(ttl=1)["overlay_quality"]
    assert quality.is_sorted() and quality[0] < 0.9 < quality[-1] <= 1.0001
    direct, one, two = rows.filter(rounds=20).drop_nulls("ttl")["coverage"]
    assert direct < one <= two
    assert rows["share"].count() == 9 and rows["share"].sum() == approx(1)
