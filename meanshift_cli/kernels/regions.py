"""From modes to connected regions, by union-find."""

import numpy as np

from meanshift_cli.kernels.climb import NO_DATA, UNIT
from meanshift_cli.kernels.lanes import (
    WIDTH,
    Array,
    bits,
    convert,
    load,
    lowest_bit,
    peek,
    poke,
    splat,
    store,
    where,
)
from meanshift_cli.kernels.native import helper, kernel

CLOSE = np.float32(UNIT**2 / 24)  # Neighbors whose modes are nearer than this are one region.
RIGHT, DOWN = range(2)


@helper
def find(parents: Array, node: int) -> int:
    """Return the root of `node`, halving the path to it."""
    while peek(parents, node) != node:
        poke(parents, node, peek(parents, peek(parents, node)))
        node = peek(parents, node)
    return node


@kernel
def mode_distances(modes: Array, shift: int, pitch: float, distances: Array, bands: int) -> None:
    """Fill (row, RIGHT or DOWN, column) with the squared distances between neighbors' modes.

    Both arrays have at least 16 spare columns, which are NO_DATA in `modes`. An edge to no-data or
    out of the tile is infinitely long.
    """
    height, _, width = modes.shape
    for row in range(height):
        for direction in range(2):
            step = 1 if direction == RIGHT else (bands + 2) * width
            for column in range(0, width - WIDTH, WIDTH):
                distance = splat(np.inf, np.float32)
                if direction == RIGHT or row + 1 < height:
                    at = row * (bands + 2) * width + column
                    known = (load(modes, at) != NO_DATA) & (load(modes, at + step) != NO_DATA)
                    dy = _gap(modes, at, step) + (direction << shift)
                    dx = _gap(modes, at + width, step) + ((1 - direction) << shift)
                    squared = (dy * dy + dx * dx) * pitch
                    for band in range(bands):
                        gap = _gap(modes, at + (2 + band) * width, step)
                        squared += gap * gap
                    distance = where(known, squared, distance)
                store(distances, (row * 2 + direction) * width + column, distance)


@helper
def _gap(modes: Array, at: int, step: int) -> Array:
    gap = convert(load(modes, at + step), np.int32) - convert(load(modes, at), np.int32)
    return convert(gap, np.float32)


@kernel
def join_close(
    modes: Array, distances: Array, width: int, labels: Array, parents: Array, sizes: Array
) -> int:
    """Label the pieces that close modes connect, and return one more than the last label.

    Labels rise in raster order, with gaps; 0 is no-data. Each `parents` entry ends as its own
    root, and `sizes` holds the roots' areas. `labels` has the padded width of `distances`.
    """
    height, quantities, stride = modes.shape
    count = 1
    parents[0], sizes[0] = 0, 0
    for row in range(height):
        right, above, here = row * 2 * stride, (row * 2 - 1) * stride, row * stride
        label = 0
        for start in range(0, width, WIDTH):
            up = bits(load(distances, above + start) < CLOSE) if row else 0
            left = bits(load(distances, right + start) < CLOSE) << 1
            left |= start > 0 and peek(distances, right + start - 1) < CLOSE
            empty = bits(load(modes, row * quantities * stride + start) == NO_DATA)
            at = here + start
            if left & 0xFFFF == 0xFFFF and not up & ~bits(
                load(labels, max(at - stride, 0)) == label
            ):
                store(labels, at, splat(label, np.int32))  # The inside of a region.
                poke(sizes, label, peek(sizes, label) + WIDTH)
                continue
            for lane in range(WIDTH):
                if up >> lane & 1:
                    other = peek(labels, at + lane - stride)
                    if left >> lane & 1 and other != label:
                        a, b = find(parents, label), find(parents, other)
                        poke(parents, max(a, b), min(a, b))
                    label = other
                elif empty >> lane & 1:
                    label = 0
                elif not left >> lane & 1:
                    label, count = count, count + 1
                    poke(parents, label, label)
                    poke(sizes, label, 0)
                poke(labels, at + lane, label)
                poke(sizes, label, peek(sizes, label) + 1)
    for label in range(1, count):
        root = peek(parents, peek(parents, label))
        poke(parents, label, root)
        if root != label:
            poke(sizes, root, peek(sizes, root) + peek(sizes, label))
    return count


@kernel
def small_edges(
    labels: Array,
    width: int,
    distance_bits: Array,
    parents: Array,
    sizes: Array,
    min_size: int,
    keys: Array,
    edges: Array,
) -> int:
    """List the pixel edges between two pieces of which one is small, and return their number.

    A row of `edges` is (piece, piece, 2 * pixel + direction). Its key holds the distance above
    the row's number, so sorting the keys orders the edges, with ties by position.
    """
    height, stride = labels.shape
    count = 0
    for row in range(height):
        for start in range(0, width, WIDTH):
            at = row * stride + start
            own = load(labels, at)
            right = bits(own != load(labels, at + 1))
            down = bits(own != load(labels, at + stride)) if row + 1 < height else 0
            changes = right | down
            while changes:
                lane = lowest_bit(changes)
                changes &= changes - 1
                a = peek(parents, peek(labels, at + lane))
                for direction in range(2):
                    step = stride * (down >> lane & 1) if direction == DOWN else 1
                    b = peek(parents, peek(labels, at + lane + step))
                    distance = peek(distance_bits, (row * 2 + direction) * stride + start + lane)
                    poke(keys, count, np.int64(distance) << 32 | count)
                    poke(edges, count * 3, a)
                    poke(edges, count * 3 + 1, b)
                    poke(edges, count * 3 + 2, 2 * (row * width + start + lane) + direction)
                    small = min(peek(sizes, a), peek(sizes, b)) < min_size
                    count += (a != b) & (a != 0) & (b != 0) & small
    return count


@kernel
def absorb(
    keys: Array, edges: Array, parents: Array, sizes: Array, frozen: Array, min_size: int
) -> int:
    """Take edges in the order of `keys`, joining their two sides if either is under `min_size`.

    A frozen piece is small and may go on in another tile, so its edges cannot be decided here, and
    the small pieces that they reach freeze too. Those edges move to the front of `keys`. Return
    their number.
    """
    deferred = 0
    for i in range(len(keys)):
        key = peek(keys, i)
        at = (key & 0xFFFFFFFF) * edges.shape[1]
        a, b = find(parents, peek(edges, at)), find(parents, peek(edges, at + 1))
        if a == b or min(peek(sizes, a), peek(sizes, b)) >= min_size:
            continue
        if peek(frozen, a) or peek(frozen, b):
            poke(frozen, a, peek(sizes, a) < min_size)
            poke(frozen, b, peek(sizes, b) < min_size)
            poke(keys, deferred, key)
            deferred += 1
        else:
            poke(parents, max(a, b), min(a, b))
            poke(sizes, min(a, b), peek(sizes, a) + peek(sizes, b))
    return deferred


@kernel
def number_roots(parents: Array, numbers: Array) -> int:
    """Give each node the rank of its root, a set's lowest node. Return the number of roots."""
    count = 0
    for node in range(len(parents)):
        parent = peek(parents, node)
        poke(numbers, node, count if parent == node else peek(numbers, parent))
        count += parent == node
    return count


@kernel
def first_pixels(labels: Array, firsts: Array) -> None:
    """Find where each label first appears, given that they appear in rising order from 1."""
    wanted = 1
    for at in range(labels.size):
        if peek(labels, at) == wanted:
            poke(firsts, wanted, at)
            wanted += 1
