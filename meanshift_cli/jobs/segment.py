"""Segment files."""

import contextlib
import functools
import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from importlib.util import find_spec

from meanshift_cli.core import parallel, progress
from meanshift_cli.core.scale import Scale, choose_scale
from meanshift_cli.core.segment.devices import choose_device
from meanshift_cli.core.segment.pipeline import Page, segment_page
from meanshift_cli.core.segment.tiles import Workshop
from meanshift_cli.errors import MeanshiftError, UsageError, describe
from meanshift_cli.files.decoding import check_size
from meanshift_cli.files.images import IMAGE_SUFFIXES, open_pages
from meanshift_cli.files.inputs import Input, find_inputs, without
from meanshift_cli.files.results import Result
from meanshift_cli.files.spill import Spill
from meanshift_cli.files.writers import check_label_format
from meanshift_cli.jobs.batch import Counts, Outcome, run_batch
from meanshift_cli.jobs.segment_outputs import Writer, endings
from meanshift_cli.params.limits import MAX_WHOLE_LABELS
from meanshift_cli.params.run import Run
from meanshift_cli.params.segment import KINDS, Execution, SegmentFiles, SegmentParams
from meanshift_cli.raster import Raster, Selection

SPILL_BYTES = 256 * 2**20  # Tiles that would take more memory than this wait on disk.


@dataclass(frozen=True)
class Job:
    """All that a worker needs to segment one of `count` files."""

    params: SegmentParams
    files: SegmentFiles
    execution: Execution
    count: int
    folder: str  # The working folder, which a cluster's workers do not share.
    on_cluster: bool


def segment_files(
    arguments: Sequence[str],
    run: Run,
    params: SegmentParams,
    files: SegmentFiles,
    execution: Execution,
) -> Iterator[Outcome]:
    """Segment every image that `arguments` name, and yield what became of each."""
    files = replace(files, write=_kinds(files.write, params))
    if not run.scheduler:
        choose_device(execution.device, 0)
    inputs = find_inputs(arguments, run.output, IMAGE_SUFFIXES)
    masks = [files.mask] if files.mask else []
    for mask in masks:
        try:
            with open_pages(mask):
                inputs = without(inputs, masks)
        except (OSError, MeanshiftError) as error:
            raise UsageError(f"--mask {mask}: {describe(error)}") from error
    settings = asdict(params.filled()) | asdict(files)
    settings["nodata"] = params.nodata if params.nodata is None else str(params.nodata)
    job = Job(params, files, execution, len(inputs), os.getcwd(), bool(run.scheduler))
    work = functools.partial(_segment_file, job)
    return run_batch("segment", inputs, run, settings, work, endings(files), masks)


def _kinds(asked: Sequence[str], params: SegmentParams) -> tuple[str, ...]:
    """Spell out `all`, as every kind that these settings and this install can make."""
    possible = {"tree": params.merging, "polygons": find_spec("rasterio") is not None}
    if "polygons" in asked and not possible["polygons"]:
        raise UsageError("--write polygons needs rasterio: install the geo extra")
    return tuple(k for k in KINDS if k in asked or ("all" in asked and possible.get(k, True)))


@contextlib.contextmanager
def open_selection(job: Job, path: str) -> Iterator[dict[int, Raster]]:
    """Open pages by number, with the job's bands, no-data and mask.

    With `--page`, those like it are opened too, so that it gets the scale of its whole stack.
    """
    with contextlib.ExitStack() as stack:
        pages = stack.enter_context(open_pages(os.path.join(job.folder, path)))
        masks: Sequence[Raster | None] = [None]
        if job.files.mask:
            masks = stack.enter_context(open_pages(os.path.join(job.folder, job.files.mask)))
        if len(masks) not in (1, len(pages)):
            raise MeanshiftError(f"the mask has {len(masks)} pages, but the image has {len(pages)}")
        if (job.files.page or 1) > len(pages):
            raise MeanshiftError(f"--page asks for page {job.files.page} of {len(pages)}")
        chosen = pages[(job.files.page or 1) - 1]
        yield {
            n: Selection(page, job.params.bands, job.params.nodata, masks[(n - 1) % len(masks)])
            for n, page in enumerate(pages, 1)
            if not job.files.page or (page.shape, _kind(page)) == (chosen.shape, _kind(chosen))
        }


def _kind(image: Raster) -> object:
    return image.dtype, image.bands, image.color


def _segment_file(job: Job, item: Input, result: Result) -> Counts:
    with contextlib.ExitStack() as stack:
        opened = stack.enter_context(open_selection(job, item.path))
        pages = {n: image for n, image in opened.items() if job.files.page in (None, n)}
        for image in pages.values():
            if "polygons" in job.files.write:
                check_size(image.shape, MAX_WHOLE_LABELS, " for --write polygons")
        if "labels" in job.files.write:
            check_label_format(pages.values(), job.files.label_format)
        pixels = sum(image.size for image in pages.values())
        device = choose_device(job.execution.device, pixels * job.count)
        scales = _scales(opened, job.params.value_range)
        keep_modes = "filtered" in job.files.write
        shared = job.on_cluster and job.count == 1
        spill = (
            shared or pixels * (2 + keep_modes * 2 * (opened[min(pages)].bands + 2)) > SPILL_BYTES
        )

        def segment_one(number: int) -> Page:
            image, workshop = pages[number], Workshop(job.execution.tile, keep_modes)
            if spill:
                os.mkdir(folder := result.temporary())
                stack.callback(shutil.rmtree, folder, ignore_errors=True)
                workshop = replace(workshop, store=Spill(folder))
            if shared:
                from meanshift_cli.jobs.cluster import Reopened, spread_on_cluster

                image = Reopened(image, functools.partial(open_selection, job, item.path), number)
                workshop = replace(workshop, spread=spread_on_cluster)
            with progress.part(image.size / pixels):
                return segment_page(image, scales[number], job.params, device, workshop)

        done = dict(zip(pages, parallel.spread(segment_one, pages), strict=True))
        source = os.path.join(job.folder, item.path)
        writer = Writer(result, job.files, job.params.merge, source, done)
        parallel.spread(lambda write: write(), writer.tasks())
        return _counts(writer, job.params.merge)


def _scales(pages: dict[int, Raster], value_range: Sequence[float] | None) -> dict[int, Scale]:
    """Give the pages of a stack one scale, as far as their types and bands agree."""
    groups: dict[object, list[int]] = {}
    for number, image in pages.items():
        groups.setdefault(_kind(image), []).append(number)
    scales: dict[int, Scale] = {}
    for numbers in groups.values():
        scales |= dict.fromkeys(numbers, choose_scale([pages[n] for n in numbers], value_range))
    return scales


def _counts(writer: Writer, levels: Sequence[float]) -> Counts:
    pages = list(writer.pages.values())
    found = [sum(page.cuts[cut].count for page in pages) for cut in range(len(pages[0].cuts))]
    height, width = pages[0].image.shape
    counts: Counts = {"regions": found[0], "pages": len(pages), "height": height, "width": width}
    if len(levels) > 1:
        counts["regions_by_level"] = {
            f"{level:g}": n for level, n in zip(levels, found, strict=True)
        }
    return counts | {"bands": pages[0].image.bands, "value_range": pages[0].scale.ranges}
