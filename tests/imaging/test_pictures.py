import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import halves, photo

from meanshift_cli import segment
from meanshift_cli.imaging import pictures
from meanshift_cli.imaging.raster import ArrayRaster, as_raster
from meanshift_cli.imaging.value_range import Space, ValueRange, display_range


def overlay(image, labels, **options):
    raster = as_raster(image)
    shown = display_range([raster])
    return pictures.draw_overlay(raster, shown, ArrayRaster(labels), labels.max(), **options)


@pytest.mark.parametrize("ground", [0, 128, 255])
def test_boundaries_show_on_any_ground_and_nowhere_else(ground):
    drawn = overlay(np.full((20, 30), ground, np.uint8), halves(1, 2))
    change = np.abs(drawn.astype(int) - ground).max(axis=(0, 2))
    assert change[14:16].max() > 80
    assert not np.delete(change, [14, 15]).any()


def test_a_tint_mixes_in_each_labels_color():
    drawn = overlay(np.full((20, 30), 100, np.uint8), halves(1, 2), tint=0.25)
    assert_allclose(drawn[5, [2, 25]], 75 + pictures.label_colors(2)[1:] / 4, atol=1)


@pytest.mark.parametrize("tint", [0, 0.4])
def test_an_overlay_drawn_in_blocks_equals_one_drawn_whole(monkeypatch, tint):
    image = photo(size=(200, 150))
    labels = segment(image).labels
    whole = overlay(image, labels, tint=tint)
    monkeypatch.setattr("meanshift_cli.imaging.raster.LARGE_BLOCK", (20, 50))
    assert_array_equal(overlay(image, labels, tint=tint), whole)


def test_pictures_of_huge_images_are_scaled_down(monkeypatch):
    monkeypatch.setattr(pictures, "MAX_SIDE", 200)
    image = photo(size=(210, 600))
    labels = segment(image).labels
    assert_array_equal(overlay(image, labels), overlay(image[1::3, 1::3], labels[1::3, 1::3]))


def test_a_label_always_has_the_same_color():
    colors = pictures.label_colors(300)
    assert_array_equal(colors[:6], pictures.label_colors(5))
    assert len(np.unique(colors, axis=0)) == 301


def test_an_overlay_of_many_bands_takes_less_memory_than_its_image():
    image = ArrayRaster(np.broadcast_to(np.uint16(7), (600, 2500, 40)))
    labels = ArrayRaster(np.ones(image.shape, np.uint16))
    value_range = ValueRange(np.zeros(40), np.full(40, 9.0), Space.LINEAR)
    tracemalloc.start()
    pictures.draw_overlay(image, value_range, labels, 1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < image.values.nbytes / 3
