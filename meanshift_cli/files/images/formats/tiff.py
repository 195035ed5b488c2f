"""The pages of a TIFF file, as its tags describe them.

tifffile is called directly, because imageio hides the tags and the chunks of a page. In tifffile's
terms, a series is an array that spans pages, with a letter for each axis, and a page's `keyframe`
is the page that holds the tags for it.
"""

import math
import re
from typing import Literal

import numpy as np
from tifffile import TiffFile, TiffPage, TiffPageSeries

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.files.images.decoding import (
    ORIENTATION_TAG,
    TRUNCATED,
    UPRIGHT,
    DecodedImage,
    ReadRequest,
    check_size,
    upright,
)
from meanshift_cli.files.images.formats.tiff_chunks import ChunkReader
from meanshift_cli.files.images.formats.tiff_colors import (
    can_interpret,
    has_color,
    interpret,
    nodata_value,
)
from meanshift_cli.files.images.map_position import position_from_tags
from meanshift_cli.imaging.box import Box
from meanshift_cli.imaging.raster import ArrayRaster, Pixels, Raster, has_data, valid_in_both
from meanshift_cli.params.limits import MAX_DECODED_PIXELS

KINDS_WITHOUT_AXES = ("generic", "uniform")  # Of series that tifffile only guessed from shapes.
PREVIEW_NAME = re.compile(r"(thumbnail|label|macro|overview)( image)?", re.IGNORECASE)
PYRAMID_FACTORS = (2, 3, 4)  # By how much a level may be smaller than the one before it.
MAX_SERIES_SAMPLES = 8 * MAX_DECODED_PIXELS  # For a series that is decoded whole, with all bands.


def open_tiff(request: ReadRequest) -> DecodedImage | None:
    """Open the pages, or return None for a rare color encoding that Pillow should convert."""
    file = request.resources.enter_context(TiffFile(request.path))
    if len(file.pages) == 0:
        raise MeanshiftError("the file is truncated or holds no image")
    _check_last_link(file)
    first_page = file.pages.first
    if not can_interpret(first_page):
        return None

    reader = ChunkReader(file)
    reader.check(first_page)
    if file.series[0].kind in KINDS_WITHOUT_AXES and first_page.imagedepth == 1:
        rasters = _rasters_of_pages(file, reader)
    else:
        rasters = _rasters_of_series(file, reader)
    return DecodedImage(rasters) if rasters else None


class TiffRaster(Raster):
    """One page, or one for each channel, with perhaps a page that masks them."""

    def __init__(
        self, reader: ChunkReader, pages: list[TiffPage], mask: TiffPage | None = None
    ) -> None:
        for page in pages:
            reader.check(page)
        keyframe = pages[0].keyframe
        self.reader = reader
        self.pages = pages
        self.mask = mask
        self.keyframe = keyframe

        self.shape = keyframe.imagelength, keyframe.imagewidth
        self.position = position_from_tags(keyframe.tags)
        nodata = nodata_value(keyframe)
        self.nodata = None if math.isnan(nodata) else nodata

        # Interpreting one blank pixel shows the bands and the type that the others will get.
        blank = np.zeros((1, 1, keyframe.samplesperpixel), keyframe.dtype)
        pixel = interpret(keyframe, blank).values
        self.bands = pixel.shape[2] * len(pages)
        self.dtype = pixel.dtype
        self.color = self.bands == 3 and len(pages) == 1 and has_color(keyframe)

    def read(self, box: Box) -> Pixels:
        stored = [self.reader.read(page, box) for page in self.pages]
        channels = [interpret(self.keyframe, samples) for samples in stored]
        values, valid = channels[0]
        if len(channels) > 1:
            values = np.concatenate([channel.values for channel in channels], axis=2)

        if self.nodata is not None:  # It refers to the samples as they are stored.
            with_data = [has_data(samples[..., : self.bands], self.nodata) for samples in stored]
            valid = valid_in_both(valid, np.logical_or.reduce(with_data))
        if self.mask is not None:
            unmasked = self.reader.read(self.mask, box)[..., 0] != 0
            valid = valid_in_both(valid, unmasked)
        return Pixels(values, valid)


def _check_last_link(file: TiffFile) -> None:
    """Refuse a stack whose last page points to another, which tifffile would silently drop."""
    byte_order: Literal["little", "big"] = "little" if file.byteorder == "<" else "big"
    file.filehandle.seek(file.pages.next_page_offset)
    next_page = int.from_bytes(file.filehandle.read(file.tiff.offsetsize), byte_order)
    if next_page >= file.filehandle.size:
        raise MeanshiftError(TRUNCATED)


def _rasters_of_pages(file: TiffFile, reader: ChunkReader) -> list[Raster]:
    """Make each page a raster, except for masks, thumbnails and pyramid levels."""
    pages = [page.aspage() for page in file.pages]
    mask_by_shape = {page.shape: page for page in pages if page.is_mask}
    images = [page for page in pages if not page.is_reduced and not page.is_mask]
    if not images:
        images = pages[:1]

    rasters = []
    for index, page in enumerate(images):
        if index > 0 and _is_pyramid_level(page, images[index - 1]):
            continue
        mask = mask_by_shape.get(page.shape[:2])
        rasters.append(_oriented(TiffRaster(reader, [page], mask)))
    return rasters


def _is_pyramid_level(page: TiffPage, previous: TiffPage) -> bool:
    """Recognize a level that is not tagged as one: the tiled page before it, scaled down."""
    if not (page.is_tiled and previous.is_tiled) or page.dtype != previous.dtype:
        return False
    for factor in PYRAMID_FACTORS:  # A side may have been rounded either way.
        height_fits = abs(page.imagelength - previous.imagelength / factor) < 1
        width_fits = abs(page.imagewidth - previous.imagewidth / factor) < 1
        if height_fits and width_fits:
            return True
    return False


def _rasters_of_series(file: TiffFile, reader: ChunkReader) -> list[Raster]:
    """Make each plane of each series a raster, with the channels as its bands."""
    first, *others = file.series
    wanted = [first, *(series for series in others if not _is_preview(series))]
    rasters: list[Raster] = []
    for series in wanted:
        planes = _pages_by_plane(series, file)
        if planes is None:
            rasters += _decode_whole_series(series)
        else:
            rasters += [_oriented(TiffRaster(reader, channels)) for channels in planes]
    return rasters


def _is_preview(series: TiffPageSeries) -> bool:
    return bool(series.keyframe.is_reduced or PREVIEW_NAME.fullmatch(series.name))


def _pages_by_plane(series: TiffPageSeries, file: TiffFile) -> list[list[TiffPage]] | None:
    """List each plane's pages, one for each channel, or None if planes are not pages of `file`."""
    pages = list(series.pages)
    keyframe = series.keyframe
    n_outer = _count_outer_axes(series.shape, len(pages))
    outer_axes = series.axes[:n_outer]

    inner_size = math.prod(series.shape[n_outer:])
    page_is_one_plane = inner_size == keyframe.size and keyframe.imagedepth == 1
    plane_spans_pages = "Y" in outer_axes or "X" in outer_axes
    in_this_file = all(page is None or page.parent is file for page in pages)
    if not page_is_one_plane or plane_spans_pages or not in_this_file:
        return None

    indices = np.arange(len(pages)).reshape(series.shape[:n_outer])
    n_channels = 1
    if "C" in outer_axes:
        indices = np.moveaxis(indices, outer_axes.index("C"), -1)
        n_channels = indices.shape[-1]

    planes = []
    for plane_indices in indices.reshape(-1, n_channels):
        # OME metadata also lists planes that were never taken, or whose file is not at hand.
        channels = [pages[index] for index in plane_indices if pages[index] is not None]
        if channels:
            planes.append(channels)
    return planes


def _count_outer_axes(shape: tuple[int, ...], n_pages: int) -> int:
    """Count the leading axes of a series that run across its pages, rather than within one."""
    for n_axes in range(len(shape) + 1):
        if math.prod(shape[:n_axes]) == n_pages:
            return n_axes
    return 0


def _decode_whole_series(series: TiffPageSeries) -> list[Raster]:
    """Have tifffile gather planes that share a page, or that lie in other files."""
    check_size((math.prod(series.shape), 1), MAX_SERIES_SAMPLES)
    # Rows, columns, channels and samples go last, and the other axes count the planes.
    plane_axes = [series.axes.index(axis) for axis in "YXCS" if axis in series.axes]
    values = np.moveaxis(series.asarray(), plane_axes, range(-len(plane_axes), 0))
    height = series.shape[plane_axes[0]]
    width = series.shape[plane_axes[1]]
    bands = math.prod(series.shape[axis] for axis in plane_axes[2:])
    planes = values.reshape(-1, height, width, bands)

    keyframe = series.keyframe
    if bands != keyframe.samplesperpixel:  # Then the tags do not say what the bands mean.
        return [ArrayRaster(plane) for plane in planes]
    color = has_color(keyframe)
    interpreted = (interpret(keyframe, plane) for plane in planes)
    return [ArrayRaster(pixels.values, pixels.valid, color) for pixels in interpreted]


def _oriented(raster: TiffRaster) -> Raster:
    """Apply the orientation tag, for which the page has to be decoded whole."""
    orientation = int(raster.keyframe.tags.valueof(ORIENTATION_TAG, UPRIGHT))
    if orientation == UPRIGHT or raster.position:  # GDAL places a map's pixels as they are stored.
        return raster
    check_size(raster.shape, MAX_DECODED_PIXELS, " for an image that is stored rotated")
    values, valid = upright(raster.read(raster.box), orientation)
    return ArrayRaster(values, valid, raster.color)
