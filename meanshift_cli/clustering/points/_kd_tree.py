"""Queries on a k-d tree whose nodes have sixteen children, all tested in one vector.

leaves: (leaf, axis, lane) coordinates of 16 points. Unused lanes are at infinity.
nodes: (node, row, lane) for each child: COUNT, SCATTER (the sum of squared distances to its mean),
    then LOW, HIGH and MEAN for each axis. Node 0 is the root.
children: the first child of each node. From `len(nodes)` on, the numbers stand for leaves.
"""

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.helpers import helper
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.jit.lanes import (
    WIDTH,
    Lanes,
    bits,
    convert,
    load,
    local,
    lowest_bit,
    peek,
    splat,
    store,
    total,
    where,
)
from meanshift_cli.segmentation._union_find import find, unite

COUNT, SCATTER, LOW, HIGH, MEAN = range(5)
DEPTH = 16  # Levels that a traversal's stack has room for.


@kernel
def sort_points(points: Array, order: Array) -> None:
    """Reorder both arrays so that each aligned run of 16, 32, 64... points is a k-d cell."""
    stack = local(DEPTH, np.int64)
    stack[0], stack[1], top, chance = 0, len(points), 2, 1
    while top:
        top -= 2
        start, stop = int(stack[top]), int(stack[top + 1])
        if stop - start <= WIDTH:
            continue
        half = WIDTH
        while 2 * half < stop - start:
            half *= 2
        middle, axis = start + half, _widest_axis(points, start, stop)
        first, last = start, stop - 1
        while first < last:  # Quickselect.
            chance = chance * 48271 % 2147483647
            pivot = points[first + chance % (last - first + 1), axis]
            below = _partition(points, order, first, last, axis, pivot, False)
            if below == first:  # The pivot is the least: set aside all that equal it.
                below = _partition(points, order, first, last, axis, pivot, True)
                if middle < below:
                    break
            if middle < below:
                last = below - 1
            else:
                first = below
        stack[top], stack[top + 1], stack[top + 2], stack[top + 3] = start, middle, middle, stop
        top += 4


@helper
def _widest_axis(points: Array, start: int, stop: int) -> int:
    best, widest = 0, 0.0
    for axis in range(points.shape[1]):
        low = high = points[start, axis]
        for row in range(start, stop, 1 + (stop - start) // 256):
            low, high = min(low, points[row, axis]), max(high, points[row, axis])
        if high - low > widest:
            best, widest = axis, high - low
    return best


@helper
def _partition(
    points: Array, order: Array, first: int, last: int, axis: int, pivot: float, or_equal: bool
) -> int:
    """Move the points below `pivot` to the front, with no branch to mispredict."""
    below = np.uint64(first)
    for row in range(np.uint64(first), np.uint64(last + 1)):
        is_below = (points[row, axis] < pivot) | (or_equal & (points[row, axis] == pivot))
        for column in range(points.shape[1]):
            points[row, column], points[below, column] = points[below, column], points[row, column]
        order[row], order[below] = order[below], order[row]
        below += np.uint64(is_below)
    return int(np.int64(below))


@helper
def _leaf_distances(leaves: Array, leaf: int, queries: Array, query: int, dims: int) -> Lanes:
    """Return the squared distances to a leaf's points."""
    squares = splat(0, np.float64)
    for axis in range(dims):
        gap = load(leaves, (leaf * dims + axis) * WIDTH) - peek(queries, query * dims + axis)
        squares = squares + gap * gap
    return squares


@helper
def _row(nodes: Array, node: int, row: int, axis: int) -> Lanes:
    return load(nodes, (node * nodes.shape[1] + row + 3 * axis) * WIDTH)


@helper
def _box_distances(nodes: Array, node: int, queries: Array, query: int, dims: int) -> Lanes:
    """Return the squared distances to the nearest and the farthest place in each child's box."""
    near = far = splat(0, np.float64)
    for axis in range(dims):
        center = peek(queries, query * dims + axis)
        below, above = _row(nodes, node, LOW, axis) - center, center - _row(nodes, node, HIGH, axis)
        most, least = where(below > above, below, above), where(below < above, below, above)
        most = where(most > 0, most, 0)
        near, far = near + most * most, far + least * least
    return near, far


@helper
def _push(stack: Array, top: int, first_child: int, mask: int) -> int:
    while mask:
        stack[top] = first_child + lowest_bit(mask)
        mask &= mask - 1
        top += 1
    return top


@kernel
def window_means(
    leaves: Array,
    nodes: Array,
    children: Array,
    queries: Array,
    radius: float,
    shifts: Array,
    counts: Array,
    heights: Array,
    dims: int,
) -> None:
    """Sum over the ball around each query. A child wholly inside it gives its stored sums.

    shifts: the mean of x_i − y. counts: n_y. heights: the sum of 1 − |x_i − y|² / radius².
    """
    stack, sums = local(DEPTH, np.int64), local(dims, np.float64)
    limit, zero = radius * radius, splat(0, np.float64)
    for query in range(len(queries)):
        count = scatter = zero
        for axis in range(dims):
            store(sums, axis * WIDTH, zero)
        stack[0], top = 0, 1
        while top:
            top -= 1
            node = peek(stack, top)
            near, far = _box_distances(nodes, node, queries, query, dims)
            inside = far < limit
            if bits(inside):
                weight = where(inside, _row(nodes, node, COUNT, 0), 0)
                count = count + weight
                scatter = scatter + where(inside, _row(nodes, node, SCATTER, 0), 0)
                for axis in range(dims):
                    gap = _row(nodes, node, MEAN, axis) - peek(queries, query * dims + axis)
                    gap = where(inside, gap, 0)
                    store(sums, axis * WIDTH, load(sums, axis * WIDTH) + weight * gap)
                    scatter = scatter + weight * gap * gap
            crossing, first = bits(near < limit) & ~bits(inside), peek(children, node)
            if first < len(nodes):
                top = _push(stack, top, first, crossing)
                continue
            while crossing:
                leaf = first - len(nodes) + lowest_bit(crossing)
                crossing &= crossing - 1
                squares = _leaf_distances(leaves, leaf, queries, query, dims)
                within = squares < limit
                if dims > 3 and not bits(within):  # In few dimensions the branch costs more.
                    continue
                count = count + convert(within, np.float64)
                scatter = scatter + where(within, squares, 0)
                for axis in range(dims):
                    gap = load(leaves, (leaf * dims + axis) * WIDTH)
                    gap = where(within, gap - peek(queries, query * dims + axis), 0)
                    store(sums, axis * WIDTH, load(sums, axis * WIDTH) + gap)
        found = total(count)
        counts[query], heights[query] = found, found - total(scatter) / limit
        for axis in range(dims):
            shifts[query, axis] = total(load(sums, axis * WIDTH)) / max(found, 1.0)


@kernel
def nearest_points(
    leaves: Array, nodes: Array, children: Array, queries: Array, found: Array, dims: int
) -> None:
    """Find the position in the tree of the point nearest each query."""
    stack, values = local(DEPTH, np.int64), local(1, np.float64)
    for query in range(len(queries)):
        best, found[query] = np.inf, 0
        stack[0], top = 0, 1
        while top:
            top -= 1
            node = peek(stack, top)
            if node >= len(nodes):
                squares = _leaf_distances(leaves, node - len(nodes), queries, query, dims)
            else:
                squares, _ = _box_distances(nodes, node, queries, query, dims)
            closer = bits(squares < best)
            if not closer:
                continue
            store(values, 0, squares)
            lane = 0
            for other in range(1, WIDTH):
                lane = other if values[other] < values[lane] else lane
            if node >= len(nodes):
                best, found[query] = values[lane], (node - len(nodes)) * WIDTH + lane
            else:  # The nearest child goes on top, so that it tightens the bound for the rest.
                top = _push(stack, top, children[node], closer & ~(1 << lane))
                top = _push(stack, top, children[node], 1 << lane)


@kernel
def link_neighbors(
    leaves: Array,
    nodes: Array,
    children: Array,
    queries: Array,
    first: int,
    radius: float,
    parents: Array,
    dims: int,
) -> None:
    """Join the tree's points from `first` on, given as `queries`, to all within `radius`."""
    stack, limit = local(DEPTH, np.int64), radius * radius
    for query in range(len(queries)):
        stack[0], top = 0, 1
        while top:
            top -= 1
            node = peek(stack, top)
            if node < len(nodes):
                near, _ = _box_distances(nodes, node, queries, query, dims)
                top = _push(stack, top, children[node], bits(near < limit))
                continue
            leaf = node - len(nodes)
            if leaf * WIDTH > first + query:  # Each pair is met from its later point.
                continue
            close = bits(_leaf_distances(leaves, leaf, queries, query, dims) < limit)
            while close:
                unite(parents, first + query, leaf * WIDTH + lowest_bit(close))
                close &= close - 1


@kernel
def share_paths(
    climbers: Array, places: Array, seen: Array, visitors: Array, parents: Array
) -> None:
    """Let each climber follow whoever was at its place before, unless that one follows it.

    places: a non-negative hash for each climber. seen, visitors: a table of places and who was
    there, a power of two long. A place that is overwritten only costs a repeated step.
    """
    for index in range(len(climbers)):
        slot = places[index] & (len(seen) - 1)
        if seen[slot] == places[index]:
            parents[climbers[index]] = find(parents, visitors[slot])
        else:
            seen[slot], visitors[slot] = places[index], climbers[index]


@kernel
def flatten(parents: Array) -> None:
    """Point every item straight at its root."""
    for item in range(len(parents)):
        parents[item] = find(parents, item)
