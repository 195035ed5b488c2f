"""Climb from every pixel of a tile, reading as much around it as the climbs need."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from meanshift_cli.imaging.color import farthest, fill_planes
from meanshift_cli.imaging.raster import Box, Raster
from meanshift_cli.imaging.value_range import ValueRange
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import Constant, unrolled
from meanshift_cli.jit.lanes import WIDTH
from meanshift_cli.jit.workers import SERIAL, Workers, spans
from meanshift_cli.segmentation._climb import NO_DATA, PENDING, UNIT, climb, first_steps, unfinished

HALO = 4  # Windows' widths read around a tile at first. Few climbs go further.
CELLS_PER_CALL = 2**25  # Window cells in one kernel call's first steps: some 10 ms of work.


@dataclass(frozen=True)
class Climb:
    """The settings of a climb, and the fixed-point units that follow from them."""

    spatial_radius: float
    range_radius: float
    value_range: ValueRange
    device: str = "cpu"

    @property
    def shift(self) -> int:
        """Positions have 2**shift steps to a pixel, which is 128 to 255 to the radius."""
        return max(0, math.ceil(math.log2(UNIT / self.spatial_radius)))

    @property
    def side(self) -> int:
        return 2 * math.ceil(self.spatial_radius)

    @property
    def unit(self) -> float:
        """Fixed-point steps to one hundredth of the range from black to white."""
        return UNIT / self.range_radius

    def pitch(self, radius: float) -> float:
        """Convert a squared distance between positions to units where `radius` is UNIT."""
        return (UNIT / (radius * 2**self.shift)) ** 2

    @functools.cached_property
    def dtype(self) -> type[np.signedinteger]:
        """Use 16 bits if no difference can wrap around to look small. Both give the same modes."""
        return np.int16 if farthest(self.value_range) * self.unit < 32767 - 2 * UNIT else np.int32


def blank_modes(box: Box, bands: int, dtype: type[np.signedinteger]) -> Array:
    """Make room for modes as `kernels.climb` lays them out, with spare columns. All are NO_DATA."""
    modes = np.empty((box.shape[0], 2 + bands, _round_up(box.shape[1]) + WIDTH), dtype)
    modes[:, 0] = NO_DATA
    return modes


def copy_modes(modes: Array, frame: Box, box: Box) -> Array:
    """Return a copy of the part in `box` of the modes of `frame`."""
    rows, columns = box.within(frame)
    copy = blank_modes(box, modes.shape[1] - 2, modes.dtype.type)
    copy[..., : box.shape[1]] = modes[rows, :, columns]
    return copy


def find_modes(raster: Raster, box: Box, settings: Climb, workers: Workers = SERIAL) -> Array:
    """Return the modes of the pixels in `box`."""
    height, width = box.shape
    modes = blank_modes(box, raster.bands, settings.dtype)
    modes[:, 0, :width] = PENDING
    todo, halo, share = box, HALO * settings.side, height * width / raster.size
    while True:
        planes, frame, valid = _read_planes(raster, todo.grown(halo), settings)
        if valid is not None and todo is box:
            modes[:, 0, :width][~valid[box.within(frame.clipped(raster.box))]] = NO_DATA
        corner = box.top - frame.top, box.left - frame.left
        rows = todo.within(box)[0]
        if not _climb_rows(
            planes, modes, corner, rows, settings, workers.part(0.9 * share * (todo is box))
        ):
            return modes
        down, across = np.nonzero(unfinished(modes[:, 0]))
        top, left = box.top + int(down.min()), box.left + int(across.min())
        todo = Box(top, left, box.top + int(down.max()) + 1, box.left + int(across.max()) + 1)
        halo *= 2


def _read_planes(raster: Raster, wanted: Box, settings: Climb) -> tuple[Array, Box, Array | None]:
    """Return bands for the window, with a border of no-data where it passes the image's edge."""
    known = wanted.clipped(raster.box)
    frame = wanted.clipped(raster.box.grown(settings.side // 2))
    values, valid = raster.read(known)
    planes = np.empty((frame.shape[0], raster.bands, frame.shape[1] + WIDTH), settings.dtype)
    rows, columns = known.within(frame)
    fill_planes(values, settings.value_range, settings.unit, planes, rows.start, columns.start)
    far = 32767 if settings.dtype is np.int16 else 2**30
    planes[: rows.start], planes[rows.stop :] = far, far
    planes[..., : columns.start], planes[..., columns.stop :] = far, far
    if valid is not None:
        planes[rows, 0, columns][~valid] = far
    return planes, frame, valid


def _climb_rows(
    planes: Array,
    modes: Array,
    corner: tuple[int, int],
    rows: slice,
    settings: Climb,
    workers: Workers,
) -> int:
    costs, budgets = _window_tables(settings.spatial_radius, settings.side, settings.shift)
    pitch, bands, side = settings.pitch(settings.spatial_radius), planes.shape[1], settings.side
    if settings.device == "cuda":
        from meanshift_cli.segmentation._climb_cuda import climb_on_gpu

        workers.progress.advance(1)
        return climb_on_gpu(planes, modes, *corner, costs, settings.shift, pitch, side)
    constants = unrolled(bands), Constant(side) if 12 < side <= WIDTH else side

    def climb_span(span: slice) -> int:
        ends = rows.start + span.start, rows.start + span.stop
        arguments = planes, modes, *corner, *ends, costs, budgets, settings.shift, pitch, *constants
        if side <= WIDTH:
            first_steps(*arguments)
        escaped = climb(*arguments)
        workers.progress.advance((span.stop - span.start) / len(modes))
        return escaped

    at_once = CELLS_PER_CALL // (modes.shape[2] * side * _round_up(side) * bands)
    return sum(workers.map(climb_span, spans(rows.stop - rows.start, max(1, at_once))))


@functools.lru_cache(8)
def _window_tables(radius: float, side: int, shift: int) -> tuple[Array, Array]:
    centers = np.arange(2**shift)[:, None] / 2**shift + side // 2 - 1
    offsets = (np.arange(_round_up(side)) - centers) * (UNIT / radius)
    costs = np.rint(offsets**2).clip(max=UNIT**2).astype(np.int16)
    return costs, np.repeat(UNIT**2 - costs[..., None], WIDTH, axis=2)


def _round_up(length: int) -> int:
    return -(-length // WIDTH) * WIDTH
