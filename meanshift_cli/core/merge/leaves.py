"""The fine regions that merging starts from, found at a working size whatever the image's own."""

import functools
from dataclasses import dataclass, replace

import numpy as np

from meanshift_cli.core import progress
from meanshift_cli.core.bands import downsize, rescaled, shape_of_size, to_bands
from meanshift_cli.core.parallel import spread
from meanshift_cli.core.segment.measure import read_padded
from meanshift_cli.core.segment.modes import Climb, blank_modes
from meanshift_cli.core.segment.tiles import LabelMap, Workshop, read_whole, segment_tiles
from meanshift_cli.kernels.climb import NO_DATA, UNIT
from meanshift_cli.kernels.enlarge import MARGIN, vote
from meanshift_cli.kernels.measure import touching
from meanshift_cli.params.segment import FINE, SegmentParams
from meanshift_cli.raster import Array, Box, Raster

WORKING_PIXELS = 481 * 321  # The size of the photos that the model was fitted on.
PIXELS_PER_REGION = 400  # The working size grows with --regions,
MAX_WORKING_PIXELS = 4_000_000  # up to this.
SPECK = 6  # At full size, pieces under this many working pixels join a neighbor.


@dataclass(frozen=True)
class Leaves:
    """Connected regions at full size, and how they look at the working size."""

    labels: LabelMap
    areas: Array
    pairs: Array  # Sorted low << 32 | high, of the regions that touch at full size.
    small_labels: Array
    small_bands: Array
    photo: bool


def find_leaves(image: Raster, climb: Climb, params: SegmentParams, workshop: Workshop) -> Leaves:
    """Segment `image` at the working size, or at its own if that is not much larger."""
    wanted = params.regions or 0
    pixels = min(max(WORKING_PIXELS, wanted * PIXELS_PER_REGION), MAX_WORKING_PIXELS)
    shape = shape_of_size(image.shape, pixels) if image.size > 1.5 * pixels else image.shape
    small = downsize(image, shape)
    small.position, ratio = image.position, image.size / small.size
    min_size = max(1, round(FINE[2] * min(1, small.size / WORKING_PIXELS) ** 0.5))
    if params.min_size is not None:
        min_size = params.min_size if ratio == 1 else max(min_size, round(params.min_size / ratio))
    bands = to_bands(small.values, climb.scale)
    if small.valid is not None:
        bands[~small.valid] = bands[small.valid].mean(axis=0) if small.valid.any() else 0

    for _ in range(4):
        with progress.part(0):
            labels, _ = segment_tiles(small, replace(climb, device="cpu"), min_size, Workshop())
        if ratio > 1:
            speck = max(round(min(SPECK, min_size) * ratio), params.min_size or 0)
            find = functools.partial(_enlarged, *_ballots(read_whole(labels)[..., 0], bands))
            labels, _ = segment_tiles(image, climb, speck, workshop, find)
        if labels.count >= wanted:
            break
        # Too few regions for --regions: look closer, as far as the user left that to us.
        climb = replace(climb, range_radius=params.range_radius or climb.range_radius / 2)
        min_size = min_size if params.min_size is not None else max(1, min_size // 2)

    if image.size < 0.7 * WORKING_PIXELS:
        shape = shape_of_size(image.shape, WORKING_PIXELS)
        bands = _interpolated(bands, shape)
    areas, pairs = _adjacency(labels)
    return Leaves(labels, areas, pairs, _sampled(labels, shape), bands, climb.scale.photo)


def _ballots(labels: Array, bands: Array) -> tuple[Array, Array]:
    """Rename regions by brightness, far enough apart never to join, and add the kernel's margin.

    A speck then goes to the neighbor that is nearest in brightness.
    """
    flat = labels.ravel()
    brightness = np.bincount(flat, bands[..., 0].ravel()) / np.maximum(np.bincount(flat), 1)
    names = UNIT * (1 + np.argsort(np.argsort(brightness, kind="stable"))).astype(np.int32)
    names[0] = 0
    return np.pad(names[labels], MARGIN), np.pad(bands, ((MARGIN,), (MARGIN,), (0,)))


def _enlarged(names: Array, bands: Array, image: Raster, box: Box, climb: Climb) -> Array:
    """Stand in for a tile's modes: one band, which names the small region of each pixel."""
    values, valid = image.read(box)
    ys, xs = (
        (np.arange(box[axis], box[axis + 2]) + 0.5)
        * (names.shape[axis] - 2 * MARGIN)
        / image.shape[axis]
        + MARGIN
        - 0.5
        for axis in (0, 1)
    )
    modes = blank_modes(box, 1, np.int32)
    modes[:, :2, : box.shape[1]] = 0
    vote(to_bands(values, climb.scale), ys, xs, bands, names, modes)
    if valid is not None:
        modes[:, 0, : box.shape[1]][~valid] = NO_DATA
    progress.advance(0.9 * len(ys) * len(xs) / image.size)
    return modes


def _adjacency(labels: LabelMap) -> tuple[Array, Array]:
    def survey(box: Box) -> tuple[Array, Array]:
        near = read_padded(labels, Box(box.top, box.left, box.bottom + 1, box.right + 1))
        areas = np.zeros(labels.count + 1, np.int64)
        pairs = np.empty(2 * near.size, np.int64)
        return areas, _distinct(pairs[: touching(near, areas, pairs)])

    areas, pairs = zip(*spread(survey, labels.blocks()), strict=True)
    return np.sum(areas, axis=0), _distinct(np.concatenate(pairs))


def _distinct(numbers: Array) -> Array:
    numbers = np.sort(numbers)
    return numbers[np.diff(numbers, prepend=-1) != 0]


def _sampled(labels: LabelMap, shape: tuple[int, int]) -> Array:
    if shape == labels.shape:
        return read_whole(labels)[..., 0].astype(np.int32)
    rows, columns = (
        rescaled(np.arange(new), new, old) for old, new in zip(labels.shape, shape, strict=True)
    )
    lines = {row: labels.read(Box(row, 0, row + 1, labels.shape[1])) for row in set(rows.tolist())}
    return np.array([lines[row].values[0, columns, 0] for row in rows.tolist()], np.int32)


def _interpolated(bands: Array, shape: tuple[int, int]) -> Array:
    for axis, new in enumerate(shape):
        old = bands.shape[axis]
        places = ((np.arange(new) + 0.5) * old / new - 0.5).clip(0, old - 1)
        share = np.expand_dims(places % 1, (1 - axis, 2)).astype(np.float32)
        before, after = (bands.take(end(places).astype(int), axis) for end in (np.floor, np.ceil))
        bands = before + (after - before) * share
    return bands
