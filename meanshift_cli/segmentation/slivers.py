"""Keep anti-aliased edges from becoming regions.

The pixels of a clean edge are shared out before there are any regions. What noise, compression and
corners leave is then found on the graph: a strip a pixel or two wide that is a blend of its sides.
"""

import numpy as np

from meanshift_cli.imaging.box import Box
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import unrolled
from meanshift_cli.segmentation._slivers import REACH, is_blend, sharpen
from meanshift_cli.segmentation.climb import Climb
from meanshift_cli.segmentation.graph import RegionGraph, argmin_by_group
from meanshift_cli.segmentation.modes import NO_DATA, ROW_OFFSET, count_bands, empty_modes

EDGE_HALO = 2 * REACH  # Pixels around a block whose modes bear on its edges.
SIDE_SHARE = 0.25  # Each side of a sliver makes up at least this much of its border.


def sharpened_modes(
    modes: Array, frame: Box, box: Box, image: Box, climb: Climb
) -> tuple[Array, slice]:
    """Copy the modes in `box` from those of `frame`, giving blended pixels to their nearer side.

    Returns
    -------
    modes : (row, quantity, column) array
    columns : slice
        Those that `box` has in it. The others are NO_DATA.
    """
    with_halo = box.grown(EDGE_HALO).clipped(image)
    height, width = with_halo.shape
    bands = count_bands(modes)
    sharp = empty_modes(with_halo.shape, bands, modes.dtype.type)
    moves = np.empty(height * sharp.shape[2], np.int64)
    top, left = with_halo.top - frame.top, with_halo.left - frame.left
    sharpen(modes, top, left, width, climb.steps_per_pixel, moves, sharp, unrolled(bands))

    rows, columns = box.within(with_halo)
    sharp[:, ROW_OFFSET, : columns.start] = NO_DATA
    sharp[:, ROW_OFFSET, columns.stop : width] = NO_DATA
    return sharp[rows], columns


def find_slivers(graph: RegionGraph, least_step: float = 0) -> Array:
    """Return a (sliver, side) row for each sliver, with the wide region that it should join.

    A strip is a region with no more area than border, as one that is two pixels wide has. It is a
    sliver if it has a main side, and enough of its border is with opposite sides: neighbors such
    that its color is a blend of theirs and the main side's, and that differ from it by at least
    `least_step` radii.
    """
    n_regions = len(graph.sizes)
    low, high, lengths = graph.edges.T
    perimeters = np.bincount(low, lengths, n_regions) + np.bincount(high, lengths, n_regions)
    is_strip = graph.sizes <= perimeters
    if not is_strip[1:].any():
        return np.empty((0, 2), np.int32)

    borders = _borders_of(graph, is_strip)
    main_sides = _main_sides(borders, is_strip, perimeters)
    has_main_side = main_sides[borders[:, 0]] > 0
    strip, neighbor, length = borders[has_main_side].T
    main_side = main_sides[strip]

    to_neighbor = _squared_distances(graph, strip, neighbor)
    to_main_side = _squared_distances(graph, strip, main_side)
    contrast = _squared_distances(graph, neighbor, main_side)
    is_opposite = is_blend(to_neighbor, to_main_side, contrast)
    is_opposite &= to_neighbor >= least_step**2
    opposite_lengths = np.bincount(strip[is_opposite], length[is_opposite], n_regions)
    is_sliver = opposite_lengths >= SIDE_SHARE * perimeters

    # Of its wide sides, a sliver prefers one of a near color with a long border.
    is_side = is_opposite | (neighbor == main_side)
    is_choice = is_sliver[strip] & is_side & ~is_strip[neighbor]
    choices = np.column_stack([strip, neighbor])[is_choice]
    costs = (to_neighbor / length)[is_choice]
    return np.asarray(choices[argmin_by_group(strip[is_choice], costs)])


def _borders_of(graph: RegionGraph, is_strip: Array) -> Array:
    """Return a (strip, neighbor, length) row for each border of each strip."""
    low, high, _ = graph.edges.T
    of_low = graph.edges[is_strip[low]]
    of_high = graph.edges[is_strip[high]]
    return np.concatenate([of_low, of_high[:, [1, 0, 2]]])


def _main_sides(borders: Array, is_strip: Array, perimeters: Array) -> Array:
    """Return each strip's wide neighbor with the longest border, or 0 if that is too short."""
    strip, neighbor, length = borders.T
    is_wide = ~is_strip[neighbor]
    longest = argmin_by_group(strip, np.where(is_wide, -length, 0))
    is_long_enough = length[longest] >= SIDE_SHARE * perimeters[strip[longest]]
    main = longest[is_wide[longest] & is_long_enough]
    main_sides = np.zeros(len(is_strip), np.int32)
    main_sides[strip[main]] = neighbor[main]
    return main_sides


def _squared_distances(graph: RegionGraph, a: Array, b: Array) -> Array:
    """Return the squared distance between the means of regions a[i] and b[i], for each i."""
    squared = np.zeros(len(a))
    for band in graph.means.T:
        squared += (band[a] - band[b]) ** 2
    return squared
