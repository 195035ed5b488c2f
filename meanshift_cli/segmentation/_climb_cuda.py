"""The climb on a GPU, one thread to a pixel, in the same arithmetic as `climb`."""

import functools
import threading
from typing import Any

import numpy as np
from numba import cuda

# By name, because the simulator replaces `cuda` in this module while any thread runs a kernel.
from numba.cuda import stream as new_stream
from numba.cuda import to_device

from meanshift_cli.jit.arrays import Array
from meanshift_cli.segmentation import _climb as climb
from meanshift_cli.segmentation._climb import MAX_STEPS, PENDING, UNIT

THREADS = (32, 4)  # Columns and rows of a block.
_leaves = cuda.jit(device=True)(climb.leaves)
_is_last_step = cuda.jit(device=True)(climb.is_last_step)
_launching = threading.Lock()


@cuda.jit(device=True)
def _mean(total: int, n: int) -> int:
    return round(np.float32(total) / np.float32(max(n, 1)))


@functools.cache
def _kernel(bands: int) -> Any:
    @cuda.jit
    def climb_pixels(
        planes: Any, modes: Any, top: int, left: int, costs: Any, shift: int, pitch: Any, side: int
    ) -> None:
        column, row = cuda.grid(2)
        if row >= modes.shape[0] or column >= modes.shape[2] or modes[row, 0, column] != PENDING:
            return
        center, gaps = cuda.local.array(bands, np.int32), cuda.local.array(bands, np.int32)
        sums = cuda.local.array(bands, np.int32)
        y, x = (top + row) << shift, (left + column) << shift
        back, fraction = side // 2 - 1, (1 << shift) - 1
        for band in range(bands):
            center[band] = planes[top + row, band, left + column]
        for _ in range(MAX_STEPS):
            y0, x0 = (y >> shift) - back, (x >> shift) - back
            if _leaves(y0, x0, planes.shape[0], planes.shape[2], side):
                return
            n = rows = columns = 0
            for band in range(bands):
                sums[band] = 0
            for i in range(side):
                budget = UNIT * UNIT - np.int32(costs[y & fraction, i])
                for j in range(side):
                    used = np.int32(costs[x & fraction, j])
                    if used >= budget:
                        continue
                    for band in range(bands):
                        gaps[band] = np.int32(planes[y0 + i, band, x0 + j]) - center[band]
                        size = min(abs(gaps[band]), UNIT)
                        used += size * size
                    if used < budget:
                        n, rows, columns = n + 1, rows + i, columns + j
                        for band in range(bands):
                            sums[band] += gaps[band]
            dy = _mean((rows << shift) - ((y & fraction) + (back << shift)) * n, n)
            dx = _mean((columns << shift) - ((x & fraction) + (back << shift)) * n, n)
            y, x, shifted = y + dy, x + dx, 0
            for band in range(bands):
                change = _mean(sums[band], n)
                center[band] += change
                shifted += change * change
            if _is_last_step(np.float32(dy * dy + dx * dx), np.float32(shifted), pitch):
                break
        modes[row, 0, column] = y - ((top + row) << shift)
        modes[row, 1, column] = x - ((left + column) << shift)
        for band in range(bands):
            modes[row, 2 + band, column] = center[band]

    return climb_pixels


def climb_on_gpu(
    planes: Array,
    modes: Array,
    top: int,
    left: int,
    costs: Array,
    shift: int,
    pitch: float,
    side: int,
) -> int:
    """Do what `climb.climb` does, for all rows. Each calling thread copies on its own stream."""
    stream = new_stream()
    bands, found, table = (to_device(array, stream) for array in (planes, modes, costs))
    blocks = -(-modes.shape[2] // THREADS[0]), -(-len(modes) // THREADS[1])
    with _launching:  # The first launch compiles.
        launch = _kernel(planes.shape[1])[blocks, THREADS, stream]
        launch(bands, found, top, left, table, shift, np.float32(pitch), side)
    found.copy_to_host(modes, stream)
    stream.synchronize()
    return int((modes[:, 0] == PENDING).any())


def probe() -> None:
    """Raise unless a GPU is there and a kernel compiles for it."""
    if not cuda.is_available():
        raise RuntimeError("no CUDA device was found")
    nothing = np.zeros((1, 3, 1), np.int16)
    climb_on_gpu(nothing, np.zeros((1, 5, 1), np.int16), 0, 0, nothing[0], 0, 1.0, 2)
