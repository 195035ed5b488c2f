import naive_points as naive
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

from meanshift_cli import MeanshiftError, modes
from meanshift_cli.clustering.points.basins import find_basins
from meanshift_cli.clustering.points.climb import EXACT_CELL, density
from meanshift_cli.clustering.points.kd_tree import KDTree
from meanshift_cli.jit.workers import SERIAL

CASES = [(1, 0.4), (2, 0.9), (3, 1.5), (6, 2.6)]


@pytest.mark.parametrize(("d", "h"), CASES)
def test_the_mean_shift_is_the_gradient_over_the_flat_window_density(d, h):
    x, _ = naive.blobs([300], d)
    tree, nudges = KDTree(x), 1e-7 * np.eye(d)
    for y in x[:10] + 0.01:
        above, below = (tree.window_sums(y + side * nudges, h, SERIAL).heights for side in (1, -1))
        gradient = (density(above, x.shape, h) - density(below, x.shape, h)) / 2e-7
        found = tree.window_sums(y[None], h, SERIAL)
        flat = found.counts[0] / (len(x) * naive.ball_volume(d, h))
        assert_allclose(found.shifts[0], h**2 / (d + 2) * gradient / flat, atol=1e-6)


@pytest.mark.parametrize(("d", "h"), CASES)
def test_each_step_gains_what_the_theorem_says(d, h):
    x, _ = naive.blobs([150, 150], d, gap=4)
    factor = (d + 2) / (2 * len(x) * naive.ball_volume(d, h) * h**2)
    for row in range(1, 300, 20):
        trace = modes(x, bandwidth=h, trace=row).trace
        assert_allclose(trace.path, naive.path(x, x[row - 1], h)[: len(trace.path)], atol=1e-12)
        assert_allclose(trace.density, [naive.density(x, y, h) for y in trace.path])
        promised = factor * trace.neighbors[:-1] * (np.diff(trace.path, axis=0) ** 2).sum(axis=1)
        assert (np.diff(trace.density) >= promised * (1 - 1e-6)).all()


@pytest.mark.parametrize(("d", "h"), CASES)
def test_every_point_belongs_to_the_mode_that_it_reaches(d, h):
    x, _ = naive.blobs([200, 100, 50], d, gap=3)
    labels, tops = naive.clusters(x, h)
    found = modes(x, bandwidth=h, min_size=1)
    assert adjusted_rand_score(labels, found.labels) == 1
    assert_allclose(found.modes[found.labels - 1], tops[labels], atol=1e-9)
    assert_array_equal(found.sizes, np.sort(np.bincount(labels))[::-1])
    assert_array_equal(found.sizes, np.bincount(found.labels)[1:])


@pytest.mark.parametrize(("d", "h"), [(2, 1.5), (4, 2.5)])
def test_shortcuts_on_a_large_table_move_few_points_and_no_mode(d, h):
    tree = KDTree(naive.blobs([7000] * 3, d, gap=4.5)[0])
    quick = find_basins(tree, h, SERIAL)
    exact = find_basins(tree, h, SERIAL, EXACT_CELL)
    moved = np.linalg.norm(quick.modes[quick.labels] - exact.modes[exact.labels], axis=1)
    assert (moved > h / 100).mean() < 0.003


def test_threads_change_nothing():
    x, _ = naive.blobs([11000, 10000], 2, gap=5)
    one, three = modes(x, threads=1), modes(x, threads=3)
    assert_array_equal(one.labels, three.labels)
    assert_array_equal(one.modes, three.modes)


def test_small_clusters_join_the_one_with_the_nearest_point():
    x = [0, 0, 0, 0, 0.9, 5.2, 10, 10, 10]
    assert modes(x, bandwidth=1, min_size=1).labels.tolist() == [1] * 5 + [3, 2, 2, 2]
    assert modes(x, bandwidth=1, min_size=2).labels.tolist() == [1] * 6 + [2, 2, 2]
    assert modes(x, bandwidth=1, min_size=99).sizes.tolist() == [9]


@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e200, 0), (1, 1e9)])
def test_units_do_not_matter(scale, offset):
    x, labels = naive.blobs([80, 60], 2)
    assert_array_equal(modes(x * scale + offset).labels, labels + 1)


@pytest.mark.parametrize(
    ("points", "settings", "message"),
    [
        ([[1, 2], [3, np.nan]], {}, "row 2, column 2"),
        ([[1, 2], [3]], {}, "inhomogeneous shape"),
        (["a"], {}, "real numbers"),
        ([], {}, "shape"),
        (np.zeros((2, 2000)), {}, "limit"),
        ([1, 2], {"bandwidth": 0}, "above 0"),
        ([1, 2], {"bandwidth": np.nan}, "--bandwidth"),
        ([1, 2], {"trace": 3}, "last row"),
    ],
)
def test_bad_input_is_explained(points, settings, message):
    with pytest.raises(MeanshiftError, match=message):
        modes(points, **settings)
