"""Segment files."""

import contextlib
import functools
import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from importlib.util import find_spec
from typing import Any

from meanshift_cli.core import parallel, progress
from meanshift_cli.core.segment.devices import choose_device
from meanshift_cli.core.segment.pipeline import Page, for_image, segment_page
from meanshift_cli.core.segment.tiles import Workshop
from meanshift_cli.core.value_range import ValueRange
from meanshift_cli.errors import MeanshiftError, UsageError, describe
from meanshift_cli.files.decoding import check_size
from meanshift_cli.files.images import IMAGE_SUFFIXES, open_pages
from meanshift_cli.files.inputs import Input, find_inputs, without
from meanshift_cli.files.results import Result
from meanshift_cli.files.spill import Spill
from meanshift_cli.files.writers import check_label_format
from meanshift_cli.jobs.batch import Counts, Outcome, run_batch
from meanshift_cli.jobs.segment_inputs import Kind, Reader, page_ranges, shared_ranges
from meanshift_cli.jobs.segment_outputs import Writer, endings, level_name
from meanshift_cli.params.limits import MAX_WHOLE_LABELS
from meanshift_cli.params.run import Run
from meanshift_cli.params.segment import KINDS, SHARED, Execution, SegmentFiles, SegmentParams

SPILL_BYTES = 256 * 2**20  # Tiles that would take more memory than this wait on disk.


@dataclass(frozen=True)
class Job:
    """All that a worker needs to segment one of `count` files."""

    reader: Reader
    execution: Execution
    shared_ranges: dict[Kind, ValueRange]
    count: int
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
    reader, shared = Reader(params, files, os.getcwd()), {}
    settings = _settings(params) | asdict(files)
    if params.value_range == SHARED:
        shared = shared_ranges(reader, inputs, run)
        # Another input may move the range, and then every result is out of date.
        settings["shared_ranges"] = [shared[kind].pairs for kind in sorted(shared)]
    job = Job(reader, execution, shared, len(inputs), bool(run.scheduler))
    work = functools.partial(_segment_file, job)
    yield from run_batch("segment", inputs, run, settings, work, endings(files), masks)


def _settings(params: SegmentParams) -> dict[str, Any]:
    nodata = None if params.nodata is None else str(params.nodata)  # JSON has no NaN.
    return asdict(params.filled()) | {"nodata": nodata}


def _kinds(asked: Sequence[str], params: SegmentParams) -> tuple[str, ...]:
    """Spell out `all`, as every kind that these settings and this install can make."""
    is_cut = bool(params.levels or params.regions)
    possible = {"tree": is_cut, "polygons": find_spec("rasterio") is not None}
    if "polygons" in asked and not possible["polygons"]:
        raise UsageError("--write polygons needs rasterio: install the geo extra")
    return tuple(k for k in KINDS if k in asked or ("all" in asked and possible.get(k, True)))


def _segment_file(job: Job, item: Input, result: Result) -> Counts:
    files = job.reader.files
    with contextlib.ExitStack() as stack:
        opened = stack.enter_context(job.reader.open(item.path))
        pages = {n: image for n, image in opened.items() if files.page in (None, n)}
        for image in pages.values():
            if "polygons" in files.write:
                check_size(image.shape, MAX_WHOLE_LABELS, " for --write polygons")
        if "labels" in files.write:
            check_label_format(pages.values(), files.label_format)
        first, pixels = pages[min(pages)], sum(image.size for image in pages.values())
        params = for_image(job.reader.params, first, in_stack=len(opened) > 1)
        device = choose_device(job.execution.device, pixels * job.count)
        ranges = page_ranges(opened, params.given_range, job.shared_ranges)
        keep_modes = "filtered" in files.write
        tiles_on_cluster = job.on_cluster and job.count == 1
        bytes_per_pixel = 2 + keep_modes * 2 * (first.bands + 2)
        spill = tiles_on_cluster or pixels * bytes_per_pixel > SPILL_BYTES

        def segment_one(number: int) -> Page:
            image, workshop = pages[number], Workshop(job.execution.tile, keep_modes)
            if spill:
                os.mkdir(folder := result.temporary())
                stack.callback(shutil.rmtree, folder, ignore_errors=True)
                workshop = replace(workshop, store=Spill(folder))
            if tiles_on_cluster:
                from meanshift_cli.jobs.cluster import Reopened, spread_on_cluster

                image = Reopened(image, functools.partial(job.reader.open, item.path), number)
                workshop = replace(workshop, spread=spread_on_cluster)
            with progress.part(image.size / pixels):
                return segment_page(image, ranges[number], params, device, workshop)

        done = dict(zip(pages, parallel.spread(segment_one, pages), strict=True))
        writer = Writer(result, files, params, os.path.join(job.reader.folder, item.path), done)
        parallel.spread(lambda write: write(), writer.tasks())
        return _counts(list(done.values()), params)


def _counts(pages: list[Page], params: SegmentParams) -> Counts:
    first = pages[0]
    found = [sum(page.cuts[cut].count for page in pages) for cut in range(len(first.cuts))]
    height, width = first.image.shape
    counts: Counts = {"regions": found[0], "pages": len(pages), "height": height, "width": width}
    if len(params.levels) > 1:
        counts["regions_by_level"] = dict(zip(map(level_name, params.levels), found, strict=True))
    if params.regions:
        counts["settings"] = _settings(params)
    counts |= {"by": params.hierarchy, "bands": first.image.bands}
    return counts | {"value_range": first.climb.value_range.pairs}
