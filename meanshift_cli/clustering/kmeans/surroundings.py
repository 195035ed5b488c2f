"""Describe each part of an image by a histogram of the colors and textures around it.

Every pixel gets a color from a learned palette and a texton, which is a learned pattern of filter
responses. They are counted in square cells, and a window's histogram is a sum over cells.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from meanshift_cli.clustering.kmeans.fit import assign, count_distinct, fit
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import SERIAL, spans

COLORS, TEXTONS = 24, 40
COLOR_BLUR = 8.0  # Palette colors about this close share their counts. Black to white is 100.
FAINT = 3.0  # Responses above this contrast grow only as their logarithm.
SCALES = (1, 2, 4)
RESPONSES = 5 * len(SCALES)
WINDOWS_ACROSS = 12  # A window's side is the image's over this,
CELLS_ACROSS = 9  # and holds this many cells each way.


@dataclass(frozen=True, eq=False)
class Scene:
    """An image at its working size: (row, column, band) colors, lightness, and what has data."""

    colors: Array
    light: Array
    valid: Array

    @property
    def cell(self) -> int:
        """The side of a cell, in pixels. Small images get larger ones, to hold enough."""
        side = math.sqrt(self.light.size)
        return max(1, round(side / (WINDOWS_ACROSS * CELLS_ACROSS)), min(5, round(side / 64)))

    @functools.cached_property
    def responses(self) -> Array:
        """Per pixel and scale, the size of the slope in four directions and the curvature."""
        out = np.empty((*self.light.shape, RESPONSES), np.float32)
        reach = 2 * max(SCALES)

        def fill(at: slice) -> None:
            top = max(at.start - reach, 0)
            rows = slice(top, at.stop + reach)
            found = _responses(self.light[rows], self.valid[rows])
            out[at] = np.moveaxis(found[:, at.start - top : at.stop - top], 0, -1)

        SERIAL.map(fill, spans(len(out), max(64, 2**16 // out.shape[1])))
        return out

    def sample(self, size: int, random: np.random.Generator) -> tuple[Array, Array]:
        """Return the colors and responses of up to `size` pixels that have data."""
        spots = np.flatnonzero(self.valid)
        chosen = np.sort(random.choice(spots, min(size, len(spots)), replace=False))
        at = np.unravel_index(chosen, self.valid.shape)
        return self.colors[at], self.responses[at]


class Tally(NamedTuple):
    """Each pixel's palette color, and the (row, column, bin) counts of cells of `side` pixels."""

    colors: Array
    cells: Array
    valid: Array
    side: int


class SharedRange(NamedTuple):
    """Black and white, as the two rows of `ends`, for all the images of one type."""

    dtype: str
    ends: Array
    photo: bool


@dataclass(frozen=True)
class Codebook:
    """The bins of the histograms: first the palette's colors, then the textons."""

    palette: Array
    textons: Array
    shared_range: SharedRange

    @property
    def likeness(self) -> Array:
        """How each color's count is shared out among the colors."""
        squares = np.square(self.palette[:, None] - self.palette).sum(axis=2)
        closeness = np.exp(-squares / (2 * COLOR_BLUR**2))
        return (closeness / closeness.sum(axis=1, keepdims=True)).astype(np.float32)

    def count(self, scene: Scene) -> Tally:
        """Count the colors and textons of each cell."""
        height, width = scene.valid.shape
        rows, columns = -(-height // scene.cell), -(-width // scene.cell)
        cells = (np.arange(height) // scene.cell * columns)[:, None] + np.arange(
            width
        ) // scene.cell
        cells[~scene.valid] = rows * columns

        def tally(values: Array, centers: Array) -> tuple[Array, Array]:
            codes = assign(values.reshape(cells.size, -1), centers, "gaussian").reshape(cells.shape)
            bins = rows * columns * len(centers)
            counts = np.bincount((cells * len(centers) + codes).ravel(), minlength=bins)
            return codes, counts[:bins].reshape(rows, columns, -1).astype(np.float32)

        colors, color_counts = tally(scene.colors, self.palette)
        texton_counts = tally(scene.responses, self.textons)[1]
        counts = np.dstack([color_counts @ self.likeness, texton_counts])
        return Tally(colors, counts, scene.valid, scene.cell)


def learn_codebook(
    samples: Sequence[tuple[Array, Array]], shared_range: SharedRange, seed: int
) -> Codebook:
    """Learn the palette and the textons from what `Scene.sample` gave."""

    def learn(parts: Sequence[Array], most: int) -> Array:
        rows = np.concatenate(parts)
        k = min(most, count_distinct(rows, most))
        return fit(rows, k, "gaussian", restarts=1, seed=seed, max_steps=5).centers

    colors, responses = zip(*samples, strict=True)
    return Codebook(learn(colors, COLORS), learn(responses, TEXTONS), shared_range)


def color_width(bands: int) -> int:
    """Gray counts as color, so that the two can share a fit."""
    return 3 if bands == 1 else bands


def window_sums(cells: Array, side: int = CELLS_ACROSS) -> Array:
    """Add up the `side` by `side` cells around each cell."""
    for _ in range(2):
        total = cells.copy()
        for step in range(1, side // 2 + 1):
            total[step:] += cells[:-step]
            total[:-step] += cells[step:]
        cells = total.swapaxes(0, 1)
    return cells


def _responses(light: Array, valid: Array) -> Array:
    """Filter an image. A neighbor that has no data counts as equal to the pixel itself."""
    height, width = light.shape
    out = np.empty((len(SCALES), 5, height, width), np.float32)
    gaps = None if valid.all() else ~valid
    for planes, step in zip(out, SCALES, strict=True):
        padded = np.pad(light if gaps is None else np.where(gaps, np.nan, light), step, "edge")
        near = [
            [padded[y : y + height, x : x + width] for x in (0, step, 2 * step)]
            for y in (0, step, 2 * step)
        ]
        if gaps is not None:
            near = [[np.where(np.isnan(one), light, one) for one in row] for row in near]
        for plane, (y, x) in zip(planes, ((0, 1), (1, 0), (0, 0), (0, 2)), strict=False):
            np.abs(near[y][x] - near[2 - y][2 - x], out=plane)
        above, level, below = (left + 2 * middle + right for left, middle, right in near)
        blurred = (above + 2 * level + below) / 16
        planes[4], light = 4 * (light - blurred), blurred
    flat = out.reshape(-1, height, width)
    size = np.sqrt(np.einsum("ijk,ijk->jk", flat, flat) / len(flat)) + 1e-6
    flat *= np.log1p(size / FAINT) / size
    return flat
