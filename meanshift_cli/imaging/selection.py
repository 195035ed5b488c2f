"""The bands and pixels of an image that are to be worked on."""

from collections.abc import Sequence

import numpy as np

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.imaging.box import Box
from meanshift_cli.imaging.raster import Pixels, Raster, has_data, valid_in_both
from meanshift_cli.jit.arrays import Array
from meanshift_cli.params.limits import MAX_BANDS


class Selection(Raster):
    """Some bands of an image, less the pixels that are masked, not finite or equal to `nodata`.

    Parameters
    ----------
    source : Raster
    bands : sequence of int, optional
        Numbers from 1. Bands that are chosen this way are never taken for sRGB.
    nodata : float, optional
        Pixels with this value in all chosen bands are left out. The default is the source's own.
    mask : Raster, optional
        Of the same shape. Pixels are left out where it is zero, NaN or itself without data.
    """

    def __init__(
        self,
        source: Raster,
        bands: Sequence[int] | None = None,
        nodata: float | None = None,
        mask: Raster | None = None,
    ) -> None:
        _check_selection(source, bands, mask)
        self.source = source
        self.mask = mask
        self.shape = source.shape
        self.dtype = source.dtype
        self.lossy = source.lossy
        self.position = source.position
        self.nodata = source.nodata if nodata is None else nodata

        self.bands = len(bands) if bands else source.bands
        self.color = source.color and not bands
        self._band_indices = [band - 1 for band in bands or ()]
        # The source has already left out its own value, but only where all its bands have it.
        source_suffices = nodata is None and not bands
        self._value_to_drop = None if source_suffices else self.nodata

    def read(self, box: Box) -> Pixels:
        values, valid = self.source.read(box)
        if self._band_indices:
            values = values[..., self._band_indices]
        if self._value_to_drop is not None:
            valid = valid_in_both(valid, has_data(values, self._value_to_drop))
        if values.dtype.kind == "f":
            valid = valid_in_both(valid, _finite_pixels(values))
        if self.mask is not None:
            marks = self.mask.read(box)
            valid = valid_in_both(valid, marks.valid)
            valid = valid_in_both(valid, has_data(np.nan_to_num(marks.values), 0))
        return Pixels(values, valid)


def _check_selection(source: Raster, bands: Sequence[int] | None, mask: Raster | None) -> None:
    if bands and max(bands) > source.bands:
        raise MeanshiftError(f"--bands asks for band {max(bands)} of {source.bands}")
    if mask is not None and mask.shape != source.shape:
        mask_height, mask_width = mask.shape
        height, width = source.shape
        raise MeanshiftError(
            f"the mask is {mask_width} x {mask_height} pixels, but the image is {width} x {height}"
        )
    count = len(bands) if bands else source.bands
    if count > MAX_BANDS:
        raise MeanshiftError(f"{count:,} bands are over the limit of {MAX_BANDS:,}")


def _finite_pixels(values: Array) -> Array | None:
    """Mark the pixels whose bands are all finite. None means all of them."""
    finite = np.isfinite(values)
    return None if finite.all() else np.asarray(finite.all(axis=2))
