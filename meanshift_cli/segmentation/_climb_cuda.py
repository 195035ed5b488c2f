"""Modes on a GPU, one thread to a pixel, in the same arithmetic as `_climb`.

A GPU may fuse a product with a sum. Such products are of whole numbers, so they are exact up to a
distance of 32 radii. Fusing can only break a near tie between guides that are further away.
"""

import functools
import math
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import cuda

# By name, because the simulator replaces `cuda` in this module while any thread runs a kernel.
from numba.cuda import stream as new_stream
from numba.cuda import to_device

from meanshift_cli.imaging.box import Box
from meanshift_cli.jit.arrays import Array
from meanshift_cli.segmentation._climb import MAX_STEPS, is_last_step, is_near_path, leaves_planes
from meanshift_cli.segmentation._interpolate_cuda import choose_guide, interpolate_pixel
from meanshift_cli.segmentation.lattices import Lattice, lattices
from meanshift_cli.segmentation.modes import (
    COLUMN_OFFSET,
    FIRST_BAND,
    NO_GUIDE,
    PENDING,
    ROW_OFFSET,
    UNIT,
    blank_modes,
)
from meanshift_cli.segmentation.window import Window, make_window

BLOCK_COLUMNS, BLOCK_ROWS = 32, 4  # Of a block of threads. Each row is one warp.

_leaves_planes = cuda.jit(device=True)(leaves_planes)
_is_last_step = cuda.jit(device=True)(is_last_step)
_is_near_path = cuda.jit(device=True)(is_near_path)
_LAUNCH_LOCK = threading.Lock()  # The first launch compiles, which only one thread may do.


@cuda.jit(device=True)
def _rounded_mean(total: int, count: int) -> int:
    return round(np.float32(total) / np.float32(max(count, 1)))


@cuda.jit(device=True)
def _sum_window(
    planes: Any,
    top: int,
    left: int,
    row_costs: Any,
    column_costs: Any,
    side: int,
    y: Any,
    sums: Any,
) -> int:
    """Count the pixels x in the ball. `sums` gets those of their rows, columns and x - y."""
    bands = len(y) - FIRST_BAND
    count = 0
    for quantity in range(len(y)):
        sums[quantity] = 0
    for down in range(side):
        budget = UNIT * UNIT - np.int32(row_costs[down])
        for across in range(side):
            used = np.int32(column_costs[across])
            if used >= budget:
                continue
            for band in range(bands):
                gap = np.int32(planes[top + down, band, left + across]) - y[FIRST_BAND + band]
                size = min(abs(gap), UNIT)
                used += size * size
            if used >= budget:
                continue
            count += 1
            sums[ROW_OFFSET] += down
            sums[COLUMN_OFFSET] += across
            for band in range(bands):
                gap = np.int32(planes[top + down, band, left + across]) - y[FIRST_BAND + band]
                sums[FIRST_BAND + band] += gap
    return count


@cuda.jit(device=True)
def _has_joined(y: Any, path_start: Any, path_end: Any, position_scale: Any) -> Any:
    """Test whether y is near the path of its guide."""
    length = along = distance = np.float32(0)
    for quantity in range(len(y)):
        path = np.float32(path_end[quantity] - path_start[quantity])
        gone = np.float32(y[quantity] - path_start[quantity])
        if quantity < FIRST_BAND:
            path = np.float32(round(path * position_scale))
            gone = np.float32(round(gone * position_scale))
        length += path * path
        along += path * gone
        distance += gone * gone
    return _is_near_path(length, along, distance)


@functools.cache
def _kernel_for(bands: int) -> Any:
    """Make the kernel for one number of bands, since a local array needs a constant size."""
    quantities = FIRST_BAND + bands

    @cuda.jit
    def find_mode(
        planes: Any,
        modes: Any,
        escaped: Any,
        top: int,
        left: int,
        pixels: tuple[int, int, int, int, int],
        neighbors: Any,
        has_neighbors: bool,
        costs: Any,
        fraction_bits: int,
        position_weight: Any,
        position_scale: Any,
        side: int,
    ) -> None:
        first_row, end_row, first_column, end_column, step = pixels
        nth_column, nth_row = cuda.grid(2)
        row = first_row + nth_row * step
        column = first_column + nth_column * step
        if escaped[0] or row >= end_row or column >= end_column:
            return
        if modes[row, ROW_OFFSET, column] != PENDING:
            return

        guide = NO_GUIDE
        if has_neighbors:
            if interpolate_pixel(planes, modes, top, left, row, column, neighbors):
                return
            guide = choose_guide(planes, modes, top, left, row, column, neighbors)

        # Three points by quantity, whose positions are offsets from this pixel.
        y = cuda.local.array(quantities, np.int32)
        path_start = cuda.local.array(quantities, np.int32)
        path_end = cuda.local.array(quantities, np.int32)
        sums = cuda.local.array(quantities, np.int32)
        guide_row, guide_column = row + neighbors[guide, 0], column + neighbors[guide, 1]
        for quantity in range(quantities):
            path_end[quantity] = modes[guide_row, quantity, guide_column]
        for axis in range(FIRST_BAND):
            y[axis] = 0
            path_start[axis] = neighbors[guide, axis] << fraction_bits
            path_end[axis] += path_start[axis]
        for band in range(bands):
            y[FIRST_BAND + band] = planes[top + row, band, left + column]
            path_start[FIRST_BAND + band] = planes[top + guide_row, band, left + guide_column]

        middle = side // 2 - 1  # The row and column of a window that its center is in.
        fraction_mask = (1 << fraction_bits) - 1
        joined = False
        for n_steps in range(1, MAX_STEPS + 1):
            window_top = top + row + (y[ROW_OFFSET] >> fraction_bits) - middle
            window_left = left + column + (y[COLUMN_OFFSET] >> fraction_bits) - middle
            if _leaves_planes(window_top, window_left, planes.shape[0], planes.shape[2], side):
                escaped[0] = 1
                return
            row_costs = costs[y[ROW_OFFSET] & fraction_mask]
            column_costs = costs[y[COLUMN_OFFSET] & fraction_mask]
            count = _sum_window(
                planes, window_top, window_left, row_costs, column_costs, side, y, sums
            )

            # Step to the mean.
            spatial_step = range_step = 0
            for axis in range(FIRST_BAND):
                in_window = (y[axis] & fraction_mask) + (middle << fraction_bits)
                change = _rounded_mean((sums[axis] << fraction_bits) - in_window * count, count)
                y[axis] += change
                spatial_step += change * change
            for quantity in range(FIRST_BAND, quantities):
                change = _rounded_mean(sums[quantity], count)
                y[quantity] += change
                range_step += change * change
            if _is_last_step(np.float32(spatial_step), np.float32(range_step), position_weight):
                break
            if guide != NO_GUIDE and n_steps < MAX_STEPS:
                joined = _has_joined(y, path_start, path_end, position_scale)
                if joined:
                    break

        for quantity in range(quantities):
            modes[row, quantity, column] = path_end[quantity] if joined else y[quantity]

    return find_mode


def climb_on_gpu(
    planes: Array, modes: Array, top: int, left: int, stages: Sequence[Lattice], window: Window
) -> bool:
    """Find the modes of the PENDING pixels of each lattice, unless a window leaves `planes`.

    Returns
    -------
    bool
        Whether one did.
    """
    stream = new_stream()  # Each calling thread copies on its own.
    gpu_planes = to_device(planes, stream)
    gpu_modes = to_device(modes, stream)
    gpu_costs = to_device(window.costs, stream)
    escaped = np.zeros(1, np.int32)
    gpu_escaped = to_device(escaped, stream)
    for lattice in stages:
        n_across = math.ceil(len(lattice.columns) / BLOCK_COLUMNS)
        n_down = math.ceil(len(lattice.rows) / BLOCK_ROWS)
        with _LAUNCH_LOCK:
            kernel = _kernel_for(planes.shape[1])
            kernel[(n_across, n_down), (BLOCK_COLUMNS, BLOCK_ROWS), stream](
                gpu_planes,
                gpu_modes,
                gpu_escaped,
                top,
                left,
                lattice.bounds,
                to_device(lattice.neighbors(), stream),
                lattice.has_neighbors,
                gpu_costs,
                window.fraction_bits,
                np.float32(window.position_weight),
                np.float32(math.sqrt(window.position_weight)),
                window.side,
            )
    gpu_modes.copy_to_host(modes, stream)
    gpu_escaped.copy_to_host(escaped, stream)
    stream.synchronize()
    return bool(escaped[0])


def probe() -> None:
    """Raise unless a GPU is there and a kernel compiles for it."""
    if not cuda.is_available():
        raise RuntimeError("no CUDA device was found")
    bands = 3  # Photos are the likeliest input, and they can then use this build.
    pixel = Box(0, 0, 1, 1)
    planes = np.zeros((1, bands, 1), np.int16)
    modes = blank_modes(pixel.shape, bands, np.int16)  # Not PENDING, so nothing climbs.
    climb_on_gpu(planes, modes, 0, 0, lattices(pixel, pixel, spacing=1), make_window(1.0))
