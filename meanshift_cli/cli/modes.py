"""`meanshift modes`."""

from collections import Counter
from typing import Annotated, Any

from meanshift_cli.cli import options
from meanshift_cli.cli.options import examples, split
from meanshift_cli.cli.report import listed, plural, report
from meanshift_cli.cli.signature import Option
from meanshift_cli.params.modes import ModesParams
from meanshift_cli.params.run import DEFAULT_OUTPUT, Run

EXAMPLES = examples(
    "modes points.csv",
    "modes points.csv --columns x,y --plot --trace 17",
    "modes features.npy --bandwidth 2.5 --min-size 20",
)


def modes(
    inputs: options.Inputs,
    output: options.Output = DEFAULT_OUTPUT,
    columns: Annotated[
        str | None,
        Option(metavar="A,B,2-5", help="Default: all numbers but ids and labels."),
    ] = None,
    bandwidth: Annotated[
        float | None, Option(metavar="H", help="The window's radius. Default: from the data.")
    ] = ModesParams.bandwidth,
    min_size: Annotated[
        int | None,
        Option("-m", "--min-size", metavar="N", help="Smallest cluster. Default: from the data."),
    ] = ModesParams.min_size,
    plot: Annotated[bool, Option("--plot", help="Draw points, density and modes.")] = False,
    trace: Annotated[
        int | None, Option(metavar="ROW", help="Write and draw this row's climb; 1 is the first.")
    ] = ModesParams.trace,
    seed: options.Seed = ModesParams.seed,
    threads: options.Threads = None,
    force: options.Force = False,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Cluster the rows of a table (.csv, .tsv, .npy) by mean shift."""
    params, run = ModesParams(bandwidth, min_size, trace, seed), Run(output, threads, force)
    from meanshift_cli.jobs.modes import modes_files

    outcomes = modes_files(inputs, run, params, split("--columns", columns, str), plot)
    report(outcomes, output, json, quiet, _found, "table")


def _found(totals: Counter[str], last: dict[str, Any]) -> str:
    text = f"{plural(totals['clusters'], 'cluster')} of {plural(totals['rows'], 'row')}"
    if totals["inputs"] > 1:
        return text
    notes = [f"bandwidth {last['bandwidth']:.10g}", f"min size {last['min_size']:,}"]
    titles = {"columns": "columns", "left_out": "left out", "narrow": "too narrow to count"}
    for key, title in titles.items():
        if names := last[key]:
            notes.append(f"{title}: {listed(names)}")
    return f"{text} ({'; '.join(notes)})"
