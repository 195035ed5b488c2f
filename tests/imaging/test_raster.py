import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from meanshift_cli import MeanshiftError
from meanshift_cli.imaging.box import Box
from meanshift_cli.imaging.raster import ArrayRaster, MapPosition, as_raster, read_whole
from meanshift_cli.imaging.selection import Selection


def validity(raster):
    valid = raster.read(raster.box).valid
    return None if valid is None else valid.ravel().tolist()


@pytest.mark.parametrize(
    "box",
    [Box(0, 0, 4, 6), Box(3, 5, 5, 7), Box(4, 7, 13, 18), Box(-5, -1, 1, 2), Box(5, 5, 5, 9)],
)
def test_a_box_lists_the_whole_cells_that_its_pixels_lie_in(box):
    rows, columns = range(box.top, box.bottom), range(box.left, box.right)
    touched = sorted({(row // 4, column // 6) for row in rows for column in columns})
    assert box.cells(4, 6) == [Box(4 * i, 6 * j, 4 * i + 4, 6 * j + 6) for i, j in touched]


def test_tiles_start_at_the_corner_of_their_box_and_end_with_it():
    expected = [Box(1, 2, 4, 6), Box(1, 6, 4, 7), Box(4, 2, 5, 6), Box(4, 6, 5, 7)]
    assert Box(1, 2, 5, 7).tiles(3, 4) == expected


def test_rasters_survive_pickling():
    values = np.random.default_rng(0).integers(4, size=(9, 8, 3)).astype(">u2")
    image = ArrayRaster(values, values[..., 0] > 0, color=True)
    image.position = MapPosition(((33550, 1.0),), (1, 0, 5, 0, -1, 7))
    selection = Selection(image, [3], nodata=2, mask=ArrayRaster(values[..., 1]))
    for raster in (image, selection):
        copy = pickle.loads(pickle.dumps(raster))
        for name in ("shape", "bands", "dtype", "color", "lossy", "position", "nodata"):
            assert getattr(copy, name) == getattr(raster, name)
        assert_array_equal(read_whole(copy), read_whole(raster))
        assert validity(copy) == validity(raster)


def test_no_data_is_judged_by_the_chosen_bands():
    source = ArrayRaster(np.array([[[9, 9], [9, 1], [1, 1]]]), np.array([[False, True, True]]))
    source.nodata = 9
    assert validity(Selection(source)) == [False, True, True]
    assert validity(Selection(source, [1])) == [False, False, True]
    assert validity(Selection(source, [2])) == [False, True, True]
    assert validity(Selection(source, nodata=1)) == [False, True, False]


def test_one_band_that_is_masked_or_not_finite_leaves_a_pixel_out():
    values = np.array([[[1, np.nan], [np.inf, 1], [1, 1]]])
    assert validity(Selection(as_raster(values))) == [False, False, True]
    assert validity(as_raster(np.ma.masked_invalid(values))) == [False, False, True]
    assert validity(Selection(as_raster(values[:, 2:]))) is None


def test_a_mask_keeps_only_where_it_has_data_other_than_zero():
    mask = ArrayRaster(np.array([[0, np.nan, 1, -2]]), np.array([[True, True, False, True]]))
    selection = Selection(ArrayRaster(np.ones((1, 4))), mask=mask)
    assert validity(selection) == [False, False, False, True]


def test_a_mask_of_another_size_is_refused_with_both_sizes():
    with pytest.raises(MeanshiftError, match="mask is 5 x 4 pixels, but the image is 3 x 2"):
        Selection(ArrayRaster(np.ones((2, 3))), mask=ArrayRaster(np.ones((4, 5))))
