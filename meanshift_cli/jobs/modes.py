"""Cluster the rows of tables by mean shift."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from meanshift_cli.core.points.api import Modes, find_modes
from meanshift_cli.files.csv_writer import kept_apart, write_csv
from meanshift_cli.files.inputs import Input, find_inputs
from meanshift_cli.files.results import Result
from meanshift_cli.files.tables import TABLE_SUFFIXES, Table, read_table
from meanshift_cli.jobs.batch import Counts, Outcome, run_batch
from meanshift_cli.params.modes import ModesParams
from meanshift_cli.params.run import Run

POINTS, MODES, TRACE, PLOT = ENDINGS = ".points.csv", ".modes.csv", ".trace.csv", ".plot.png"
TYPED_DIGITS = 15  # A number with no more digits than this is written back as it was read.
NARROW = 0.1  # A column that spans less than this share of the bandwidth hardly counts.


def modes_files(
    arguments: Sequence[str], run: Run, params: ModesParams, columns: Sequence[str], plot: bool
) -> Iterator[Outcome]:
    """Cluster every table that `arguments` name, and yield what became of each."""
    inputs = find_inputs(arguments, run.output, TABLE_SUFFIXES, "table")
    plot = plot or params.trace is not None
    settings = asdict(params) | {"columns": list(columns) or None, "plot": plot}
    work = functools.partial(_cluster_table, params, columns, plot)
    return run_batch("modes", inputs, run, settings, work, ENDINGS)


def _cluster_table(
    params: ModesParams, columns: Sequence[str], plot: bool, item: Input, result: Result
) -> Counts:
    table = read_table(item.path, columns)
    found = find_modes(table.values, params)
    _write_tables(table, found, result)
    if plot:
        from meanshift_cli.core.points.plot import draw
        from meanshift_cli.files.writers import write_picture

        picture = draw(table.values.astype(np.float64, copy=False), table.columns, found)
        write_picture(result.stage(result.stem + PLOT), picture)
    spans = np.ptp(table.values, axis=0)
    narrow = (spans > 0) & (spans < NARROW * min(found.bandwidth, spans.max()))
    return {
        "rows": len(table.values),
        "clusters": len(found.modes),
        "bandwidth": found.bandwidth,
        "min_size": found.min_size,
        "columns": list(table.columns),
        "left_out": list(table.left_out),
        "narrow": [table.columns[index] for index in np.flatnonzero(narrow)],
    }


def _write_tables(table: Table, found: Modes, result: Result) -> None:
    def write(ending: str, before: Any, places: Any, after: Any, digits: int) -> None:
        cells = kept_apart(dict(zip(table.columns, places.T, strict=True)), before | after)
        write_csv(result.stage(result.stem + ending), before | cells | after, digits)

    rows = kept_apart(table.row_names(), ["cluster"])
    write(POINTS, rows, table.values, {"cluster": found.labels}, TYPED_DIGITS)
    # Enough digits to place a mode to a millionth of the bandwidth, however far from zero it is.
    reach = math.log10(max(np.abs(found.modes).max(), found.bandwidth)) - math.log10(
        found.bandwidth
    )
    digits = min(7 + math.ceil(reach), 17)
    clusters = {"cluster": np.arange(1, len(found.modes) + 1)}
    write(MODES, clusters, found.modes, {"size": found.sizes, "density": found.density}, digits)
    if trace := found.trace:
        along = {"density": trace.density, "neighbors": trace.neighbors}
        write(TRACE, {"step": np.arange(len(trace.path))}, trace.path, along, max(digits, 10))
