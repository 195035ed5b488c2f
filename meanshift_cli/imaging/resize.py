"""The one way to change the size of an image."""

import enum
import math

import numpy as np

from meanshift_cli.imaging._resize import add_to_bins
from meanshift_cli.imaging.box import Box
from meanshift_cli.imaging.raster import ArrayRaster, Pixels, Raster
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import unrolled
from meanshift_cli.jit.workers import SERIAL, Workers

Shape = tuple[int, int]


class Resampling(enum.Enum):
    """How a pixel of the result gets its value. The first two read a block at a time."""

    NEAREST = enum.auto()  # From the pixel under its center. For labels.
    MEAN = enum.auto()  # The mean of the valid pixels that it covers. For shrinking.
    LINEAR = enum.auto()  # Interpolated between four pixels. For enlarging float32.
    SMOOTH = (
        enum.auto()
    )  # Through a Hamming filter, which leaves no ripples. For gray or RGB bytes.


def resize(
    image: Raster | Array,
    shape: Shape,
    method: Resampling,
    *,
    window: Box | None = None,
    workers: Workers = SERIAL,
) -> Pixels:
    """Resample an image to another height and width, in its own type.

    Parameters
    ----------
    image : Raster, or (row, column) or (row, column, band) array
    shape : (height, width)
    method : Resampling
    window : Box, optional
        Return only this part of the result. `NEAREST` then reads only what that needs.
    workers : Workers, optional

    Returns
    -------
    Pixels
        Its values have a band axis, unless `image` is an array without one.

    Examples
    --------
    >>> resize(np.array([[0, 2, 10, 20]]), (1, 2), Resampling.MEAN).values.tolist()
    [[1, 15]]
    >>> resize(np.array([[1, 2]]), (1, 4), Resampling.NEAREST).values.tolist()
    [[1, 1, 2, 2]]
    """
    raster = image if isinstance(image, Raster) else ArrayRaster(image)
    whole = Box(0, 0, *shape)
    window = window or whole
    if shape == raster.shape:
        pixels = raster.read(window)
    elif method is Resampling.NEAREST:
        pixels = _nearest(raster, shape, window, workers)
    elif method is Resampling.MEAN:
        pixels = _mean(raster, shape, workers).part(window.within(whole))
    else:
        pixels = _filtered(raster, shape, method).part(window.within(whole))
    if isinstance(image, np.ndarray) and image.ndim == 2:
        return Pixels(pixels.values[..., 0], pixels.valid)
    return pixels


def shape_of_size(shape: Shape, pixels: float) -> Shape:
    """Scale (height, width) to an area of about `pixels`."""
    height, width = shape
    factor = math.sqrt(pixels / (height * width))
    return max(1, round(height * factor)), max(1, round(width * factor))


def _under_centers(indices: Array, length: int, other_length: int) -> Array:
    """Say which of `other_length` pixels lies under the center of some of `length` pixels."""
    return (2 * indices + 1) * other_length // (2 * length)


def _nearest(raster: Raster, shape: Shape, window: Box, workers: Workers) -> Pixels:
    rows = _under_centers(np.arange(window.top, window.bottom), shape[0], raster.shape[0])
    columns = _under_centers(np.arange(window.left, window.right), shape[1], raster.shape[1])
    values = np.empty((*window.shape, raster.bands), raster.dtype)
    valid = np.ones(window.shape, bool)

    def sample(block: Box) -> None:
        down = slice(*rows.searchsorted([block.top, block.bottom]))
        across = slice(*columns.searchsorted([block.left, block.right]))
        own_rows = rows[down] - block.top
        own_columns = columns[across] - block.left
        found = raster.read(block)
        values[down, across] = found.values.take(own_rows, 0).take(own_columns, 1)
        if found.valid is not None:
            valid[down, across] = found.valid.take(own_rows, 0).take(own_columns, 1)

    needed = Box(int(rows[0]), int(columns[0]), int(rows[-1]) + 1, int(columns[-1]) + 1)
    workers.map(sample, needed.tiles(*raster.block_shape))
    return Pixels(values, None if valid.all() else valid)


def _mean(raster: Raster, shape: Shape, workers: Workers) -> Pixels:
    height, width = raster.shape
    row_bins = _under_centers(np.arange(height), height, shape[0])
    column_bins = _under_centers(np.arange(width), width, shape[1])
    quantities = raster.bands + 1  # The sum of each band, and then the number of pixels.

    def add_up(block: Box) -> tuple[Box, Array]:
        rows = row_bins[block.top : block.bottom]
        columns = column_bins[block.left : block.right]
        bins = Box(rows[0], columns[0], rows[-1] + 1, columns[-1] + 1)
        sums = np.zeros((*bins.shape, quantities))
        values, valid = raster.read(block)
        values = np.ascontiguousarray(values)
        valid = np.empty((0, 0), bool) if valid is None else np.ascontiguousarray(valid)
        bands = unrolled(raster.bands)
        add_to_bins(values, valid, rows - bins.top, columns - bins.left, sums, bands)
        return bins, sums

    totals = np.zeros((*shape, quantities))
    for bins, sums in workers.map(add_up, raster.blocks()):
        totals[bins.top : bins.bottom, bins.left : bins.right] += sums
    counts = totals[..., -1]
    means = totals[..., :-1] / np.maximum(counts, 1)[..., None]
    if raster.dtype.kind != "f":
        means = np.rint(means)
    return Pixels(means.astype(raster.dtype), None if counts.all() else counts > 0)


def _filtered(raster: Raster, shape: Shape, method: Resampling) -> Pixels:
    """Resample through Pillow, which takes RGB bytes whole and anything else band by band."""
    from PIL import Image

    weights = Image.Resampling.BILINEAR if method is Resampling.LINEAR else Image.Resampling.HAMMING
    height, width = shape

    def resample(values: Array) -> Array:
        return np.asarray(Image.fromarray(values).resize((width, height), weights))

    values, valid = raster.read(raster.box)
    if raster.bands == 1:
        values = resample(values[..., 0])[..., None]
    elif raster.bands == 3 and raster.dtype == np.uint8:
        values = resample(values)
    else:
        values = np.dstack([resample(values[..., band]) for band in range(raster.bands)])
    if valid is not None:
        valid = resize(valid, shape, Resampling.NEAREST).values > 0
    return Pixels(values, valid)
