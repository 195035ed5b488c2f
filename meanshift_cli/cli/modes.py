"""`meanshift modes`."""

from functools import partial
from typing import Annotated

from meanshift_cli.cli import options
from meanshift_cli.cli.options import INPUT, OUTPUT, RESULT, examples, option, split
from meanshift_cli.cli.report import Findings, run_job
from meanshift_cli.cli.terminal import listed, plural
from meanshift_cli.params.modes import ModesParams
from meanshift_cli.params.run import DEFAULT_OUTPUT, Run

EXAMPLES = examples(
    "modes points.csv",
    "modes points.csv --columns x,y --plot --trace 17",
    "modes features.npy --bandwidth 2.5 --min-size 20",
)

Bandwidth = Annotated[
    float | None, option(RESULT, "H", "The window's radius. Default: from the data.")
]
MinSize = Annotated[
    int | None, option(RESULT, "N", "Smallest cluster. Default: from the data.", "-m", "--min-size")
]
Columns = Annotated[
    str | None, option(INPUT, "A,B,2-5", "Default: all numbers but ids and labels.")
]
Plot = Annotated[bool, option(OUTPUT, None, "Draw points, density and modes.", "--plot")]
TracedRow = Annotated[
    int | None, option(OUTPUT, "ROW", "Write and draw this row's climb; 1 is the first.")
]


def modes(
    inputs: options.Inputs,
    bandwidth: Bandwidth = None,
    min_size: MinSize = None,
    seed: options.Seed = ModesParams.seed,
    columns: Columns = None,
    output: options.Output = DEFAULT_OUTPUT,
    plot: Plot = False,
    trace: TracedRow = None,
    force: options.Force = False,
    json: options.Json = False,
    quiet: options.Quiet = False,
    threads: options.Threads = None,
) -> None:
    """Cluster the rows of a table (.csv, .tsv, .npy) by mean shift."""
    params = ModesParams(bandwidth, min_size, trace, seed)
    chosen = split("--columns", columns, str)
    run = Run(output, threads, force)
    from meanshift_cli.jobs.modes import modes_files

    run_job(partial(modes_files, inputs, params, chosen, plot), run, ModesFindings(), json, quiet)


class ModesFindings(Findings):
    """The clusters of tables."""

    noun = "table"

    def in_words(self) -> str:
        """Count the clusters and, for one table, say what was chosen."""
        clusters = plural(self.totals["clusters"], "cluster")
        text = f"{clusters} of {plural(self.totals['rows'], 'row')}"
        if self.inputs > 1:
            return text
        notes = [f"bandwidth {self.last['bandwidth']:.10g}", f"min size {self.last['min_size']:,}"]
        titles = {"columns": "columns", "left_out": "left out", "narrow": "too narrow to count"}
        for key, title in titles.items():
            if self.last[key]:
                notes.append(f"{title}: {listed(self.last[key])}")
        return f"{text} ({'; '.join(notes)})"
