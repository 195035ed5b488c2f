import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skimage.color import rgb2lab

from meanshift_cli.imaging.color import band_bound, from_bands, to_bands, to_bytes
from meanshift_cli.imaging.value_range import Space, ValueRange


def range_of(bands, space, low=0.0, high=1.0, **fields):
    return ValueRange(np.full(bands, low), np.full(bands, high), space, **fields)


def uniform(low, high, bands):
    return np.random.default_rng(0).uniform(low, high, (4, 300, bands))


def test_floats_and_gray_become_the_lab_of_scikit_image():
    colors = uniform(0, 1, 3)
    expected = rgb2lab(colors) * (1, 1.5, 1.5)
    assert_allclose(to_bands(colors, range_of(3, Space.LAB)), expected, atol=0.2)
    gray = colors[..., :1]
    expected = rgb2lab(gray.repeat(3, axis=2))[..., :1]
    assert_allclose(to_bands(gray, range_of(1, Space.LAB)), expected, atol=0.03)


def test_gray_has_no_hue():
    lab = to_bands(uniform(-1, 9, 1).repeat(3, axis=2), range_of(3, Space.LAB))
    assert not lab[..., 1:].any()


@pytest.mark.parametrize("bands", [1, 2, 9])
def test_a_linear_distance_is_the_root_mean_square_percentage(bands):
    values = uniform(100, 300, bands)
    compared = to_bands(values, range_of(bands, Space.LINEAR, 100.0, 300.0))
    expected = np.sqrt(np.mean(((values - 100) / 2) ** 2, axis=2))
    assert_allclose(np.linalg.norm(compared, axis=2), expected, atol=0.01)


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize(
    ("space", "bands"), [(Space.LAB, 1), (Space.LAB, 3), (Space.LINEAR, 4), (Space.GRAY, 3)]
)
def test_values_beyond_black_and_white_stay_in_bounds_and_come_back(space, bands, compressed):
    values = uniform(-1, 3, bands)
    value_range = range_of(bands, space, compressed=compressed, largest=3.0)
    compared = to_bands(values, value_range)
    assert np.abs(compared).max() <= band_bound(value_range)
    restored = from_bands(compared.transpose(2, 0, 1), value_range)
    assert_allclose(restored.transpose(1, 2, 0), values, atol=0.02)


@pytest.mark.parametrize(
    ("pixel", "shown"),
    [
        ([-50, 20, 900], [0, 51, 255]),
        ([20, 40], [51, 102, 51]),
        ([0, 40, 40, 80, 100], [51, 153, 255]),
    ],
)
def test_any_number_of_bands_is_shown_as_rgb(pixel, shown):
    value_range = range_of(len(pixel), Space.LINEAR, high=100.0)
    assert_array_equal(to_bytes(np.array([[pixel]], float), value_range), [[shown]])
