"""Black and white: no type, outlier, rare object or fill value may upset them."""

import io
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.ndimage import gaussian_filter
from support import halves, photo

from meanshift_cli import MeanshiftError, segment
from meanshift_cli.imaging import survey
from meanshift_cli.imaging.raster import ArrayRaster, as_raster
from meanshift_cli.imaging.value_range import (
    automatic_range,
    choose_range,
    display_range,
    is_photo,
    range_for_pictures,
)
from meanshift_cli.jit.workers import SERIAL
from meanshift_cli.params.segment import SegmentParams
from meanshift_cli.segmentation.pipeline import segment_page
from meanshift_cli.segmentation.tiles import Tiling


def discs(side=250, pitch=50, radius=12):
    rows, columns = np.indices((side, side)) % pitch - pitch // 2
    return np.hypot(rows, columns) < radius


def fields(bands, noise=10.0):
    """Return 8 x 8 fields of 32 pixels, between 200 and 2200, in which neighbors differ clearly."""
    rows, columns = np.indices((8, 8))
    levels = np.dstack([(rows + 2 * columns + band * rows) % 5 for band in range(bands)])
    clean = (200.0 + 500 * levels).repeat(32, 0).repeat(32, 1)
    return clean + np.random.default_rng(0).normal(0, noise, clean.shape)


def count_fields(labels):
    centers = labels[16::32, 16::32]
    whole = (labels[8::32, 8::32] == centers) & (labels[24::32, 24::32] == centers)
    return len(np.unique(centers[whole]))


@pytest.mark.parametrize("bands", [1, 3, 6])
@pytest.mark.parametrize("hot", [9000, 65535])
def test_hot_pixels_change_nothing_else(bands, hot):
    clean = fields(bands).astype(np.uint16)
    spoiled = clean.copy()
    spoiled[0, 0] = spoiled[100, 99, 0] = hot
    assert segment(clean).count == segment(spoiled).count == 64


@pytest.mark.parametrize("bands", [1, 3, 6])
@pytest.mark.parametrize(("brightness", "grain"), [(65535, 0), (60000, 900), (12000, 300)])
@pytest.mark.parametrize("blur", [0, 2])
def test_a_cloud_leaves_the_fields_apart(bands, brightness, grain, blur):
    cover = np.zeros((256, 256, 1))
    cover[:96, :128] = 1
    cover = gaussian_filter(cover, (blur, blur, 0))
    cloud = np.random.default_rng(1).normal(brightness, grain, (256, 256, bands))
    result = segment((fields(bands) * (1 - cover) + cloud * cover).astype(np.uint16))
    assert count_fields(result.labels) == 64 - 12 + 1
    assert np.ptp(result.value_range) < 5000


@pytest.mark.parametrize("fill", [-999, -32768, 65535, 1e20, -3.4e38])
@pytest.mark.parametrize("columns", [6, 128, 224])
@pytest.mark.parametrize("bands", [1, 4])
def test_an_undeclared_fill_value_is_one_region_and_not_in_the_range(fill, columns, bands):
    scene = fields(bands).astype(np.float32)
    scene[:, :columns] = fill
    declared, undeclared = segment(scene, nodata=fill), segment(scene)
    assert_allclose(undeclared.value_range, declared.value_range, atol=30)
    assert undeclared.count == declared.count + 1


def test_fill_values_at_both_ends():
    scene = fields(1)
    scene[:32], scene[-32:] = -32768, 32767
    assert segment(scene).count == 48 + 2


def test_a_scene_in_a_corner_of_its_fill_is_measured():
    canvas = np.zeros((1500, 1500), np.uint16)
    canvas[700:764, 700:764] = fields(1)[:64, :64, 0] + 7000
    assert segment(canvas).count == 5
    assert segment(canvas, nodata=0).count == 4


@pytest.mark.parametrize(("ground", "cells"), [(2, 12), (0.5, 8), (100, 40)])
@pytest.mark.parametrize("layout", ["gray", "gray as RGB", "green", "two bands"])
def test_dim_cells_are_found_in_any_type(ground, cells, layout):
    random = np.random.default_rng(0)
    lit, dark = random.poisson(ground + cells * discs()), random.poisson(ground, (2, 250, 250))
    bands = {"gray": [lit], "gray as RGB": [lit] * 3, "green": [dark[0], lit, dark[1]]}
    image = np.dstack(bands.get(layout, [lit, dark[0]]))
    for dtype in (np.uint8, np.uint16, np.float32):
        labels = segment(image.astype(dtype)).labels
        assert len(np.unique(labels[25::50, 25::50])) == 25
        assert labels[0, 0] not in labels[25::50, 25::50]
        assert (labels[~discs(radius=15)] == labels[0, 0]).mean() > 0.99


def test_dim_cells_beside_a_white_scale_bar():
    image = np.random.default_rng(0).poisson(2 + 12 * discs()).astype(np.uint8)
    image[-8:, :200] = 255
    labels = segment(image).labels
    assert labels[0, 0] not in labels[25::50, 25::50]


@pytest.mark.parametrize("ground", [5, 200, 2000])
@pytest.mark.parametrize("brightness", [300, 3000, 50000])
def test_rare_bright_cells_stay_whole(ground, brightness):
    image = np.random.default_rng(0).poisson(ground + brightness * discs(768, 384))
    assert segment(image.astype(np.uint16)).count == 5


def test_rare_bright_cells_that_touch_stay_apart():
    light = np.full((768, 768), 200)
    light[100:120, 100:120], light[100:120, 120:140] = 20000, 40000
    assert segment(np.random.default_rng(0).poisson(light)).count == 3


def test_rare_faint_marks_on_a_flat_ground_beside_a_hot_pixel():
    image = np.zeros((900, 900), np.uint16)
    image[301:311, 301:311], image[601:611, 601:611], image[5, 5] = 40, 90, 65535
    assert segment(image).count == 3


@pytest.mark.parametrize("name", ["camera.png", "gravel.png"])
def test_a_gray_photo_gets_the_same_range_in_any_type(name):
    image = photo(name, (200, 200))
    expected = np.array(segment(image).value_range)
    assert_allclose(segment(image * np.uint16(257)).value_range, expected * 257)
    assert_allclose(segment(image / np.float32(255)).value_range, expected / 255, atol=1e-6)


def test_a_photo_keeps_its_range_whatever_holds_it_and_whatever_one_pixel_is():
    image = photo(size=(200, 140))
    assert segment(image.astype(np.uint16)).value_range == [[0, 255]]
    floats = image / 255
    floats[3, 3] = 500
    assert segment(floats).value_range == [[0, 1]]


@pytest.mark.parametrize("factor", [4, 8])
def test_a_dim_photo_is_stretched(factor):
    dim = photo(size=(300, 200)) // factor
    result = segment(dim)
    assert np.ptp(result.value_range) < 255 / 2
    assert result.count > 1.5 * segment(dim, value_range=(0, 255)).count


def count_regions(raster):
    page = segment_page(raster, choose_range([raster]), SegmentParams(), "cpu", Tiling(), SERIAL)
    return page.cuts[0].count


def test_a_lossy_file_is_not_stretched_until_its_blocks_show():
    blocks = np.random.default_rng(0).integers(100, 102, (8, 8, 3), np.uint8)
    for values in (blocks, blocks[..., :1]):
        raster = ArrayRaster(values.repeat(8, 0).repeat(8, 1), color=True)
        assert count_regions(raster) > 1
        raster.lossy = True
        assert count_regions(raster) == 1


def test_a_colored_mark_on_a_gray_picture_is_found():
    image = np.dstack([halves(50, 150, shape=(200, 200))] * 3)
    image[20:30, 20:30, 2] = 250
    result = segment(image)
    assert result.count == 3
    assert_array_equal(result.filtered, image)


def test_compressed_values_come_back_in_the_filtered_image():
    image = fields(1, noise=0)[..., 0]
    image[:10, :10], image[-10:, -10:] = 90_000, -50_000
    assert_allclose(segment(image).filtered, image, rtol=0.002, atol=1)


def test_a_given_range_is_linear_beyond_its_ends():
    image = halves(5000, 5020, np.uint16)
    assert segment(image, value_range=(0, 100)).count == 2
    assert segment(image, value_range=(0, 100), range_radius=100).count == 1


@pytest.mark.parametrize("bands", [2, 3])
def test_each_band_can_have_its_own_range(bands):
    image = halves([1000, 2000, 500][:bands], [1000, 2100, 500][:bands], np.uint16)
    wide = [(0, 60000)] * bands
    assert segment(image, value_range=wide).count == 1
    for band in range(bands):
        ranges = [*wide[:band], (1950, 2150) if band == 1 else (0, 1000), *wide[band + 1 :]]
        result = segment(image, value_range=ranges)
        assert result.count == (2 if band == 1 else 1)
        assert_array_equal(result.value_range, ranges)


def test_the_reported_range_gives_the_same_labels_again():
    image = fields(4, noise=100)
    first = segment(image)
    assert_array_equal(segment(image, value_range=first.value_range).labels, first.labels)


@pytest.mark.parametrize(
    ("ends", "cause"),
    [((0, 1, 0, 1), "2 pairs"), ((0, 1, 2), "LO,HI"), ((0, 1, 1, 1), "LO below"), ("x", "shared")],
)
def test_a_wrong_range_names_the_cause(ends, cause):
    with pytest.raises(MeanshiftError, match=cause):
        segment(photo(), value_range=ends)


def test_a_huge_image_is_surveyed_in_few_blocks_from_all_over(monkeypatch):
    monkeypatch.setattr(survey, "MAX_BLOCKS", 16)
    raster = ArrayRaster(np.indices((400, 400)).sum(axis=0))
    read, boxes = raster.read, []
    raster.blocks = lambda: raster.box.tiles(25, 25)
    raster.read = lambda box: boxes.append(box) or read(box)
    ((low, high),) = choose_range([raster]).pairs
    assert len(boxes) == 16
    assert high - low > 550


def test_what_counts_as_a_photo():
    gray, dim = photo("camera.png"), np.random.default_rng(0).poisson(2 + 12 * discs())
    for image in (photo(), photo() / 255, gray, gray / 255, np.dstack([gray] * 3)):
        assert is_photo(as_raster(image))
    for image in (dim.astype(np.uint8), fields(1), fields(3), fields(6), gray * np.uint16(16)):
        assert not is_photo(as_raster(image))


def test_bright_debris_does_not_hide_dim_cells():
    light = 200 + 120 * discs()
    light[:12, :120] = 20_000
    labels = segment(np.random.default_rng(0).poisson(light)).labels
    assert len(np.unique(labels[75::50, 25::50])) == 20


def test_fields_stay_apart_under_a_sky_that_is_mostly_cloud():
    scene = fields(1)
    scene[:160] = np.random.default_rng(1).normal(30_000, 500, (160, 256, 1))
    assert count_fields(segment(scene).labels) == 24 + 1


@pytest.mark.parametrize("tint", [[0], [0, -4, -15]])
def test_paper_that_was_once_a_jpeg_is_not_stretched_into_specks(tint):
    paper = np.random.default_rng(0).normal(240, 2, (400, 400, 1)) + tint
    Image.fromarray(paper.squeeze().astype(np.uint8)).save(file := io.BytesIO(), "JPEG")
    assert segment(np.array(Image.open(file))).count == 1


def test_a_map_of_classes_keeps_each_class():
    classes = np.arange(9, dtype=np.uint8).reshape(3, 3).repeat(30, 0).repeat(30, 1)
    assert segment(classes).count == 9


@pytest.mark.parametrize("step", [0.25, 100])
def test_a_busy_drawing_with_few_levels_keeps_them(step):
    levels = np.indices((20, 20)).sum(axis=0) % 4 * step
    assert segment(levels.repeat(10, 0).repeat(10, 1)).count == 400


def smooth_noise(shape, seed=0):
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=shape), 2)
    return noise / noise.std()


@pytest.mark.parametrize(
    "make",
    [
        lambda d, texture, x: 200 + 3000 * d + 10 * texture,
        lambda d, texture, x: (
            200 + 3000 * d + 0.5 * x + np.random.default_rng(0).poisson(25, d.shape)
        ),
        lambda d, texture, x: (230 - 200 * d + 4 * texture).astype(np.uint8),
        lambda d, texture, x: np.where(d, 4095, 200 + 10 * texture),
        lambda d, texture, x: 100 + d * (2000 + 50 * texture) + 5 * smooth_noise(d.shape, 1),
        lambda d, texture, x: d * (2000 + 50 * texture),
    ],
    ids=["smoothed", "shaded", "grainy paper", "saturated", "textured cells", "on black"],
)
def test_objects_on_a_ground_are_not_taken_for_a_cloud(make):
    objects = discs(320, 80)
    result = segment(make(objects, smooth_noise(objects.shape), np.arange(320)))
    assert len(np.unique(result.labels[objects])) == 16
    assert len(np.unique(result.labels[~objects])) <= 2  # Shading may give a second band.


def test_a_lake_does_not_take_the_range_from_the_land():
    scene = fields(1)[..., 0] + 9000
    scene[:48] = 200 + 30 * smooth_noise((48, 256))
    ((low, high),) = segment(scene).value_range
    assert low < 9200 < 11200 < high


def test_smooth_terrain_beside_a_fill_value_keeps_its_relief():
    heights = 800 + np.hypot(*np.indices((200, 200)))
    for fill in (0, -9999, 32767):
        heights[:, :20] = fill
        assert np.ptp(segment(heights).value_range) < 300


def test_viewers_and_the_other_commands_still_see_a_cloud():
    scene = fields(1)
    scene[:64] = np.random.default_rng(1).normal(30_000, 500, (64, 256, 1))
    assert display_range([as_raster(scene)]).high > 30_000
    assert 2200 < choose_range([as_raster(scene)]).shown[1] < 6000


def test_dim_smooth_data_gives_the_same_regions_in_any_unit():
    counts = np.rint(gaussian_filter(12.0 * discs(), 2) + smooth_noise((250, 250)) + 9).astype("u1")
    expected = segment(counts).labels
    for copy in (counts.astype(np.uint16), counts * np.uint16(16), counts * 0.01):
        assert_array_equal(segment(copy).labels, expected)


@pytest.mark.parametrize("width", [20, 40, 80])
def test_a_long_tail_is_not_taken_for_a_fill_value_or_a_cloud(width):
    peak = np.exp(-((np.hypot(*np.indices((512, 512)) - 256) / width) ** 2) / 2)
    assert segment(peak).value_range[0][1] > 0.3


def test_a_nearly_empty_scan_keeps_its_paper_whole():
    page = 235 + 4 * smooth_noise((600, 600))
    page[100:112, 100:160] = 30
    assert segment(page.astype(np.uint8)).count == 2


@pytest.mark.parametrize("name", ["coffee.jpg", "astronaut.jpg", "chelsea.jpg"])
@pytest.mark.parametrize("gain", [1, 0.8, 0.5, 0.2])
@pytest.mark.parametrize("size", [(90, 60), (1500, 1000)])
def test_a_glance_at_a_photo_agrees_with_its_survey(name, gain, size):
    raster = as_raster((photo(name, size) * gain).astype(np.uint8))
    assert choose_range([raster]).pairs == automatic_range(survey.survey([raster])).pairs


@pytest.mark.parametrize("side", [256, 1024, 3000])
def test_a_cloud_is_told_from_cells_at_any_size(side):
    random, patch = np.random.default_rng(0), side // 4
    noise = random.normal(0, 10, (side, side))
    quadrants = np.kron([[400, 900], [1400, 600]], np.ones((side // 2, side // 2)))
    shaded_ground = np.linspace(400, 1400, side)
    for under, is_cloud in ((quadrants, True), (shaded_ground, False)):
        scene = under + noise
        scene[:patch, :patch] = random.normal(30_000, 500, (patch, patch))
        assert (choose_range([as_raster(scene)]).high[0] < 1500) == is_cloud


def test_a_viewer_is_not_dimmed_by_the_noise_of_a_cloud():
    scene = fields(1)
    scene[:160] = np.random.default_rng(1).normal(30_000, 3000, (160, 256, 1))
    ((low, high),) = display_range([as_raster(scene)]).pairs
    assert_allclose([low, high], np.quantile(scene, [0.005, 0.995]), rtol=0.02)


def test_a_dim_picture_keeps_its_true_colors_unless_it_is_to_be_brightened():
    image = as_raster(photo() // 4)
    chosen = choose_range([image])
    assert range_for_pictures(image, chosen, brighten=False).pairs == [[0, 255]]
    assert range_for_pictures(image, chosen, brighten=True).pairs == [[0, chosen.high[0]]]


def test_a_range_survives_pickling():
    chosen = choose_range([as_raster(fields(4))])
    copy = pickle.loads(pickle.dumps(chosen))
    assert copy.pairs == chosen.pairs
    assert (copy.space, copy.compressed, copy.largest) == (chosen.space, True, chosen.largest)
    assert_array_equal(copy.shown, chosen.shown)


def test_a_survey_marks_the_neighbors_that_are_missing():
    rows, columns = np.indices((7, 6))
    values = rows * (columns + 10.0)
    valid = np.ones((7, 6), bool)
    valid[5, 5] = False
    sample = survey.survey([ArrayRaster(values, valid)]).sample

    known = np.pad(np.where(valid, values, np.nan), (0, survey.LAG), constant_values=np.nan)
    mixed_differences = np.diff(np.diff(known, axis=0), axis=1)[:7, :6]
    assert_array_equal(sample.values[0], values[valid])
    assert_array_equal(sample.ripples[0], mixed_differences[valid] / 2)
    assert_array_equal(sample.nearby[0], known[survey.LAG :, survey.LAG :][valid])
