"""Queries on a k-d tree whose nodes have sixteen children, all tested in one vector.

The tree is three arrays, which each query takes first:

leaves : (leaf, axis, lane) array of float64
    The coordinates of 16 points. Unused lanes are at infinity.
nodes : (node, field, lane) array of float64
    A summary of each child's box: the COUNT of its points, their SCATTER (the sum of squared
    distances to their mean), and then LOW, HIGH and MEAN for each axis. Node 0 is the root.
first_children : (node,) array of int64
    The number of each node's first child. From `len(nodes)` on, the numbers stand for leaves.

A set of children is a mask with one bit for each lane. `mask &= mask - 1` drops its lowest.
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
from meanshift_cli.segmentation._union_find import unite

COUNT, SCATTER, LOW, HIGH, MEAN = range(5)
FIELDS_PER_AXIS = 3
MAX_DEPTH = 16  # Levels that a traversal's stack has room for. 16^16 points would fill them.
FEW_DIMS = 3  # Up to here, adding up a leaf that has no point in the window is faster than a test.


@kernel
def sum_windows(
    leaves: Array,
    nodes: Array,
    first_children: Array,
    queries: Array,
    radius: float,
    shifts: Array,
    counts: Array,
    heights: Array,
    dims: int,
) -> None:
    """Sum over the points x_i in the open ball around each query y.

    A child wholly inside the ball gives its stored sums, so only points near the rim are read.

    Parameters
    ----------
    leaves, nodes, first_children : arrays
    queries : (query, axis) array
    radius : float
    shifts : (query, axis) array
        Output: the mean of x_i − y.
    counts : (query,) array
        Output: the number of points.
    heights : (query,) array
        Output: the sum of 1 − |x_i − y|² / radius².
    dims : int or Constant
        The number of axes.
    """
    stack = local(MAX_DEPTH, np.int64)
    gap_sums = local(dims, np.float64)
    squared_radius = radius * radius
    zero = splat(0, np.float64)
    for query in range(len(queries)):
        # Each lane has its own sums of 1, |x_i − y|² and x_i − y, which are joined at the end.
        count = zero
        scatter = zero
        for axis in range(dims):
            store(gap_sums, axis * WIDTH, zero)

        stack[0] = 0
        top = 1
        while top:
            top -= 1
            node = peek(stack, top)
            nearest, farthest = _box_distances(nodes, node, queries, query, dims)

            # Add the children that are wholly inside.
            is_inside = farthest < squared_radius
            if bits(is_inside):
                weight = where(is_inside, _field(nodes, node, COUNT, 0), 0)
                count = count + weight
                scatter = scatter + where(is_inside, _field(nodes, node, SCATTER, 0), 0)
                for axis in range(dims):
                    gap = _field(nodes, node, MEAN, axis) - peek(queries, query * dims + axis)
                    gap = where(is_inside, gap, 0)
                    store(gap_sums, axis * WIDTH, load(gap_sums, axis * WIDTH) + weight * gap)
                    scatter = scatter + weight * gap * gap

            # Of those that cross the rim, visit nodes later, and add leaves point by point.
            crossing = bits(nearest < squared_radius) & ~bits(is_inside)
            first_child = peek(first_children, node)
            if first_child < len(nodes):
                top = _push(stack, top, first_child, crossing)
                continue
            while crossing:
                leaf = first_child - len(nodes) + lowest_bit(crossing)
                crossing &= crossing - 1
                squared_distances = _leaf_distances(leaves, leaf, queries, query, dims)
                is_within = squared_distances < squared_radius
                if dims > FEW_DIMS and not bits(is_within):
                    continue
                count = count + convert(is_within, np.float64)
                scatter = scatter + where(is_within, squared_distances, 0)
                for axis in range(dims):
                    coordinates = load(leaves, (leaf * dims + axis) * WIDTH)
                    gap = where(is_within, coordinates - peek(queries, query * dims + axis), 0)
                    store(gap_sums, axis * WIDTH, load(gap_sums, axis * WIDTH) + gap)

        n_points = total(count)
        height = n_points - total(scatter) / squared_radius
        counts[query] = n_points
        heights[query] = height
        for axis in range(dims):
            shifts[query, axis] = total(load(gap_sums, axis * WIDTH)) / max(n_points, 1.0)


@kernel
def nearest_points(
    leaves: Array, nodes: Array, first_children: Array, queries: Array, found: Array, dims: int
) -> None:
    """Find the point nearest each query.

    Parameters
    ----------
    leaves, nodes, first_children : arrays
    queries : (query, axis) array
    found : (query,) array of int64
        Output: that point's position in tree order.
    dims : int
    """
    stack = local(MAX_DEPTH, np.int64)
    by_lane = local(1, np.float64)
    for query in range(len(queries)):
        best_distance = np.inf  # Squared, like the others.
        found[query] = 0
        stack[0] = 0
        top = 1
        while top:
            top -= 1
            node = peek(stack, top)
            is_leaf = node >= len(nodes)
            if is_leaf:
                distances = _leaf_distances(leaves, node - len(nodes), queries, query, dims)
            else:
                distances, _ = _box_distances(nodes, node, queries, query, dims)
            closer = bits(distances < best_distance)
            if not closer:
                continue

            store(by_lane, 0, distances)
            best_lane = 0
            for lane in range(1, WIDTH):
                best_lane = lane if by_lane[lane] < by_lane[best_lane] else best_lane

            if is_leaf:
                best_distance = by_lane[best_lane]
                found[query] = (node - len(nodes)) * WIDTH + best_lane
            else:  # The nearest child goes on top, so that it tightens the bound for the rest.
                nearest_child = 1 << best_lane
                top = _push(stack, top, first_children[node], closer & ~nearest_child)
                top = _push(stack, top, first_children[node], nearest_child)


@kernel
def link_neighbors(
    leaves: Array,
    nodes: Array,
    first_children: Array,
    queries: Array,
    first_query: int,
    radius: float,
    parents: Array,
    dims: int,
) -> None:
    """Join each of some of the tree's own points to the earlier ones within `radius` of it.

    Parameters
    ----------
    leaves, nodes, first_children : arrays
    queries : (query, axis) array
        A run of the tree's points.
    first_query : int
        Where that run starts, in tree order.
    radius : float
    parents : (point,) array of int64
        A union-find forest over all the points, in tree order.
    dims : int
    """
    stack = local(MAX_DEPTH, np.int64)
    squared_radius = radius * radius
    for query in range(len(queries)):
        point = first_query + query
        stack[0] = 0
        top = 1
        while top:
            top -= 1
            node = peek(stack, top)
            if node < len(nodes):
                nearest, _ = _box_distances(nodes, node, queries, query, dims)
                top = _push(stack, top, first_children[node], bits(nearest < squared_radius))
                continue
            leaf = node - len(nodes)
            if leaf * WIDTH > point:  # Each pair is met from its later point.
                continue
            close = bits(_leaf_distances(leaves, leaf, queries, query, dims) < squared_radius)
            while close:
                unite(parents, point, leaf * WIDTH + lowest_bit(close))
                close &= close - 1


@helper
def _leaf_distances(leaves: Array, leaf: int, queries: Array, query: int, dims: int) -> Lanes:
    """Return the squared distances to a leaf's points."""
    squared_distances = splat(0, np.float64)
    for axis in range(dims):
        gap = load(leaves, (leaf * dims + axis) * WIDTH) - peek(queries, query * dims + axis)
        squared_distances = squared_distances + gap * gap
    return squared_distances


@helper
def _box_distances(nodes: Array, node: int, queries: Array, query: int, dims: int) -> Lanes:
    """Return the squared distances to the nearest and the farthest place in each child's box."""
    nearest = splat(0, np.float64)
    farthest = nearest
    for axis in range(dims):
        y = peek(queries, query * dims + axis)
        # How far y lies outside each end of the box. Inside the box, both are negative.
        below = _field(nodes, node, LOW, axis) - y
        above = y - _field(nodes, node, HIGH, axis)
        near_gap = where(below > above, below, above)
        far_gap = where(below < above, below, above)
        near_gap = where(near_gap > 0, near_gap, 0)
        nearest = nearest + near_gap * near_gap
        farthest = farthest + far_gap * far_gap
    return nearest, farthest


@helper
def _field(nodes: Array, node: int, field: int, axis: int) -> Lanes:
    """Return one field of each of a node's children. For COUNT and SCATTER, `axis` is 0."""
    return load(nodes, (node * nodes.shape[1] + field + FIELDS_PER_AXIS * axis) * WIDTH)


@helper
def _push(stack: Array, top: int, first_child: int, mask: int) -> int:
    """Put the children in `mask` on the stack, and return its new top."""
    while mask:
        stack[top] = first_child + lowest_bit(mask)
        mask &= mask - 1
        top += 1
    return top
