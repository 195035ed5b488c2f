import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import halves, photo

from meanshift_cli import segment
from meanshift_cli.core import parallel, pictures
from meanshift_cli.core.bands import downsize
from meanshift_cli.core.value_range import display_range
from meanshift_cli.raster import ArrayRaster, as_raster


@pytest.mark.parametrize("ground", [0, 128, 255])
def test_boundaries_show_on_any_ground_and_nowhere_else(ground):
    drawn = pictures.overlay(np.full((20, 30), ground, np.uint8), halves(1, 2))
    change = np.abs(drawn.astype(int) - ground).max(axis=(0, 2))
    assert change[14:16].max() > 80
    assert not np.delete(change, [14, 15]).any()


def test_an_overlay_drawn_in_blocks_equals_one_drawn_whole():
    image = photo(size=(200, 600))
    raster, labels = as_raster(image), segment(image).labels
    drawn = pictures.draw_overlay(
        raster, display_range([raster]), ArrayRaster(labels), labels.max()
    )
    assert_array_equal(drawn, pictures.overlay(image, labels))


def test_pictures_of_huge_images_are_scaled_down(monkeypatch):
    monkeypatch.setattr(pictures, "MAX_SIDE", 200)
    image = photo(size=(200, 600))
    raster, labels = as_raster(image), segment(image).labels
    drawn = pictures.draw_overlay(
        raster, display_range([raster]), ArrayRaster(labels), labels.max()
    )
    assert_array_equal(drawn, pictures.overlay(image[::3, ::3], labels[::3, ::3]))


def test_a_label_always_has_the_same_color():
    colors = pictures.label_colors(300)
    assert_array_equal(colors[:6], pictures.label_colors(5))
    assert len(np.unique(colors, axis=0)) == 301


def test_downsizing_averages_the_valid_pixels():
    random = np.random.default_rng(0)
    values, valid = random.random((600, 30, 2)), random.random((600, 30)) > 0.1
    sums = (values * valid[..., None]).reshape(200, 3, 10, 3, 2).sum((1, 3))
    expected = sums / valid.reshape(200, 3, 10, 3, 1).sum((1, 3))
    assert_allclose(downsize(ArrayRaster(values, valid), (200, 10)).values, expected)


def test_spreading_nests_keeps_order_and_raises():
    with parallel.threads(3):
        nested = parallel.spread(lambda n: parallel.spread(lambda k: n * k, range(9)), range(9))
        assert_array_equal(nested, np.outer(range(9), range(9)))
        with pytest.raises(ZeroDivisionError):
            parallel.spread(lambda n: 1 / (n - 5), range(9))
