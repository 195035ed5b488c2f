"""One page of an image at the size at which it is clustered, and what is computed from it."""

from dataclasses import dataclass

import numpy as np

from meanshift_cli.clustering.kmeans.surroundings import (
    CellCounts,
    Codebook,
    PixelFeatures,
    SharedRange,
    color_width,
)
from meanshift_cli.clustering.kmeans.textures import texture_responses
from meanshift_cli.errors import MeanshiftError
from meanshift_cli.imaging.color import to_bands
from meanshift_cli.imaging.raster import ArrayRaster, Raster
from meanshift_cli.imaging.resize import Resampling, resize, shape_of_size
from meanshift_cli.imaging.value_range import Space, ValueRange, display_range
from meanshift_cli.jit.workers import Workers

WORKING_PIXELS = 2**20  # Larger pages are shrunk to this, which bounds time and memory.


@dataclass
class WorkingPage:
    """A page at the working size.

    Attributes
    ----------
    raster : ArrayRaster
    remember : bool
        Whether features and counts are kept once computed. Then the page serves only one fit.
    """

    raster: ArrayRaster
    remember: bool
    _features: PixelFeatures | None = None
    _counts: CellCounts | None = None

    @classmethod
    def shrink(cls, page: Raster, workers: Workers, *, remember: bool) -> "WorkingPage":
        """Read a page at the working size, or at its own if that is smaller."""
        shape = shape_of_size(page.shape, min(page.size, WORKING_PIXELS))
        values, valid = resize(page, shape, Resampling.MEAN, workers=workers)
        return cls(ArrayRaster(values, valid, page.color), remember)

    @property
    def has_data(self) -> bool:
        """Whether any pixel has data."""
        return self.raster.valid is None or bool(self.raster.valid.any())

    def suits(self, shared_range: SharedRange) -> bool:
        """Tell whether this page's colors can be compared with those of a fit's images."""
        return color_width(self.raster.bands) == color_width(shared_range.bands)

    def features(self, shared_range: SharedRange, workers: Workers) -> PixelFeatures:
        """Return the color and the texture of each pixel."""
        if self._features is not None:
            return self._features
        features = _pixel_features(self.raster, shared_range, workers)
        if self.remember:
            self._features = features
        return features

    def counts(self, codebook: Codebook, workers: Workers) -> CellCounts:
        """Return the counts of the codebook's colors and textons in each cell."""
        shared_range = codebook.shared_range
        if not self.suits(shared_range):
            raise MeanshiftError(
                f"the image has {self.raster.bands} bands, but the fit is for {shared_range.bands}"
            )
        if self._counts is not None:
            return self._counts
        counts = codebook.count(self.features(shared_range, workers), workers)
        if self.remember:
            self._counts = counts
        return counts


def _pixel_features(
    raster: ArrayRaster, shared_range: SharedRange, workers: Workers
) -> PixelFeatures:
    value_range = _value_range(raster, shared_range, workers)
    valid = np.ones(raster.shape, bool) if raster.valid is None else raster.valid
    colors = to_bands(raster.values, value_range)
    colors[~valid] = 0

    if value_range.space is Space.LAB:
        lightness = colors[..., 0].copy()
    else:  # The length of a color along the gray axis.
        lightness = colors.sum(axis=2) / raster.bands**0.5
    responses = texture_responses(lightness, valid, workers)

    missing_bands = color_width(raster.bands) - raster.bands
    if missing_bands:  # Gray is a color without chroma.
        colors = np.pad(colors, ((0, 0), (0, 0), (0, missing_bands)))
    return PixelFeatures(np.ascontiguousarray(colors), responses, valid)


def _value_range(raster: ArrayRaster, shared_range: SharedRange, workers: Workers) -> ValueRange:
    """Return the fit's black and white for an image of the fit's type, and else the image's own."""
    if raster.dtype.name != shared_range.dtype or raster.bands != shared_range.bands:
        return display_range([raster], workers)
    black, white = shared_range.ends
    space = Space.LAB if shared_range.photo else Space.LINEAR
    return ValueRange(black, white, space)
