"""What `infokmeans` does with images: one fit, then a label map and a picture for each."""

import contextlib
import functools
import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from meanshift_cli.core import parallel
from meanshift_cli.core.bands import preview
from meanshift_cli.core.kmeans.images import Album, ClusterMap
from meanshift_cli.core.kmeans.tables import Clustering
from meanshift_cli.core.pictures import MAX_PIXELS, MAX_SIDE, overlay
from meanshift_cli.errors import MeanshiftError, UsageError
from meanshift_cli.files.images import open_pages
from meanshift_cli.files.inputs import Input
from meanshift_cli.files.results import Result, fingerprint, output_folder
from meanshift_cli.files.writers import (
    check_label_format,
    page_groups,
    write_label_pages,
    write_picture,
)
from meanshift_cli.jobs.batch import Counts, Outcome, failure, run_batch, workers
from meanshift_cli.jobs.centers import SavedFit, encode_centers, read_centers
from meanshift_cli.jobs.infokmeans_tables import FIT, Job, fit_counts
from meanshift_cli.params.run import Run
from meanshift_cli.raster import Box, Raster, Selection

SHARED_FIT = "centers.npz"
PICTURE = ".clusters.jpg"
TINT = 0.4


def cluster_images(
    arguments: Sequence[str], images: Sequence[Input], run: Run, job: Job, settings: dict[str, Any]
) -> Iterator[Outcome]:
    """Yield what became of each image. A lone image owns its fit; several share one file."""
    if job.covariance is not None or job.files.columns or job.params.model == "gaussian":
        flags = "--model gaussian, --covariance and --columns"
        raise UsageError(f"{flags} are for tables, and {images[0].path} is an image")
    numbers = {item.path: number for number, item in enumerate(images)}
    endings = [f".clusters.{job.files.label_format}", PICTURE]
    with Album(len(images), lambda number: _open(images[number].path)) as album:
        fit: Clustering | None = None
        counts: Counts = {}
        if job.saved:
            fit = job.saved.fit
            counts = {"clusters": len(fit.centers), "model": fit.model}
        elif len(images) > 1:
            try:
                counts = _shared_fit(arguments, images, run, job, album)
            except (MeanshiftError, OSError):
                if len(album.errors) < len(images):
                    raise
                yield from (failure(path, album.errors[n], settings) for path, n in numbers.items())
                return
            fit = read_centers(Path(run.output, SHARED_FIT)).fit
        else:
            endings.append(FIT)

        def work(item: Input, result: Result) -> Counts:
            own, figures = fit, counts
            if own is None:
                found = album.fit(job.params)
                own, figures = found.fit, fit_counts(found)
            with album.label(numbers[item.path], own) as pages:
                _write(pages, result, endings[0])
            if fit is None:
                Path(result.stage(result.stem + FIT)).write_bytes(encode_centers(SavedFit(own)))
            height, width = pages[0].shape
            return {"pages": len(pages), "height": height, "width": width} | figures

        if fit:  # By content, since a fit that is up to date has its file touched.
            settings = settings | {
                "fit": hashlib.sha256(encode_centers(SavedFit(fit))).hexdigest()[:16]
            }
        yield from run_batch("infokmeans", images, run, settings, work, endings)


@contextlib.contextmanager
def _open(path: str) -> Iterator[Sequence[Raster]]:
    with open_pages(path) as pages:
        yield [Selection(page) for page in pages]


def _shared_fit(
    arguments: Sequence[str], images: Sequence[Input], run: Run, job: Job, album: Album
) -> Counts:
    """Bring the shared centers file up to date, and return the fit's counts."""
    paths = [item.path for item in images]
    state = fingerprint(filter(lambda path: Path(path).exists(), paths), job.params)
    with output_folder(run.output, run.force, images) as folder, workers(run):
        result = folder.claim_collection("centers", arguments, [SHARED_FIT])
        if done := result.finished(state):
            return dict(done["counts"])
        try:
            found = album.fit(job.params)
            Path(result.stage(SHARED_FIT)).write_bytes(encode_centers(SavedFit(found.fit)))
            counts = fit_counts(found) | {"fit": str(Path(run.output, SHARED_FIT))}
            return dict(result.commit(state, counts)["counts"])
        except BaseException:
            result.abandon()
            raise


def _write(pages: Sequence[ClusterMap], result: Result, ending: str) -> None:
    numbers, tasks = range(1, len(pages) + 1), []
    apart = check_label_format(pages, ending.rpartition(".")[2])
    for tag, group in page_groups(numbers, apart).items():
        path, maps = result.stage(result.stem + tag + ending), [pages[n - 1] for n in group]
        tasks.append(functools.partial(write_label_pages, path, maps, parallel.spread))
    for tag, page in zip(page_groups(numbers, True), pages, strict=True):
        tasks.append(functools.partial(_draw, result.stage(result.stem + tag + PICTURE), page))
    parallel.spread(lambda task: task(), tasks)


def _draw(path: str, page: ClusterMap) -> None:
    pixels = min(MAX_PIXELS, page.size * (MAX_SIDE / max(page.shape)) ** 2)
    picture, valid = preview(page.image, pixels)
    labels = page.at_size(picture.shape, Box(0, 0, *picture.shape[:2]))
    write_picture(path, overlay(picture, labels if valid is None else labels * valid, TINT))
