"""What `infokmeans` does with images: one fit, then a label map and a picture for each."""

import contextlib
import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from meanshift_cli.clustering.kmeans.images import (
    ClusterMap,
    WorkingPages,
    collect_pages,
    fit_images,
    label_pages,
)
from meanshift_cli.clustering.kmeans.results import Clustering
from meanshift_cli.errors import UsageError
from meanshift_cli.files.images.reader import open_pages, sidecars
from meanshift_cli.files.images.writer import (
    check_label_size,
    labels_share_a_file,
    page_groups,
    write_label_pages,
    write_picture,
)
from meanshift_cli.imaging.collection import Collection
from meanshift_cli.imaging.pictures import draw_overlay
from meanshift_cli.imaging.raster import Raster
from meanshift_cli.imaging.selection import Selection
from meanshift_cli.imaging.value_range import display_range
from meanshift_cli.jit.workers import Workers
from meanshift_cli.jobs.centers import (
    FIT_ENDING,
    SavedFit,
    encode_centers,
    fit_counts,
    read_centers,
    write_fit,
)
from meanshift_cli.jobs.infokmeans_tables import InfokmeansJob
from meanshift_cli.params.infokmeans import InfokmeansParams
from meanshift_cli.params.run import Run
from meanshift_cli.runs.batch import run_each, run_together
from meanshift_cli.runs.digests import digest_of_bytes
from meanshift_cli.runs.inputs import Input
from meanshift_cli.runs.outcome import Outcome
from meanshift_cli.runs.recipe import Recipe
from meanshift_cli.runs.records import Basis, Counts
from meanshift_cli.runs.transaction import Transaction

SHARED_FIT = "centers.npz"
SHARED_KEY = "centers"
PICTURE = ".clusters.jpg"
TINT = 0.4


@dataclass(frozen=True)
class ImageFit:
    """A fit, its counts, and the pages that it has already worked on, by their file's path."""

    clustering: Clustering
    counts: Counts
    known: Mapping[str, WorkingPages] = field(default_factory=dict)

    @functools.cached_property
    def basis(self) -> Basis:
        """What the files that are made with this fit have in common."""
        return {"fit": digest_of_bytes(encode_centers(SavedFit(self.clustering)))}


def cluster_images(
    arguments: Sequence[str],
    images: Sequence[Input],
    job: InfokmeansJob,
    recipe: Recipe,
    run: Run,
    workers: Workers,
) -> Iterator[Outcome]:
    """Yield what became of each image. A lone image owns its fit; several share one file."""
    if job.covariance is not None or job.files.columns or job.params.model == "gaussian":
        flags = "--model gaussian, --covariance and --columns"
        raise UsageError(f"{flags} are for tables, and {images[0].path} is an image")
    endings = [f".clusters.{job.files.label_format}", PICTURE]
    recipe = replace(recipe, endings=endings, sidecars=sidecars)

    if job.saved:
        clustering = job.saved.fit
        fit = ImageFit(clustering, {"clusters": len(clustering.centers), "model": clustering.model})
        given = replace(recipe, related_keys=[SHARED_KEY, recipe.key], given=fit.basis)
        return _label_each(images, fit, job, given, run, workers)
    if len(images) == 1:
        with_fit = replace(recipe, endings=[*endings, FIT_ENDING])
        return run_each(with_fit, images, functools.partial(_fit_and_label, job), run, workers)
    return _share_a_fit(arguments, images, job, recipe, run, workers)


def _share_a_fit(
    arguments: Sequence[str],
    images: Sequence[Input],
    job: InfokmeansJob,
    recipe: Recipe,
    run: Run,
    workers: Workers,
) -> Iterator[Outcome]:
    """Bring `centers.npz` up to date, and then each image's files."""
    settings = asdict(job.params)
    shared = Recipe(
        SHARED_KEY, settings, [SHARED_FIT], sidecars=sidecars, related_keys=[recipe.key]
    )
    collect = functools.partial(
        collect_pages, open_pages=_open, workers=workers, skip_failures=True
    )
    work = functools.partial(_fit_together, job.params)
    together = run_together(shared, arguments, images, collect, work, run)
    if together.all_failed:
        yield from together.outcomes
        return
    path = Path(run.output, SHARED_FIT)
    fitted = next(outcome for outcome in together.outcomes if not outcome.error)
    fit = together.product or ImageFit(read_centers(path).fit, fitted.counts)
    fit = replace(fit, counts=fitted.counts | {"fit": str(path)})
    labelled = _label_each(images, fit, job, recipe, run, workers)
    for first, second in zip(together.outcomes, labelled, strict=True):
        yield replace(second, removed=[*first.removed, *second.removed])


def _label_each(
    images: Sequence[Input],
    fit: ImageFit,
    job: InfokmeansJob,
    recipe: Recipe,
    run: Run,
    workers: Workers,
) -> Iterator[Outcome]:
    with_fit = replace(recipe, settings=recipe.settings | fit.basis)
    return run_each(with_fit, images, functools.partial(_label, job, fit), run, workers)


@contextlib.contextmanager
def _open(path: str) -> Iterator[Sequence[Raster]]:
    with open_pages(path) as pages:
        yield [Selection(page) for page in pages]


def _fit_together(
    params: InfokmeansParams,
    images: Collection[WorkingPages],
    _: Sequence[Input],
    transaction: Transaction,
) -> tuple[Counts, ImageFit]:
    found = fit_images(images, params)
    known = {images.sources[number]: pages for number, pages in images.kept.items()}
    fit = ImageFit(found.fit, fit_counts(found), known)
    Path(transaction.stage(SHARED_FIT, fit.basis)).write_bytes(encode_centers(SavedFit(found.fit)))
    return fit.counts, fit


def _fit_and_label(
    job: InfokmeansJob, item: Input, transaction: Transaction, workers: Workers
) -> Counts:
    with _open(item.path) as pages:
        image = collect_pages([pages], contextlib.nullcontext, workers)
        found = fit_images(image, job.params)
        maps = label_pages(pages, found.fit, image.kept[0], workers)
        counts = _write(maps, job.files.label_format, transaction.basis, transaction, workers)
    write_fit(SavedFit(found.fit), transaction, {})
    return counts | fit_counts(found)


def _label(
    job: InfokmeansJob, fit: ImageFit, item: Input, transaction: Transaction, workers: Workers
) -> Counts:
    with _open(item.path) as pages:
        maps = label_pages(pages, fit.clustering, fit.known.get(item.path, {}), workers)
        basis = transaction.basis | fit.basis
        return _write(maps, job.files.label_format, basis, transaction, workers) | fit.counts


def _write(
    maps: Sequence[ClusterMap],
    label_format: str,
    basis: Basis,
    transaction: Transaction,
    workers: Workers,
) -> Counts:
    """Write the labels and the pictures of one file's pages, and count those."""
    numbers = range(1, len(maps) + 1)
    writes = []
    check_label_size(maps, label_format)
    apart = not labels_share_a_file(maps, label_format)
    for tag, group in page_groups(numbers, apart).items():
        path = transaction.stage(f"{transaction.stem}{tag}.clusters.{label_format}", basis)
        held = [maps[number - 1] for number in group]
        writes.append(functools.partial(write_label_pages, path, held, workers))
    for tag, page in zip(page_groups(numbers, apart=True), maps, strict=True):
        path = transaction.stage(transaction.stem + tag + PICTURE, basis)
        writes.append(functools.partial(_draw, path, page, workers))
    workers.map(lambda write: write(), writes)
    height, width = maps[0].shape
    return {"pages": len(maps), "height": height, "width": width}


def _draw(path: str, clusters: ClusterMap, workers: Workers) -> None:
    shown = display_range([clusters.image], workers)
    count = int(clusters.labels.max())
    picture = draw_overlay(clusters.image, shown, clusters, count, tint=TINT, workers=workers)
    write_picture(path, picture)
