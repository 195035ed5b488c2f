"""Cluster the pixels of one or more images with a single fit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from meanshift_cli.clustering.kmeans.pixels import label_pixels, sample_windows
from meanshift_cli.clustering.kmeans.surroundings import (
    Codebook,
    Scene,
    SharedRange,
    Tally,
    color_width,
    learn_codebook,
)
from meanshift_cli.clustering.kmeans.tables import Clustering, Clusters, fit_rows
from meanshift_cli.errors import MeanshiftError, UsageError
from meanshift_cli.imaging.collection import Collection
from meanshift_cli.imaging.color import to_bands
from meanshift_cli.imaging.raster import ArrayRaster, Box, Pixels, Raster
from meanshift_cli.imaging.resize import Resampling, resize, shape_of_size
from meanshift_cli.imaging.value_range import Space, ValueRange, display_range
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import Workers
from meanshift_cli.params.infokmeans import InfokmeansParams

WORKING_PIXELS = 2**20
SMOOTHING = 0.1
MAX_CLUSTERS = 256
SAMPLE, SAMPLE_PER_PAGE = 8192, 256  # Pixels for the codebook, and then windows for the fit.
CODEBOOK_IMAGES, FIT_IMAGES, PAGES = 16, 256, 8  # Spread evenly over those that there are.
KEPT = 2  # The work on this many images stays in memory between the passes.


class ClusterMap(Raster):
    """Labels found at the working size, read at the image's own size."""

    def __init__(self, labels: Array, image: Raster) -> None:
        self.labels, self.image = labels, image
        self.shape, self.bands, self.dtype = image.shape, 1, labels.dtype
        self.position = image.position

    def read(self, box: Box) -> Pixels:
        labels = resize(self.labels, self.shape, Resampling.NEAREST, window=box).values
        valid = self.image.read(box).valid
        return Pixels((labels if valid is None else labels * valid)[..., None])


@dataclass
class WorkingPage:
    """A page at the working size. With `remember`, what is computed from it is kept."""

    small: ArrayRaster
    remember: bool
    _scene: Scene | None = None
    _tally: Tally | None = None

    def scene(self, shared: SharedRange) -> Scene:
        scene = self._scene or _as_scene(self.small, shared)
        self._scene = scene if self.remember else None
        return scene

    def tally(self, codebook: Codebook) -> Tally:
        bands, fitted = self.small.bands, codebook.shared_range.ends.shape[1]
        if color_width(bands) != color_width(fitted):
            raise MeanshiftError(f"the image has {bands} bands, but the fit is for {fitted}")
        tally = self._tally or codebook.count(self.scene(codebook.shared_range))
        self._tally = tally if self.remember else None
        return tally


WorkingPages = Mapping[int, WorkingPage]  # Some pages of one image, by their index.


def collect_pages(
    sources: Sequence[Any],
    open_pages: Callable[[Any], Any],
    workers: Workers,
    skip_failures: bool = False,
) -> Collection[WorkingPages]:
    """Make the collection for `fit_images`. `open_pages(source)` is a context of its rasters."""
    are_few = len(sources) <= KEPT

    def read(source: Any) -> WorkingPages:
        with open_pages(source) as pages:
            remember = are_few and len(pages) <= KEPT
            chosen = _spaced(len(pages), PAGES)
            return {index: _shrink(pages[index], remember, workers) for index in chosen}

    return Collection(sources, read, workers, skip_failures, most_kept=KEPT * are_few)


def fit_images(images: Collection[WorkingPages], params: InfokmeansParams) -> Clusters:
    """Learn the bins and the centers. The result's labels are those of sampled windows."""
    if params.model == "gaussian":
        raise UsageError("pixels are clustered as histograms: leave out --model gaussian")
    if (params.clusters or 0) > MAX_CLUSTERS:
        raise UsageError(f"images take at most {MAX_CLUSTERS} clusters")
    codebook = _learn_codebook(images, params.seed)
    share = max(SAMPLE // len(images), SAMPLE_PER_PAGE)

    def windows(number: int, pages: WorkingPages) -> list[tuple[Array, Array]]:
        random = np.random.default_rng([params.seed, number])
        return [sample_windows(p.tally(codebook).cells, share, random) for p in pages.values()]

    by_image = images.sample(windows, _spaced(len(images), FIT_IMAGES))
    parts = [part for of_image in by_image for part in of_image]
    rows, weights = (np.concatenate(part) for part in zip(*parts, strict=True))
    params = replace(params, smoothing=params.smoothing or SMOOTHING)
    found = fit_rows(rows, params, weights=weights, what="surroundings", workers=images.workers)
    return replace(found, divergences=None, fit=replace(found.fit, codebook=codebook))


def label_pages(
    pages: Sequence[Raster], fit: Clustering, known: WorkingPages, workers: Workers
) -> list[ClusterMap]:
    """Label every page of one image. `known` holds those that the fit has worked on already."""
    codebook, smoothing, centers = fit.codebook, fit.smoothing, fit.encoded_centers()
    if not codebook or not smoothing:
        raise MeanshiftError("these centers were fitted to a table, not to images")

    def label(index: int) -> ClusterMap:
        working = known.get(index) or _shrink(pages[index], False, workers)
        labels = label_pixels(working.tally(codebook), codebook.likeness, smoothing, centers)
        return ClusterMap(labels, pages[index])

    return workers.map(label, range(len(pages)))


def _learn_codebook(images: Collection[WorkingPages], seed: int) -> Codebook:
    def with_data(_: int, pages: WorkingPages) -> list[WorkingPage]:
        return [p for p in pages.values() if p.small.valid is None or p.small.valid.any()]

    def survey(most: int) -> list[WorkingPage]:
        by_image = images.sample(with_data, _spaced(len(images), most))
        return [page for of_image in by_image for page in of_image]

    pages = survey(CODEBOOK_IMAGES)
    if not pages and len(images) > CODEBOOK_IMAGES:
        pages = survey(FIT_IMAGES)
    if not pages:
        raise MeanshiftError("there is no pixel with data")
    kinds = [(page.small.dtype, page.small.bands, page.small.color) for page in pages]
    usual = max(kinds, key=kinds.count)
    alike = [page.small for page, kind in zip(pages, kinds, strict=True) if kind == usual]
    shown = display_range(alike, images.workers)
    ends = np.array([shown.low, shown.high])
    shared = SharedRange(usual[0].name, ends, shown.space is Space.LAB)
    random, share = np.random.default_rng(seed), max(SAMPLE // len(pages), SAMPLE_PER_PAGE)
    fitting = [page for page in pages if color_width(page.small.bands) == color_width(usual[1])]
    pairs = zip(fitting, random.spawn(len(fitting)), strict=True)
    samples = images.workers.map(lambda pair: pair[0].scene(shared).sample(share, pair[1]), pairs)
    return learn_codebook(samples, shared, seed)


def _shrink(page: Raster, remember: bool, workers: Workers) -> WorkingPage:
    shape = shape_of_size(page.shape, min(page.size, WORKING_PIXELS))
    values, valid = resize(page, shape, Resampling.MEAN, workers=workers)
    return WorkingPage(ArrayRaster(values, valid, page.color), remember)


def _as_scene(small: ArrayRaster, shared: SharedRange) -> Scene:
    """Images of the fit's own type share its black and white, so that clusters mean the same."""
    low, high = shared.ends
    alike = (small.dtype.name, small.bands) == (shared.dtype, len(low))
    space = Space.LAB if shared.photo else Space.LINEAR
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
