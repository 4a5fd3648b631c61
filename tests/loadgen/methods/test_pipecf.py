from pytest import approx

from loadgen.methods.pipecf import PipeCF
from tests.support.methods import predicted, training

PROFILES = {
    "a": {"x": 1, "y": 2, "z": 3},  # mean 2
    "b": {"x": 1, "y": 2, "z": 3, "t": 4},  # 3 buckets shared, correlation 1, deviation 1.5
    "c": {"x": 1, "y": 3, "z": 2, "t": 2},  # 1 bucket shared, correlation 0.5, deviation 0
    "d": {"x": 2, "y": 3, "z": 4, "t": 1},  # correlation 1, but no bucket shared
}


def test_only_users_who_share_a_bucket_count():
    data = training(PROFILES)
    assert predicted(PipeCF(data), data, "at") == approx(2 + 2 * 1.5 / (2 + 2 * 0.5))


def test_unanimous_amplification_starts_above_gamma():
    data = training(PROFILES)
    assert predicted(PipeCF(data, gamma=2), data, "at") == approx(2 + 4 * 1.5 / (4 + 2 * 0.5))
    assert predicted(PipeCF(data, gamma=3), data, "at") == approx(3)


def test_significance_refinement_limits_what_a_bucket_returns():
    # All three share the bucket of x, and no other. b's deviation on t is 2, and c's is 0.
    profiles = {
        "a": {"x": 1, "y": 2},
        "b": {"x": 1, "y": 3, "t": 5},
        "c": {"x": 1, "y": 5, "t": 3},
    }

    def answers(per_bucket):
        drawn = [training(profiles, seed=seed) for seed in range(20)]
        return {predicted(PipeCF(data, per_bucket=per_bucket), data, "at") for data in drawn}

    assert answers(per_bucket=0) == {2.5}
    assert answers(per_bucket=1) == {None, 1.5, 3.5}
