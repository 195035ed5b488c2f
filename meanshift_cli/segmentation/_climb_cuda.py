"""The climb on a GPU, one thread to a pixel, in the same arithmetic as `_climb.climb`."""

import functools
import math
import threading
from typing import Any

import numpy as np
from numba import cuda

# By name, because the simulator replaces `cuda` in this module while any thread runs a kernel.
from numba.cuda import stream as new_stream
from numba.cuda import to_device

from meanshift_cli.jit.arrays import Array
from meanshift_cli.segmentation._climb import (
    COLUMN_OFFSET,
    FIRST_BAND,
    MAX_STEPS,
    PENDING,
    ROW_OFFSET,
    UNIT,
    is_last_step,
    leaves_planes,
)

BLOCK_COLUMNS, BLOCK_ROWS = 32, 4  # Of a block of threads. Each row is one warp.

_leaves_planes = cuda.jit(device=True)(leaves_planes)
_is_last_step = cuda.jit(device=True)(is_last_step)
_LAUNCH_LOCK = threading.Lock()  # The first launch compiles, which only one thread may do.


@cuda.jit(device=True)
def _rounded_mean(total: int, count: int) -> int:
    return round(np.float32(total) / np.float32(max(count, 1)))


@functools.cache
def _kernel_for(bands: int) -> Any:
    """Make the kernel for one number of bands, since a local array needs a constant size."""

    @cuda.jit
    def climb_pixel(
        planes: Any,
        modes: Any,
        top: int,
        left: int,
        costs: Any,
        fraction_bits: int,
        position_weight: Any,
        side: int,
    ) -> None:
        column, row = cuda.grid(2)
        if row >= modes.shape[0] or column >= modes.shape[2]:
            return
        if modes[row, ROW_OFFSET, column] != PENDING:
            return
        middle = side // 2 - 1  # The row and column of a window that its center is in.
        fraction_mask = (1 << fraction_bits) - 1
        center = cuda.local.array(bands, np.int32)
        gaps = cuda.local.array(bands, np.int32)
        sums = cuda.local.array(bands, np.int32)
        y = (top + row) << fraction_bits
        x = (left + column) << fraction_bits
        for band in range(bands):
            center[band] = planes[top + row, band, left + column]

        for _ in range(MAX_STEPS):
            window_top = (y >> fraction_bits) - middle
            window_left = (x >> fraction_bits) - middle
            if _leaves_planes(window_top, window_left, planes.shape[0], planes.shape[2], side):
                return

            # Sum the pixels in the ball.
            count = row_sum = column_sum = 0
            for band in range(bands):
                sums[band] = 0
            for down in range(side):
                budget = UNIT * UNIT - np.int32(costs[y & fraction_mask, down])
                for across in range(side):
                    used = np.int32(costs[x & fraction_mask, across])
                    if used >= budget:
                        continue
                    for band in range(bands):
                        value = np.int32(planes[window_top + down, band, window_left + across])
                        gaps[band] = value - center[band]
                        size = min(abs(gaps[band]), UNIT)
                        used += size * size
                    if used < budget:
                        count += 1
                        row_sum += down
                        column_sum += across
                        for band in range(bands):
                            sums[band] += gaps[band]

            # Step to their mean.
            y_in_window = (y & fraction_mask) + (middle << fraction_bits)
            x_in_window = (x & fraction_mask) + (middle << fraction_bits)
            dy = _rounded_mean((row_sum << fraction_bits) - y_in_window * count, count)
            dx = _rounded_mean((column_sum << fraction_bits) - x_in_window * count, count)
            y += dy
            x += dx
            range_step = 0
            for band in range(bands):
                change = _rounded_mean(sums[band], count)
                center[band] += change
                range_step += change * change
            spatial_step = dy * dy + dx * dx
            if _is_last_step(np.float32(spatial_step), np.float32(range_step), position_weight):
                break

        modes[row, ROW_OFFSET, column] = y - ((top + row) << fraction_bits)
        modes[row, COLUMN_OFFSET, column] = x - ((left + column) << fraction_bits)
        for band in range(bands):
            modes[row, FIRST_BAND + band, column] = center[band]

    return climb_pixel


def climb_on_gpu(
    planes: Array,
    modes: Array,
    top: int,
    left: int,
    costs: Array,
    fraction_bits: int,
    position_weight: float,
    side: int,
) -> bool:
    """Find the modes of all PENDING pixels, and tell whether any window left `planes`.

    Parameters
    ----------
    planes, modes, top, left, costs, fraction_bits, position_weight, side
        As for `_climb.climb`.
    """
    height, _, width = modes.shape
    grid = math.ceil(width / BLOCK_COLUMNS), math.ceil(height / BLOCK_ROWS)
    weight = np.float32(position_weight)
    stream = new_stream()  # Each calling thread copies on its own.
    gpu_planes = to_device(planes, stream)
    gpu_modes = to_device(modes, stream)
    gpu_costs = to_device(costs, stream)
    with _LAUNCH_LOCK:
        launch = _kernel_for(planes.shape[1])[grid, (BLOCK_COLUMNS, BLOCK_ROWS), stream]
        launch(gpu_planes, gpu_modes, top, left, gpu_costs, fraction_bits, weight, side)
    gpu_modes.copy_to_host(modes, stream)
    stream.synchronize()
    return bool((modes[:, ROW_OFFSET] == PENDING).any())


def probe() -> None:
    """Raise unless a GPU is there and a kernel compiles for it."""
    if not cuda.is_available():
        raise RuntimeError("no CUDA device was found")
    bands = 3  # Photos are the likeliest input, and they can then use this build.
    planes = np.zeros((1, bands, 1), np.int16)
    modes = np.zeros((1, FIRST_BAND + bands, 1), np.int16)  # Not PENDING, so nothing climbs.
    costs = np.zeros((1, 1), np.int16)
    climb_on_gpu(planes, modes, 0, 0, costs, fraction_bits=0, position_weight=1.0, side=2)
