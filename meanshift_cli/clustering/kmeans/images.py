"""Cluster the pixels of one or more images with a single fit.

There are three passes over the images. The first learns a codebook of colors and textons from a
sample of pixels. The second fits centers to the histograms of a sample of windows. The third,
`label_pages`, gives every pixel a cluster.

A function that a collection applies to its images may be sent to another machine, so it must
not hold the collection.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from meanshift_cli.clustering.kmeans.pages import WorkingPage
from meanshift_cli.clustering.kmeans.pixels import label_pixels, sample_windows
from meanshift_cli.clustering.kmeans.results import Clustering, Clusters
from meanshift_cli.clustering.kmeans.surroundings import (
    Codebook,
    FeatureSample,
    SharedRange,
    learn_codebook,
)
from meanshift_cli.clustering.kmeans.tables import fit_rows
from meanshift_cli.errors import MeanshiftError, UsageError
from meanshift_cli.imaging.box import Box
from meanshift_cli.imaging.collection import Collection
from meanshift_cli.imaging.raster import Pixels, Raster
from meanshift_cli.imaging.resize import Resampling, resize
from meanshift_cli.imaging.value_range import Space, display_range
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import Workers
from meanshift_cli.params.infokmeans import InfokmeansParams
from meanshift_cli.params.limits import MAX_IMAGE_CLUSTERS

DEFAULT_SMOOTHING = 0.1  # Tuned.

# How much a fit looks at, which bounds its time. Images and pages are spread evenly over all.
CODEBOOK_IMAGES = 16
FIT_IMAGES = 256
PAGES_PER_IMAGE = 8
SAMPLE_SIZE = 8192  # Pixels for the codebook, and then windows for the centers.
MIN_SAMPLE_PER_PAGE = 256

MAX_REMEMBERED = 2  # With no more images and pages than this, work is kept between the passes.

WorkingPages = Mapping[int, WorkingPage]  # Some pages of one image, by their index.


class ClusterMap(Raster):
    """`labels` found at the working size, which are read at the size of the `image` itself."""

    def __init__(self, labels: Array, image: Raster) -> None:
        self.labels = labels
        self.image = image
        self.shape = image.shape
        self.bands = 1
        self.dtype = labels.dtype
        self.position = image.position

    def read(self, box: Box) -> Pixels:
        """Return the labels in `box`, with 0 wherever the image has no data."""
        labels = resize(self.labels, self.shape, Resampling.NEAREST, window=box).values
        valid = self.image.read(box).valid
        if valid is not None:
            labels = labels * valid
        return Pixels(labels[..., None])


def collect_pages(
    sources: Sequence[Any],
    open_pages: Callable[[Any], Any],
    workers: Workers,
    skip_failures: bool = False,
) -> Collection[WorkingPages]:
    """Make the collection for `fit_images`.

    Parameters
    ----------
    sources : sequence
        One for each image, such as its path.
    open_pages : callable
        Turns a source into a context manager, which gives a sequence of rasters.
    workers : Workers
    skip_failures : bool
        Whether to pass over an image that cannot be used, rather than raise its error.
    """
    are_few = len(sources) <= MAX_REMEMBERED

    def read(source: Any) -> WorkingPages:
        with open_pages(source) as pages:
            remember = are_few and len(pages) <= MAX_REMEMBERED
            return {
                index: WorkingPage.shrink(pages[index], workers, remember=remember)
                for index in _evenly_spaced(len(pages), PAGES_PER_IMAGE)
            }

    most_kept = MAX_REMEMBERED if are_few else 0
    return Collection(sources, read, workers, skip_failures, most_kept=most_kept)


def fit_images(images: Collection[WorkingPages], params: InfokmeansParams) -> Clusters:
    """Learn the bins and the centers. The result's labels are those of sampled windows."""
    if params.model == "gaussian":
        raise UsageError("pixels are clustered as histograms: leave out --model gaussian")
    if params.clusters and params.clusters > MAX_IMAGE_CLUSTERS:
        raise UsageError(f"images take at most {MAX_IMAGE_CLUSTERS} clusters")

    codebook = _codebook_of_images(images, params.seed)
    counts, weights = _windows_of_images(images, codebook, params.seed)
    params = replace(params, smoothing=params.smoothing or DEFAULT_SMOOTHING)
    found = fit_rows(counts, params, weights=weights, what="surroundings", workers=images.workers)
    clustering = replace(found.fit, codebook=codebook)
    return replace(found, divergences=None, fit=clustering)


def label_pages(
    pages: Sequence[Raster], fit: Clustering, known: WorkingPages, workers: Workers
) -> list[ClusterMap]:
    """Label every page of one image. `known` holds those that the fit has worked on already."""
    codebook = fit.codebook
    smoothing = fit.smoothing
    if not codebook or not smoothing:
        raise MeanshiftError("these centers were fitted to a table, not to images")
    centers = fit.encoded_centers()

    def label(index: int) -> ClusterMap:
        page = known.get(index) or WorkingPage.shrink(pages[index], workers, remember=False)
        counts = page.counts(codebook, workers)
        labels = label_pixels(counts, codebook.color_sharing, smoothing, centers, workers)
        return ClusterMap(labels, pages[index])

    return workers.map(label, range(len(pages)))


def _codebook_of_images(images: Collection[WorkingPages], seed: int) -> Codebook:
    """Make the first pass: learn the value range, the palette and the textons."""
    pages = _pages_with_data(images, CODEBOOK_IMAGES)
    if not pages and len(images) > CODEBOOK_IMAGES:
        pages = _pages_with_data(images, FIT_IMAGES)
    if not pages:
        raise MeanshiftError("there is no pixel with data")

    workers = images.workers
    shared_range = _shared_range([page.raster for page in pages], workers)
    pixels_per_page = _sample_share(len(pages))
    suitable = [page for page in pages if page.suits(shared_range)]
    randoms = np.random.default_rng(seed).spawn(len(suitable))

    def sample_pixels(number: int) -> FeatureSample:
        features = suitable[number].features(shared_range, workers)
        return features.sample(pixels_per_page, randoms[number])

    samples = workers.map(sample_pixels, range(len(suitable)))
    return learn_codebook(samples, shared_range, seed, workers)


def _pages_with_data(images: Collection[WorkingPages], most_images: int) -> list[WorkingPage]:
    def with_data(_: int, pages: WorkingPages) -> list[WorkingPage]:
        return [page for page in pages.values() if page.has_data]

    by_image = images.sample(with_data, _evenly_spaced(len(images), most_images))
    return [page for pages in by_image for page in pages]


def _shared_range(rasters: Sequence[Raster], workers: Workers) -> SharedRange:
    """Find black and white for the commonest type of pixels. Of equals, the first met wins."""
    pixel_types = [raster.pixel_type for raster in rasters]
    usual_type = max(pixel_types, key=pixel_types.count)
    usual = [raster for raster in rasters if raster.pixel_type == usual_type]
    value_range = display_range(usual, workers)
    return SharedRange(
        dtype=usual_type.dtype,
        ends=np.array([value_range.low, value_range.high]),
        photo=value_range.space is Space.LAB,
    )


def _windows_of_images(
    images: Collection[WorkingPages], codebook: Codebook, seed: int
) -> tuple[Array, Array]:
    """Make the second pass: return the (window, bin) counts of a sample, and its weights."""
    workers = images.workers
    windows_per_page = _sample_share(len(images))

    def sample_image(number: int, pages: WorkingPages) -> list[tuple[Array, Array]]:
        random = np.random.default_rng([seed, number])
        samples = []
        for page in pages.values():
            cells = page.counts(codebook, workers).cells
            samples.append(sample_windows(cells, windows_per_page, random))
        return samples

    by_image = images.sample(sample_image, _evenly_spaced(len(images), FIT_IMAGES))
    by_page = [sample for samples in by_image for sample in samples]
    counts, weights = zip(*by_page, strict=True)
    return np.concatenate(counts), np.concatenate(weights)


def _sample_share(n_sharing: int) -> int:
    """Return how many pixels or windows a page gives, when so many share the sample."""
    return max(SAMPLE_SIZE // n_sharing, MIN_SAMPLE_PER_PAGE)


def _evenly_spaced(count: int, most: int) -> list[int]:
    """Pick up to `most` of `range(count)`, from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()
