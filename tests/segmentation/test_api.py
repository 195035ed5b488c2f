from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from skimage.measure import regionprops_table
from support import halves, is_tidy, photo

from meanshift_cli import MeanshiftError, segment


def spiral(side):
    image = np.zeros((side, side), np.uint8)
    for k in range(0, side // 2 - 2, 4):
        far = side - 1 - k
        image[k, max(k - 4, 0) : far] = image[k:far, far] = 255
        image[far, k : far + 1] = image[k + 4 : far, k] = 255
    return image


@st.composite
def scenes(draw):
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    height, width = draw(st.integers(1, 60)), draw(st.integers(1, 70))
    noise = random.integers(256, size=(70, 70), dtype=np.uint8)
    image = draw(st.sampled_from([photo(size=(70, 70)), spiral(70), noise, noise // 64 * 64]))
    mask = random.random((height, width)) >= draw(st.sampled_from([0, 0.05, 0.4]))
    return image[:height, :width], mask


def blocks_of(side):
    return mock.patch("meanshift_cli.segmentation.tiles.BLOCK_SIDE", side)


@settings(max_examples=60)
@given(
    scenes(),
    st.integers(4, 30),
    st.integers(1, 60),
    st.sampled_from([0, 2, 10, 50, 500]),
    st.sampled_from([1, 3, 8]),
    st.sampled_from([None, 12]),
)
def test_tiles_do_not_change_labels(scene, block, tile, min_size, radius, scale):
    options = {"mask": scene[1], "min_size": min_size, "spatial_radius": radius, "scale": scale}
    with blocks_of(block):
        whole = segment(scene[0], tile=100, **options).labels
        assert_array_equal(segment(scene[0], tile=tile, **options).labels, whole)
    assert is_tidy(whole)
    assert_array_equal(whole > 0, scene[1])


@given(scenes(), st.integers(1, 200), st.sampled_from([7, 30, 512]))
def test_no_region_is_under_the_minimum_size(scene, min_size, block):
    with blocks_of(block):
        areas = np.bincount(segment(scene[0], min_size=min_size).labels.ravel())[1:]
    assert areas.min() >= min_size or len(areas) == 1


def test_threads_do_not_change_labels():
    image = photo(size=(900, 800))
    one = segment(image, scale=[0, 30], threads=1).levels
    for threads, tile in ((2, None), (5, 1000)):
        assert_equal(segment(image, scale=[0, 30], threads=threads, tile=tile).levels, one)


@pytest.mark.parametrize("shape", [(1, 1), (1, 200), (200, 1), (3, 5), (70, 70)])
@pytest.mark.parametrize("radius", [1, 2, 8])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_a_flat_image_is_one_region(shape, radius, dtype):
    labels = segment(np.full(shape, 7, dtype), spatial_radius=radius, min_size=1).labels
    assert_array_equal(labels, np.ones(shape))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("bands", [1, 3, 6])
@pytest.mark.parametrize("deviation", [0.3, 0.5, 3, 20])
def test_sensor_noise_is_one_region(dtype, bands, deviation):
    noise = np.random.default_rng(0).normal(100, deviation, (300, 300, bands))
    assert segment(noise.astype(dtype)).count == 1


def test_fewer_pixels_than_the_minimum_size_are_one_region():
    assert segment(halves(0, 255, shape=(4, 8))).count == 1


@pytest.mark.parametrize("brightness", [60, 3000, 60000])
def test_bright_spots_on_a_noisy_field_are_found(brightness):
    field = np.random.default_rng(0).normal(200, 6, (500, 500))
    rows, columns = np.indices(field.shape)
    for y, x in ((50, 60), (300, 100), (420, 400)):
        field[np.hypot(rows - y, columns - x) < 6] += brightness
    labels = segment(field.astype(np.uint16)).labels
    assert labels.max() == 4
    assert [labels[0, 0], labels[50, 60], labels[300, 100], labels[420, 400]] == [1, 2, 3, 4]


@pytest.mark.parametrize("side", [2, 17])
def test_a_grid_of_distinct_blocks_gives_one_label_each(side):
    rows, columns = np.indices((side, side))
    colors = np.dstack([rows % 2 * 200, columns % 2 * 200, rows * 3 + columns]).astype(np.uint8)
    labels = segment(colors.repeat(10, 0).repeat(10, 1)).labels
    assert_array_equal(labels, (1 + rows * side + columns).repeat(10, 0).repeat(10, 1))


def test_a_photo_gives_the_same_regions_in_any_type():
    image = photo()
    expected = segment(image).labels
    for copy in (image.astype(np.uint16) * 257, image / 255, (image / 255).astype(np.float32)):
        assert_array_equal(segment(copy).labels, expected)


def test_a_gray_photo_behaves_like_its_rgb_copy():
    gray = photo("camera.png")
    assert_array_equal(segment(np.dstack([gray] * 3)).labels, segment(gray).labels)


@pytest.mark.parametrize(
    ("gain", "offset", "dtype"),
    [(2**-40, 0, "f4"), (1, -2000, "i2"), (8, 0, ">u2"), (0.25, 8848, "f8"), (2**20, 0, "i8")],
)
def test_measurements_give_the_same_regions_in_any_unit(gain, offset, dtype):
    counts = photo("camera.png").astype(np.uint16) * 16
    expected = segment(counts)
    assert expected.count > 5
    assert_array_equal(
        segment((counts * float(gain) + offset).astype(dtype)).labels, expected.labels
    )


def test_every_band_counts():
    for band in range(6):
        image = np.full((20, 30, 6), 100, np.uint8)
        image[:, 15:, band] = 200
        assert segment(image).count == 2
        assert segment(image, bands=[1 + (band + 1) % 6]).count == 1


def test_no_data_has_no_effect_on_its_neighbors_or_the_range():
    image = photo("camera.png").astype(np.float32)
    mask = np.ones(image.shape, bool)
    mask[10:30, 20:50] = False
    expected = segment(image, mask=mask)
    assert_array_equal(expected.labels > 0, mask)
    results = [segment(np.where(mask, image, bad)) for bad in (np.nan, np.inf, -np.inf)]
    results.append(segment(np.where(mask, image, np.float32(-3.4e38)), nodata=-3.4e38))
    results.append(segment(np.ma.masked_array(np.where(mask, image, 1e9), ~mask)))
    for result in results:
        assert_array_equal(result.labels, expected.labels)
        assert result.value_range == expected.value_range


def test_all_no_data_gives_no_region():
    result = segment(np.full((9, 9), np.nan), tile=4)
    assert (result.count, result.labels.max(), len(result.table["area"])) == (0, 0, 0)


def test_value_range_sets_black_and_white():
    image = halves(1000, 1100, np.uint16)
    assert segment(image).count == 2
    assert segment(image, value_range=(0, 4095)).count == 1


def test_the_table_agrees_with_scikit_image():
    image = photo(size=(2100, 40)) + 1e9
    result = segment(image, tile=64)
    names = ["area", "centroid", "bbox", "intensity_mean", "intensity_std"]
    expected = regionprops_table(result.labels, image, properties=names)
    ours = [column for name, column in result.table.items() if name not in ("label", "perimeter")]
    assert_allclose(ours, list(expected.values()), rtol=1e-12, atol=1e-5)
    assert segment(halves(0, 255)).table["perimeter"].tolist() == [70, 70]


@pytest.mark.parametrize(
    ("image", "options", "cause"),
    [
        (np.zeros(5), {}, "rows, columns"),
        (np.zeros((0, 5)), {}, "non-empty"),
        (np.zeros((2, 2), complex), {}, "real numbers"),
        (np.zeros((2, 2, 2000)), {}, "limit of 1,024"),
        (np.zeros((2, 2)), {"spatial_radius": 500}, "to 200"),
        (np.zeros((2, 2)), {"bands": [2]}, "band 2 of 1"),
        (np.zeros((2, 2)), {"mask": np.ones((3, 2))}, "mask is 2 x 3"),
    ],
)
def test_bad_arguments_name_the_cause(image, options, cause):
    with pytest.raises(MeanshiftError, match=cause):
        segment(image, **options)
