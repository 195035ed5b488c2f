import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skimage import transform

from meanshift_cli.imaging.box import Box
from meanshift_cli.imaging.raster import ArrayRaster
from meanshift_cli.imaging.resize import Resampling, resize


def noise(*shape):
    return np.random.default_rng(0).random(shape)


def test_the_mean_is_of_the_valid_pixels():
    values = noise(600, 30, 2)
    valid = values[..., 0] > 0.1
    valid[:3, :3] = False
    sums = (values * valid[..., None]).reshape(200, 3, 10, 3, 2).sum((1, 3))
    counts = valid.reshape(200, 3, 10, 3).sum((1, 3))
    small = resize(ArrayRaster(values, valid), (200, 10), Resampling.MEAN)
    assert_array_equal(small.valid, counts > 0)
    assert_allclose(small.values, sums / counts.clip(1)[..., None])


@pytest.mark.parametrize("dtype", [np.uint8, np.int16])
def test_the_mean_of_whole_numbers_is_the_nearest_one(dtype):
    values = np.random.default_rng(0).integers(np.iinfo(dtype).min, 256, (30, 30), dtype)
    small = resize(values, (10, 10), Resampling.MEAN).values
    assert small.dtype == dtype
    assert_allclose(small, values.reshape(10, 3, 10, 3).mean((1, 3)), rtol=0, atol=0.5)


@pytest.mark.parametrize(
    ("method", "order", "shape"),
    [
        (Resampling.NEAREST, 0, (37, 11)),
        (Resampling.NEAREST, 0, (1301, 97)),
        (Resampling.LINEAR, 1, (1301, 97)),
    ],
)
def test_resizing_agrees_with_scikit_image(method, order, shape):
    values = noise(701, 23, 2).astype(np.float32)
    expected = transform.resize(values, shape, order, "edge", anti_aliasing=False)
    assert_allclose(resize(values, shape, method).values, expected, atol=1e-6)


def test_smoothing_leaves_no_ripples_of_fine_stripes():
    stripes = np.tile(np.uint8([0, 255]), (40, 100))
    small = resize(stripes, (8, 37), Resampling.SMOOTH).values
    assert_allclose(small[:, 1:-1], 127.5, atol=4)


@pytest.mark.parametrize("method", Resampling)
def test_a_window_is_a_part_of_the_whole(method):
    values = noise(1100, 40, 3).astype(np.float32)
    image = (255 * values).astype(np.uint8) if method is Resampling.SMOOTH else values
    raster = ArrayRaster(image, values[..., 0] > 0.8)
    whole = resize(raster, (800, 30), method)
    part = resize(raster, (800, 30), method, window=Box(100, 5, 700, 20))
    assert_array_equal(part.values, whole.values[100:700, 5:20])
    assert_array_equal(part.valid, whole.valid[100:700, 5:20])
    assert 0.1 < whole.valid.mean() < 0.5
