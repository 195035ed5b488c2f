"""Describe each part of an image by a histogram of the colors and textures around it.

Every pixel gets a color from a learned palette and a texton, which is a learned pattern of filter
responses. They are counted in square cells, and a window's histogram is a sum over cells.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from meanshift_cli.clustering.kmeans.fit import assign, count_distinct, fit
from meanshift_cli.clustering.kmeans.textures import RESPONSES
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import Workers

# All of these are tuned.
PALETTE_SIZE = 24
TEXTON_COUNT = 40
CODEBOOK_STEPS = 5  # Of Lloyd's loop, after a single start.
COLOR_BLUR = 8.0  # Palette colors about this close share their counts. Black to white is 100.
WINDOWS_ACROSS = 12  # A window's side is the image's over this,
CELLS_ACROSS = 9  # and holds this many cells each way.
SMALL_IMAGE_CELLS = 64  # A small image has only this many cells each way, so that they hold enough,
AMPLE_CELL_SIDE = 5  # until cells are this many pixels wide.


class FeatureSample(NamedTuple):
    """The features of some pixels."""

    colors: Array  # (pixel, band)
    responses: Array  # (pixel, RESPONSES)


@dataclass(frozen=True, eq=False)
class PixelFeatures:
    """What describes each pixel of an image at its working size.

    Attributes
    ----------
    colors : (row, column, band) array of float32
    responses : (row, column, RESPONSES) array of float32
    valid : (row, column) array of bool
        Which pixels have data.
    """

    colors: Array
    responses: Array
    valid: Array

    def sample(self, size: int, random: np.random.Generator) -> FeatureSample:
        """Return the features of up to `size` pixels that have data."""
        rows, columns = sample_positions(self.valid, size, random)
        return FeatureSample(self.colors[rows, columns], self.responses[rows, columns])


class CellCounts(NamedTuple):
    """An image's colors and textons, counted in square cells.

    Attributes
    ----------
    cells : (cell row, cell column, bin) array of float32
        The counts. All are zero in a cell without data.
    cell_side : int
        In pixels. The last cells may reach past the image.
    pixel_colors : (row, column) array
        Each pixel's number in the palette.
    valid : (row, column) array of bool
    """

    cells: Array
    cell_side: int
    pixel_colors: Array
    valid: Array


class SharedRange(NamedTuple):
    """Black and white for all the images of one type, so that a color means the same in each.

    Attributes
    ----------
    dtype : str
        The name of the images' type.
    ends : (2, band) array
        Black, and then white.
    photo : bool
        Whether colors are compared in CIELAB.
    """

    dtype: str
    ends: Array
    photo: bool

    @property
    def bands(self) -> int:
        """The number of bands that these images have."""
        return self.ends.shape[1]


@dataclass(frozen=True)
class Codebook:
    """The bins of the histograms: first the palette's colors, then the textons.

    Attributes
    ----------
    palette : (color, band) array
    textons : (texton, RESPONSES) array
    shared_range : SharedRange
    """

    palette: Array
    textons: Array
    shared_range: SharedRange

    @property
    def color_sharing(self) -> Array:
        """A (color, color) matrix, whose rows say how a color's count is shared with like ones."""
        squared_distances = np.square(self.palette[:, None] - self.palette).sum(axis=2)
        closeness = np.exp(-squared_distances / (2 * COLOR_BLUR**2))
        return (closeness / closeness.sum(axis=1, keepdims=True)).astype(np.float32)

    def count(self, features: PixelFeatures, workers: Workers) -> CellCounts:
        """Count the colors and textons of each cell."""
        valid = features.valid
        colors = features.colors.reshape(valid.size, -1)
        responses = features.responses.reshape(valid.size, RESPONSES)
        pixel_colors = assign(colors, self.palette, "gaussian", workers).reshape(valid.shape)
        pixel_textons = assign(responses, self.textons, "gaussian", workers).reshape(valid.shape)

        grid = _CellGrid(valid)
        color_counts = grid.count(pixel_colors, len(self.palette)) @ self.color_sharing
        texton_counts = grid.count(pixel_textons, len(self.textons))
        return CellCounts(np.dstack([color_counts, texton_counts]), grid.side, pixel_colors, valid)


class _CellGrid:
    """The cells of an image, given which of its pixels have data."""

    def __init__(self, valid: Array) -> None:
        height, width = valid.shape
        self.side = _cell_side(valid.size)
        self._n_rows = math.ceil(height / self.side)
        self._n_columns = math.ceil(width / self.side)
        self._n_cells = self._n_rows * self._n_columns

        cell_rows = np.arange(height) // self.side
        cell_columns = np.arange(width) // self.side
        self._cell_of_pixel = cell_rows[:, None] * self._n_columns + cell_columns
        self._cell_of_pixel[~valid] = self._n_cells  # One past the last, which `count` drops.

    def count(self, codes: Array, n_codes: int) -> Array:
        """Turn a code for each pixel into (cell row, cell column, code) counts."""
        n_bins = self._n_cells * n_codes
        bins = self._cell_of_pixel * n_codes + codes
        counts = np.bincount(bins.ravel(), minlength=n_bins)[:n_bins]
        return counts.reshape(self._n_rows, self._n_columns, n_codes).astype(np.float32)


def _cell_side(n_pixels: int) -> int:
    """Return the side of a cell, in pixels, for an image of this area."""
    image_side = math.sqrt(n_pixels)
    usual = round(image_side / (WINDOWS_ACROSS * CELLS_ACROSS))
    for_small_image = min(round(image_side / SMALL_IMAGE_CELLS), AMPLE_CELL_SIDE)
    return max(usual, for_small_image, 1)


def learn_codebook(
    samples: Sequence[FeatureSample], shared_range: SharedRange, seed: int, workers: Workers
) -> Codebook:
    """Learn the palette and the textons by k-means, from samples of some images."""

    def learn(parts: Sequence[Array], most: int) -> Array:
        rows = np.concatenate(parts)
        n_clusters = min(most, count_distinct(rows, most))
        found = fit(
            rows,
            n_clusters,
            "gaussian",
            restarts=1,
            seed=seed,
            max_steps=CODEBOOK_STEPS,
            workers=workers,
        )
        return found.centers

    palette = learn([sample.colors for sample in samples], PALETTE_SIZE)
    textons = learn([sample.responses for sample in samples], TEXTON_COUNT)
    return Codebook(palette, textons, shared_range)


def color_width(bands: int) -> int:
    """Count the numbers in a palette color. Gray counts as color, so that the two share a fit."""
    return 3 if bands == 1 else bands


def sample_positions(mask: Array, size: int, random: np.random.Generator) -> tuple[Array, Array]:
    """Return the rows and columns of up to `size` places where `mask` holds, in raster order."""
    candidates = np.flatnonzero(mask)
    chosen = random.choice(candidates, min(size, len(candidates)), replace=False)
    return np.divmod(np.sort(chosen), mask.shape[1])


def window_sums(cells: Array, side: int = CELLS_ACROSS) -> Array:
    """Add up the `side` by `side` cells around each of (row, column, ...) cells. `side` is odd."""
    down = _sums_down(cells, side // 2)
    return _sums_down(down.swapaxes(0, 1), side // 2).swapaxes(0, 1)


def _sums_down(cells: Array, reach: int) -> Array:
    """Add to each row the `reach` rows above it and below it, as far as there are any."""
    sums = cells.copy()
    for step in range(1, reach + 1):
        sums[step:] += cells[:-step]
        sums[:-step] += cells[step:]
    return sums
