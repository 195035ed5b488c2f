from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from sklearn.metrics import adjusted_rand_score
from support import is_tidy, photo

from meanshift_cli import segment
from meanshift_cli.imaging.raster import as_raster
from meanshift_cli.imaging.value_range import choose_range
from meanshift_cli.jit.workers import SERIAL
from meanshift_cli.params.segment import SegmentParams
from meanshift_cli.segmentation.climb import Climb
from meanshift_cli.segmentation.objects._cues import AREA, LENGTH, PERIMETER, REGION_COLUMNS
from meanshift_cli.segmentation.objects.cues import CueGraph, gather_cues
from meanshift_cli.segmentation.objects.full_size import group_into_leaves
from meanshift_cli.segmentation.objects.leaves import find_leaves
from meanshift_cli.segmentation.objects.merging import merge_graph, packaged_model
from meanshift_cli.segmentation.tiles import Tiling


def objects(size):
    """Return a textured disc and a bar on a textured ground, and their labels."""
    rows, columns = np.indices(size[::-1]) / size[1]
    truth = (np.hypot(rows - 0.5, columns - 0.5) < 0.3) + 2 * (columns > 1.1)
    grain = photo("gravel.png", size)[..., None] / 3
    colors = np.array([[30, 110, 30], [160, 30, 20], [40, 70, 160]])
    return (colors[truth] + grain).astype(np.uint8), truth


@pytest.mark.parametrize("size", [(90, 60), (480, 320), (1200, 800)])
def test_cuts_are_nested_connected_and_exact(size):
    result = segment(photo(size=size), merge=[0.2, 0.5, 0.8])
    maps = [result.cut(0), *result.levels.values(), result.cut(1)]
    assert maps[0].max() > maps[1].max() > maps[3].max() >= maps[4].max() == 1
    for fine, coarse in pairwise(maps):
        assert is_tidy(fine)
        assert len(np.unique(fine.astype(np.int64) << 32 | coarse)) == fine.max()
    for count in (1, 2, 8, 60):
        labels = result.cut(regions=count)
        assert labels.max() == count
        assert is_tidy(labels)


@pytest.mark.parametrize("size", [(150, 100), (480, 320), (1500, 1000)])
@pytest.mark.parametrize("kind", ["bytes", "16-bit", "six bands"])
def test_textured_objects_are_found_at_any_size_and_depth(size, kind):
    image, truth = objects(size)
    if kind != "bytes":
        image = image.astype(np.uint16) * 16
    if kind == "six bands":
        image = np.dstack([image, image[..., ::-1] // 2])
    labels = segment(image, regions=3, by="objects").labels
    assert adjusted_rand_score(truth[::2, ::2].ravel(), labels[::2, ::2].ravel()) > 0.97


def test_outlines_follow_the_edges_of_a_large_image():
    rows, columns = np.indices((1600, 2400)) - 800
    teeth = 15 * (np.sin(np.arctan2(rows, columns) * 24) > 0)
    inside = np.hypot(rows, columns) < 500 + teeth
    grain = photo("gravel.png", (2400, 1600))[..., None] // 6
    image = np.where(inside[..., None], np.uint8([170, 40, 30]), np.uint8([40, 110, 60])) + grain
    labels = segment(image, regions=2).labels
    assert np.count_nonzero((labels == 2) != inside) < 100


def test_tiles_and_threads_do_not_change_merged_labels():
    image = photo(size=(1100, 600))
    expected = segment(image, merge=0.4, threads=1).labels
    assert_array_equal(segment(image, merge=0.4, tile=2000, threads=3).labels, expected)


@pytest.mark.parametrize("size", [(90, 60), (900, 600)])
def test_merging_never_crosses_no_data(size):
    mask = np.ones(size[::-1], bool)
    mask[:, 40] = False
    labels = segment(photo(size=size), mask=mask, regions=1).labels
    assert_array_equal(labels > 0, mask)
    assert labels.max() == 2
    assert is_tidy(labels)


@pytest.mark.parametrize("image", [np.zeros((1, 1)), np.zeros((1, 50, 5)), np.full((5, 5), np.nan)])
def test_an_image_with_nothing_to_merge(image):
    assert segment(image, regions=4, by="objects").count == np.isfinite(image).any()


def test_more_regions_than_usual_can_be_asked_for():
    assert segment(photo(), regions=1000).count == 1000
    smooth = np.array(Image.fromarray(photo(size=(9, 6))).resize((900, 600), Image.BICUBIC))
    assert segment(smooth, merge=0).count < 600
    assert segment(smooth, regions=600).count == 600


@pytest.mark.parametrize("merge", [None, 0])
def test_the_tree_lists_every_node_once(merge):
    result = segment(photo(), merge=merge, tree=True)
    tree = result.tree
    assert_array_equal(tree["area"][: result.count], np.bincount(result.labels.ravel())[1:])
    assert (tree["parent"][-1], tree["area"][-1]) == (0, result.labels.size)
    assert_array_equal(
        np.bincount(tree["parent"], tree["area"])[result.count + 1 :], tree["area"][result.count :]
    )
    assert (tree["level"][tree["parent"][:-1] - 1] >= tree["level"][:-1]).all()


def cut_graph(graph, labels):
    """Add up the cues of leaves into those of the regions that `labels` make of them."""
    regions = np.zeros((labels.max() + 1, REGION_COLUMNS), np.float32)
    np.add.at(regions, labels, graph.regions)
    ends = np.sort(labels[graph.pairs], axis=1)
    inside = ends[:, 0] == ends[:, 1]
    np.add.at(regions[:, PERIMETER], ends[inside, 0], -2 * graph.boundaries[inside, LENGTH])
    pairs, new_rows = np.unique(ends[~inside], axis=0, return_inverse=True)
    boundaries = np.zeros((len(pairs), graph.boundaries.shape[1]), np.float32)
    np.add.at(boundaries, new_rows.ravel(), graph.boundaries[~inside])
    return CueGraph(regions, boundaries, pairs.astype(np.int64))


def leaves_of(pixels, **settings):
    image = as_raster(pixels)
    climb = Climb(7, 6, choose_range([image]))
    return find_leaves(image, climb, SegmentParams(**settings), Tiling(), SERIAL)


def test_each_merge_is_the_best_of_a_graph_built_afresh():
    model = packaged_model()
    leaves = leaves_of(photo(size=(40, 30)), min_size=20)
    graph = gather_cues(leaves, model)
    tree = merge_graph(graph, leaves.regions.graph.sizes, model)
    for count in range(leaves.regions.labels.count, 1, -1):
        labels = tree.cut(regions=count)
        afresh = cut_graph(graph, labels)
        fresh_tree = merge_graph(afresh, afresh.regions[:, AREA], model)
        assert_array_equal(fresh_tree.cut(regions=count - 1)[labels], tree.cut(regions=count - 1))


def test_a_small_pixel_on_a_rim_votes_only_for_a_region_of_its_color():
    stripes = np.repeat([[0, 30, 100]], [43, 4, 33], axis=1).repeat(40, axis=0)
    full = segment(stripes, value_range=(0, 100))._page.leaves
    # Small column 4 has its center on the thin stripe, but the leaf and color of the right side.
    leaves = np.repeat([[1, 2]], 4, axis=1).repeat(4, axis=0)
    colors = np.where(leaves == 1, 0, 100)[..., None] / 8
    assert full.labels.count == 3
    grouped = group_into_leaves(full, leaves, colors, 1, SERIAL)
    assert_array_equal(grouped.graph.sizes[1:], [47 * 40, 33 * 40])
