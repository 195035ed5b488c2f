"""Put points into the order of a k-d tree."""

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.helpers import helper
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.jit.lanes import WIDTH, local

STACK_VECTORS = 16  # Room for 128 runs. At most one waits for each halving of the points.
AXIS_PROBES = 256  # About this many points of a run choose the axis to cut it on. Tuned.
# Pivots are picked by Park and Miller's "minimal standard" generator, so that all runs agree.
RANDOM_MULTIPLIER = 48271
RANDOM_MODULUS = 2**31 - 1


@kernel
def sort_points(points: Array, order: Array) -> None:
    """Reorder the points so that each aligned run of 16, 32, 64... of them is a k-d cell.

    Parameters
    ----------
    points : (point, axis) array of float64
    order : (point,) array of int64
        It is reordered in the same way.
    """
    stack = local(STACK_VECTORS, np.int64)  # The start and stop of each run that is still to cut.
    stack[0] = 0
    stack[1] = len(points)
    top = 2
    random = 1
    while top:
        top -= 2
        start = int(stack[top])
        stop = int(stack[top + 1])
        if stop - start <= WIDTH:
            continue

        # The lower part is the largest power of two that leaves something for the upper part.
        lower_size = WIDTH
        while 2 * lower_size < stop - start:
            lower_size *= 2
        middle = start + lower_size
        axis = _widest_axis(points, start, stop)

        # Quickselect, until no point before `middle` is higher on this axis than any from it on.
        first = start
        last = stop - 1
        while first < last:
            random = random * RANDOM_MULTIPLIER % RANDOM_MODULUS
            pivot = points[first + random % (last - first + 1), axis]
            boundary = _partition(points, order, first, last, axis, pivot, False)
            if boundary == first:  # The pivot is the least: set aside all that equal it.
                boundary = _partition(points, order, first, last, axis, pivot, True)
                if middle < boundary:
                    break
            if middle < boundary:
                last = boundary - 1
            else:
                first = boundary

        stack[top] = start
        stack[top + 1] = middle
        stack[top + 2] = middle
        stack[top + 3] = stop
        top += 4


@helper
def _widest_axis(points: Array, start: int, stop: int) -> int:
    """Return the axis on which some points of a run spread the most."""
    widest_axis = 0
    widest_extent = 0.0
    for axis in range(points.shape[1]):
        low = points[start, axis]
        high = low
        for row in range(start, stop, 1 + (stop - start) // AXIS_PROBES):
            low = min(low, points[row, axis])
            high = max(high, points[row, axis])
        if high - low > widest_extent:
            widest_axis = axis
            widest_extent = high - low
    return widest_axis


@helper
def _partition(
    points: Array, order: Array, first: int, last: int, axis: int, pivot: float, or_equal: bool
) -> int:
    """Move the points below `pivot` to the front of `first` to `last`, and return where they end.

    Every point is swapped, so that there is no branch to mispredict. Indices are unsigned, which
    spares the test for a negative one.
    """
    end = np.uint64(first)
    for row in range(np.uint64(first), np.uint64(last + 1)):
        value = points[row, axis]
        is_below = (value < pivot) | (or_equal & (value == pivot))
        for column in range(points.shape[1]):
            points[row, column], points[end, column] = points[end, column], points[row, column]
        order[row], order[end] = order[end], order[row]
        end += np.uint64(is_below)
    return int(np.int64(end))
