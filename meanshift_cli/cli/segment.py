"""`meanshift segment`."""

from typing import Annotated, Any, Literal

from meanshift_cli.cli import options
from meanshift_cli.cli.options import examples, split
from meanshift_cli.cli.report import report
from meanshift_cli.cli.segment_summary import Summary
from meanshift_cli.cli.signature import Option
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


def _option(metavar: str, text: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=text)


def segment(
    inputs: options.Inputs,
    output: options.Output = DEFAULT_OUTPUT,
    spatial_radius: Annotated[
        float | None,
        _option("PX", f"Reach in pixels. Default {PLAIN[0]:g}.", "-s", "--spatial-radius"),
    ] = None,
    range_radius: Annotated[
        float | None,
        _option("R", f"Black to white is 100. Default {PLAIN[1]:g}.", "-r", "--range-radius"),
    ] = None,
    min_size: Annotated[
        int | None, _option("PX", f"Smallest region. Default {PLAIN[2]}.", "-m", "--min-size")
    ] = None,
    merge: Annotated[
        str | None, _option("LEVEL,...", "Join into objects: 0 to 1; try 0.5.")
    ] = None,
    scale: Annotated[
        str | None, _option("PX,...", "Join by color, keeping details this wide; try 30.")
    ] = None,
    regions: Annotated[
        int | None, _option("N", "Join until N are left.", "-n", "--regions")
    ] = None,
    by: Annotated[
        str | None, _option("KIND", "For --regions: objects (default for a photo) or color.")
    ] = None,
    write: Annotated[str, _option("KIND,...", f"{', '.join(KINDS)} or all.")] = ",".join(
        SegmentFiles.write
    ),
    label_format: Annotated[str, _option("EXT", "tif, png or npy.")] = SegmentFiles.label_format,
    mask: Annotated[str | None, _option("FILE", "Leave out pixels where this is zero.")] = None,
    nodata: Annotated[
        float | None, _option("V", "Leave out pixels that are V in all bands.")
    ] = None,
    bands: Annotated[str | None, _option("4,3,2", "Use only these bands.")] = None,
    page: Annotated[int | None, _option("N", "Use only this page of a stack.")] = None,
    value_range: Annotated[
        str | None,
        _option("LO,HI,...", "Black and white, for all bands or each; or 'shared' by all inputs."),
    ] = None,
    tile: Annotated[int | None, _option("PX", "Tile side. Default: by image size.")] = None,
    device: Annotated[str, _option("NAME", "auto, cpu or cuda.")] = Execution.device,
    scheduler: options.Scheduler = None,
    threads: options.Threads = None,
    force: options.Force = False,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Split images into regions of similar color, or into objects."""
    files = SegmentFiles(split("--write", write, str), label_format, page, mask)
    params = SegmentParams(
        spatial_radius,
        range_radius,
        min_size,
        merge=tuple(dict.fromkeys(split("--merge", merge, float))),
        scale=tuple(dict.fromkeys(split("--scale", scale, float))),
        regions=regions,
        by=by,
        nodata=nodata,
        bands=split("--bands", bands, int) or None,
        value_range=_value_range(value_range),
    )
    execution, run = Execution(tile, device), Run(output, threads, force, scheduler)
    from meanshift_cli.jobs.segment import segment_files

    summary = Summary(regions)
    outcomes = summary.watch(segment_files(inputs, run, params, files, execution))
    report(outcomes, output, json, quiet, summary.found)


def _value_range(text: str | None) -> tuple[float, ...] | Literal["shared"] | None:
    if text == SHARED:
        return SHARED
    try:
        return split("--value-range", text, float) or None
    except UsageError:
        raise UsageError(f"{VALUE_RANGE_FORM}, not {text!r}") from None
