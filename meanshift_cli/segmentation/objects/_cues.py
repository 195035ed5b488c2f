"""What merging knows about regions and boundaries: sums, so that joining two is an addition."""

import math

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.helpers import helper
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.jit.lanes import WIDTH, Lanes, add_at, load, peek, store, total, where

# A region's row is seven vectors: the network's outputs, their squares, four histograms, the rest.
OUTPUTS, SQUARES, HISTOGRAMS, REST, REGION_SIZE = 0, 16, 32, 96, 112
AREA, LIGHT, GREEN_RED, BLUE_YELLOW, ROW, COLUMN, EDGINESS, FRAME, PERIMETER = range(REST, REST + 9)
# A boundary's row is one vector: its length, then ten cues summed along it.
BOUNDARY_CUES = 10
FEATURES = 33


@helper
def _chance(log_odds: float) -> float:
    """Squash to 0..1 much as the logistic function does, in exactly rounded operations."""
    return 0.5 + 0.5 * log_odds / math.sqrt(4 + log_odds * log_odds)


@helper
def _bin(value: float) -> int:
    """Put a value into 16 bins that are finest around zero."""
    return int(8 + 7.99 * value / (abs(value) + 1))


@helper
def _squared_gap(lab: Array, a: int, b: int, first: int, last: int) -> float:
    squared = 0.0
    for band in range(first, last):
        squared += (peek(lab, a * 3 + band) - peek(lab, b * 3 + band)) ** 2
    return squared


@kernel
def sum_regions(labels: Array, lab: Array, cells: Array, regions: Array) -> None:
    """Add each pixel to its region's row. `cells` is the network's output, at half size."""
    height, width = labels.shape
    for y in range(height):
        for x in range(width):
            at = y * width + x
            row, cell = (
                peek(labels, at) * REGION_SIZE,
                ((y >> 1) * cells.shape[1] + (x >> 1)) * WIDTH,
            )
            outputs = load(cells, cell)
            store(regions, row + OUTPUTS, load(regions, row + OUTPUTS) + outputs)
            store(regions, row + SQUARES, load(regions, row + SQUARES) + outputs * outputs)
            light, a, b = peek(lab, at * 3), peek(lab, at * 3 + 1), peek(lab, at * 3 + 2)
            dx = peek(lab, (at + (x + 1 < width)) * 3) - peek(lab, (at - (x > 0)) * 3)
            dy = peek(lab, (at + width * (y + 1 < height)) * 3) - peek(
                lab, (at - width * (y > 0)) * 3
            )
            strength = abs(dx) + abs(dy)
            heading = (abs(dx) > 2 * abs(dy)) + 2 * (abs(dy) > 2 * abs(dx))
            heading += 3 * (heading == 0) * (dx * dy > 0)
            texture = heading + 4 * ((strength > 2) + (strength > 6) + (strength > 16))
            add_at(regions, row + HISTOGRAMS + int(min(max(light * 0.16, 0), 15)), 1)
            add_at(regions, row + HISTOGRAMS + 16 + _bin(a / 20), 1)
            add_at(regions, row + HISTOGRAMS + 32 + _bin(b / 25), 1)
            add_at(regions, row + HISTOGRAMS + 48 + texture, 1)
            add_at(regions, row + AREA, 1)
            add_at(regions, row + LIGHT, light)
            add_at(regions, row + GREEN_RED, a)
            add_at(regions, row + BLUE_YELLOW, b)
            add_at(regions, row + ROW, y)
            add_at(regions, row + COLUMN, x)
            add_at(regions, row + EDGINESS, _chance(peek(cells, cell)))
            add_at(regions, row + FRAME, (y == 0) + (x == 0) + (y == height - 1) + (x == width - 1))


@kernel
def sum_boundaries(
    labels: Array, lab: Array, cells: Array, starts: Array, ends: Array, regions: Array, out: Array
) -> None:
    """Add each pixel edge to its boundary's row. The pairs (a, b) begin at ends[starts[a]]."""
    height, width = labels.shape
    for y in range(height):
        for x in range(width):
            for down in range(2):
                y1, x1 = min(y + down, height - 1), min(x + 1 - down, width - 1)
                here, there = y * width + x, y1 * width + x1
                a, b = peek(labels, here), peek(labels, there)
                if a == b or a == 0 or b == 0:
                    continue
                pair, last = peek(starts, min(a, b)), peek(starts, min(a, b) + 1)
                while pair < last and peek(ends, 2 * pair + 1) != max(a, b):
                    pair += 1
                if pair == last:
                    continue
                y0, x0 = max(y - 2 * down, 0), max(x - 2 + 2 * down, 0)
                y2, x2 = min(y1 + 2 * down, height - 1), min(x1 + 2 - 2 * down, width - 1)
                odds = (cells[y >> 1, x >> 1, 0] + cells[y1 >> 1, x1 >> 1, 0]) / 2
                before = ((y0 >> 1) * cells.shape[1] + (x0 >> 1)) * WIDTH
                after = ((y2 >> 1) * cells.shape[1] + (x2 >> 1)) * WIDTH
                peak = max(odds, peek(cells, before), peek(cells, after))
                gap, chance = load(cells, before) - load(cells, after), _chance(odds)
                far0, far2, row = y0 * width + x0, y2 * width + x2, pair * WIDTH
                add_at(out, row, 1)
                add_at(out, row + 1, odds)
                add_at(out, row + 2, chance)
                add_at(out, row + 3, chance * chance)
                add_at(out, row + 4, _chance(peak))
                add_at(out, row + 5, _chance(2 * odds + 5))
                add_at(out, row + 6, odds - (peek(cells, before) + peek(cells, after)) / 2)
                add_at(
                    out,
                    row + 7,
                    math.sqrt(
                        max(total(gap * gap) - (peek(cells, before) - peek(cells, after)) ** 2, 0)
                    ),
                )
                add_at(out, row + 8, math.sqrt(math.sqrt(_squared_gap(lab, here, there, 0, 3))))
                add_at(out, row + 9, math.sqrt(math.sqrt(_squared_gap(lab, far0, far2, 0, 1))))
                add_at(out, row + 10, math.sqrt(math.sqrt(_squared_gap(lab, far0, far2, 1, 3))))
                add_at(regions, a * REGION_SIZE + PERIMETER, 1)
                add_at(regions, b * REGION_SIZE + PERIMETER, 1)


@helper
def _size(values: Lanes) -> Lanes:
    return where(values < 0, 0 - values, values)


@helper
def describe_pair(regions: Array, a: int, b: int, boundary: Array, pair: int, out: Array) -> None:
    """Write the FEATURES of two regions that have pixels and share some boundary."""
    if regions[a, AREA] > regions[b, AREA]:
        a, b = b, a
    row_a, row_b, length = a * REGION_SIZE, b * REGION_SIZE, peek(boundary, pair * WIDTH)
    per_a, per_b = 1 / peek(regions, row_a + AREA), 1 / peek(regions, row_b + AREA)
    store(out, 0, load(boundary, pair * WIDTH) / length)
    out[0] = math.log(length)
    for k in range(4):
        p = load(regions, row_a + HISTOGRAMS + k * WIDTH) * per_a
        q = load(regions, row_b + HISTOGRAMS + k * WIDTH) * per_b
        out[1 + BOUNDARY_CUES + k] = math.sqrt(total((p - q) * (p - q) / (p + q + 1e-6)))
    gap = load(regions, row_a + OUTPUTS) * per_a - load(regions, row_b + OUTPUTS) * per_b
    # Single axes of the network's space would only let the score learn its training photos.
    out[16] = abs(peek(regions, row_a + OUTPUTS) * per_a - peek(regions, row_b + OUTPUTS) * per_b)
    out[15] = math.sqrt(max(total(gap * gap) - out[16] ** 2, 0))
    store(out, 17, _size(load(regions, row_a + REST) * per_a - load(regions, row_b + REST) * per_b))
    out[17], out[18] = math.sqrt(out[18]), math.sqrt(math.sqrt(out[19] ** 2 + out[20] ** 2))
    out[19], out[20] = math.sqrt(out[21]), math.sqrt(out[22])
    for row, per, at in ((row_a, per_a, 21), (row_b, per_b, 27)):
        mean = load(regions, row + OUTPUTS) * per
        around = max(peek(regions, row + PERIMETER), length) + peek(regions, row + FRAME)
        out[at] = math.log(per)
        out[at + 1] = length / around
        out[at + 2] = math.sqrt(around * math.sqrt(per))
        out[at + 3] = peek(regions, row + FRAME) / around
        out[at + 4] = peek(regions, row + EDGINESS) * per
        out[at + 5] = math.sqrt(max(total(load(regions, row + SQUARES) * per - mean * mean), 0))
