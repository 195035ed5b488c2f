import naive_kmeans as naive
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from meanshift_cli import MeanshiftError
from meanshift_cli.clustering.kmeans.fit import assign, fit, refine
from meanshift_cli.clustering.kmeans.lloyd import lloyd
from meanshift_cli.clustering.kmeans.models import MODELS
from meanshift_cli.clustering.kmeans.starts import _merge_cheapest_pairs
from meanshift_cli.clustering.kmeans.weighted_points import WeightedPoints
from meanshift_cli.jit.workers import SERIAL, thread_pool

both_models = pytest.mark.parametrize("model", MODELS)


@both_models
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("count", "bins", "k"), [(1, 2, 1), (15, 3, 5), (33, 17, 7), (700, 33, 50)]
)
def test_search_finds_the_nearest_center(model, dtype, count, bins, k):
    rows = naive.mixture(count, bins)[0]
    centers = naive.mixture(k, bins, seed=1)[0]
    found = refine(rows.astype(dtype), centers, model)
    costs = naive.divergence(centers, rows, model)
    assert_allclose(costs[np.arange(count), found.labels], costs.min(axis=1), atol=1e-6)
    assert_allclose(found.divergences, costs.min(axis=1), atol=1e-6)


@both_models
def test_weighted_steps_match_the_naive_ones(model):
    rows, weights = naive.mixture(400)[0], np.random.default_rng(0).uniform(0.1, 3, 400)
    labels, centers = naive.lloyd(rows, weights, rows[:7], model, 4)
    found = refine(rows, rows[:7], model, weights=weights, max_steps=4)
    assert_array_equal(found.labels, labels)
    assert_allclose(found.centers, centers)


@both_models
@pytest.mark.parametrize("seed", range(5))
def test_loss_never_rises(model, seed):
    points = MODELS[model].points(naive.mixture(500, seed=seed, sharpness=3)[0])
    data = WeightedPoints(points, np.ones(500), MODELS[model])
    losses = lloyd(data, points[:9], SERIAL, max_steps=100).losses
    assert len(losses) > 4
    assert (np.diff(losses) <= 1e-12).all()


def test_loss_is_the_mean_log_of_one_over_z():
    rows, weights = naive.mixture(300)[0], np.random.default_rng(0).uniform(0.1, 3, 300)
    found = fit(rows, 6, weights=weights)
    members = [found.labels == j for j in range(6)]
    terms = [
        -weights[at].sum() * np.log(naive.geometric_mean(rows[at], weights[at])[1])
        for at in members
    ]
    assert found.loss == pytest.approx(sum(terms) / weights.sum())


def test_no_center_beats_the_geometric_mean():
    rows = naive.mixture(60)[0]
    found = fit(rows, 1)
    near = np.random.default_rng(0).dirichlet(found.centers[0] * 1e4, 500)
    rivals = np.vstack([near, rows, rows.mean(axis=0)])
    assert naive.divergence(rivals, rows, "histogram").mean(axis=0).min() > found.loss


def test_gaussian_model_matches_scikit_learn_from_the_same_start():
    rows = np.random.default_rng(0).normal(size=(2000, 5))
    peer = KMeans(12, init=rows[:12], n_init=1, tol=0).fit(rows)
    found = refine(rows, rows[:12], "gaussian", max_steps=300)
    assert_array_equal(found.labels, peer.labels_)
    assert_allclose(found.centers, peer.cluster_centers_)
    assert found.loss == pytest.approx(peer.inertia_ / 4000)


@both_models
@pytest.mark.parametrize("count", [249, 30_000])
def test_as_many_clusters_as_distinct_rows_and_no_more(model, count):
    rows = np.tile([0.5, 0.5], (count, 1))
    rows[7], rows[8] = (0.2, 0.8), (0.3, 0.7)
    found = fit(rows, 3, model)
    assert sorted(np.bincount(found.labels)) == [1, 1, count - 2]
    assert found.loss == pytest.approx(0, abs=1e-9)
    with pytest.raises(MeanshiftError, match="4 clusters from 3 distinct rows"):
        fit(rows, 4, model)


def test_an_empty_cluster_is_refilled():
    rows = naive.mixture(100)[0]
    found = refine(rows, rows[[0, 0, 0, 1]], max_steps=5)
    assert np.bincount(found.labels, minlength=4).all()


def test_rows_without_weight_are_labeled_but_pull_no_center():
    rows = np.array([[0.0], [1], [10], [500]])
    found = fit(rows, 2, "gaussian", weights=np.array([1.0, 1, 1, 0]))
    assert_allclose(found.centers[found.labels].ravel(), [0.5, 0.5, 10, 10])


@pytest.mark.parametrize("count", [300, 20_000])
def test_fine_detail_survives_far_offsets(count):
    random = np.random.default_rng(0)
    truth = random.integers(4, size=count)
    rows = 1e9 + np.array([0, 1, 1e5, 1e5 + 1])[truth, None] + random.normal(0, 0.02, (count, 2))
    assert adjusted_rand_score(truth, fit(rows, 4, "gaussian").labels) == 1


def test_samples_miss_neither_many_blobs_nor_a_tiny_far_one():
    random = np.random.default_rng(0)
    truth = random.integers(60, size=100_000)
    truth[5:8] = 60
    middles = random.normal(0, 3, (61, 20))
    middles[60] += 100
    rows = middles[truth] + random.normal(size=(len(truth), 20))
    found = fit(rows, 61, "gaussian", restarts=1)
    assert adjusted_rand_score(truth, found.labels) == 1
    assert_array_equal(assign(rows, found.centers, "gaussian", SERIAL), found.labels)


@both_models
def test_threads_do_not_change_a_bit(model):
    rows, results = naive.mixture(40_000)[0], []
    for count in (1, 3):
        with thread_pool(count) as workers:
            results.append(fit(rows, 9, model, restarts=3, workers=workers))
    assert_array_equal(results[0].centers, results[1].centers)
    assert_array_equal(results[0].labels, results[1].labels)


def test_light_clusters_merge_before_heavy_ones_that_are_closer():
    means = np.array([[0.0], [1], [10], [14]])
    masses = np.array([100.0, 100, 1, 3])  # Ward's costs are 50 for the first pair, and 12.
    merged = _merge_cheapest_pairs(means, masses, 3, MODELS["gaussian"])
    assert merged.ravel().tolist() == [0, 1, 13]
