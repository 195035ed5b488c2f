"""Join the modes of one tile into regions, and then the tiles into the whole image's regions.

Neighbors with close modes are joined. The other pixel edges are then taken in order of mode
distance, ties by position, and accepted while either side is under the minimum size. A tile
settles what it can and hands on the rest, so the result does not depend on the tiling.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from meanshift_cli.core.bands import unrolled
from meanshift_cli.core.segment.modes import Climb
from meanshift_cli.kernels import regions as kernels
from meanshift_cli.kernels.climb import NO_DATA
from meanshift_cli.kernels.lanes import WIDTH
from meanshift_cli.kernels.paint import remap
from meanshift_cli.kernels.regions import DOWN, RIGHT
from meanshift_cli.raster import Array, Box

# Positions count as if the spatial radius were at least this, or a flat area would fall apart.
LEAST_RADIUS = 4.0
EDGE = np.dtype([("ends", np.int32, 2), ("distance", np.float32), ("position", np.int64)])
Side = tuple[
    Array, Array
]  # The labels along one side of a tile, and their (quantity, pixel) modes.


@dataclass(frozen=True)
class Tile:
    """What joining needs from a tile. Its pieces are numbered from 1; 0 is no-data."""

    box: Box
    sizes: Array
    firsts: Array  # The position of each piece's first pixel in the whole image.
    undecided: Array
    sides: dict[str, Side]  # Only those at a seam.


def label_tile(
    modes: Array, box: Box, image: Box, settings: Climb, min_size: int
) -> tuple[Array, Tile]:
    """Return the tile's pieces as a label array, and what joining needs to know of them."""
    height, width = box.shape
    distances = _distances(modes, settings)
    pieces = np.zeros((height, modes.shape[2]), np.int32)
    parents, sizes = np.empty((2, height * width + 1), np.int32)
    count = kernels.join_close(modes, distances, width, pieces, parents, sizes)
    parents, sizes = parents[:count], sizes[:count]

    keys = np.empty(2 * height * width + 1, np.int64)
    edges = np.empty((len(keys), 3), np.int32)
    bits = distances.view(np.int32)  # Positive floats sort as their bits do.
    keys = keys[: kernels.small_edges(pieces, width, bits, parents, sizes, min_size, keys, edges)]
    keys.sort()
    lines: dict[str, Any] = {"top": (0, slice(width)), "left": (slice(None), 0)}
    lines |= {"bottom": (height - 1, slice(width)), "right": (slice(None), width - 1)}
    seams = {name: at for name, at in lines.items() if getattr(box, name) != getattr(image, name)}
    frozen = np.zeros(count, bool)
    for at in seams.values():
        roots = parents[pieces[at]]
        frozen[roots] = sizes[roots] < min_size
    keys = keys[: kernels.absorb(keys, edges, parents, sizes, frozen, min_size)]

    numbers = np.empty(count, np.int32)
    firsts = np.zeros(kernels.number_roots(parents, numbers), np.int64)
    labels = np.empty(box.shape, np.uint16 if len(firsts) <= 2**16 else np.uint32)
    remap(pieces, 0, 0, numbers.view(np.uint32), labels, 0, 0, height, width)
    if not seams:
        return labels, Tile(box, firsts, firsts, np.empty(0, EDGE), {})
    kernels.first_pixels(labels, firsts)

    def in_image(pixels: Array) -> Array:
        return np.asarray((pixels // width + box.top) * image.right + pixels % width + box.left)

    # Only the first edge between two pieces can be accepted.
    ends = np.sort(numbers[edges[keys & 0xFFFFFFFF, :2]], axis=1)
    _, kept = np.unique(ends.view(np.int64), return_index=True)
    undecided = np.empty(len(kept), EDGE)
    places = edges[keys[kept] & 0xFFFFFFFF, 2].astype(np.int64)
    undecided["ends"], undecided["position"] = ends[kept], 2 * in_image(places >> 1) + (places & 1)
    undecided["distance"] = (keys[kept] >> 32).astype(np.int32).view(np.float32)
    by_quantity = modes.transpose(1, 0, 2)
    sides = {name: (labels[at].copy(), by_quantity[:, *at].copy()) for name, at in seams.items()}
    areas = sizes[parents == np.arange(count)]
    return labels, Tile(box, areas, in_image(firsts), undecided, sides)


def join_tiles(tiles: Sequence[Tile], settings: Climb, min_size: int) -> list[Array]:
    """Return, for each tile, the final label of each of its pieces: 1 to N in raster order."""
    if len(tiles) == 1:
        return [np.arange(len(tiles[0].sizes), dtype=np.uint32)]
    # Nodes are numbered by first pixel, so that a region's lowest node gives its rank.
    firsts = np.concatenate([tile.firsts[1:] for tile in tiles])
    order = np.argsort(firsts)
    ranks = np.empty(len(order), np.int32)
    ranks[order] = np.arange(1, len(order) + 1)
    cuts = np.cumsum([len(tile.sizes) - 1 for tile in tiles])[:-1]
    nodes = [np.insert(part, 0, 0) for part in np.split(ranks, cuts)]
    sizes = np.concatenate([tile.sizes[1:] for tile in tiles])[order]
    sizes = np.insert(sizes.astype(np.int64), 0, 0)

    by_corner = {tile.box[:2]: number for number, tile in enumerate(tiles)}
    close, far = [], []
    for tile, own in zip(tiles, nodes, strict=True):
        far.append(tile.undecided.copy())
        far[-1]["ends"] = own[tile.undecided["ends"]]
        top, left, bottom, right = tile.box
        for direction, corner in ((RIGHT, (top, right)), (DOWN, (bottom, left))):
            if (other := by_corner.get(corner)) is not None:
                seam = _seam(tile, tiles[other], direction, tiles[-1].box.right, settings)
                ends = seam["ends"]
                ends[:, 0], ends[:, 1] = own[ends[:, 0]], nodes[other][ends[:, 1]]
                joined = seam["distance"] < kernels.CLOSE
                close.append(ends[joined])
                far.append(seam[~joined & (sizes[ends].min(axis=1) < min_size)])

    parents, frozen = np.arange(len(sizes), dtype=np.int32), np.zeros(len(sizes), bool)
    ends = np.concatenate(close)
    kernels.absorb(np.arange(len(ends)), ends, parents, sizes, frozen, 2**62)
    edges = np.concatenate(far)
    del far
    keys = np.lexsort((edges["position"], edges["distance"]))
    kernels.absorb(keys, np.ascontiguousarray(edges["ends"]), parents, sizes, frozen, min_size)
    numbers = np.empty(len(parents), np.int32)
    kernels.number_roots(parents, numbers)
    return [numbers.view(np.uint32)[own] for own in nodes]


def _seam(first: Tile, second: Tile, direction: int, image_width: int, settings: Climb) -> Array:
    """Return the pixel edges between a tile and the next one in `direction`."""
    names = ("right", "left") if direction == RIGHT else ("bottom", "top")
    (a, a_modes), (b, b_modes) = first.sides[names[0]], second.sides[names[1]]
    pair = np.full((2, len(a_modes), len(a) + 2 * WIDTH), NO_DATA, a_modes.dtype)
    pair[..., : len(a)] = a_modes, b_modes
    known = (a > 0) & (b > 0)
    top, left, bottom, right = first.box
    pixels = (bottom - 1) * image_width + left + np.arange(len(a))
    if direction == RIGHT:  # Turn the seam on its side.
        pair[:, [0, 1]] = pair[:, [1, 0]]
        pixels = (top + np.arange(len(a))) * image_width + right - 1
    edges = np.empty(len(a), EDGE)
    edges["ends"], edges["position"] = np.column_stack([a, b]), 2 * pixels + direction
    edges["distance"] = _distances(pair, settings)[0, DOWN, : len(a)]
    return edges[known]


def _distances(modes: Array, settings: Climb) -> Array:
    distances = np.empty((len(modes), 2, modes.shape[2]), np.float32)
    pitch = settings.pitch(max(settings.spatial_radius, LEAST_RADIUS)) / 4
    kernels.mode_distances(modes, settings.shift, pitch, distances, unrolled(modes.shape[1] - 2))
    return distances
