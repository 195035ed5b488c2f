"""The fine regions that merging starts from, found at a working size whatever the image's own."""

from dataclasses import dataclass, replace

from meanshift_cli.imaging.color import to_bands
from meanshift_cli.imaging.raster import ArrayRaster, Raster
from meanshift_cli.imaging.resize import Resampling, resize, shape_of_size
from meanshift_cli.imaging.value_range import Space, ValueRange
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import Workers
from meanshift_cli.params.segment import FINE, SegmentParams
from meanshift_cli.segmentation.climb import Climb
from meanshift_cli.segmentation.objects.full_size import group_into_leaves, sample_labels
from meanshift_cli.segmentation.tiles import Regions, Tiling, segment_tiles

WORKING_PIXELS = 481 * 321  # The size of the photos that the model was fitted on.
PIXELS_PER_REGION = 400  # The working size grows with --regions,
MAX_WORKING_PIXELS = 4_000_000  # up to this.
SHRINK_ABOVE = 1.5  # An image of over this many times the working size is shrunk to it,
ENLARGE_BELOW = 0.7  # and one of under this many times is enlarged, for the model alone.
REGIONS_PER_LEAF = 4  # With fewer full-size regions than this for each, those are refined too.
SPECK = 6  # At full size, pieces under this many working pixels join a neighbor.


@dataclass(frozen=True)
class Leaves:
    """Connected regions at full size, and how they look at the working size.

    Attributes
    ----------
    regions : Regions
    small_labels : (row, column) int32 array
        Their labels at the working size, where a small region may have no pixel.
    small_bands : (row, column, band) float32 array
        The image at that size, with black to white as 100.
    space : Space
        What those bands are.
    """

    regions: Regions
    small_labels: Array
    small_bands: Array
    space: Space


def find_leaves(
    image: Raster, climb: Climb, params: SegmentParams, tiling: Tiling, workers: Workers
) -> Leaves:
    """Segment `image` at the working size, or at its own if that is not much larger."""
    small = _working_copy(image, params.regions or 0, workers)
    bands = _bands_without_gaps(small, climb.value_range)
    regions = _find_enough_regions(image, small, bands, climb, params, tiling, workers)

    shape = small.shape
    if image.size < ENLARGE_BELOW * WORKING_PIXELS:
        shape = shape_of_size(image.shape, WORKING_PIXELS)
        bands = resize(bands, shape, Resampling.LINEAR, workers=workers).values
    labels = sample_labels(regions.labels, shape, workers)
    return Leaves(regions, labels, bands, climb.value_range.space)


def _working_copy(image: Raster, n_wanted: int, workers: Workers) -> ArrayRaster:
    """Read the image into memory, shrunk to a size that can hold `n_wanted` regions."""
    pixels = max(WORKING_PIXELS, n_wanted * PIXELS_PER_REGION)
    pixels = min(pixels, MAX_WORKING_PIXELS)
    is_large = image.size > SHRINK_ABOVE * pixels
    shape = shape_of_size(image.shape, pixels) if is_large else image.shape
    values, valid = resize(image, shape, Resampling.MEAN, workers=workers)
    small = ArrayRaster(values, valid, image.color)
    small.position = image.position
    return small


def _bands_without_gaps(small: ArrayRaster, value_range: ValueRange) -> Array:
    """Return the bands that are compared. The network knows no no-data, so that gets their mean."""
    bands = to_bands(small.values, value_range)
    if small.valid is not None:
        bands[~small.valid] = bands[small.valid].mean(axis=0) if small.valid.any() else 0
    return bands


def _find_enough_regions(
    image: Raster,
    small: Raster,
    small_bands: Array,
    climb: Climb,
    params: SegmentParams,
    tiling: Tiling,
    workers: Workers,
) -> Regions:
    """Segment the small copy ever more finely, until it gives enough regions at full size."""
    n_wanted = params.regions or 0
    area_ratio = image.size / small.size
    full: Regions | None = None
    for range_radius, min_size in params.attempts(_working_min_size(params, small, area_ratio)):
        finer = replace(climb, range_radius=range_radius)
        on_cpu = replace(finer, device="cpu")
        regions, _ = segment_tiles(small, on_cpu, min_size, Tiling(), workers.part(0))

        if area_ratio > 1:
            if full is None or full.labels.count < REGIONS_PER_LEAF * n_wanted:
                full_min_size = min(min_size, params.radii().min_size)
                full, _ = segment_tiles(image, finer, full_min_size, tiling, workers)
                colors = small_bands / range_radius  # In the units of the means of `full`.
            speck_size = round(min(SPECK, min_size) * area_ratio)
            speck_size = max(speck_size, params.min_size or 0)
            small_labels = sample_labels(regions.labels, small.shape, workers)
            regions = group_into_leaves(full, small_labels, colors, speck_size, workers)

        if regions.labels.count >= n_wanted:
            break
    return regions


def _working_min_size(params: SegmentParams, small: Raster, area_ratio: float) -> int:
    """Choose the area of the smallest leaf, in pixels of the small copy."""
    # In an image under the working size, the default falls with the length of its side.
    relative_side = min(1, small.size / WORKING_PIXELS) ** 0.5
    default = max(1, round(FINE.min_size * relative_side))
    if params.min_size is None:
        return default
    if area_ratio == 1:
        return params.min_size
    return max(default, round(params.min_size / area_ratio))
