"""Cluster the pixels of one or more images with a single fit."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from meanshift_cli.core import progress
from meanshift_cli.core.bands import downsize, rescaled, shape_of_size, to_bands
from meanshift_cli.core.kmeans.pixels import label_pixels, sample_windows
from meanshift_cli.core.kmeans.surroundings import (
    Codebook,
    Scene,
    Stretch,
    Tally,
    color_width,
    learn_codebook,
)
from meanshift_cli.core.kmeans.tables import Clustering, Clusters, fit_rows
from meanshift_cli.core.parallel import spread
from meanshift_cli.core.value_range import Space, ValueRange, display_range
from meanshift_cli.errors import MeanshiftError, UsageError
from meanshift_cli.params.infokmeans import InfokmeansParams
from meanshift_cli.raster import Array, ArrayRaster, Box, Pixels, Raster

T = TypeVar("T")
Opener = Callable[[int], contextlib.AbstractContextManager[Sequence[Raster]]]

WORKING_PIXELS = 2**20
SMOOTHING = 0.1
MAX_CLUSTERS = 256
SAMPLE, SAMPLE_PER_PAGE = 8192, 256  # Pixels for the codebook, and then windows for the fit.
CODEBOOK_IMAGES, FIT_IMAGES, PAGES = 16, 256, 8  # Spread evenly over those that there are.
KEPT = 2  # The work on this many images, or pages of one, stays in memory between the passes.


class ClusterMap(Raster):
    """Labels found at the working size, read at the image's own size."""

    def __init__(self, labels: Array, image: Raster) -> None:
        self.labels, self.image = labels, image
        self.shape, self.bands, self.dtype = image.shape, 1, labels.dtype
        self.position = image.position

    def at_size(self, shape: Sequence[int], box: Box) -> Array:
        """Return the labels in `box` of the image, scaled to `shape`."""
        down, across = np.arange(box.top, box.bottom), np.arange(box.left, box.right)
        rows = self.labels[rescaled(down, shape[0], self.labels.shape[0])]
        return rows.take(rescaled(across, shape[1], self.labels.shape[1]), axis=1)

    def read(self, box: Box) -> Pixels:
        labels, valid = self.at_size(self.shape, box), self.image.read(box).valid
        return Pixels((labels if valid is None else labels * valid)[..., None])


class Album(contextlib.ExitStack):
    """`count` images that are opened by number. The fit passes over those that cannot be."""

    def __init__(self, count: int, opener: Opener) -> None:
        super().__init__()
        self.count, self.opener = count, opener
        self.errors: dict[int, Exception] = {}
        self._open: dict[int, Sequence[Raster]] = {}
        self._small: dict[Raster, ArrayRaster] = {}
        self._scenes: dict[Raster, Scene] = {}
        self._tallies: dict[Raster, Tally] = {}

    def fit(self, params: InfokmeansParams) -> Clusters:
        """Learn the bins and the centers. The result's labels are those of sampled windows."""
        if params.model == "gaussian":
            raise UsageError("pixels are clustered as histograms: leave out --model gaussian")
        if (params.clusters or 0) > MAX_CLUSTERS:
            raise UsageError(f"images take at most {MAX_CLUSTERS} clusters")
        codebook = self._learn_codebook(params.seed)
        share = max(SAMPLE // self.count, SAMPLE_PER_PAGE)

        def windows(page: Raster, random: np.random.Generator) -> tuple[Array, Array]:
            return sample_windows(self._tally(page, codebook).cells, share, random)

        parts = self._visit(FIT_IMAGES, windows, params.seed)
        rows, weights = (np.concatenate(part) for part in zip(*parts, strict=True))
        params = replace(params, smoothing=params.smoothing or SMOOTHING)
        found = fit_rows(rows, params, weights=weights, what="surroundings")
        return replace(found, divergences=None, fit=replace(found.fit, codebook=codebook))

    @contextlib.contextmanager
    def label(self, number: int, fit: Clustering) -> Iterator[list[ClusterMap]]:
        """Label every page of one image. The maps can be read inside this block."""
        codebook, smoothing, centers = fit.codebook, fit.smoothing, fit.encoded_centers()
        if not codebook or not smoothing:
            raise MeanshiftError("these centers were fitted to a table, not to images")

        def one(page: Raster) -> ClusterMap:
            tally = self._tally(page, codebook)
            return ClusterMap(label_pixels(tally, codebook.likeness, smoothing, centers), page)

        with self._pages(number) as pages:
            yield spread(one, pages)

    def _learn_codebook(self, seed: int) -> Codebook:
        def survey(page: Raster, _: object) -> ArrayRaster | None:
            small = self._shrink(page)
            return small if small.valid is None or small.valid.any() else None

        smalls = [small for small in self._visit(CODEBOOK_IMAGES, survey, seed) if small]
        if not smalls and self.count > CODEBOOK_IMAGES:
            smalls = [small for small in self._visit(FIT_IMAGES, survey, seed) if small]
        if not smalls:
            raise self.errors.get(0) or MeanshiftError("there is no pixel with data")
        kinds = [(small.dtype, small.bands, small.color) for small in smalls]
        usual = max(kinds, key=kinds.count)
        alike = [small for small, kind in zip(smalls, kinds, strict=True) if kind == usual]
        shown = display_range(alike)
        ends = np.array([shown.low, shown.high])
        stretch = Stretch(usual[0].name, ends, shown.space is Space.LAB)
        random, share = np.random.default_rng(seed), max(SAMPLE // len(smalls), SAMPLE_PER_PAGE)
        fitting = [small for small in smalls if color_width(small.bands) == color_width(usual[1])]
        pairs = zip(fitting, random.spawn(len(fitting)), strict=True)
        samples = spread(lambda pair: self._scene(pair[0], stretch).sample(share, pair[1]), pairs)
        return learn_codebook(samples, stretch, seed)

    def _visit(
        self, most: int, function: Callable[[Raster, np.random.Generator], T], seed: int
    ) -> list[T]:
        def one(number: int) -> list[T]:
            random = np.random.default_rng([seed, number])
            try:
                with progress.item(), self._pages(number) as pages:
                    return [function(pages[n], random) for n in _spaced(len(pages), PAGES)]
            except (MeanshiftError, OSError) as error:
                self.errors[number] = error
                return []

        numbers = _spaced(self.count, most)
        if self.count > 1:
            progress.begin(len(numbers), "file")
        return [result for results in spread(one, numbers) for result in results]

    def _pages(self, number: int) -> contextlib.AbstractContextManager[Sequence[Raster]]:
        if self.count > KEPT:
            return self.opener(number)
        if number not in self._open:
            self._open[number] = self.enter_context(self.opener(number))
        return contextlib.nullcontext(self._open[number])

    def _kept(self, store: dict[Raster, T], key: Raster, make: Callable[[], T]) -> T:
        value = store[key] if key in store else make()
        if self.count <= KEPT and len(store) < KEPT:
            store[key] = value
        return value

    def _shrink(self, page: Raster) -> ArrayRaster:
        shape = shape_of_size(page.shape, min(page.size, WORKING_PIXELS))
        return self._kept(self._small, page, lambda: downsize(page, shape))

    def _scene(self, small: ArrayRaster, stretch: Stretch) -> Scene:
        return self._kept(self._scenes, small, lambda: _as_scene(small, stretch))

    def _tally(self, page: Raster, codebook: Codebook) -> Tally:
        if color_width(page.bands) != color_width(bands := codebook.stretch.ends.shape[1]):
            raise MeanshiftError(f"the image has {page.bands} bands, but the fit is for {bands}")
        return self._kept(
            self._tallies,
            page,
            lambda: codebook.count(self._scene(self._shrink(page), codebook.stretch)),
        )


def _as_scene(small: ArrayRaster, stretch: Stretch) -> Scene:
    """Images of the fit's own type share its black and white, so that clusters mean the same."""
    low, high = stretch.ends
    alike = (small.dtype.name, small.bands) == (stretch.dtype, len(low))
    space = Space.LAB if stretch.photo else Space.LINEAR
    shown = ValueRange(low, high, space) if alike else display_range([small])
    valid = np.ones(small.shape, bool) if small.valid is None else small.valid
    colors = to_bands(small.values, shown)
    colors[~valid] = 0
    is_lab = shown.space is Space.LAB
    light = colors[..., 0].copy() if is_lab else colors.sum(axis=2) / small.bands**0.5
    if small.bands == 1:
        colors = np.pad(colors, ((0, 0), (0, 0), (0, 2)))
    return Scene(np.ascontiguousarray(colors), light, valid)


def _spaced(count: int, most: int) -> list[int]:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()
