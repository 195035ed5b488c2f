"""Segment files."""

import contextlib
import functools
import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from importlib.util import find_spec
from typing import Any

from meanshift_cli.errors import MeanshiftError, UsageError, describe
from meanshift_cli.files.disk_store import DiskStore
from meanshift_cli.files.images.reader import IMAGE_SUFFIXES, open_pages, sidecars
from meanshift_cli.imaging.raster import PixelType
from meanshift_cli.imaging.value_range import ValueRange
from meanshift_cli.jit.kernel import load_llvm
from meanshift_cli.jit.workers import Workers
from meanshift_cli.jobs.compile_ahead import compiling_ahead
from meanshift_cli.jobs.segment_inputs import PageReader, page_ranges, shared_ranges
from meanshift_cli.jobs.segment_outputs import check_limits, ending_of, level_name, write_outputs
from meanshift_cli.params.run import Run
from meanshift_cli.params.segment import (
    KINDS,
    PLAIN,
    SHARED,
    Execution,
    SegmentFiles,
    SegmentParams,
)
from meanshift_cli.runs.batch import run_each
from meanshift_cli.runs.inputs import Input, absolute, find_inputs, without
from meanshift_cli.runs.outcome import Outcome
from meanshift_cli.runs.recipe import Recipe
from meanshift_cli.runs.records import Counts
from meanshift_cli.runs.transaction import Transaction
from meanshift_cli.segmentation.devices import choose_device
from meanshift_cli.segmentation.pipeline import SegmentedPage, choose_hierarchy, segment_page
from meanshift_cli.segmentation.tiles import Tiling

SPILL_BYTES = 256 * 2**20  # Tiles that would take more memory than this wait on disk.
LABEL_BYTES = MODE_BYTES = 2  # For each pixel, and for each of its mode's position and bands.


@dataclass(frozen=True)
class SegmentJob:
    """All that a worker needs to segment one of `count` files, of which `first_path` is one."""

    reader: PageReader
    execution: Execution
    shared_ranges: dict[PixelType, ValueRange]
    count: int
    first_path: str | None
    on_cluster: bool


def segment_files(
    arguments: Sequence[str],
    params: SegmentParams,
    files: SegmentFiles,
    execution: Execution,
    run: Run,
    workers: Workers,
) -> Iterator[Outcome]:
    """Segment every image that `arguments` name, and yield what became of each."""
    files = replace(files, write=_kinds(files.write, params))
    if not run.scheduler:
        choose_device(execution.device, 0, workers.count)  # Refuse a missing GPU before any work.
    masks = [_checked_mask(files.mask)] if files.mask else []
    inputs = without(find_inputs(arguments, run.output, IMAGE_SUFFIXES), masks)
    reader = PageReader(params, files, absolute(files.mask) if files.mask else None)

    ranges, range_settings = {}, {}
    if params.value_range == SHARED:
        ranges = shared_ranges(reader, inputs, workers)
        # Another input may move the range, and then every result is out of date.
        range_settings["shared_ranges"] = [ranges[kind].pairs for kind in sorted(ranges)]
    recipe = Recipe(
        "segment",
        settings=_settings(params.filled()) | asdict(files) | range_settings,
        endings=[ending_of(kind, files) for kind in files.write],
        essentials=_essentials(params) | {"page": files.page} | range_settings,
        also_reads=masks,
        sidecars=sidecars,
        page=files.page,
        reads_one_page=bool(files.page),
    )
    first_path = absolute(inputs[0].path) if inputs else None
    job = SegmentJob(reader, execution, ranges, len(inputs), first_path, bool(run.scheduler))
    return run_each(recipe, inputs, functools.partial(_segment_file, job), run, workers)


def _checked_mask(path: str) -> str:
    try:
        with open_pages(path):
            return path
    except (OSError, MeanshiftError) as error:
        raise UsageError(f"--mask {path}: {describe(error)}") from error


def _settings(params: SegmentParams) -> dict[str, Any]:
    nodata = None if params.nodata is None else str(params.nodata)  # JSON has no NaN.
    return asdict(params) | {"nodata": nodata}


def _essentials(params: SegmentParams) -> dict[str, Any]:
    """Leave out the cut. It may differ from folder to folder, so `write_outputs` adds it."""
    essentials = _settings(replace(params, merge=(), scale=(), regions=None, by=None))
    if not params.merge and not params.regions:  # There a typed default changes nothing.
        for name, default in PLAIN._asdict().items():
            if essentials[name] == default:
                essentials[name] = None
    return essentials


def _kinds(asked: Sequence[str], params: SegmentParams) -> tuple[str, ...]:
    """Spell out `all`, as every kind that these settings and this install can make."""
    has_rasterio = find_spec("rasterio") is not None
    if "polygons" in asked and not has_rasterio:
        raise UsageError("--write polygons needs rasterio: install the geo extra")
    wanted = set(asked)
    if "all" in asked:
        is_possible = {"tree": bool(params.levels or params.regions), "polygons": has_rasterio}
        wanted.update(kind for kind in KINDS if is_possible.get(kind, True))
    return tuple(kind for kind in KINDS if kind in wanted)


def _segment_file(
    job: SegmentJob, item: Input, transaction: Transaction, workers: Workers
) -> Counts:
    files = job.reader.files
    is_first = item.path == job.first_path and workers.count > 1
    if is_first:
        workers.meanwhile(load_llvm)  # While this thread decodes.
    with contextlib.ExitStack() as cleanup:
        opened = cleanup.enter_context(job.reader.open(item.path))
        images = {files.page: opened[files.page]} if files.page else opened
        check_limits(list(images.values()), files)
        first = images[min(images)]
        pixels = sum(image.size for image in images.values())
        if is_first:
            cleanup.enter_context(compiling_ahead(first.bands))

        params = choose_hierarchy(job.reader.params, first, workers, in_stack=len(opened) > 1)
        device = choose_device(job.execution.device, pixels * job.count, workers.count)
        ranges = page_ranges(opened, params.given_range, job.shared_ranges, workers)
        keep_modes = "filtered" in files.write
        tiles_on_cluster = job.on_cluster and job.count == 1
        stored_bytes = LABEL_BYTES + (MODE_BYTES * (2 + first.bands) if keep_modes else 0)
        spill = tiles_on_cluster or pixels * stored_bytes > SPILL_BYTES

        def segment_one(number: int) -> SegmentedPage:
            image = images[number]
            tiling = Tiling(job.execution.tile, keep_modes)
            if spill:
                folder = transaction.temporary()
                os.mkdir(folder)
                cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
                tiling = replace(tiling, store=DiskStore(folder))
            if tiles_on_cluster:
                from meanshift_cli.runs.dask import RemotePage, map_from_task

                image = RemotePage(image, functools.partial(job.reader.open, item.path), number)
                tiling = replace(tiling, map_tiles=map_from_task)
            share = workers.part(image.size / pixels)
            return segment_page(image, ranges[number], params, device, tiling, share)

        pages = dict(zip(images, workers.map(segment_one, images), strict=True))
        write_outputs(pages, item.path, files, transaction, workers)
        return _counts(list(pages.values()), params)


def _counts(pages: list[SegmentedPage], params: SegmentParams) -> Counts:
    first = pages[0]
    regions = [sum(page.cuts[cut].count for page in pages) for cut in range(len(first.cuts))]
    height, width = first.image.shape
    counts: Counts = {"regions": regions[0], "pages": len(pages), "height": height, "width": width}
    if len(params.levels) > 1:
        counts["regions_by_level"] = dict(zip(map(level_name, params.levels), regions, strict=True))
    if params.regions:  # The image has chosen the hierarchy, and with it the defaults.
        counts["settings"] = _settings(params.filled())
    counts["by"] = params.hierarchy
    counts["bands"] = first.image.bands
    counts["value_range"] = first.climb.value_range.pairs
    return counts
