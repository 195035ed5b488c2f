"""Climb from every pixel of a tile, reading as much around it as the climbs need.

`_climb` has the method, and the layout of `planes` and `modes`.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from meanshift_cli.imaging.box import Box
from meanshift_cli.imaging.color import band_bound, fill_planes
from meanshift_cli.imaging.raster import Raster
from meanshift_cli.imaging.value_range import ValueRange
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import Constant, unrolled
from meanshift_cli.jit.lanes import WIDTH
from meanshift_cli.jit.workers import Workers, spans
from meanshift_cli.segmentation._climb import (
    FIRST_BAND,
    NO_DATA,
    PENDING,
    ROW_OFFSET,
    UNIT,
    climb,
    first_steps,
    is_unfinished,
)

HALO = 4  # Windows' widths read around a tile at first. Few climbs go further.
CELLS_PER_CALL = 2**25  # Window cells in one kernel call's first steps: some 10 ms of work.
UNROLLED_SIDES = (14, 16)  # The windows of the two default radii get builds of their own.
PROGRESS_SHARE = 0.9  # How much of an image's progress the climb counts for.
# What no-data holds in planes of each type: far from any value, even if a difference wraps around.
FAR_INT16 = 2**15 - 1
FAR_INT32 = 2**30


@dataclass(frozen=True)
class Climb:
    """The settings of a climb, and the fixed-point units that follow from them.

    Attributes
    ----------
    spatial_radius : float
        In pixels.
    range_radius : float
        Where black to white is 100.
    value_range : ValueRange
    device : {"cpu", "cuda"}
    """

    spatial_radius: float
    range_radius: float
    value_range: ValueRange
    device: str = "cpu"

    @property
    def fraction_bits(self) -> int:
        """The bits of a position below one pixel: enough for 128 to 255 steps to the radius."""
        return max(0, math.ceil(math.log2(UNIT / self.spatial_radius)))

    @property
    def steps_per_pixel(self) -> int:
        """One pixel, as a fixed-point position."""
        return 1 << self.fraction_bits

    @property
    def steps_per_value(self) -> float:
        """One hundredth of the range from black to white, as a fixed-point value."""
        return UNIT / self.range_radius

    @property
    def window_side(self) -> int:
        """The width in pixels of a square that holds the disc, wherever its center falls."""
        return 2 * math.ceil(self.spatial_radius)

    def position_weight(self, radius: float) -> float:
        """Return the factor that takes a squared distance to units where `radius` is UNIT."""
        return (UNIT / (radius * self.steps_per_pixel)) ** 2

    @functools.cached_property
    def dtype(self) -> type[np.signedinteger]:
        """Use 16 bits if no difference can wrap around to look small. Both give the same modes."""
        largest = band_bound(self.value_range) * self.steps_per_value
        return np.int16 if largest < FAR_INT16 - 2 * UNIT else np.int32


def blank_modes(shape: tuple[int, int], bands: int, dtype: type[np.signedinteger]) -> Array:
    """Make room for the modes of (height, width) pixels, and spare columns. All are NO_DATA."""
    height, width = shape
    modes = np.empty((height, FIRST_BAND + bands, _whole_vectors(width) + WIDTH), dtype)
    modes[:, ROW_OFFSET] = NO_DATA
    return modes


def count_bands(modes: Array) -> int:
    """Return the number of bands that `modes` were found in."""
    return int(modes.shape[1]) - FIRST_BAND


def copy_modes(modes: Array, frame: Box, box: Box) -> Array:
    """Return a copy of the part in `box` of the modes of `frame`."""
    rows, columns = box.within(frame)
    copy = blank_modes(box.shape, count_bands(modes), modes.dtype.type)
    copy[..., : box.shape[1]] = modes[rows, :, columns]
    return copy


def find_modes(raster: Raster, box: Box, settings: Climb, workers: Workers) -> Array:
    """Return the (row, quantity, column) modes of the pixels in `box`.

    Climbs that leave the halo are redone with a wider one, so a mode does not depend on `box`.
    """
    height, width = box.shape
    halo = HALO * settings.window_side
    planes, frame, valid = _read_planes(raster, box.grown(halo), settings)

    modes = blank_modes(box.shape, raster.bands, settings.dtype)
    row_offsets = modes[:, ROW_OFFSET, :width]
    row_offsets[...] = PENDING
    if valid is not None:
        has_data = valid[box.within(frame.clipped(raster.box))]
        row_offsets[~has_data] = NO_DATA

    share = PROGRESS_SHARE * (height * width / raster.size)
    escaped = _climb_rows(planes, frame, modes, box, range(height), settings, workers.part(share))
    while escaped:
        halo *= 2
        unfinished = _bounding_box(is_unfinished(row_offsets), box)
        planes, frame, _ = _read_planes(raster, unfinished.grown(halo), settings)
        rows = range(unfinished.top - box.top, unfinished.bottom - box.top)
        escaped = _climb_rows(planes, frame, modes, box, rows, settings, workers.part(0))
    return modes


def _bounding_box(mask: Array, box: Box) -> Box:
    """Return the least part of `box` that holds all that is marked in its `mask`."""
    rows, columns = np.nonzero(mask)
    return Box(
        top=box.top + int(rows.min()),
        left=box.left + int(columns.min()),
        bottom=box.top + int(rows.max()) + 1,
        right=box.left + int(columns.max()) + 1,
    )


def _read_planes(raster: Raster, wanted: Box, settings: Climb) -> tuple[Array, Box, Array | None]:
    """Read pixels in fixed point, with a border of no-data where `wanted` passes the image's edge.

    Returns
    -------
    planes : (row, band, column) array
    frame : Box
        What they cover. No window reaches further beyond the image than half its side.
    valid : (row, column) bool array or None
        For the part of the frame that is in the image.
    """
    in_image = wanted.clipped(raster.box)
    frame = wanted.clipped(raster.box.grown(settings.window_side // 2))
    values, valid = raster.read(in_image)

    height, width = frame.shape
    planes = np.empty((height, raster.bands, width + WIDTH), settings.dtype)
    rows, columns = in_image.within(frame)
    unit = settings.steps_per_value
    fill_planes(values, settings.value_range, unit, planes, rows.start, columns.start)

    far = FAR_INT16 if settings.dtype is np.int16 else FAR_INT32
    planes[: rows.start] = far
    planes[rows.stop :] = far
    planes[..., : columns.start] = far
    planes[..., columns.stop :] = far
    if valid is not None:
        planes[rows, 0, columns][~valid] = far  # One band is enough to keep it out of any ball.
    return planes, frame, valid


def _climb_rows(
    planes: Array,
    frame: Box,
    modes: Array,
    box: Box,
    rows: range,
    settings: Climb,
    workers: Workers,
) -> bool:
    """Climb in some `rows` of the `modes` of `box`. Tell whether any climb left the `frame`."""
    top = box.top - frame.top
    left = box.left - frame.left
    side = settings.window_side
    fraction_bits = settings.fraction_bits
    position_weight = settings.position_weight(settings.spatial_radius)
    costs, budgets = _window_tables(settings.spatial_radius, side, settings.steps_per_pixel)
    if settings.device == "cuda":
        from meanshift_cli.segmentation._climb_cuda import climb_on_gpu

        workers.progress.advance(1)
        return climb_on_gpu(planes, modes, top, left, costs, fraction_bits, position_weight, side)

    bands = count_bands(modes)

    def run(kernel: Callable[..., Any], span: range) -> Any:
        return kernel(
            planes,
            modes,
            top,
            left,
            span.start,
            span.stop,
            costs,
            budgets,
            fraction_bits,
            position_weight,
            unrolled(bands),
            Constant(side) if side in UNROLLED_SIDES else side,
        )

    def climb_span(span: slice) -> int:
        if side <= WIDTH:
            run(first_steps, rows[span])
        escapes: int = run(climb, rows[span])
        workers.progress.advance(len(rows[span]) / len(modes))
        return escapes

    cells_per_row = modes.shape[2] * side * _whole_vectors(side) * bands
    rows_per_call = max(1, CELLS_PER_CALL // cells_per_row)
    return any(workers.map(climb_span, spans(len(rows), rows_per_call)))


@functools.lru_cache(8)
def _window_tables(radius: float, side: int, steps_per_pixel: int) -> tuple[Array, Array]:
    """Return the `costs` and `budgets` that `_climb.climb` takes."""
    fractions = np.arange(steps_per_pixel)[:, None] / steps_per_pixel
    centers = fractions + side // 2 - 1
    distances = (np.arange(_whole_vectors(side)) - centers) * (UNIT / radius)
    costs = np.rint(distances**2).clip(max=UNIT**2).astype(np.int16)
    budgets = np.repeat(UNIT**2 - costs[..., None], WIDTH, axis=2)
    costs.setflags(write=False)
    budgets.setflags(write=False)
    return costs, budgets


def _whole_vectors(length: int) -> int:
    """Round a length up to a multiple of WIDTH."""
    return math.ceil(length / WIDTH) * WIDTH
