"""The public `modes` function."""

import math

import numpy as np
from numpy.typing import ArrayLike

from meanshift_cli.clustering.points.bandwidth import choose_bandwidth
from meanshift_cli.clustering.points.basins import (
    Basins,
    absorb_small,
    default_min_size,
    find_basins,
)
from meanshift_cli.clustering.points.climb import climb_path, density
from meanshift_cli.clustering.points.kd_tree import KDTree
from meanshift_cli.clustering.points.results import Modes, Trace
from meanshift_cli.clustering.rows import as_rows
from meanshift_cli.errors import MeanshiftError
from meanshift_cli.jit.arrays import Floats, Ints
from meanshift_cli.jit.workers import Workers, thread_pool
from meanshift_cli.params.modes import MAX_COLUMNS, ModesParams

BANDWIDTH_DIGITS = 3  # A chosen bandwidth is rounded, so that it can be typed back in.
# For the bandwidth of scaled points. Its square must stay within a float's range of 1e±308.
MIN_SCALED_BANDWIDTH = 1e-140
MAX_SCALED_BANDWIDTH = 1e140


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

    This is mean shift [1]_ [2]_: each point moves to the mean of the points within `bandwidth` of
    it, until it stops. The number of clusters is not given.

    Parameters
    ----------
    points : array_like
        (row, column) finite numbers, or one number for each row. Distance is Euclidean, so the
        columns need comparable units. There may be up to 1,024 of them.
    bandwidth : float, optional
        The window's radius, in the points' units. By default it is chosen from the data.
    min_size : int, optional
        A smaller cluster joins the larger one that has the point nearest its mode. The default is
        the cube root of the number of rows, but at most a tenth of the median point's cluster.
        1 keeps every mode.
    trace : int, optional
        A row, counted from 1, whose climb is returned too.
    seed : int, optional
        Picks the sample on which the bandwidth of a large table is chosen.
    threads : int, optional
        By default, one for each core. It does not change the result.

    Returns
    -------
    Modes
        Its `labels` count from 1, the largest cluster first.

    Raises
    ------
    MeanshiftError
        If `points` is not a table of finite numbers, or a setting is out of range.

    References
    ----------
    .. [1] D. Comaniciu and P. Meer, "Mean shift: a robust approach toward feature space analysis",
       IEEE Transactions on Pattern Analysis and Machine Intelligence 24(5), 2002.
    .. [2] K. G. Derpanis, "Mean Shift: Construction and Convergence Proof", 2006.

    Examples
    --------
    >>> modes([[0, 0], [0, 1], [1, 0], [9, 9], [9, 8]], bandwidth=2).labels.tolist()
    [1, 1, 1, 2, 2]

    Without a bandwidth:

    >>> noise = np.random.default_rng(0).normal(size=(300, 2))
    >>> points = noise + np.repeat([[0, 0], [10, 0]], [200, 100], axis=0)
    >>> modes(points).sizes.tolist()
    [200, 100]
    """
    params = ModesParams(bandwidth=bandwidth, min_size=min_size, trace=trace, seed=seed)
    with thread_pool(threads) as workers:
        return find_modes(points, params, workers)


def find_modes(points: ArrayLike, params: ModesParams, workers: Workers) -> Modes:
    """Do what `modes` does, on the threads already set up. Its progress counts up to 1."""
    values = _checked(points)
    if params.trace is not None and params.trace > len(values):
        raise MeanshiftError(f"--trace {params.trace} is past the last row, {len(values)}")

    # `values` and `radius` are in this unit from here on, and `bandwidth` in the caller's.
    unit = _unit(values)
    values = values / unit
    bandwidth = params.bandwidth
    if not bandwidth:
        chosen = choose_bandwidth(values, params.seed, workers) * unit
        bandwidth = float(f"{chosen:.{BANDWIDTH_DIGITS}g}")
    radius = min(max(bandwidth / unit, MIN_SCALED_BANDWIDTH), MAX_SCALED_BANDWIDTH)

    tree = KDTree(values)
    basins = find_basins(tree, radius, workers)
    min_size = params.min_size or default_min_size(basins.sizes)
    basins = absorb_small(tree, basins, min_size, workers)

    trace = None
    if params.trace is not None:
        path = climb_path(tree, values[params.trace - 1], radius, workers)
        windows = tree.window_sums(path, radius, workers)
        trace = Trace(
            path=path * unit,
            density=density(windows.heights, values.shape, bandwidth),
            neighbors=windows.counts.astype(np.int64),
        )

    order = _largest_first(basins)
    numbers = np.argsort(order) + 1
    return Modes(
        labels=numbers[tree.in_given_order(basins.labels)],
        modes=basins.modes[order] * unit,
        sizes=basins.sizes[order],
        density=density(basins.heights[order], values.shape, bandwidth),
        bandwidth=float(bandwidth),
        min_size=int(min_size),
        trace=trace,
    )


def _checked(points: ArrayLike) -> Floats:
    values = as_rows(points)
    n_columns = values.shape[1]
    if n_columns > MAX_COLUMNS:
        raise MeanshiftError(f"{n_columns:,} columns are over the limit of {MAX_COLUMNS:,}")
    is_finite = np.isfinite(values)
    if not is_finite.all():
        row, column = divmod(int(is_finite.argmin()), n_columns)
        raise MeanshiftError(f"row {row + 1}, column {column + 1} is {values[row, column]}")
    return values


def _unit(values: Floats) -> float:
    """Return the power of two at or below the largest magnitude.

    Dividing by it is exact, and keeps squared distances within a float's range.
    """
    largest = max(values.max(), -values.min())
    _, exponent = math.frexp(largest)
    return math.ldexp(0.5, exponent)


def _largest_first(basins: Basins) -> Ints:
    """Order clusters by size, and those of one size by their modes' columns from the first on."""
    keys = [-basins.sizes, *basins.modes.T]
    return np.lexsort(keys[::-1])  # Its last key counts most.
