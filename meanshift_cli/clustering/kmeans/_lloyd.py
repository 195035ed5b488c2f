"""The inner loops of k-means: nearest centers, sums per cluster, and trials of new seeds.

Both models score a point x against center j as `heights[j] - <slopes[j], x - origin>`, so the
search is a matrix product. It is never stored: sixteen points lie in the lanes, a few centers'
scores build up in registers, and only the best so far is kept.
"""

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.jit.lanes import WIDTH, load, local, multiply_add, peek, splat, store, where


@kernel
def nearest(
    points: Array,
    origin: Array,
    slopes: Array,
    heights: Array,
    curvature: float,
    block: Array,
    labels: Array,
    scores: Array,
    group: int,
) -> None:
    """Give each point the center of lowest score, and that score plus `curvature` |x - origin|².

    slopes: (center // group, column, center % group), negated. heights: infinite for padding.
    block: scratch, (column, 16). group: a Constant, the number of centers scored at once.
    """
    count, columns = points.shape
    sums, winners, lowest = local(group, block.dtype), local(1, block.dtype), local(1, block.dtype)
    for first in range(0, count, WIDTH):
        filled = min(WIDTH, count - first)
        for lane in range(filled):
            at = (first + lane) * columns
            for column in range(columns):
                block[np.uint64(column), np.uint64(lane)] = peek(points, at + column)
        squares = splat(0, block.dtype)
        for column in range(columns):
            x = load(block, column * WIDTH) - peek(origin, column)
            store(block, column * WIDTH, x)
            squares = multiply_add(x, x, squares)

        best, winner = splat(np.inf, block.dtype), splat(0, block.dtype)
        at = 0
        for center in range(0, len(heights), group):
            for member in range(group):
                store(sums, member * WIDTH, splat(peek(heights, center + member), block.dtype))
            for column in range(columns):
                x = load(block, column * WIDTH)
                for member in range(group):
                    slope = splat(peek(slopes, at + member), block.dtype)
                    store(sums, member * WIDTH, multiply_add(slope, x, load(sums, member * WIDTH)))
                at += group
            for member in range(group):
                score = load(sums, member * WIDTH)
                winner = where(score < best, center + member, winner)
                best = where(score < best, score, best)
        store(winners, 0, winner)
        store(lowest, 0, best + squares * curvature)
        for lane in range(filled):
            labels[first + lane], scores[first + lane] = peek(winners, lane), peek(lowest, lane)


@kernel
def add_up(points: Array, weights: Array, labels: Array, sums: Array, masses: Array) -> None:
    """Add each point, times its weight, to its cluster's row of `sums`."""
    count, columns = points.shape
    for row in range(count):
        label, weight = np.uint32(peek(labels, row)), peek(weights, row)
        masses[label] += weight
        for column in range(columns):
            sums[label, np.uint64(column)] += weight * peek(points, row * columns + column)


@kernel
def measure(
    points: Array, labels: Array, means: Array, shares: Array, curvature: float, out: Array
) -> None:
    """Find each point's divergence from its own center, without the scores' cancellation."""
    count, columns = points.shape
    for row in range(count):
        at, divergence = peek(labels, row) * columns, 0.0
        for column in range(columns):
            gap = peek(means, at + column) - peek(points, row * columns + column)
            divergence += gap * (peek(shares, at + column) + curvature * gap)
        out[row] = max(divergence, 0.0)


@kernel
def try_seeds(
    blocks: Array, seeds: Array, weights: Array, costs: Array, out: Array, trials: int
) -> None:
    """For each trial seed, find what every point would cost: weight times squared distance.

    blocks: (point // 16, column, point % 16). seeds: (column, trial). costs: without a new seed.
    out: (trial, point). trials: a Constant.
    """
    count, columns, _ = blocks.shape
    sums = local(trials, blocks.dtype)
    for block in range(count):
        for trial in range(trials):
            store(sums, trial * WIDTH, splat(0, blocks.dtype))
        for column in range(columns):
            x = load(blocks, (block * columns + column) * WIDTH)
            for trial in range(trials):
                gap = x - peek(seeds, column * trials + trial)
                store(sums, trial * WIDTH, multiply_add(gap, gap, load(sums, trial * WIDTH)))
        weight, old = load(weights, block * WIDTH), load(costs, block * WIDTH)
        for trial in range(trials):
            new = load(sums, trial * WIDTH) * weight
            store(out, (trial * count + block) * WIDTH, where(new < old, new, old))
