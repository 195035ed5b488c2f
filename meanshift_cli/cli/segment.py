"""`meanshift segment`."""

from collections import Counter
from typing import Annotated, Any

from meanshift_cli.cli import options
from meanshift_cli.cli.options import examples, split
from meanshift_cli.cli.report import plural, report
from meanshift_cli.cli.signature import Option
from meanshift_cli.params.run import DEFAULT_OUTPUT, Run
from meanshift_cli.params.segment import KINDS, PLAIN, Execution, SegmentFiles, SegmentParams

EXAMPLES = examples(
    "segment photo.jpg",
    "segment photo.jpg --regions 8 --write labels,overlay,mean",
    "segment scans/ -o out -r 12 -m 200 --write labels,table",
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
    regions: Annotated[
        int | None, _option("N", "Join until N are left.", "-n", "--regions")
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
    value_range: Annotated[str | None, _option("LO,HI", "The values of black and white.")] = None,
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
        regions=regions,
        tree="tree" in files.write,
        nodata=nodata,
        bands=split("--bands", bands, int) or None,
        value_range=split("--value-range", value_range, float) or None,
    )
    execution, run = Execution(tile, device), Run(output, threads, force, scheduler)
    from meanshift_cli.jobs.segment import segment_files

    report(segment_files(inputs, run, params, files, execution), output, json, quiet, _found)


def _found(totals: Counter[str], last: dict[str, Any]) -> str:
    text = plural(totals["regions"], "region")
    levels = last.get("regions_by_level")
    if totals["inputs"] > 1:
        return f"{text} at {next(iter(levels))}" if levels else text
    if levels:
        text = ", ".join(f"{count:,} at {level}" for level, count in levels.items())
        text = f"regions: {text}"
    if last["pages"] > 1:
        text += f" on {last['pages']:,} pages"
    lows, highs = zip(*last["value_range"], strict=True)
    if (min(lows), max(highs)) != (0, 255):
        text += f" (value range {min(lows):.6g} to {max(highs):.6g})"
    return text
