from collections import Counter
from dataclasses import replace

import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skimage.color import rgb2lab
from support import photo

from meanshift_cli import segment
from meanshift_cli.imaging.box import Box
from meanshift_cli.imaging.color import from_bands, to_bands
from meanshift_cli.imaging.raster import ArrayRaster, as_raster, read_whole
from meanshift_cli.imaging.value_range import choose_range
from meanshift_cli.jit.workers import SERIAL
from meanshift_cli.segmentation.climb import Climb, find_modes
from meanshift_cli.segmentation.modes import COLUMN_OFFSET, FIRST_BAND, UNIT
from meanshift_cli.segmentation.tiles import Tiling, segment_tiles


def modes_of(raster, box, climb):
    """Return the fixed-point modes in a box, by (row, column, quantity)."""
    modes, frame = find_modes(raster, box, climb, SERIAL)
    return modes.transpose(0, 2, 1)[box.within(frame)]


def modes_in_radii(raster, climb):
    """Return the modes of a whole image as `naive` lays them out."""
    modes = modes_of(raster, raster.box, climb).astype(float)
    offsets = modes[..., :FIRST_BAND] / climb.steps_per_pixel
    positions = np.dstack(np.indices(raster.shape)) + offsets
    return np.dstack([positions / climb.spatial_radius, modes[..., FIRST_BAND:] / UNIT])


def agreement(values, spatial_radius, range_radius):
    """Return the share of some pixels that end near their exact mode, and the settings.

    Any pixel must end within a quarter of the range radius. Anchors climb all the way, so their
    position counts too. Of the two shares, the lesser is returned.
    """
    raster = ArrayRaster(values)
    climb = Climb(spatial_radius, range_radius, choose_range([raster], (0, 100)))
    grid = naive.joint_space(values / np.sqrt(values.shape[2]), spatial_radius, range_radius)
    modes = modes_in_radii(raster, climb)
    pixels = np.random.default_rng(0).integers(raster.shape, size=(200, 2))
    anchors = pixels - pixels % climb.spacing
    errors = modes[tuple(pixels.T)] - naive.exact_modes(grid, pixels)
    anchor_errors = modes[tuple(anchors.T)] - naive.exact_modes(grid, anchors)
    distances = (
        np.linalg.norm(errors[:, FIRST_BAND:], axis=1),
        np.linalg.norm(anchor_errors, axis=1),
    )
    return min((each < 0.25).mean() for each in distances), climb


def mixed_bands(count):
    mix = np.random.default_rng(count).dirichlet([0.5] * 3, count).T
    return photo() / 2.55 @ mix + np.random.default_rng(1).normal(0, 1, (60, 90, count))


@pytest.mark.parametrize("bands", [1, 3, 4, 6, 30])
@pytest.mark.parametrize("radius", [1, 2.5, 8, 11, 40])
def test_modes_agree_with_a_naive_climb(bands, radius):
    assert agreement(mixed_bands(bands), radius, 8)[0] >= 0.95


@pytest.mark.parametrize(
    ("bands", "radius", "spacing", "holes"),
    [(3, 8, 4, 0), (3, 7, 4, 0.2), (1, 4, 2, 0.05), (12, 13, 8, 0)],
)
def test_each_mode_follows_from_its_neighbors_as_in_the_manual(bands, radius, spacing, holes):
    values = mixed_bands(bands)[:31, :45]
    valid = np.random.default_rng(0).random(values.shape[:2]) >= holes
    raster = ArrayRaster(values, valid)
    climb = Climb(radius, 8, choose_range([raster], (0, 100)))
    found = modes_in_radii(raster, climb)
    fixed_point = np.rint(values / np.sqrt(bands) * climb.steps_per_value)
    grid = naive.joint_space(fixed_point, radius, UNIT)
    grain = 1 / np.array([radius * climb.steps_per_pixel] * 2 + [UNIT] * bands)
    ways, matches = Counter(), Counter()
    for pixel in map(tuple, np.argwhere(valid)[::2]):
        expected, way = naive.mode_from_neighbors(grid, valid, found, pixel, spacing, grain)
        ways[way] += 1
        matches[way] += np.linalg.norm(found[pixel] - expected) < 0.03
    for way in ("interpolated", "joined", "climbed"):
        assert matches[way] >= 0.95 * ways[way] > 50


@pytest.mark.parametrize("radius", [2, 4, 8, 13])
def test_modes_do_not_depend_on_the_box(radius):
    raster = ArrayRaster(photo(), np.random.default_rng(0).random((60, 90)) > 0.1, color=True)
    climb = Climb(radius, 8, choose_range([raster]))
    whole = modes_of(raster, raster.box, climb)
    for corners in np.random.default_rng(1).integers(raster.shape, size=(30, 2, 2)):
        box = Box(*corners.min(axis=0).tolist(), *(corners.max(axis=0) + 1).tolist())
        window = box.within(raster.box)
        valid = raster.valid[window]
        assert_array_equal(modes_of(raster, box, climb)[valid], whole[window][valid])


@pytest.mark.parametrize("range_radius", [1, 40])
def test_modes_agree_at_other_range_radii(range_radius):
    assert agreement(mixed_bands(3), 8, range_radius)[0] >= 0.95


@pytest.mark.parametrize("jump", [2**16 / 16, 2**15 / 16, 1e6])
def test_values_that_overflow_16_bits_stay_apart(jump):
    values = mixed_bands(1)
    values[::2, ::3] += jump
    share, climb = agreement(values, 8, 8)
    assert climb.dtype is np.int32
    assert share >= 0.95


def test_wide_and_narrow_planes_give_the_same_modes():
    raster = as_raster(photo())
    narrow = Climb(8, 8, choose_range([raster]))
    wide = replace(narrow, value_range=replace(narrow.value_range, largest=9999))
    assert (narrow.dtype, wide.dtype) == (np.int16, np.int32)
    assert_array_equal(modes_in_radii(raster, narrow), modes_in_radii(raster, wide))


def test_a_climb_that_leaves_its_tile_is_redone(monkeypatch):
    raster = as_raster(photo(size=(150, 100)))
    climb = Climb(4, 20, choose_range([raster]))
    whole = modes_of(raster, raster.box, climb)
    monkeypatch.setattr("meanshift_cli.segmentation.climb.HALO", 1)
    read, boxes = raster.read, []
    monkeypatch.setattr(raster, "read", lambda box: boxes.append(box) or read(box))
    travels = np.abs(whole[..., COLUMN_OFFSET]) / climb.steps_per_pixel
    far = np.argwhere(travels > climb.window.side)[:20].tolist()
    for row, column in far:
        alone = modes_of(raster, Box(row, column, row + 1, column + 1), climb)
        assert_array_equal(alone[0, 0], whole[row, column])
    assert len(boxes) > len(far) > 0


@pytest.mark.parametrize(
    ("radius", "min_size", "bands", "holes"),
    [(8, 0, 3, 0.1), (8, 20, 3, 0.02), (2, 7, 3, 0), (4, 3000, 3, 0.1), (8, 12, 5, 0)],
)
def test_regions_agree_with_naive_joining(radius, min_size, bands, holes, monkeypatch):
    monkeypatch.setattr("meanshift_cli.segmentation.regions.SLIVER_ROUNDS", 0)
    valid = np.random.default_rng(0).random((30, 45)) >= holes
    values = photo("astronaut.jpg", (200, 200))[20:50, 60:105, np.arange(bands) % 3]
    raster = ArrayRaster(values, valid, color=True)
    climb = Climb(radius, 8, choose_range([raster]))
    regions, _ = segment_tiles(raster, climb, min_size, Tiling(), SERIAL)
    expected = naive.regions(modes_in_radii(raster, climb), valid, radius, min_size)
    assert_array_equal(read_whole(regions.labels)[..., 0], expected)


def test_lab_agrees_with_scikit_image_and_inverts():
    colors = np.random.default_rng(0).integers(256, size=(40, 300, 3), dtype=np.uint8)
    value_range = choose_range([as_raster(colors)])
    lab = to_bands(colors, value_range)
    assert_allclose(lab, rgb2lab(colors) * (1, 1.5, 1.5), atol=0.05)
    assert_allclose(
        from_bands(lab.transpose(2, 0, 1), value_range), colors.transpose(2, 0, 1), atol=0.3
    )


def test_filtering_removes_noise_and_keeps_edges_in_the_inputs_units():
    clean = np.repeat([[1000.0, 3000.0]], 30, axis=1).repeat(40, axis=0)
    noisy = clean + np.random.default_rng(0).normal(0, 30, clean.shape)
    assert np.abs(segment(noisy).filtered - clean).max() < 25
