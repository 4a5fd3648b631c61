import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from node.model import blend
from node.model.blend import rows
from tests.support.blend import fit_centrally, stars


@pytest.fixture(scope="module")
def model():
    users, items, values = zip(*((int(u[1:]), int(i[1:]), r) for u, i, r in stars()), strict=True)
    ratings = csr_array((np.float32(values), (users, items)))
    return ratings, *fit_centrally(ratings)


def fit_one(model, rated):
    _, users, items, prior = model
    profile = csr_array((np.float32([*rated.values()]), [*rated], [0, len(rated)]), (1, len(items)))
    return blend.fit_users(profile, items, users[:1], np.zeros(1, np.int64), prior)[0]


@given(rated=st.dictionaries(st.integers(0, 39), st.integers(1, 5), min_size=1, max_size=30))
def test_a_user_is_the_posterior_mean_of_a_linear_regression(model, rated):
    _, _, items, prior = model
    user, linked = fit_one(model, rated), items[list(rated)].astype(float)
    design = np.column_stack([np.ones(len(rated)), linked[:, rows.FACTORS]])
    targets = (np.array([*rated.values()]) - 1) / 4 - prior.mean - linked[:, rows.BIAS]
    shape = (
        prior.items.posterior_variance[rows.FACTORS]
        / prior.items.posterior_variance[rows.FACTORS].mean()
    )
    summed_variance = np.diag([0, *linked[:, rows.MEAN_POSTERIOR_VARIANCE].sum() * shape])
    expected = user[rows.FEATURES] @ prior.users.regression
    precision = (design.T @ design + summed_variance) / prior.noise + np.diag(
        1 / prior.users.variance
    )
    right = design.T @ targets / prior.noise + expected / prior.users.variance
    np.testing.assert_allclose(user[rows.PARAMETERS], np.linalg.solve(precision, right), atol=1e-4)


def test_a_row_does_not_depend_on_the_rows_fitted_with_it(model):
    ratings, users, items, prior = model
    keys, by_item = np.arange(len(items)), ratings.T.tocsr()
    together = blend.fit_items(by_item, users, items, keys, prior)
    alone = blend.fit_items(by_item[[7]], users, items[[7]], keys[[7]], prior)
    np.testing.assert_allclose(alone[0], together[7], atol=1e-5)


@given(cut=st.integers(0, 120))
def test_totals_add_up_over_any_division_of_the_rows(model, cut):
    users = model[1]
    parts = blend.user_totals(users[:cut]) + blend.user_totals(users[cut:])
    np.testing.assert_allclose(parts, blend.user_totals(users), atol=1e-9)


def test_the_prior_has_the_moments_of_the_ratings_and_whitens_the_embeddings(model):
    ratings, _, items, prior = model
    normalised = (ratings.data - 1) / 4
    assert (prior.count, prior.mean) == (ratings.nnz, pytest.approx(normalised.mean(), abs=1e-3))
    assert prior.rating_variance == pytest.approx(normalised.var(), rel=0.01)
    embeddings = items[ratings.indices, rows.EMBEDDING].astype(float)
    moments = rows.symmetric(blend.item_totals(items)[rows.SUM_EMBEDDING_GRAM])
    np.testing.assert_allclose(moments, embeddings.T @ embeddings, atol=1e-6)
    whitened = embeddings @ prior.items.whitening
    assert np.linalg.eigvalsh(whitened.T @ whitened / ratings.nnz)[-1] == pytest.approx(1, abs=0.02)


def test_residuals_are_ratings_less_the_model_times_the_rater_weight(model):
    ratings, users, items, prior = model
    users = users.copy()
    users[:, rows.RATER_WEIGHT] = np.linspace(0, 1, len(users))
    taste = users[:, rows.FACTORS] @ items[:, rows.FACTORS].T
    values = 1 + 4 * (prior.mean + users[:, [rows.BIAS]] + items[:, rows.BIAS] + taste)
    expected = ((ratings.toarray() - values) * users[:, [rows.RATER_WEIGHT]])[ratings.nonzero()]
    np.testing.assert_allclose(blend.residuals(ratings, users, items, prior), expected, atol=1e-4)


def test_likely_fake_raters_of_an_item_share_a_weight_of_one(model):
    _, users, items, prior = model
    users = users.copy()
    users[:, rows.RATER_WEIGHT] = np.arange(len(users)) < 10
    ratings = csr_array(np.full((1, len(users)), 5, np.float32))
    item = blend.fit_items(ratings, users, items[:1], np.zeros(1, np.int64), prior)[0]
    assert np.expm1(item[[rows.LOG_COUNT, rows.LOG_WEIGHTED_COUNT]]) == pytest.approx(
        [120, 11], rel=1e-4
    )


@given(correction=st.floats(-6, 6))
def test_the_parts_add_up_to_the_rating_and_quantiles_are_ordered_levels(model, correction):
    _, users, items, prior = model
    found = blend.estimate(users[:40], items, np.full(40, correction, np.float32), prior)
    np.testing.assert_allclose(sum(found.parts.values()).clip(1, 5), found.rating, atol=1e-5)
    assert ((found.low <= found.typical) & (found.typical <= found.high)).all()
    assert set(np.concatenate([found.low, found.typical, found.high])) <= {1, 2, 3, 4, 5}
