import naive_kmeans as naive
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from meanshift_cli import MeanshiftError, infokmeans


@pytest.fixture(scope="module")
def topics():
    """Sparse counts: 30 words a row, from one of five topics over 300 words."""
    random = np.random.default_rng(0)
    truth = random.integers(5, size=500)
    return random.multinomial(30, random.dirichlet(np.full(300, 0.3), 5)[truth]), truth


def test_sparse_counts_and_their_shares_need_no_smoothing_flag(topics):
    counts, truth = topics
    whole, shares = infokmeans(counts, 5), infokmeans(counts / 30, 5)
    assert adjusted_rand_score(truth, whole.labels) > 0.98
    assert_array_equal(whole.labels, shares.labels)
    assert shares.fit.smoothing.amount == pytest.approx(whole.fit.smoothing.amount)
    assert (np.diff(np.bincount(whole.labels)[1:]) <= 0).all()


def test_digits_as_counts():
    counts, truth = load_digits(return_X_y=True)
    found = infokmeans(counts, 10)
    assert normalized_mutual_info_score(truth, found.labels) > 0.7
    assert_allclose(found.centers.sum(axis=1), 1)
    assert_array_equal(found.centers.any(axis=0), counts.any(axis=0))


@pytest.mark.parametrize("model", ["histogram", "gaussian"])
def test_given_centers_treat_each_row_alone(topics, model):
    counts = topics[0]
    found = infokmeans(counts, 5, model=model)
    for rows in (slice(None), slice(3, 4), slice(7, None, 9)):
        again = infokmeans(counts[rows], centers=found)
        assert_array_equal(again.labels, found.labels[rows])
        assert_allclose(again.divergences, found.divergences[rows])


def test_counts_in_a_column_that_the_fit_never_saw():
    found = infokmeans([[9, 1, 0], [1, 9, 0]], 2)
    again = infokmeans([[9, 1, 50], [0, 0, 5]], centers=found)
    assert again.labels[0] == found.labels[0]
    assert np.isfinite(again.divergences).all()


@pytest.mark.parametrize("covariance", [[[100, 0.5], [0.5, 0.01]], [100, 0.01]])
def test_a_covariance_gives_the_mahalanobis_distance(covariance):
    matrix = np.diag(covariance) if np.ndim(covariance) == 1 else np.array(covariance)
    truth = np.arange(200) % 2
    rows = np.random.default_rng(0).multivariate_normal([0, 0], matrix, 200) + truth[:, None]
    found = infokmeans(rows, 2, covariance=covariance)
    gaps = rows - found.centers[found.labels - 1]
    assert adjusted_rand_score(truth, found.labels) == 1
    assert_allclose(found.divergences, (gaps @ np.linalg.inv(matrix) * gaps).sum(axis=1) / 2)


@pytest.mark.parametrize("seed", range(10))
def test_two_blobs_in_fifteen_dimensions(seed):
    truth = np.arange(100) % 2
    rows = np.random.default_rng(seed).normal(size=(100, 15)) + 3 * truth[:, None]
    assert adjusted_rand_score(truth, infokmeans(rows, 2, model="gaussian", seed=seed).labels) == 1


@pytest.mark.parametrize("settings", [{"clusters": 4}, {"eta": 0.5, "model": "gaussian"}])
def test_bound_never_changes_the_clusters(settings):
    rows = naive.mixture(500)[0]
    plain, bounded = infokmeans(rows, **settings), infokmeans(rows, **settings, bound=True)
    assert_array_equal(plain.centers, bounded.centers)
    assert bounded.bound > bounded.held_out_loss > 0
    assert plain.bound is None


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        ([[1, 2], [3, -4]], {}, "row 2, column 2: -4 is negative"),
        ([[1, 2], [0, 0]], {}, "row 2 is zero in every column"),
        ([[1, np.nan]], {"model": "gaussian"}, "row 1, column 2: nan"),
        ([[1], [2]], {}, "at least 2 columns"),
        ([[1, 2], [2, 4]], {"clusters": 2}, "2 clusters from 1 distinct rows"),
        (np.arange(1, 50)[:, None] * [0.1, 0.2, 0.7], {"clusters": 2}, "from 1 distinct"),
        ([["a", "b"]], {}, "not an array of real numbers"),
        ([], {}, "rows and columns"),
        ([[1, 2]], {"covariance": [[1, 2], [2, 1]]}, "positive definite"),
        ([[1, 2]], {"covariance": [1, 2, 3]}, "2 by 2"),
        ([[1, 2]], {"bound": True}, "at least 5 rows"),
        ([[1, 2]], {"clusters": None}, "how many clusters"),
        ([[1, 2]], {"eta": 0.5}, "not both"),
        ([[1, 2]], {"model": "gaussian", "smoothing": 0.1}, "--smoothing is for"),
    ],
)
def test_bad_input_is_named(rows, settings, message):
    with pytest.raises(MeanshiftError, match=message):
        infokmeans(rows, **{"clusters": 1} | settings)


def test_the_default_smoothing_follows_the_nonzero_cells_and_the_total_count():
    smoothing = infokmeans([[9, 1, 0], [0, 20, 10]], 1).fit.smoothing
    assert smoothing.amount**2 == pytest.approx(4 / (4 + 40))
    assert_allclose(smoothing.mean, [0.9 / 2, (0.1 + 2 / 3) / 2, 1 / 6])
