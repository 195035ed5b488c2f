import naive_words
import numpy as np
import pytest
from numpy.testing import assert_allclose

from meanshift_cli.params.words import DESCRIPTORS
from meanshift_cli.words.descriptors import COLOR_SHARE, DESCRIBERS, Grid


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


@pytest.mark.parametrize("describe", DESCRIPTORS)
@pytest.mark.parametrize("shape", [(1, 1), (2, 2, 3), (1, 50), (64, 64)])
def test_tiny_and_blank_images_have_finite_descriptors(describe, shape):
    found = Grid(describe, 8, 8).descriptors(np.zeros(shape, np.uint8))
    assert found.size and np.isfinite(found).all()


def test_both_tables_list_the_same_descriptors():
    assert set(DESCRIBERS) == set(DESCRIPTORS)


@pytest.mark.parametrize("describe", DESCRIPTORS)
def test_a_descriptor_has_the_length_and_suits_the_model_that_it_declares(describe):
    image = np.random.default_rng(0).integers(0, 256, (20, 35, 3), np.uint8)
    grid = Grid(describe, size=6, stride=4)
    found = grid.descriptors(image)
    assert found.dtype == np.float32
    assert found.shape == (*grid.cut(image).shape[:2], grid.length)
    if grid.model == "histogram":
        assert found.min() > 0
        assert_allclose(found.sum(axis=2), 1, rtol=1e-5)


@pytest.mark.parametrize("levels", [4, 256])
def test_pixels_stretches_a_patch_by_its_contrast_unless_it_is_faint(levels):
    patch = np.random.default_rng(0).integers(0, levels, (8, 8), np.uint8)
    expected = (patch - patch.mean()) / np.hypot(patch.std(), 10)
    assert_allclose(Grid("pixels", 8, 8).descriptors(patch).ravel(), expected.ravel(), atol=1e-6)
