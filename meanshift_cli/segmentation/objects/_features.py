"""The features of a pair of adjacent regions, from which the score decides whether they join.

model.npz was fitted on them in this order. Roots and logarithms shorten their long tails.
"""

import math

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.helpers import helper
from meanshift_cli.jit.lanes import WIDTH, load, peek, store, total
from meanshift_cli.segmentation.objects._cues import (
    AREA,
    BLUE_YELLOW,
    COLUMN,
    EDGINESS,
    FRAME,
    GREEN_RED,
    LENGTH,
    LIGHTNESS,
    LIGHTNESS_HISTOGRAM,
    N_BOUNDARY_CUES,
    OUTPUTS,
    PERIMETER,
    REGION_COLUMNS,
    ROW,
    SQUARED_OUTPUTS,
)

# Of their boundary. Features 1 to 10 are the means along it of the cues with those numbers.
LOG_LENGTH = 0  # The longer it is, the more those means can be trusted.

# Of the difference between the two regions.
HISTOGRAM_DISTANCES = N_BOUNDARY_CUES  # By chi-squared, for each one: means miss a texture.
N_HISTOGRAMS = 4
EMBEDDING_DISTANCE = 15  # Its single axes would only let the score learn its training photos.
LOG_ODDS_GAP = 16  # Between a busy region and a plain one.
LIGHTNESS_GAP = 17  # Which shading changes inside one object,
CHROMA_GAP = 18  # far more than it changes this.
ROW_GAP = 19  # Between the centroids. One above the other, as sky and land are,
COLUMN_GAP = 20  # is not the same as side by side.

# Of each region alone. The smaller one comes first, so that the order of a pair does not matter.
SMALLER = 21
LARGER = 27
N_FEATURES = 33
# These count from SMALLER or from LARGER.
SMALLNESS = 0  # Minus the logarithm of its area: a speck is seldom an object.
SHARED_OUTLINE = 1  # The share of its outline that is this boundary, or how far it is enclosed.
RAGGEDNESS = 2  # Its outline against that of a compact shape.
FRAMED_OUTLINE = 3  # The share of its outline on the edge of the image, as a background has.
MEAN_EDGINESS = 4  # Among many edges, one more means less.
OUTPUT_SPREAD = 5  # The standard deviation of the network's outputs, to judge their gaps by.

EMPTY_BIN = 1e-6  # Keeps a bin that is empty in both histograms from dividing by zero.


@helper
def describe_pair(
    regions: Array, a: int, b: int, boundaries: Array, pair: int, features: Array, gaps: Array
) -> None:
    """Find the features of two regions that have pixels and share some boundary.

    Parameters
    ----------
    regions : (region, REGION_COLUMNS) float32 array
    a, b : int
    boundaries : (pair, WIDTH) float32 array
    pair : int
        The row of their boundary.
    features : float32 array
        The first N_FEATURES get the result.
    gaps : (WIDTH,) float32 array
        Scratch space.
    """
    length = peek(boundaries, pair * WIDTH + LENGTH)
    store(features, 0, load(boundaries, pair * WIDTH) / length)
    features[LOG_LENGTH] = math.log(length)

    if regions[a, AREA] > regions[b, AREA]:
        a, b = b, a
    small = a * REGION_COLUMNS
    large = b * REGION_COLUMNS
    per_small = 1 / peek(regions, small + AREA)  # Turns a sum over the region into a mean.
    per_large = 1 / peek(regions, large + AREA)

    for histogram in range(N_HISTOGRAMS):
        column = LIGHTNESS_HISTOGRAM + histogram * WIDTH
        p = load(regions, small + column) * per_small
        q = load(regions, large + column) * per_large
        chi_squared = total((p - q) * (p - q) / (p + q + EMPTY_BIN))
        features[HISTOGRAM_DISTANCES + histogram] = math.sqrt(chi_squared)

    small_log_odds = peek(regions, small + OUTPUTS) * per_small
    large_log_odds = peek(regions, large + OUTPUTS) * per_large
    features[LOG_ODDS_GAP] = abs(small_log_odds - large_log_odds)
    small_outputs = load(regions, small + OUTPUTS) * per_small
    large_outputs = load(regions, large + OUTPUTS) * per_large
    output_gaps = small_outputs - large_outputs
    squared_distance = total(output_gaps * output_gaps) - features[LOG_ODDS_GAP] ** 2
    features[EMBEDDING_DISTANCE] = math.sqrt(max(squared_distance, 0))

    # A vector holds all the single numbers, from AREA on.
    small_means = load(regions, small + AREA) * per_small
    large_means = load(regions, large + AREA) * per_large
    store(gaps, 0, small_means - large_means)
    squared_chroma_gap = gaps[GREEN_RED - AREA] ** 2 + gaps[BLUE_YELLOW - AREA] ** 2
    features[LIGHTNESS_GAP] = math.sqrt(abs(gaps[LIGHTNESS - AREA]))
    features[CHROMA_GAP] = math.sqrt(math.sqrt(squared_chroma_gap))
    features[ROW_GAP] = math.sqrt(abs(gaps[ROW - AREA]))
    features[COLUMN_GAP] = math.sqrt(abs(gaps[COLUMN - AREA]))

    for region, per_pixel, first in ((small, per_small, SMALLER), (large, per_large, LARGER)):
        frame = peek(regions, region + FRAME)
        outline = max(peek(regions, region + PERIMETER), length) + frame
        means = load(regions, region + OUTPUTS) * per_pixel
        variances = load(regions, region + SQUARED_OUTPUTS) * per_pixel - means * means
        features[first + SMALLNESS] = math.log(per_pixel)
        features[first + SHARED_OUTLINE] = length / outline
        features[first + RAGGEDNESS] = math.sqrt(outline * math.sqrt(per_pixel))
        features[first + FRAMED_OUTLINE] = frame / outline
        features[first + MEAN_EDGINESS] = peek(regions, region + EDGINESS) * per_pixel
        features[first + OUTPUT_SPREAD] = math.sqrt(max(total(variances), 0))
