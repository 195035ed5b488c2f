"""The pages of a TIFF file, as its tags describe them."""

import contextlib
import itertools
import math
import re
from typing import Any

import numpy as np
import tifffile

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.files.images.decoding import TRANSFORMATION, check_size, upright
from meanshift_cli.files.images.tiff_colors import can_interpret, interpret, nodata_value
from meanshift_cli.files.images.tiff_windows import Windows
from meanshift_cli.imaging.raster import (
    ArrayRaster,
    Box,
    MapPosition,
    Pixels,
    Raster,
    both,
    has_data,
)
from meanshift_cli.params.limits import MAX_DECODED_PIXELS

PIXEL_SCALE, TIE_POINTS, GEO_KEYS = 33550, 33922, 34735
GEO_TAGS = (PIXEL_SCALE, TIE_POINTS, TRANSFORMATION, GEO_KEYS, 34736, 34737, 50844)
ORIENTATION = 274
PREVIEWS = re.compile(r"(thumbnail|label|macro|overview)( image)?", re.IGNORECASE)


class TiffRaster(Raster):
    """One page, or one for each channel, with perhaps a page that masks them."""

    def __init__(self, windows: Windows, pages: list[Any], mask: Any = None) -> None:
        self.windows, self.pages, self.mask, self.key = windows, pages, mask, pages[0].keyframe
        for page in pages:
            windows.check(page)
        self.shape = self.key.imagelength, self.key.imagewidth
        self.position = _map_position(self.key.tags)
        self.nodata = None if math.isnan(value := nodata_value(self.key)) else value
        blank = np.zeros((1, 1, self.key.samplesperpixel), self.key.dtype)
        sample = interpret(self.key, blank).values
        self.bands, self.dtype = sample.shape[2] * len(pages), sample.dtype
        self.color = self.bands == 3 and len(pages) == 1 and self.key.photometric > 1

    def read(self, box: Box) -> Pixels:
        stored = [self.windows.read(page, box) for page in self.pages]
        channels = [interpret(self.key, samples) for samples in stored]
        values, valid = channels[0]
        if len(channels) > 1:
            values = np.concatenate([channel.values for channel in channels], axis=2)
        if self.nodata is not None:
            kept = [has_data(part[..., : self.bands], self.nodata) for part in stored]
            valid = both(valid, np.logical_or.reduce(kept))
        if self.mask is not None:
            valid = both(valid, self.windows.read(self.mask, box)[..., 0] != 0)
        return Pixels(values, valid)


def open_tiff(path: str, resources: contextlib.ExitStack) -> list[Raster]:
    """Return the pages, or nothing for a rare color encoding that Pillow should convert."""
    file = resources.enter_context(tifffile.TiffFile(path))
    if not len(file.pages):
        raise MeanshiftError("the file is truncated or holds no image")
    _check_chain(file)
    if not can_interpret(file.pages.first):
        return []
    windows = Windows(file)
    windows.check(file.pages.first)
    if file.series[0].kind in ("generic", "uniform") and file.pages.first.imagedepth == 1:
        pages = [page.aspage() for page in file.pages]
        masks = {page.shape: page for page in pages if page.is_mask}
        full = [page for page in pages if not page.is_reduced and not page.is_mask] or pages[:1]
        full = [
            page for above, page in itertools.pairwise([None, *full]) if not _level(page, above)
        ]
        return [_upright(TiffRaster(windows, [page], masks.get(page.shape[:2]))) for page in full]
    first, *others = file.series
    others = [s for s in others if not s.keyframe.is_reduced and not PREVIEWS.fullmatch(s.name)]
    return [raster for series in (first, *others) for raster in _split(series, windows)]


def _level(page: Any, above: Any) -> bool:
    """Recognize a pyramid level that is not tagged as one: the tiled page above, scaled down."""
    if above is None or not (page.is_tiled and above.is_tiled) or page.dtype != above.dtype:
        return False
    sides = (page.imagelength, above.imagelength), (page.imagewidth, above.imagewidth)
    return any(all(abs(small - large / n) < 1 for small, large in sides) for n in (2, 3, 4))


def _check_chain(file: Any) -> None:
    """Refuse a stack whose last page points to another, which tifffile would silently drop."""
    file.filehandle.seek(file.pages.next_page_offset)
    link = file.filehandle.read(file.tiff.offsetsize)
    if int.from_bytes(link, "little" if file.byteorder == "<" else "big") >= file.filehandle.size:
        raise MeanshiftError("the file is truncated")


def _split(series: Any, windows: Windows) -> list[Raster]:
    """Make each plane of a series a raster, with the channels as its bands."""
    axes, shape, key = series.axes, series.shape, series.keyframe
    pages = list(series.pages)
    lead = next((n for n in range(len(shape) + 1) if math.prod(shape[:n]) == len(pages)), 0)
    whole_pages = math.prod(shape[lead:]) == key.size and key.imagedepth == 1
    here = all(page is None or page.parent is windows.file for page in pages)
    if whole_pages and here and not {"Y", "X"} & set(axes[:lead]):
        numbers = np.arange(len(pages)).reshape(shape[:lead])
        if "C" in axes[:lead]:
            numbers = np.moveaxis(numbers, axes.index("C"), -1)
        groups = numbers.reshape(-1, numbers.shape[-1] if "C" in axes[:lead] else 1)
        # OME metadata also lists planes that were never taken, or whose file is not at hand.
        found = ([pages[n] for n in group if pages[n] is not None] for group in groups)
        return [_upright(TiffRaster(windows, group)) for group in found if group]
    # The planes are not pages of this file, so only tifffile can gather them.
    check_size((math.prod(shape), 1), 8 * MAX_DECODED_PIXELS)
    last = [axes.index(axis) for axis in "YXCS" if axis in axes]
    values = np.moveaxis(series.asarray(), last, range(-len(last), 0))
    height, width = shape[last[0]], shape[last[1]]
    bands = math.prod(shape[axis] for axis in last[2:])
    planes = values.reshape(-1, height, width, bands)
    if bands != key.samplesperpixel:
        return [ArrayRaster(plane) for plane in planes]
    return [ArrayRaster(*interpret(key, plane), color=key.photometric > 1) for plane in planes]


def _upright(raster: TiffRaster) -> Raster:
    orientation = int(raster.key.tags.valueof(ORIENTATION, 1))
    if orientation == 1 or raster.position:  # GDAL places a map's pixels as they are stored.
        return raster
    check_size(raster.shape, MAX_DECODED_PIXELS, " for an image that is stored rotated")
    return ArrayRaster(*upright(raster.read(raster.box), orientation), color=raster.color)


def _map_position(tags: Any) -> MapPosition | None:
    found = [tags[code] for code in GEO_TAGS if code in tags]
    if not found:
        return None
    kept = tuple(tag.astuple() for tag in found)
    if TRANSFORMATION in tags:
        a, b, _, c, d, e, _, f = np.ravel(tags.valueof(TRANSFORMATION))[:8].tolist()
    elif PIXEL_SCALE in tags and TIE_POINTS in tags:
        column, row, _, x, y, _ = tags.valueof(TIE_POINTS)[:6]
        a, b, d, e = tags.valueof(PIXEL_SCALE)[0], 0.0, 0.0, -tags.valueof(PIXEL_SCALE)[1]
        c, f = x - a * column, y - e * row
    else:
        return MapPosition(kept, None)
    keys = tags.valueof(GEO_KEYS, ())
    if dict(zip(keys[4::4], keys[7::4], strict=False)).get(1025) == 2:  # RasterPixelIsPoint
        c, f = c - (a + b) / 2, f - (d + e) / 2
    return MapPosition(kept, (a, b, c, d, e, f))
