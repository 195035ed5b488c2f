"""Keep anti-aliased edges from becoming regions.

The pixels of a clean edge are shared out before there are any regions. What noise, compression and
corners leave is then found on the graph: a strip a pixel or two wide that is a blend of its sides.
"""

import numpy as np

from meanshift_cli.imaging.raster import Box
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import unrolled
from meanshift_cli.segmentation._slivers import REACH, is_blend, sharpen
from meanshift_cli.segmentation.climb import Climb, copy_modes
from meanshift_cli.segmentation.graph import RegionGraph, least_of_each

MARGIN = 2 * REACH  # Pixels around a block whose modes bear on its edges.
SIDE_SHARE = 0.25  # Each side of a sliver makes up at least this much of its border.


def sharpened_modes(modes: Array, frame: Box, box: Box, climb: Climb) -> Array:
    """Copy the modes in `box` from those of `frame`, giving blended pixels to their nearer side."""
    around = box.grown(MARGIN).clipped(frame)
    own = copy_modes(modes, frame, around)
    moves = np.empty(own.shape[0] * own.shape[2], np.int64)
    for down in (0, 1):
        sharpen(own, down, 2**climb.shift, moves, unrolled(own.shape[1] - 2))
    return own if around == box else copy_modes(own, around, box)


def find_slivers(graph: RegionGraph) -> Array:
    """Return a (sliver, side) row for each sliver, with the wide region that it should join."""
    count = len(graph.sizes)
    low, high, lengths = graph.edges.T
    perimeters = np.bincount(low, lengths, count) + np.bincount(high, lengths, count)
    thin = graph.sizes <= perimeters  # A strip two pixels wide has as much border as area.
    if not thin[1:].any():
        return np.empty((0, 2), np.int32)

    borders = np.concatenate([graph.edges[thin[low]], graph.edges[thin[high]][:, [1, 0, 2]]])
    strip, neighbor, length = borders.T
    wide = ~thin[neighbor]
    main = least_of_each(strip, np.where(wide, -length, 0))
    main = main[wide[main] & (length[main] >= SIDE_SHARE * perimeters[strip[main]])]
    main_side = np.zeros(count, np.int32)
    main_side[strip[main]] = neighbor[main]

    strip, neighbor, length = borders[main_side[strip] > 0].T
    side = main_side[strip]
    to_neighbor = _squared_distances(graph, strip, neighbor)
    to_side = _squared_distances(graph, strip, side)
    opposite = is_blend(to_neighbor, to_side, _squared_distances(graph, neighbor, side))
    is_sliver = np.bincount(strip, length * opposite, count) >= SIDE_SHARE * perimeters

    can_take = is_sliver[strip] & ~thin[neighbor] & (opposite | (neighbor == side))
    choices = np.column_stack([strip, neighbor])[can_take]
    return np.asarray(choices[least_of_each(choices[:, 0], (to_neighbor / length)[can_take])])


def _squared_distances(graph: RegionGraph, a: Array, b: Array) -> Array:
    squared = np.zeros(len(a))
    for band in graph.means.T:
        squared += (band[a] - band[b]) ** 2
    return squared
