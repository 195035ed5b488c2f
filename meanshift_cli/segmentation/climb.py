"""Give every pixel of a tile its mode, reading as much around it as the climbs need.

Anchors climb first, and `lattices` orders the other pixels. Most of those get their mode from
neighbors, in `_interpolate`, and the rest climb, in `_climb`.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np

from meanshift_cli.imaging.box import Box
from meanshift_cli.imaging.color import band_bound, fill_planes
from meanshift_cli.imaging.raster import Raster
from meanshift_cli.imaging.value_range import ValueRange
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import Constant, unrolled
from meanshift_cli.jit.lanes import WIDTH
from meanshift_cli.jit.workers import Workers
from meanshift_cli.segmentation._climb import climb
from meanshift_cli.segmentation._interpolate import SPAN, interpolate
from meanshift_cli.segmentation.lattices import Lattice, lattices, reach
from meanshift_cli.segmentation.modes import (
    GUIDE,
    NO_DATA,
    NO_GUIDE,
    PENDING,
    ROW_OFFSET,
    UNIT,
    blank_modes,
    count_bands,
    whole_vectors,
)
from meanshift_cli.segmentation.window import Window, make_window

HALO = 2  # Windows' widths read around a tile at first. Few climbs go further.
# A part of a lattice is what one thread does in one call. Its size does not change any mode, and
# is counted in the cells of one window for each pixel.
PARTS_PER_CORE = 4  # If there are free cores to share with.
MIN_PART_CELLS = 2**21  # With fewer, a call would not repay its overhead.
MAX_PART_CELLS = 2**25  # With more, the rows would leave the cache between the two kernels.
MAX_SPACING = 8  # Of anchors. Each halving from it adds two stages in which errors can pass on.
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
    def window(self) -> Window:
        """What follows from the spatial radius."""
        return make_window(self.spatial_radius)

    @property
    def steps_per_pixel(self) -> int:
        """One pixel, as a fixed-point position."""
        return self.window.steps_per_pixel

    @property
    def steps_per_value(self) -> float:
        """One hundredth of the range from black to white, as a fixed-point value."""
        return UNIT / self.range_radius

    @property
    def spacing(self) -> int:
        """The pixels between anchors: the power of two that is nearest to half the radius."""
        exponent = round(math.log2(self.spatial_radius / 2))
        return min(1 << max(exponent, 0), MAX_SPACING)

    @functools.cached_property
    def dtype(self) -> type[np.signedinteger]:
        """Use 16 bits if no difference can wrap around to look small. Both give the same modes."""
        largest = band_bound(self.value_range) * self.steps_per_value
        return np.int16 if largest < FAR_INT16 - 2 * UNIT else np.int32


def find_modes(raster: Raster, box: Box, settings: Climb, workers: Workers) -> tuple[Array, Box]:
    """Find the modes of the pixels in `box`.

    Climbs that leave the halo are redone with a wider one, so a mode does not depend on `box`.

    Returns
    -------
    modes : (row, quantity, column) array
    frame : Box
        What they cover. Its margin around `box` was needed on the way, and is unfinished.
    """
    frame = box.grown(reach(settings.spacing))
    stages = [each.within(frame) for each in lattices(box, raster.box, settings.spacing)]
    halo = HALO * settings.window.side
    planes, read, valid = _read_planes(raster, frame.grown(halo), settings)

    in_image = frame.clipped(raster.box)
    has_data = None if valid is None else valid[in_image.within(read.clipped(raster.box))]
    modes = _pending_modes(frame, in_image, has_data, raster.bands, settings.dtype)

    height, width = box.shape
    workers = workers.part(PROGRESS_SHARE * height * width / raster.size)
    while True:
        top, left = frame.top - read.top, frame.left - read.left
        if not _climb_stages(planes, modes, top, left, stages, settings, workers):
            return modes, frame
        halo *= 2
        planes, read, _ = _read_planes(raster, frame.grown(halo), settings)


def _pending_modes(
    frame: Box, in_image: Box, has_data: Array | None, bands: int, dtype: type[np.signedinteger]
) -> Array:
    """Make the modes of `frame`, in which the image's pixels with data are PENDING."""
    height, width = frame.shape
    modes = blank_modes((height, width + SPAN - WIDTH), bands, dtype)
    rows, columns = in_image.within(frame)
    modes[rows, ROW_OFFSET, columns] = PENDING
    modes[rows, GUIDE, columns] = NO_GUIDE
    if has_data is not None:
        modes[rows, ROW_OFFSET, columns][~has_data] = NO_DATA
    return modes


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
    frame = wanted.clipped(raster.box.grown(settings.window.side // 2))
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


def _climb_stages(
    planes: Array,
    modes: Array,
    top: int,
    left: int,
    stages: list[Lattice],
    settings: Climb,
    workers: Workers,
) -> bool:
    """Give modes to the PENDING pixels of each lattice in turn, until a climb leaves `planes`.

    Returns whether one did. The corner of `modes` lies at (top, left) in `planes`.
    """
    window = settings.window
    if settings.device == "cuda":
        from meanshift_cli.segmentation._climb_cuda import climb_on_gpu

        workers.progress.advance(1)
        return climb_on_gpu(planes, modes, top, left, stages, window)

    bands = unrolled(count_bands(modes))
    side = Constant(window.side) if window.side in UNROLLED_SIDES else window.side
    tables = window.costs, window.budgets, window.fraction_bits, window.position_weight

    def climb_part(part: Lattice) -> int:
        pixels = planes, modes, top, left, *part.bounds, part.neighbors()
        if part.has_neighbors:
            interpolate(*pixels, bands)
        escapes = climb(*pixels, *tables, bands, side)
        workers.progress.advance(part.size / n_pixels)
        return escapes

    cells_per_window = side * whole_vectors(side) * bands
    n_pixels = sum(lattice.size for lattice in stages)
    for lattice in stages:
        parts = _cut_into_parts(lattice, cells_per_window, workers.free_cores())
        escapes = workers.map(climb_part, parts)
        if any(escapes):
            return True
    return False


def _cut_into_parts(lattice: Lattice, cells_per_window: int, free_cores: int) -> list[Lattice]:
    """Cut as coarsely as the cache allows, unless other cores could help."""
    n_parts = PARTS_PER_CORE * (1 + free_cores) if free_cores else 1
    cells = lattice.size * cells_per_window // n_parts
    cells = min(max(cells, MIN_PART_CELLS), MAX_PART_CELLS)
    return lattice.parts(cells // cells_per_window)
