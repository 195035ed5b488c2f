"""What `modes` returns."""

from dataclasses import dataclass

from meanshift_cli.jit.arrays import Floats, Ints


@dataclass(frozen=True)
class Trace:
    """One point's exact climb to its mode.

    Attributes
    ----------
    path : (steps + 1, column) array
        Each place on the way, starting at the point itself.
    density : (steps + 1,) array
        The Epanechnikov density at each place. It never falls.
    neighbors : (steps + 1,) array of int
        The number of points in the window at each place.

    Examples
    --------
    >>> from meanshift_cli import modes
    >>> trace = modes([0, 1, 2, 2, 3], bandwidth=1.6, trace=1).trace
    >>> trace.path.ravel().tolist()
    [0.0, 0.5, 1.25]
    >>> trace.neighbors.tolist()
    [2, 4, 4]
    """

    path: Floats
    density: Floats
    neighbors: Ints


@dataclass(frozen=True)
class Modes:
    """The result of `modes`. It shares no memory with the points, and can be pickled.

    Attributes
    ----------
    labels : (row,) array of int
        Each point's cluster. Clusters count from 1, the largest first.
    modes : (cluster, column) array
        Where the density peaks. Cluster k has `modes[k - 1]`.
    sizes : (cluster,) array of int
        The number of points in each cluster.
    density : (cluster,) array
        The Epanechnikov density at each mode.
    bandwidth : float
        As given or chosen. Passing it back gives the same result.
    min_size : int
        As given or chosen.
    trace : Trace or None
        The climb that was asked for, if any.

    Examples
    --------
    >>> from meanshift_cli import modes
    >>> found = modes([10, 11, 0, 1, 2], bandwidth=3)
    >>> found.labels.tolist()
    [2, 2, 1, 1, 1]
    >>> found.modes.tolist()
    [[1.0], [10.5]]
    >>> found.sizes.tolist()
    [3, 2]
    """

    labels: Ints
    modes: Floats
    sizes: Ints
    density: Floats
    bandwidth: float
    min_size: int
    trace: Trace | None
