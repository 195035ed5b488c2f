import naive_points as naive
import numpy as np
import pytest
from naive_points import blobs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

from meanshift_cli import modes
from meanshift_cli.clustering.points.bandwidth import best_bandwidth
from meanshift_cli.clustering.points.basins import find_basins
from meanshift_cli.clustering.points.kd_tree import KDTree
from meanshift_cli.clustering.points.ladder import Ladder, Rung, adjusted_rand, valley_depths
from meanshift_cli.jit.workers import SERIAL


@pytest.mark.parametrize(
    ("sizes", "dims", "gap"),
    [
        ([200] * 3, 1, 6),
        ([60] * 30, 2, 5),
        ([2000, 300, 40], 2, 8),
        ([3, 3], 2, 20),
        ([100] * 5, 6, 7),
        ([1500], 2, 0),
        ([100], 15, 0),
    ],
)
def test_blobs_are_found(sizes, dims, gap):
    x, labels = blobs(sizes, dims, gap=gap)
    found = modes(x)
    assert len(found.modes) == len(sizes)
    assert adjusted_rand_score(labels, found.labels) > 0.95


@pytest.mark.parametrize("seed", range(8))
def test_two_blobs_in_15_dimensions(seed):
    x, labels = blobs([50, 50], 15, seed, gap=10)
    assert adjusted_rand_score(labels, modes(x, seed=seed).labels) == 1


def test_rounding_noise_and_a_wild_point_make_no_clusters():
    x, labels = blobs([500] * 3, 2)
    noise = np.random.default_rng(0).uniform(x.min(), x.max(), (100, 2))
    for spoiled in (x.round(), np.r_[x, noise], np.r_[x, [[1e12, 0]]]):
        assert adjusted_rand_score(labels, modes(spoiled).labels[:1500]) > 0.98


def test_groups_of_clusters_are_told_apart_down_to_the_clusters():
    x, _ = blobs([80] * 3, 2, gap=6)
    assert len(modes(np.r_[x, x + 500]).modes) == 6


@pytest.mark.parametrize(
    ("x", "sizes"),
    [([[3, 4]], [1]), (np.zeros((50, 2)), [50]), ([1] * 200 + [2] * 49, [200, 49])],
)
def test_repeats(x, sizes):
    found = modes(x)
    assert found.bandwidth > 0
    assert found.sizes.tolist() == sizes


def test_the_printed_bandwidth_gives_the_same_clusters():
    x, _ = blobs([100] * 4, 2, gap=4)
    found = modes(x)
    assert_array_equal(modes(x, bandwidth=float(f"{found.bandwidth:g}")).labels, found.labels)


def test_adjusted_rand_matches_scikit_learn():
    a, b = np.random.default_rng(0).integers(0, 4, (2, 60))
    assert adjusted_rand(a, (a + b) // 2) == pytest.approx(adjusted_rand_score(a, (a + b) // 2))


def test_valley_depths_match_a_walk_toward_each_near_mode():
    x, _ = blobs([90, 40, 70, 30, 60, 50], 2, gap=5)
    tree = KDTree(x)
    basins = find_basins(tree, 2.0, SERIAL)
    assert len(basins.modes) > 5
    expected = [naive.valley_depth(x, basins.modes, mode, 2.0) for mode in basins.modes]
    assert_allclose(valley_depths(tree, basins, 2.0, SERIAL), expected)


def test_a_like_rung_without_the_chance_mode_is_preferred():
    with_chance_mode = [49, 49, 2], [5, 5, 0]
    tidy_but_shallow = [50, 50], [1.5, 1.5]
    single = [100], [0]
    found = [with_chance_mode] * 3 + [tidy_but_shallow] * 4 + [single]
    agreements = [0, 1, 1, 0.95, 1, 1, 1, 0]
    rungs = [
        Rung(bandwidth, np.array(sizes), np.array(depths), agreements[bandwidth])
        for bandwidth, (sizes, depths) in enumerate(found)
    ]
    assert best_bandwidth(Ladder(rungs, n_points=100)) == 4  # The lower of the most stable two.
