"""The hierarchy by color: `scale`, `regions` by color, and `cut`."""

from itertools import pairwise

import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import is_tidy, photo

from meanshift_cli import MeanshiftError, segment
from meanshift_cli.segmentation import ward


def test_cuts_are_nested_connected_and_exact():
    image = photo(size=(600, 400))
    result = segment(image, scale=[10, 30, 100])
    maps = [segment(image).labels, *result.levels.values(), result.cut(scale=1e6)]
    assert maps[-1].max() == 1
    for fine, coarse in pairwise(maps):
        assert is_tidy(coarse)
        assert coarse.max() < fine.max()
        assert len(np.unique(fine.astype(np.int64) << 32 | coarse)) == fine.max()
    for count in (1, 2, 8, 60):
        assert result.cut(regions=count).max() == count


@pytest.mark.parametrize(("width", "radii"), [(10, 1), (20, 1), (10, 3), (40, 2)])
def test_a_detail_lasts_until_the_scale_is_its_width_times_its_contrast(width, radii):
    image = np.zeros((600, 600))
    image[240 : 240 + width, 290 : 290 + width] = 8 * radii  # It lies across a seam.
    result = segment(image, value_range=(0, 100))
    assert result.cut(scale=0.95 * width * radii).max() == 2
    assert result.cut(scale=1.05 * width * radii).max() == 1


def test_one_join_a_round_is_the_greedy_method(monkeypatch):
    monkeypatch.setattr(ward, "BATCH", 0)
    result = segment(photo(), min_size=8)
    colors = result._page.leaves.graph.means[result.labels].astype(float)
    costs = [cost for cost, _ in naive.ward_cuts(result.labels, colors)]
    assert len(costs) > 50
    assert_allclose(result.tree["level"][-1], max(costs), rtol=1e-4)
    for done, (_, labels) in enumerate(naive.ward_cuts(result.labels, colors), 1):
        if done < len(costs) and costs[done] > max(costs[:done]):
            expected = np.unique(labels, return_inverse=True)[1] + 1
            assert_array_equal(result.cut(regions=result.count - done), expected)


def test_rounds_lose_little_to_the_greedy_method(monkeypatch):
    def errors():
        result = segment(photo(size=(600, 400)))
        colors = result._page.leaves.graph.means[result.labels].reshape(-1, 3)
        for count in (10, 20, 50, 100, 200):
            labels = result.cut(regions=count).ravel() - 1
            means = np.column_stack([np.bincount(labels, band) for band in colors.T])
            yield np.square(colors - (means / np.bincount(labels)[:, None])[labels]).sum()

    fast = np.array(list(errors()))
    monkeypatch.setattr(ward, "BATCH", 0)
    assert np.mean(fast / np.array(list(errors()))) < 1.03


def test_finer_regions_are_found_if_more_are_asked_for():
    assert segment(photo()).count < 100
    assert segment(photo(), regions=300, by="color").count == 300
    assert segment(photo(), regions=300, by="color", min_size=50).count < 110


def test_a_given_range_radius_is_kept_however_many_regions_are_asked_for():
    settings = {"range_radius": 20, "min_size": 9}
    found = segment(photo(), regions=300, by="color", **settings)
    assert_array_equal(found.labels, segment(photo(), **settings).labels)


def test_a_ground_with_many_neighbors_takes_few_rounds(monkeypatch):
    rows, columns = np.indices((1200, 1200))
    shades = np.random.default_rng(0).choice([0, 20, 40, 220, 240, 255], (100, 100))
    dots = (rows % 12 > 3) & (columns % 12 > 3)
    image = np.where(dots, shades[rows // 12, columns // 12], 128).astype(np.uint8)
    visited = []
    ward_costs = ward.ward_costs

    def count_edges(sizes, means, edges, costs, bands):
        visited.append(len(edges))
        ward_costs(sizes, means, edges, costs, bands)

    monkeypatch.setattr(ward, "ward_costs", count_edges)
    result = segment(image, scale=[0, 1e6])
    assert [labels.max() for labels in result.levels.values()] == [10_001, 1]
    assert sum(visited) < 20 * 10_000


def test_regions_never_join_across_no_data():
    mask = np.ones((60, 90), bool)
    mask[:, 40] = False
    labels = segment(photo(), mask=mask, regions=1, by="color").labels
    assert_array_equal(labels, np.where(np.arange(90) < 40, 1, 2) * mask)


@pytest.mark.parametrize("image", [np.zeros((1, 1)), np.zeros((1, 50, 5)), np.full((5, 5), np.nan)])
def test_an_image_with_nothing_to_join(image):
    result = segment(image, scale=10)
    assert result.count == len(result.tree["node"]) == np.isfinite(image).any()


def test_asking_for_the_tree_leaves_the_labels_alone():
    for options in ({}, {"scale": 20}, {"merge": 0.3}, {"regions": 5}):
        plain = segment(photo(), **options).labels
        assert_array_equal(segment(photo(), tree=True, **options).labels, plain)


def test_a_level_of_the_tree_cuts_just_there():
    result = segment(photo(size=(200, 150)))
    levels = result.tree["level"][result.count :]
    for level in levels[::10]:
        assert result.cut(scale=level).max() == result.count - (levels <= level).sum()


@pytest.mark.parametrize("first", [{}, {"scale": 40}, {"merge": 0.7}])
@pytest.mark.parametrize(
    "then",
    [{"scale": 15}, {"merge": 0.2}, *({"regions": 6, "by": b} for b in ("color", "objects"))],
)
def test_a_cut_is_what_segment_would_give(first, then):
    assert_array_equal(segment(photo(), **first).cut(**then), segment(photo(), **then).labels)


def test_regions_are_objects_in_a_photo_and_colors_elsewhere():
    assert segment(photo(), regions=5).by == "objects"
    assert segment(photo(), regions=5, bands=[1]).by == "color"
    assert segment(photo("camera.png") * 3.7 + 900, regions=5).by == "color"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"scale": 5, "merge": 0.5}, "--merge or --scale"),
        ({"scale": 5, "regions": 3}, "--scale or --regions"),
        ({"scale": -1}, "--scale must be at least 0"),
        ({"scale": np.nan}, "--scale must be"),
        ({"by": "color"}, "--by goes with --regions"),
        ({"by": "color", "merge": 0.5}, "--by goes with --regions"),
        ({"by": "size", "regions": 3}, "objects, color"),
    ],
)
def test_settings_that_disagree_name_the_cause(options, cause):
    with pytest.raises(MeanshiftError, match=cause):
        segment(photo(), **options)
