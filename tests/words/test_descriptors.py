import naive_words
import numpy as np
import pytest
from numpy.testing import assert_allclose

from meanshift_cli.words.descriptors import COLOR_SHARE, Grid


@pytest.mark.parametrize(("size", "stride"), [(8, 8), (8, 3), (5, 4), (2, 1), (32, 7)])
def test_gradient_matches_the_naive_one(size, stride):
    gray = np.random.default_rng(size).integers(0, 256, (37, 45), np.uint8)
    expected = naive_words.gradient_descriptors(gray, size, stride)
    assert_allclose(Grid("gradient", size, stride).descriptors(gray), expected, atol=1e-6)


@pytest.mark.parametrize(("down", "across"), [(96, 4), (2, 2)])
def test_the_strongest_gradients_fit_the_largest_patch(down, across):
    y, x = np.indices((96, 96))
    gray = ((y // down + x // across) % 2 * 255).astype(np.uint8)
    expected = naive_words.gradient_descriptors(gray, 32, 32)
    assert_allclose(Grid("gradient", 32, 32).descriptors(gray), expected, atol=1e-6)


def test_color_adds_the_mixture_of_cube_corners():
    image = np.random.default_rng(0).integers(0, 256, (20, 35, 3), np.uint8)
    found = Grid("color", 8, 3).descriptors(image)
    assert_allclose(
        found[..., :20] / (1 - COLOR_SHARE), Grid("gradient", 8, 3).descriptors(image), 1e-5
    )
    for row, column in np.ndindex(found.shape[:2]):
        patch = image[3 * row : 3 * row + 8, 3 * column : 3 * column + 8]
        assert_allclose(found[row, column, 20:] / COLOR_SHARE, naive_words.color_bins(patch), 1e-5)


def test_pixels_ignores_brightness():
    gray = naive_words.stripes(1, 0) // 2
    grid = Grid("pixels", 8, 8)
    assert_allclose(grid.descriptors(gray), grid.descriptors(gray + 100), atol=1e-5)


@pytest.mark.parametrize("describe", ["gradient", "color", "pixels"])
@pytest.mark.parametrize("shape", [(1, 1), (2, 2, 3), (1, 50), (64, 64)])
def test_tiny_and_blank_images_have_finite_descriptors(describe, shape):
    found = Grid(describe, 8, 8).descriptors(np.zeros(shape, np.uint8))
    assert found.size and np.isfinite(found).all()
