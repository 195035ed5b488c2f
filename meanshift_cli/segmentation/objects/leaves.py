"""The fine regions that merging starts from, found at a working size whatever the image's own."""

from dataclasses import dataclass, replace

from meanshift_cli.imaging.color import to_bands
from meanshift_cli.imaging.raster import ArrayRaster, Raster
from meanshift_cli.imaging.resize import Resampling, resize, shape_of_size
from meanshift_cli.imaging.value_range import Space
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import SERIAL, Workers
from meanshift_cli.params.segment import FINE, SegmentParams
from meanshift_cli.segmentation.climb import Climb
from meanshift_cli.segmentation.objects.full_size import group_into_leaves, sample_labels
from meanshift_cli.segmentation.tiles import Regions, Tiling, segment_tiles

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


def find_leaves(
    image: Raster, climb: Climb, params: SegmentParams, tiling: Tiling, workers: Workers = SERIAL
) -> Leaves:
    """Segment `image` at the working size, or at its own if that is not much larger."""
    wanted = params.regions or 0
    pixels = min(max(WORKING_PIXELS, wanted * PIXELS_PER_REGION), MAX_WORKING_PIXELS)
    shape = shape_of_size(image.shape, pixels) if image.size > 1.5 * pixels else image.shape
    values, valid = resize(image, shape, Resampling.MEAN, workers=workers)
    small = ArrayRaster(values, valid, image.color)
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
        found, _ = segment_tiles(
            small, replace(finer, device="cpu"), size, Tiling(), workers.part(0)
        )
        if ratio > 1:
            if full is None or full.labels.count < REGIONS_PER_LEAF * wanted:
                full, _ = segment_tiles(image, finer, min(size, params.radii()[2]), tiling, workers)
                colors = bands / range_radius
            speck = max(round(min(SPECK, size) * ratio), params.min_size or 0)
            found = group_into_leaves(
                full, sample_labels(found.labels, shape, workers), colors, speck, workers
            )
        if found.labels.count >= wanted:
            break

    if image.size < 0.7 * WORKING_PIXELS:
        shape = shape_of_size(image.shape, WORKING_PIXELS)
        bands = resize(bands, shape, Resampling.LINEAR).values
    return Leaves(
        found, sample_labels(found.labels, shape, workers), bands, climb.value_range.space
    )
