"""`meanshift segment`."""

from functools import partial
from typing import Annotated, Literal

from meanshift_cli.cli import options
from meanshift_cli.cli.options import INPUT, OUTPUT, RESULT, WORK, examples, option, split
from meanshift_cli.cli.report import run_job
from meanshift_cli.cli.segment_findings import SegmentFindings
from meanshift_cli.errors import UsageError
from meanshift_cli.params.run import DEFAULT_OUTPUT, Run
from meanshift_cli.params.segment import (
    KINDS,
    PLAIN,
    SHARED,
    VALUE_RANGE_FORM,
    Execution,
    SegmentFiles,
    SegmentParams,
)

EXAMPLES = examples(
    "segment photo.jpg",
    "segment photo.jpg --regions 8 --write labels,overlay,mean",
    "segment field.tif --scale 30 --write labels,table",
    "segment plate/ -o out -r 12 -m 200 --value-range shared",
)
DEFAULT_KINDS = ",".join(SegmentFiles.write)

Merge = Annotated[str | None, option(RESULT, "LEVEL,...", "Join into objects: 0 to 1; try 0.5.")]
Scale = Annotated[
    str | None, option(RESULT, "PX,...", "Join by color, keeping details this wide; try 30.")
]
Regions = Annotated[int | None, option(RESULT, "N", "Join until N are left.", "-n", "--regions")]
By = Annotated[
    str | None, option(RESULT, "KIND", "For --regions: objects (default for a photo) or color.")
]
RangeRadius = Annotated[
    float | None,
    option(
        RESULT,
        "R",
        f"Black to white is 100. Default {PLAIN.range_radius:g}.",
        "-r",
        "--range-radius",
    ),
]
SpatialRadius = Annotated[
    float | None,
    option(
        RESULT,
        "PX",
        f"Reach in pixels. Default {PLAIN.spatial_radius:g}.",
        "-s",
        "--spatial-radius",
    ),
]
MinSize = Annotated[
    int | None,
    option(RESULT, "PX", f"Smallest region. Default {PLAIN.min_size}.", "-m", "--min-size"),
]
Mask = Annotated[str | None, option(INPUT, "FILE", "Leave out pixels where this is zero.")]
Nodata = Annotated[float | None, option(INPUT, "V", "Leave out pixels that are V in all bands.")]
Bands = Annotated[str | None, option(INPUT, "4,3,2", "Use only these bands.")]
Page = Annotated[int | None, option(INPUT, "N", "Use only this page of a stack.")]
BlackAndWhite = Annotated[
    str | None,
    option(
        INPUT, "LO,HI,...", "Black and white, for all bands or each; or 'shared' by all inputs."
    ),
]
Write = Annotated[str, option(OUTPUT, "KIND,...", f"{', '.join(KINDS)} or all.")]
Tile = Annotated[int | None, option(WORK, "PX", "Tile side. Default: by image size.")]
Device = Annotated[str, option(WORK, "NAME", "cpu, cuda or auto.")]


def segment(
    inputs: options.Inputs,
    merge: Merge = None,
    scale: Scale = None,
    regions: Regions = None,
    by: By = None,
    range_radius: RangeRadius = None,
    spatial_radius: SpatialRadius = None,
    min_size: MinSize = None,
    mask: Mask = None,
    nodata: Nodata = None,
    bands: Bands = None,
    page: Page = None,
    value_range: BlackAndWhite = None,
    output: options.Output = DEFAULT_OUTPUT,
    write: Write = DEFAULT_KINDS,
    label_format: options.LabelFormat = SegmentFiles.label_format,
    force: options.Force = False,
    json: options.Json = False,
    quiet: options.Quiet = False,
    threads: options.Threads = None,
    tile: Tile = None,
    device: Device = Execution.device,
    scheduler: options.Scheduler = None,
) -> None:
    """Split images into regions of similar color, or into objects."""
    params = SegmentParams(
        spatial_radius,
        range_radius,
        min_size,
        merge=_distinct_levels("--merge", merge),
        scale=_distinct_levels("--scale", scale),
        regions=regions,
        by=by,
        nodata=nodata,
        bands=split("--bands", bands, int) or None,
        value_range=_value_range(value_range),
    )
    files = SegmentFiles(split("--write", write, str), label_format, page, mask)
    execution = Execution(tile, device)
    run = Run(output, threads, force, scheduler)
    from meanshift_cli.jobs.segment import segment_files

    job = partial(segment_files, inputs, params, files, execution)
    run_job(job, run, SegmentFindings(asked=regions), json, quiet)


def _distinct_levels(flag: str, text: str | None) -> tuple[float, ...]:
    return tuple(dict.fromkeys(split(flag, text, float)))


def _value_range(text: str | None) -> tuple[float, ...] | Literal["shared"] | None:
    if text == SHARED:
        return SHARED
    try:
        return split("--value-range", text, float) or None
    except UsageError:
        raise UsageError(f"{VALUE_RANGE_FORM}, not {text!r}") from None
