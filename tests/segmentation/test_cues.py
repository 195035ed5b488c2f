"""The model is shown the features that it was fitted on."""

import naive
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from support import photo

from meanshift_cli import segment
from meanshift_cli.imaging.color import to_bands
from meanshift_cli.imaging.network import describe_cells
from meanshift_cli.imaging.value_range import Space
from meanshift_cli.segmentation.objects._cues import AREA, LENGTH, REGION_COLUMNS
from meanshift_cli.segmentation.objects._features import N_FEATURES
from meanshift_cli.segmentation.objects._merging import LOGGED_NODES
from meanshift_cli.segmentation.objects.cues import CueGraph, _as_lab, gather_cues
from meanshift_cli.segmentation.objects.leaves import Leaves
from meanshift_cli.segmentation.objects.merging import merge_graph, packaged_model


def test_the_features_of_a_pair_agree_with_naive_ones():
    image = photo(size=(60, 40))
    result = segment(image)
    regions = result._page.leaves
    labels = result.labels.astype(np.int32)
    lab = to_bands(image, result._page.climb.value_range)
    model = packaged_model()
    graph = gather_cues(Leaves(regions, labels, lab, Space.LAB), model)
    log = np.zeros((len(graph.pairs), LOGGED_NODES + N_FEATURES), np.float32)
    merge_graph(graph, regions.graph.sizes, model, log)

    outputs = describe_cells(lab, model).repeat(2, axis=0).repeat(2, axis=1).astype(float)
    assert len(log) > 20
    for row in log:
        a, b = row[:LOGGED_NODES].astype(int)
        expected = naive.pair_features(labels, lab.astype(float), outputs, a, b)
        assert_allclose(row[LOGGED_NODES:], expected, rtol=1e-3, atol=1e-3)


def test_other_bands_are_shown_as_their_mean_and_two_principal_components():
    values = np.random.default_rng(0).normal(50, [2, 4, 8, 12, 20], (20, 30, 5))
    bands = values / np.sqrt(5)
    lab = _as_lab(bands.astype(np.float32), Space.LINEAR).reshape(-1, 3)
    differences = bands - bands.mean(axis=2, keepdims=True)
    components = PCA(2).fit_transform(differences.reshape(-1, 5))
    assert_allclose(lab[:, 0], values.mean(axis=2).ravel(), atol=1e-3)
    assert_allclose(lab[:, 1:], 2 * components, atol=1e-3)


def test_a_leaf_that_the_working_size_misses_joins_first_and_such_a_boundary_last():
    pairs = np.array([[1, 2], [2, 3], [3, 4]])
    regions = np.zeros((5, REGION_COLUMNS), np.float32)
    regions[1:, AREA] = 100, 100, 100, 0
    boundaries = np.zeros((3, 16), np.float32)
    boundaries[:, LENGTH] = 0, 10, 0
    tree = merge_graph(CueGraph(regions, boundaries, pairs), np.ones(5, int), packaged_model())
    assert_array_equal(tree.children, [[3, 4], [2, 5], [1, 6]])
    assert tree.levels[0] < 0.001
    assert tree.levels[-1] == 1
