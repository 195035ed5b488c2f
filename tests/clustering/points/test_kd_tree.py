import naive_points as naive
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

from meanshift_cli.clustering.points.kd_tree import KDTree
from meanshift_cli.jit.workers import SERIAL


@pytest.mark.parametrize("rows", [1, 16, 17, 257, 4500])
@pytest.mark.parametrize("dims", [1, 2, 7])
def test_windows_and_nearest_points_match_a_full_scan(rows, dims):
    rng = np.random.default_rng(rows)
    x, places = rng.normal(size=(rows, dims)).round(1), rng.normal(size=(20, dims))
    tree = KDTree(x)
    assert_array_equal(tree.points, x[tree.order])
    assert_array_equal(np.sort(tree.order), np.arange(rows))
    for h in (0.3, 2.5, 50.0):
        found = tree.window_sums(places, h, SERIAL)
        for index, y in enumerate(places):
            gaps = naive.window(x, y, h) - y
            assert found.counts[index] == len(gaps)
            assert_allclose(found.shifts[index] * len(gaps), gaps.sum(axis=0), atol=1e-8)
            assert_allclose(found.heights[index], len(gaps) - (gaps**2).sum() / h**2)
    nearest = np.linalg.norm(x[tree.nearest(places, SERIAL)] - places, axis=1)
    assert_allclose(nearest, cdist(places, x).min(axis=1))


def test_leaves_are_cells_that_do_not_overlap():
    x = np.random.default_rng(0).integers(0, 300, (1000, 1)).astype(float)
    leaves = KDTree(x).points[:992].reshape(-1, 16)
    assert (leaves[:-1].max(axis=1) <= leaves[1:].min(axis=1)).all()


def test_components_are_those_of_the_neighbor_graph():
    x = np.random.default_rng(0).random((1500, 2))
    expected = connected_components(cdist(x, x) < 0.025)[1]
    assert adjusted_rand_score(KDTree(x).components(0.025), expected) == 1
