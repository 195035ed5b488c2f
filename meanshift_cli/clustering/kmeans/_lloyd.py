"""The inner loops of k-means: nearest centers, sums per cluster, and divergences.

Both models score a point x against center j as `intercepts[j] + <slopes[j], x - origin>`, so the
search is a matrix product. It is never stored: sixteen points lie in the lanes, a few centers'
scores build up in registers, and only the best so far is kept.

Indices are cast to unsigned types where that spares the test for a negative one.
"""

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.jit.lanes import WIDTH, load, local, multiply_add, peek, splat, store, where


@kernel
def find_nearest(
    points: Array,
    origin: Array,
    slopes: Array,
    intercepts: Array,
    curvature: float,
    block: Array,
    labels: Array,
    divergences: Array,
    group_size: int,
) -> None:
    """Give each point the center of lowest score. Of equal ones, the first wins.

    Parameters
    ----------
    points : (point, column) array
        The other arrays of floats have the same type.
    origin : (column,) array
    slopes : (center // group_size, column, center % group_size) array
    intercepts : (center,) array
        Infinite for the centers that only fill up the last group.
    curvature : float
    block : (column, 16) array
        Scratch space for x - origin.
    labels : (point,) array of int32
        Output.
    divergences : (point,) array
        Output: the lowest score plus `curvature` |x - origin|².
    group_size : Constant
        The number of centers that are scored at once.
    """
    n_points, n_columns = points.shape
    scores = local(group_size, block.dtype)
    block_labels = local(1, block.dtype)
    block_divergences = local(1, block.dtype)

    for first_point in range(0, n_points, WIDTH):
        # Transpose the next sixteen points into the lanes, and subtract the origin.
        n_lanes = min(WIDTH, n_points - first_point)
        for lane in range(n_lanes):
            row_start = (first_point + lane) * n_columns
            for column in range(n_columns):
                block[np.uint64(column), np.uint64(lane)] = peek(points, row_start + column)
        squared_norms = splat(0, block.dtype)
        for column in range(n_columns):
            x = load(block, column * WIDTH) - peek(origin, column)
            store(block, column * WIDTH, x)
            squared_norms = multiply_add(x, x, squared_norms)

        # Score them against each group of centers. Labels are floats, to match the scores' lanes.
        best_score = splat(np.inf, block.dtype)
        best_label = splat(0, block.dtype)
        next_slope = 0
        for first_center in range(0, len(intercepts), group_size):
            for member in range(group_size):
                intercept = splat(peek(intercepts, first_center + member), block.dtype)
                store(scores, member * WIDTH, intercept)
            for column in range(n_columns):
                x = load(block, column * WIDTH)
                for member in range(group_size):
                    slope = splat(peek(slopes, next_slope + member), block.dtype)
                    score = multiply_add(slope, x, load(scores, member * WIDTH))
                    store(scores, member * WIDTH, score)
                next_slope += group_size
            for member in range(group_size):
                score = load(scores, member * WIDTH)
                is_better = score < best_score
                best_label = where(is_better, first_center + member, best_label)
                best_score = where(is_better, score, best_score)

        # Write out the lanes that hold points.
        store(block_labels, 0, best_label)
        store(block_divergences, 0, best_score + squared_norms * curvature)
        for lane in range(n_lanes):
            labels[first_point + lane] = peek(block_labels, lane)
            divergences[first_point + lane] = peek(block_divergences, lane)


@kernel
def add_to_clusters(
    points: Array, weights: Array, labels: Array, sums: Array, masses: Array
) -> None:
    """Add each point to its cluster's totals.

    Parameters
    ----------
    points : (point, column) array
    weights, labels : (point,) arrays
    sums : (cluster, column) array
        Gains each point times its weight.
    masses : (cluster,) array
        Gains each weight.
    """
    n_points, n_columns = points.shape
    for row in range(n_points):
        label = np.uint32(peek(labels, row))
        weight = peek(weights, row)
        masses[label] += weight
        for column in range(n_columns):
            sums[label, np.uint64(column)] += weight * peek(points, row * n_columns + column)


@kernel
def measure_divergences(
    points: Array, labels: Array, means: Array, shares: Array, curvature: float, out: Array
) -> None:
    """Find K = <m - x, shares + curvature (m - x)>, without the cancellation that scores have.

    Parameters
    ----------
    points : (point, column) array
    labels : (point,) array
        Which mean m each point x is measured from.
    means, shares : (cluster, column) arrays
    curvature : float
    out : (point,) array
    """
    n_points, n_columns = points.shape
    for row in range(n_points):
        mean_start = peek(labels, row) * n_columns
        divergence = 0.0
        for column in range(n_columns):
            gap = peek(means, mean_start + column) - peek(points, row * n_columns + column)
            divergence += gap * (peek(shares, mean_start + column) + curvature * gap)
        out[row] = max(divergence, 0.0)
