"""Which values count as black and white, and in which space colors are compared.

An automatic range takes four steps. `survey` draws a sample of pixels, `outliers` cuts off what
should not count, `extremes` measures the rest, and `black_and_white` decides.
"""

import enum
import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.imaging.band_sample import TAIL, split_bands
from meanshift_cli.imaging.black_and_white import (
    BYTE_WHITE,
    MIN_COVERAGE,
    WHITES,
    ends_for_lab,
    white_if_bytes,
    widened_ends,
)
from meanshift_cli.imaging.box import Box
from meanshift_cli.imaging.extremes import (
    Extremes,
    find_extremes,
    find_outer_extremes,
    joint_extremes,
)
from meanshift_cli.imaging.raster import Raster
from meanshift_cli.imaging.survey import Survey, largest_magnitude, survey
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import SERIAL, Workers

# A survey is a fair share of the whole run, and no climb can start before it. So a glance is first.
MAX_GLANCED_SIZE = 64_000_000  # Pixels in the image. Past this, a survey decodes fewer tiles.
GLANCE_SAMPLES = 1024  # About how many of them are looked at.
GLANCE_BINS = 16  # In the histogram of their bytes.
MIN_BIN_SHARE = 2 * TAIL  # A bin with more of the values than both tails hold is in use.
MIN_USED_BINS = 0.75  # The share of the bins that a plain photo uses.
MIN_TINTED_SHARE = 0.5  # More than this share of a plain photo's pixels are not gray.

HEADROOM = 1.5  # Pictures show a cloud or a far group up to so many ranges beyond the range.
DIM_WHITE = 128  # An 8-bit image whose white is below this is brightened for viewing.


class Space(enum.Enum):
    """How a pixel's values become the bands that are compared."""

    LAB = enum.auto()  # sRGB or its gray, as CIE Lab.
    LINEAR = enum.auto()  # Each band from its own black to its own white.
    GRAY = enum.auto()  # Gray stored as RGB: red, and how far green and blue are from it.


@dataclass(frozen=True)
class ValueRange:
    """Black and white for each band.

    Attributes
    ----------
    low, high : (band,) float array
    space : Space
    compressed : bool
        Whether values far beyond black and white are drawn in, without losing their order.
    largest : float
        A bound on the absolute value of the data.
    shown : (2, band) float array, optional
        Black and white for pictures, with some room for what the range leaves out.
    """

    low: Array
    high: Array
    space: Space
    compressed: bool = False
    largest: float = math.inf
    shown: Array | None = None

    @property
    def spans(self) -> Array:
        """How far white is above black, in each band."""
        return np.asarray(self.high - self.low)

    @functools.cached_property
    def pairs(self) -> list[list[float]]:
        """The distinct (black, white) pairs: one, or one for each band."""
        pairs = np.column_stack([self.low, self.high]).tolist()
        all_alike = all(pair == pairs[0] for pair in pairs)
        return pairs[:1] if all_alike else pairs

    @property
    def is_bytes(self) -> bool:
        """Whether black is 0 and white is 255."""
        return self.pairs == [[0, BYTE_WHITE]]


def choose_range(
    pages: Sequence[Raster], given: Sequence[float] | None = None, workers: Workers = SERIAL
) -> ValueRange:
    """Choose one range in which to compare the pixels of some pages.

    Parameters
    ----------
    pages : sequence of Raster
        They have the same bands.
    given : sequence of float, optional
        Black and white, for all bands or for each in turn. By default they are measured.
    workers : Workers, optional

    Returns
    -------
    ValueRange

    Raises
    ------
    MeanshiftError
        If `given` has neither one pair nor one for each band.

    Examples
    --------
    >>> from meanshift_cli.imaging.raster import ArrayRaster
    >>> ramp = np.arange(100.0, 500.0).reshape(20, 20)
    >>> ramp[0, 0] = 1e6
    >>> choose_range([ArrayRaster(ramp)]).pairs
    [[103.0, 498.0]]
    """
    if given is not None:
        return _given_range(pages, given, workers)
    if len(pages) == 1 and _is_plainly_a_photo(pages[0], workers):
        return _byte_range(pages[0], largest=BYTE_WHITE)
    return automatic_range(survey(pages, workers))


def automatic_range(surveyed: Survey) -> ValueRange:
    """Give a photo the range that it was encoded for, and other data its robust extremes."""
    space = _space_of(surveyed)
    bands = _joined_if_color(_measure_bands(surveyed), surveyed)
    low, high = _black_and_white(bands, space, surveyed)
    largest = BYTE_WHITE if surveyed.in_bytes else math.inf
    shown = _with_headroom(low, high, bands)
    return ValueRange(low, high, space, compressed=True, largest=largest, shown=shown)


def is_photo(image: Raster, workers: Workers = SERIAL) -> bool:
    """Tell whether an image is gray or RGB, and uses the range that it has for display."""
    if not _is_gray_or_rgb(image):
        return False
    surveyed = survey([image], workers)
    bands = _measure_bands(surveyed)
    joint = joint_extremes(bands)
    if _space_of(surveyed) is Space.LAB:
        black, white = ends_for_lab(joint, surveyed)
        return black == 0 and white in WHITES
    black, white = widened_ends(joint, surveyed)
    return white - black > MIN_COVERAGE * white_if_bytes(bands[0], surveyed)


def display_range(pages: Sequence[Raster], workers: Workers = SERIAL) -> ValueRange:
    """Return the range of a viewer, which shows 8-bit data as it is and stretches the rest."""
    if pages[0].dtype == np.uint8:
        return _byte_range(pages[0])
    surveyed = survey(pages, workers)
    space = Space.LAB if surveyed.color else Space.LINEAR
    bands = [find_outer_extremes(band) for band in split_bands(surveyed.sample)]
    low, high = _black_and_white(_joined_if_color(bands, surveyed), space, surveyed)
    return ValueRange(low, high, space)


def range_for_pictures(image: Raster, chosen: ValueRange, brighten: bool) -> ValueRange:
    """Return the range in which to draw an image whose pixels were compared in `chosen`.

    8-bit gray and RGB keep their true colors, unless they are dim and `brighten` is set.
    """
    if chosen.shown is None:
        return chosen
    low, high = chosen.shown
    if image.dtype != np.uint8 or not _is_gray_or_rgb(image):
        return ValueRange(low, high, chosen.space)
    true_colors = _byte_range(image)
    is_dim = 0 < high[0] < DIM_WHITE
    return replace(true_colors, high=high) if brighten and is_dim else true_colors


def _is_gray_or_rgb(image: Raster) -> bool:
    return image.color or image.bands == 1


def _byte_range(image: Raster, largest: float = math.inf) -> ValueRange:
    """Return 0 to 255 for each band."""
    space = Space.LAB if _is_gray_or_rgb(image) else Space.LINEAR
    low = np.zeros(image.bands)
    high = np.full(image.bands, BYTE_WHITE)
    return ValueRange(low, high, space, largest=largest)


def _given_range(pages: Sequence[Raster], given: Sequence[float], workers: Workers) -> ValueRange:
    bands = pages[0].bands
    if len(given) not in (2, 2 * bands):
        pairs = len(given) // 2
        raise MeanshiftError(f"--value-range has {pairs} pairs, but the bands in use are {bands}")
    low = np.full(bands, given[0::2], float)
    high = np.full(bands, given[1::2], float)
    space = _space_of(survey(pages, workers)) if pages[0].color else Space.LINEAR
    return ValueRange(low, high, space, largest=largest_magnitude(pages, workers))


def _is_plainly_a_photo(image: Raster, workers: Workers) -> bool:
    """Spare an 8-bit color image its survey, if it has values all over the range."""
    if not image.color or image.dtype != np.uint8 or image.size > MAX_GLANCED_SIZE:
        return False
    height, width = image.shape
    spacing = math.isqrt(image.size // GLANCE_SAMPLES) + 1
    lines = [Box(row, 0, row + 1, width) for row in range(0, height, spacing)]
    rows = workers.map(image.read, lines)
    if any(row.valid is not None for row in rows):
        return False
    pixels = np.concatenate([row.values[0, ::spacing] for row in rows])
    tinted_share = np.mean(pixels[:, 0] != pixels[:, 2])

    bin_width = 256 // GLANCE_BINS
    histogram = np.bincount(pixels.ravel() // bin_width, minlength=GLANCE_BINS) / pixels.size
    used_bins = np.mean(histogram > MIN_BIN_SHARE)
    return bool(tinted_share > MIN_TINTED_SHARE and used_bins >= MIN_USED_BINS)


def _space_of(surveyed: Survey) -> Space:
    """Compare RGB in Lab, unless no more than a tail of its pixels is other than gray."""
    if not surveyed.color:
        return Space.LINEAR
    values = surveyed.sample.values
    is_tinted = (values[1:] != values[0]).any(axis=0)
    return Space.LAB if np.count_nonzero(is_tinted) > TAIL * len(is_tinted) else Space.GRAY


def _measure_bands(surveyed: Survey) -> list[Extremes]:
    return [find_extremes(band, surveyed.in_bytes) for band in split_bands(surveyed.sample)]


def _joined_if_color(bands: list[Extremes], surveyed: Survey) -> list[Extremes]:
    """Treat red, green and blue as one band. With ranges of their own, the hues would shift."""
    return [joint_extremes(bands)] if surveyed.color else bands


def _black_and_white(bands: list[Extremes], space: Space, surveyed: Survey) -> tuple[Array, Array]:
    """Return two (band,) arrays, given the extremes of each band or one for all."""
    choose_ends = ends_for_lab if space is Space.LAB else widened_ends
    pairs = [choose_ends(band, surveyed) for band in bands]
    band_count = len(surveyed.sample.values)
    low = np.full(band_count, [black for black, _ in pairs])
    high = np.full(band_count, [white for _, white in pairs])
    return low, high


def _with_headroom(low: Array, high: Array, bands: list[Extremes]) -> Array:
    """Return (2, band) black and white for pictures, moved some way toward the outliers."""
    has_outliers = [band.has_outliers for band in bands]
    headroom = np.where(has_outliers, HEADROOM * (high - low), 0)
    shown_low = np.clip([band.outer_low for band in bands], low - headroom, low)
    shown_high = np.clip([band.outer_high for band in bands], high, high + headroom)
    return np.array([shown_low, shown_high])
