"""The fine regions that merging starts from, found at a working size whatever the image's own."""

from dataclasses import dataclass, replace

import numpy as np

from meanshift_cli.core import progress
from meanshift_cli.core.bands import downsize, shape_of_size, to_bands
from meanshift_cli.core.merge.full_size import group_into_leaves, sample_labels
from meanshift_cli.core.segment.modes import Climb
from meanshift_cli.core.segment.tiles import Regions, Workshop, segment_tiles
from meanshift_cli.core.value_range import Space
from meanshift_cli.params.segment import FINE, SegmentParams
from meanshift_cli.raster import Array, Raster

WORKING_PIXELS = 481 * 321  # The size of the photos that the model was fitted on.
PIXELS_PER_REGION = 400  # The working size grows with --regions,
MAX_WORKING_PIXELS = 4_000_000  # up to this.
REGIONS_PER_LEAF = 4  # With fewer full-size regions than this for each, those are refined too.
SPECK = 6  # At full size, pieces under this many working pixels join a neighbor.


@dataclass(frozen=True)
class Leaves:
    """Connected regions at full size, and how they look at the working size."""

    regions: Regions
    small_labels: Array
    small_bands: Array
    space: Space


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
    bands = to_bands(small.values, climb.value_range)
    if small.valid is not None:
        bands[~small.valid] = bands[small.valid].mean(axis=0) if small.valid.any() else 0

    full: Regions | None = None
    for range_radius, size in params.attempts(min_size):
        finer = replace(climb, range_radius=range_radius)
        with progress.part(0):
            found, _ = segment_tiles(small, replace(finer, device="cpu"), size, Workshop())
        if ratio > 1:
            if full is None or full.labels.count < REGIONS_PER_LEAF * wanted:
                full, _ = segment_tiles(image, finer, min(size, params.radii()[2]), workshop)
                colors = bands / range_radius
            speck = max(round(min(SPECK, size) * ratio), params.min_size or 0)
            found = group_into_leaves(full, sample_labels(found.labels, shape), colors, speck)
        if found.labels.count >= wanted:
            break

    if image.size < 0.7 * WORKING_PIXELS:
        shape = shape_of_size(image.shape, WORKING_PIXELS)
        bands = _interpolated(bands, shape)
    return Leaves(found, sample_labels(found.labels, shape), bands, climb.value_range.space)


def _interpolated(bands: Array, shape: tuple[int, int]) -> Array:
    for axis, new in enumerate(shape):
        old = bands.shape[axis]
        places = ((np.arange(new) + 0.5) * old / new - 0.5).clip(0, old - 1)
        share = np.expand_dims(places % 1, (1 - axis, 2)).astype(np.float32)
        before, after = (bands.take(end(places).astype(int), axis) for end in (np.floor, np.ceil))
        bands = before + (after - before) * share
    return bands
