"""The filter bank whose responses describe the texture at each pixel."""

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import Workers, spans

SCALES = (1, 2, 4)  # How far away a pixel's eight neighbors are taken, in pixels.
# On a 3 by 3 grid of neighbors, the (row, column) of the two ends of each slope.
SLOPE_ENDS = (
    ((0, 1), (2, 1)),  # Vertical.
    ((1, 0), (1, 2)),  # Horizontal.
    ((0, 0), (2, 2)),  # The two diagonals.
    ((0, 2), (2, 0)),
)
FILTERS_PER_SCALE = len(SLOPE_ENDS) + 1  # The last is the curvature.
RESPONSES = FILTERS_PER_SCALE * len(SCALES)

CURVATURE_GAIN = 4  # Its weight against the slopes. Tuned.
FAINT_CONTRAST = 3.0  # Responses above this grow only as their logarithm. Black to white is 100.
TINY_CONTRAST = 1e-6  # It keeps a flat area from dividing by zero.

# An image is filtered in strips, each one thread's task.
HALO = 2 * max(SCALES)  # Rows around a strip. All the scales together reach no farther.
MIN_STRIP_ROWS = 64  # So that the halo is a small part of the work.
STRIP_PIXELS = 2**16

Neighbors = list[list[Array]]  # 3 by 3 shifted copies of an image, with itself in the middle.


def texture_responses(lightness: Array, valid: Array, workers: Workers) -> Array:
    """Measure, at each pixel and scale, the size of the slope in four directions and the curvature.

    Parameters
    ----------
    lightness : (row, column) array of float32
    valid : (row, column) array of bool
        A neighbor that has no data counts as equal to the pixel itself.
    workers : Workers

    Returns
    -------
    (row, column, RESPONSES) array of float32
    """
    height, width = lightness.shape
    responses = np.empty((height, width, RESPONSES), np.float32)

    def filter_strip(strip: slice) -> None:
        top = max(strip.start - HALO, 0)
        with_halo = slice(top, strip.stop + HALO)
        planes = filter_bank(lightness[with_halo], valid[with_halo])
        own_rows = slice(strip.start - top, strip.stop - top)
        responses[strip] = np.moveaxis(planes[:, own_rows], 0, -1)

    strip_rows = max(MIN_STRIP_ROWS, STRIP_PIXELS // width)
    workers.map(filter_strip, spans(height, strip_rows))
    return responses


def filter_bank(lightness: Array, valid: Array) -> Array:
    """Return (RESPONSES, row, column) responses. Each scale filters the last one's blur."""
    height, width = lightness.shape
    missing = None if valid.all() else ~valid
    by_scale = np.empty((len(SCALES), FILTERS_PER_SCALE, height, width), np.float32)
    for planes, distance in zip(by_scale, SCALES, strict=True):
        neighbors = _neighbors(lightness, missing, distance)
        for plane, ((y0, x0), (y1, x1)) in zip(planes[:-1], SLOPE_ENDS, strict=True):
            np.abs(neighbors[y0][x0] - neighbors[y1][x1], out=plane)
        blurred = _binomial_blur(neighbors)
        planes[-1] = CURVATURE_GAIN * (lightness - blurred)
        lightness = blurred

    responses = by_scale.reshape(RESPONSES, height, width)
    _compress_contrast(responses)
    return responses


def _neighbors(image: Array, missing: Array | None, distance: int) -> Neighbors:
    """Shift an image by `distance` each way. A pixel stands in for its `missing` neighbors."""
    if missing is None:
        return _shifted_copies(image, distance)
    with_gaps = _shifted_copies(np.where(missing, np.nan, image), distance)
    return [[np.where(np.isnan(copy), image, copy) for copy in row] for row in with_gaps]


def _shifted_copies(image: Array, distance: int) -> Neighbors:
    height, width = image.shape
    padded = np.pad(image, distance, mode="edge")
    offsets = (0, distance, 2 * distance)
    return [[padded[y : y + height, x : x + width] for x in offsets] for y in offsets]


def _binomial_blur(neighbors: Neighbors) -> Array:
    """Average with the weights 1, 2, 1 across, and then down."""
    above, level, below = (left + 2 * middle + right for left, middle, right in neighbors)
    return (above + 2 * level + below) / 16


def _compress_contrast(responses: Array) -> None:
    """Scale each pixel's responses in place, so that their pattern counts more than their size."""
    mean_square = np.einsum("ijk,ijk->jk", responses, responses) / len(responses)
    contrast = np.sqrt(mean_square) + TINY_CONTRAST
    responses *= np.log1p(contrast / FAINT_CONTRAST) / contrast
