"""What merging knows about regions and boundaries: sums, so that joining two is an addition.

All arrays of pixels are at the working size:

labels : (row, column) int32
    The leaves.
lab : (row, column, 3) float32
    Lightness, green to red, and blue to yellow.
cells : (row / 2, column / 2, WIDTH) float32
    The network's outputs. The first is the log-odds of a boundary. The others are an embedding, in
    which the cells of one object lie close.

model.npz was fitted on the cues as they are, so every number here is a part of that model.
"""

import math

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.helpers import helper
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.jit.lanes import WIDTH, add_at, load, peek, store, total

LAB_BANDS = 3

# A region's row has sums over its pixels. It begins with six vectors:
OUTPUTS = 0 * WIDTH  # The network's outputs.
SQUARED_OUTPUTS = 1 * WIDTH  # These give their variance.
LIGHTNESS_HISTOGRAM = 2 * WIDTH
GREEN_RED_HISTOGRAM = 3 * WIDTH
BLUE_YELLOW_HISTOGRAM = 4 * WIDTH
TEXTURE_HISTOGRAM = 5 * WIDTH  # Of the gradient of lightness: four strengths by four directions.
# The seventh holds single numbers:
AREA = 6 * WIDTH
LIGHTNESS = AREA + 1
GREEN_RED = AREA + 2
BLUE_YELLOW = AREA + 3
ROW = AREA + 4
COLUMN = AREA + 5
EDGINESS = AREA + 6  # The chance of a boundary.
FRAME = AREA + 7  # The length of its border with the edge of the image,
PERIMETER = AREA + 8  # and with other regions.
REGION_COLUMNS = 7 * WIDTH

# A boundary's row is one vector, of sums over the pairs of pixels that face each other across it.
# The flanks of such a pair are the two pixels that lie FLANK further out.
LENGTH = 0
LOG_ODDS = 1  # Of a boundary: the mean for the two pixels.
CHANCE = 2  # The same from 0 to 1, so that a short, sure stretch cannot outweigh the rest.
SQUARED_CHANCE = 3  # Tells a boundary that is strong in part from one that is evenly weak.
PEAK_CHANCE = 4  # The highest of the pair's and the flanks', since a leaf may just miss an edge.
FAINT_CHANCE = 5  # Whether the log-odds pass FAINT_LOG_ODDS: is there any sign of an edge?
RIDGE = 6  # How far the log-odds stand above the flanks', which is little inside a busy texture.
EMBEDDING_STEP = 7  # The distance between the flanks in the embedding.
COLOR_STEP = 8  # The root of the distance between the two pixels in Lab, for a sharp edge.
LIGHTNESS_STEP = 9  # The same between the flanks, for a soft edge: in lightness,
CHROMA_STEP = 10  # and in the other two bands, which a shadow changes less.
N_BOUNDARY_CUES = 11

FLANK = 2  # Pixels, which is one cell.
FAINT_LOG_ODDS = -2.5
BINS_PER_LIGHTNESS = WIDTH / 100
GREEN_RED_SCALE, BLUE_YELLOW_SCALE = 20, 25  # Half of a band's bins are within this of gray.
WEAK, MEDIUM, STRONG = 2, 6, 16  # Where the strengths of a gradient begin, in lightness.
N_DIRECTIONS = 4


@helper
def _chance(log_odds: float) -> float:
    """Squash to 0..1 much as the logistic function does, in exactly rounded operations."""
    return 0.5 + 0.5 * log_odds / math.sqrt(4 + log_odds * log_odds)


@helper
def _signed_bin(value: float) -> int:
    """Put a value into 16 bins that are finest around zero. 7.99 keeps it short of bin 16."""
    return int(8 + 7.99 * value / (abs(value) + 1))


@helper
def _texture_bin(dx: float, dy: float) -> int:
    """Put a gradient into 16 bins by strength and direction, without a branch."""
    size = abs(dx) + abs(dy)
    strength = (size > WEAK) + (size > MEDIUM) + (size > STRONG)
    is_across = abs(dx) > 2 * abs(dy)
    is_down = abs(dy) > 2 * abs(dx)
    is_main_diagonal = (is_across == is_down) & (dx * dy > 0)
    direction = is_across + 2 * is_down + 3 * is_main_diagonal  # 0 is the other diagonal.
    return N_DIRECTIONS * strength + direction


@kernel
def sum_regions(labels: Array, lab: Array, cells: Array, regions: Array) -> None:
    """Add each pixel to its region's row.

    Parameters
    ----------
    labels, lab, cells : arrays
    regions : (region, REGION_COLUMNS) float32 array
        Starts as zeros. PERIMETER is left for `sum_boundaries`.
    """
    height, width = labels.shape
    for y in range(height):
        for x in range(width):
            pixel = y * width + x
            region = peek(labels, pixel) * REGION_COLUMNS
            cell = ((y >> 1) * cells.shape[1] + (x >> 1)) * WIDTH
            outputs = load(cells, cell)
            store(regions, region + OUTPUTS, load(regions, region + OUTPUTS) + outputs)
            squares = load(regions, region + SQUARED_OUTPUTS) + outputs * outputs
            store(regions, region + SQUARED_OUTPUTS, squares)

            lightness = peek(lab, pixel * LAB_BANDS)
            green_red = peek(lab, pixel * LAB_BANDS + 1)
            blue_yellow = peek(lab, pixel * LAB_BANDS + 2)
            # At the edge of the image, a pixel stands in for its missing neighbor.
            left = pixel - (x > 0)
            right = pixel + (x + 1 < width)
            above = pixel - width * (y > 0)
            below = pixel + width * (y + 1 < height)
            dx = peek(lab, right * LAB_BANDS) - peek(lab, left * LAB_BANDS)
            dy = peek(lab, below * LAB_BANDS) - peek(lab, above * LAB_BANDS)

            lightness_bin = int(min(max(lightness * BINS_PER_LIGHTNESS, 0), WIDTH - 1))
            green_red_bin = _signed_bin(green_red / GREEN_RED_SCALE)
            blue_yellow_bin = _signed_bin(blue_yellow / BLUE_YELLOW_SCALE)
            add_at(regions, region + LIGHTNESS_HISTOGRAM + lightness_bin, 1)
            add_at(regions, region + GREEN_RED_HISTOGRAM + green_red_bin, 1)
            add_at(regions, region + BLUE_YELLOW_HISTOGRAM + blue_yellow_bin, 1)
            add_at(regions, region + TEXTURE_HISTOGRAM + _texture_bin(dx, dy), 1)

            on_frame = (y == 0) + (x == 0) + (y == height - 1) + (x == width - 1)
            add_at(regions, region + AREA, 1)
            add_at(regions, region + LIGHTNESS, lightness)
            add_at(regions, region + GREEN_RED, green_red)
            add_at(regions, region + BLUE_YELLOW, blue_yellow)
            add_at(regions, region + ROW, y)
            add_at(regions, region + COLUMN, x)
            add_at(regions, region + EDGINESS, _chance(peek(cells, cell)))
            add_at(regions, region + FRAME, on_frame)


@helper
def _find_pair(pairs: Array, first_pairs: Array, a: int, b: int) -> int:
    """Return the row of `pairs` that has regions a and b, or -1 if there is none."""
    low, high = min(a, b), max(a, b)
    for pair in range(peek(first_pairs, low), peek(first_pairs, low + 1)):
        if peek(pairs, 2 * pair + 1) == high:
            return pair
    return -1


@helper
def _squared_gaps(lab: Array, a: int, b: int) -> tuple[float, float, float]:
    """Return the squared difference between pixels a and b in each band."""
    lightness = peek(lab, a * LAB_BANDS) - peek(lab, b * LAB_BANDS)
    green_red = peek(lab, a * LAB_BANDS + 1) - peek(lab, b * LAB_BANDS + 1)
    blue_yellow = peek(lab, a * LAB_BANDS + 2) - peek(lab, b * LAB_BANDS + 2)
    return np.float64(lightness**2), np.float64(green_red**2), np.float64(blue_yellow**2)


@kernel
def sum_boundaries(
    labels: Array,
    lab: Array,
    cells: Array,
    pairs: Array,
    first_pairs: Array,
    regions: Array,
    boundaries: Array,
) -> None:
    """Add each pair of facing pixels to its boundary's row.

    Parameters
    ----------
    labels, lab, cells : arrays
    pairs : (pair, 2) int array
        The lower and the higher of two regions that touch at full size, in order of the lower.
        Any that touch only at the working size are passed over.
    first_pairs : (region + 1,) int array
        The row at which each lower region's pairs begin.
    regions : (region, REGION_COLUMNS) float32 array
        Gets each PERIMETER.
    boundaries : (pair, WIDTH) float32 array
        Starts as zeros.
    """
    height, width = labels.shape
    for y in range(height):
        for x in range(width):
            for down in range(2):
                across = 1 - down
                next_y = min(y + down, height - 1)
                next_x = min(x + across, width - 1)
                pixel = y * width + x
                next_pixel = next_y * width + next_x
                a, b = peek(labels, pixel), peek(labels, next_pixel)
                if a == b or a == 0 or b == 0:
                    continue
                pair = _find_pair(pairs, first_pairs, a, b)
                if pair < 0:
                    continue
                boundary = pair * WIDTH
                add_at(boundaries, boundary + LENGTH, 1)
                add_at(regions, a * REGION_COLUMNS + PERIMETER, 1)
                add_at(regions, b * REGION_COLUMNS + PERIMETER, 1)

                # The flanks, which are before the first pixel and after the second.
                before_y = max(y - FLANK * down, 0)
                before_x = max(x - FLANK * across, 0)
                after_y = min(next_y + FLANK * down, height - 1)
                after_x = min(next_x + FLANK * across, width - 1)
                before_cell = ((before_y >> 1) * cells.shape[1] + (before_x >> 1)) * WIDTH
                after_cell = ((after_y >> 1) * cells.shape[1] + (after_x >> 1)) * WIDTH

                log_odds = (cells[y >> 1, x >> 1, 0] + cells[next_y >> 1, next_x >> 1, 0]) / 2
                odds_before = peek(cells, before_cell)
                odds_after = peek(cells, after_cell)
                chance = _chance(log_odds)
                peak = max(log_odds, odds_before, odds_after)
                above_faint = log_odds - FAINT_LOG_ODDS
                add_at(boundaries, boundary + LOG_ODDS, log_odds)
                add_at(boundaries, boundary + CHANCE, chance)
                add_at(boundaries, boundary + SQUARED_CHANCE, chance * chance)
                add_at(boundaries, boundary + PEAK_CHANCE, _chance(peak))
                add_at(boundaries, boundary + FAINT_CHANCE, _chance(2 * above_faint))
                add_at(boundaries, boundary + RIDGE, log_odds - (odds_before + odds_after) / 2)

                gaps = load(cells, before_cell) - load(cells, after_cell)
                squared_step = total(gaps * gaps) - (odds_before - odds_after) ** 2
                add_at(boundaries, boundary + EMBEDDING_STEP, math.sqrt(max(squared_step, 0)))

                lightness, green_red, blue_yellow = _squared_gaps(lab, pixel, next_pixel)
                color_step = math.sqrt(lightness + green_red + blue_yellow)
                add_at(boundaries, boundary + COLOR_STEP, math.sqrt(color_step))

                before = before_y * width + before_x
                after = after_y * width + after_x
                lightness, green_red, blue_yellow = _squared_gaps(lab, before, after)
                lightness_step = math.sqrt(lightness)
                chroma_step = math.sqrt(green_red + blue_yellow)
                add_at(boundaries, boundary + LIGHTNESS_STEP, math.sqrt(lightness_step))
                add_at(boundaries, boundary + CHROMA_STEP, math.sqrt(chroma_step))
