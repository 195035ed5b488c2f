"""The public `modes` function."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from meanshift_cli.clustering.points.bandwidth import choose_bandwidth
from meanshift_cli.clustering.points.climb import absorb_small, partition, path, stray_size
from meanshift_cli.clustering.points.kd_tree import KDTree
from meanshift_cli.clustering.rows import as_rows
from meanshift_cli.errors import MeanshiftError
from meanshift_cli.jit.arrays import Floats, Ints
from meanshift_cli.jit.workers import Workers, thread_pool
from meanshift_cli.params.modes import MAX_COLUMNS, ModesParams


@dataclass(frozen=True)
class Trace:
    """One point's climb."""

    path: Floats  # (steps + 1, columns), starting at the point.
    density: Floats  # At each place on the path.
    neighbors: Ints  # The points in the window there.


@dataclass(frozen=True)
class Modes:
    """Clusters of points. They count from 1, largest first: cluster k has `modes[k - 1]`."""

    labels: Ints
    modes: Floats
    sizes: Ints
    density: Floats  # At each mode.
    bandwidth: float
    min_size: int
    trace: Trace | None


def modes(
    points: ArrayLike,
    *,
    bandwidth: float | None = ModesParams.bandwidth,
    min_size: int | None = ModesParams.min_size,
    trace: int | None = ModesParams.trace,
    seed: int = ModesParams.seed,
    threads: int | None = None,
) -> Modes:
    """Cluster points by the mode of their density that each one climbs to.

    points: (rows, columns) numbers, or one number for each row.
    bandwidth: the window's radius, in the points' units. Default: chosen from the data.
    min_size: smaller clusters join the nearest larger one. Default: chosen from the data.
    trace: a row, counted from 1, whose climb is returned too.
    seed: picks the sample on which the bandwidth of a large table is chosen.
    threads: default, every core. It does not change the result.
    """
    params = ModesParams(bandwidth, min_size, trace, seed)
    with thread_pool(threads) as workers:
        return find_modes(points, params, workers)


def find_modes(points: ArrayLike, params: ModesParams, workers: Workers) -> Modes:
    """Do what `modes` does, on the threads already set up."""
    values = _checked(points)
    if params.trace is not None and params.trace > len(values):
        raise MeanshiftError(f"--trace {params.trace} is past the last row, {len(values)}")
    # Dividing by a power of two is exact, and keeps squared distances within a float's range.
    unit = math.ldexp(0.5, math.frexp(max(values.max(), -values.min()))[1])
    values = values / unit
    bandwidth = params.bandwidth or float(f"{choose_bandwidth(values, params.seed) * unit:.3g}")
    radius = min(max(bandwidth / unit, 1e-140), 1e140)

    tree = KDTree(values)
    found = partition(tree, radius)
    min_size = params.min_size or stray_size(found.sizes)
    found = absorb_small(tree, found, min_size)
    labels, sizes = tree.in_given_order(found.labels), found.sizes
    ranking = np.lexsort((*found.modes.T[::-1], -sizes))

    trace = None
    if params.trace is not None:
        places = path(tree, values[params.trace - 1], radius)
        along = tree.windows(places, radius)
        heights = density(along.heights, values.shape, bandwidth)
        trace = Trace(places * unit, heights, along.counts.astype(np.int64))
    return Modes(
        labels=(np.argsort(ranking) + 1)[labels],
        modes=found.modes[ranking] * unit,
        sizes=sizes[ranking],
        density=density(found.heights[ranking], values.shape, bandwidth),
        bandwidth=float(bandwidth),
        min_size=int(min_size),
        trace=trace,
    )


def density(heights: Floats, shape: tuple[int, ...], bandwidth: float) -> Floats:
    """Turn Σ (1 − |x_i − y|² / h²) into f(y), by the factor (d + 2) / (2 n h^d c_d)."""
    rows, dims = shape
    log_volume = dims * math.log(bandwidth) + dims / 2 * math.log(math.pi)
    log_volume -= math.lgamma(dims / 2 + 1)
    with np.errstate(all="ignore"):  # In hundreds of dimensions it can leave a float's range.
        return np.exp(np.log(heights.clip(0) * (dims + 2) / (2 * rows)) - log_volume)


def _checked(points: ArrayLike) -> Floats:
    values = as_rows(points)
    if values.shape[1] > MAX_COLUMNS:
        raise MeanshiftError(f"{values.shape[1]:,} columns are over the limit of {MAX_COLUMNS:,}")
    finite = np.isfinite(values)
    if not finite.all():
        row, column = divmod(int(finite.argmin()), values.shape[1])
        raise MeanshiftError(f"row {row + 1}, column {column + 1} is {values[row, column]}")
    return values
