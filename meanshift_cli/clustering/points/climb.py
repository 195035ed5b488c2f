"""Climb the Epanechnikov density of some points by mean shift.

With n points x_i in d dimensions, S(y) those closer than the bandwidth h to a place y, and c_d the
volume of the unit ball (Comaniciu and Meer, 2002; Derpanis, 2006):

    height(y) = Σ over S(y) of 1 − |x_i − y|² / h²
    f(y)      = height(y) (d + 2) / (2 n h^d c_d)        the density
    M(y)      = mean of S(y) − y                         one step, which never lowers f
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from meanshift_cli.clustering.points._climb import share_paths
from meanshift_cli.clustering.points.kd_tree import KDTree
from meanshift_cli.jit.arrays import Floats, Ints
from meanshift_cli.jit.workers import Workers
from meanshift_cli.segmentation._union_find import flatten

TOLERANCE = 1e-3  # A climb ends with a step shorter than this, in bandwidths.
MAX_STEPS = 1000  # A safeguard: with a flat window, every climb ends by itself.

# Places within one cell of a grid count as the same. These are its diagonal, in bandwidths.
EXACT_CELL = 1e-9  # It forgives only rounding.
COARSE_CELL = 1 / 32  # Tuned.

# The hash table of cells that have been visited. Both sizes are tuned.
SLOTS_PER_CLIMBER = 8
MAX_SLOT_BITS = 21
EMPTY_SLOT = -1  # No hash is negative.
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio: Fibonacci hashing.
HALF_WORD = np.uint64(32)


def density(heights: Floats, shape: tuple[int, ...], bandwidth: float) -> Floats:
    """Turn heights into f(y), for points of the given (n, d) shape."""
    n, d = shape
    # The window's volume is h^d c_d, with c_d = π^(d/2) / Γ(d/2 + 1).
    log_volume = d * math.log(bandwidth) + d / 2 * math.log(math.pi) - math.lgamma(d / 2 + 1)
    with np.errstate(all="ignore"):  # In hundreds of dimensions it can leave a float's range.
        mass = heights.clip(0) * (d + 2) / (2 * n)
        return np.exp(np.log(mass) - log_volume)


def climb_together(
    mean_shift: Callable[[Floats], Floats],
    starts: Floats,
    bandwidth: float,
    cell: float,
    max_steps: int,
) -> tuple[Ints, Floats]:
    """Climb from many places in step. One that enters a cell where another has been follows it.

    Parameters
    ----------
    mean_shift : callable
        Returns M(y) for (place, axis) places y.
    starts : (climber, axis) array
    bandwidth : float
    cell : float
        The diagonal of a cell, in bandwidths.
    max_steps : int

    Returns
    -------
    end_of_climber : (climber,) array
        Which of the ends each one reaches.
    ends : (end, axis) array
    """
    n_climbers, dims = starts.shape
    cell_side = cell * bandwidth / math.sqrt(dims)
    slot_bits = min((SLOTS_PER_CLIMBER * n_climbers).bit_length(), MAX_SLOT_BITS)
    seen_cells = np.full(2**slot_bits, EMPTY_SLOT)
    first_visitors = np.empty(2**slot_bits, np.int64)

    leaders = np.arange(n_climbers)
    ends = np.empty_like(starts)
    climbers = np.arange(n_climbers)  # Those that are still on their own way,
    places = starts  # and where they are. `take` and `compress` pick rows faster than an index.
    for step in range(1, max_steps + 1):
        share_paths(climbers, _hash_cells(places, cell_side), seen_cells, first_visitors, leaders)
        leading = np.flatnonzero(leaders[climbers] == climbers)
        climbers = climbers[leading]
        places = places.take(leading, axis=0)

        shifts = mean_shift(places)
        places += shifts

        has_arrived = _is_last_step(shifts, bandwidth) | (step == max_steps)
        ends[climbers[has_arrived]] = places.compress(has_arrived, axis=0)
        climbers = climbers[~has_arrived]
        places = places.compress(~has_arrived, axis=0)
        if not len(climbers):
            break

    flatten(leaders)
    is_leader = leaders == np.arange(n_climbers)
    end_of_leader = np.cumsum(is_leader) - 1
    return end_of_leader[leaders], ends[is_leader]


def climb_path(tree: KDTree, start: Floats, bandwidth: float, workers: Workers) -> Floats:
    """Return every place on one climb as (step, axis), from its start to its end."""
    places = [start]
    for _ in range(MAX_STEPS):
        place = places[-1]
        shifts = tree.window_sums(place[None], bandwidth, workers).shifts
        has_moved = np.abs(shifts).max() > EXACT_CELL * bandwidth
        if has_moved:
            places.append(place + shifts[0])
        if _is_last_step(shifts, bandwidth)[0]:
            break
    return np.array(places)


def squared_lengths(vectors: Floats) -> Floats:
    """Return |v|² for each row v."""
    return np.einsum("ij,ij->i", vectors, vectors)


def _is_last_step(shifts: Floats, bandwidth: float) -> NDArray[np.bool_]:
    return squared_lengths(shifts) < (TOLERANCE * bandwidth) ** 2


def _hash_cells(places: Floats, cell_side: float) -> Ints:
    """Return 63 bits for each place, which tell the cells of a grid apart."""
    hashes = np.zeros(len(places), np.uint64)
    for coordinates in places.T:
        # A cell's index may be too large for an integer, so the bits of the float are used.
        hashes ^= np.rint(coordinates / cell_side).view(np.uint64)
        for _ in range(2):  # A product mixes bits upward only, and the shift brings them down.
            hashes ^= hashes >> HALF_WORD
            hashes *= HASH_MULTIPLIER
    hashes ^= hashes >> HALF_WORD
    return (hashes >> np.uint64(1)).view(np.int64)
