"""Cluster the rows of tables by mean shift."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from meanshift_cli.clustering.points.api import find_modes
from meanshift_cli.clustering.points.results import Modes
from meanshift_cli.files.tables.reader import TABLE_SUFFIXES, Table, read_table
from meanshift_cli.files.tables.writer import rename_clashing, write_csv
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import Workers
from meanshift_cli.params.modes import ModesParams
from meanshift_cli.params.run import Run
from meanshift_cli.runs.batch import run_each
from meanshift_cli.runs.inputs import Input, find_inputs
from meanshift_cli.runs.outcome import Outcome
from meanshift_cli.runs.recipe import Recipe
from meanshift_cli.runs.records import Counts
from meanshift_cli.runs.transaction import Transaction

POINTS, MODES, TRACE, PLOT = ".points.csv", ".modes.csv", ".trace.csv", ".plot.png"
TYPED_DIGITS = 15  # A number with no more digits than this is written back as it was read.
MODE_DIGITS = 7  # These place a mode to a millionth of the bandwidth, if it lies within one of 0.
TRACE_DIGITS = 10  # The last steps of a climb are shorter still.
MAX_DIGITS = 17  # All that a float has.
NARROW = 0.1  # A column that spans less than this share of the bandwidth hardly counts.


def modes_files(
    arguments: Sequence[str],
    params: ModesParams,
    columns: Sequence[str],
    plot: bool,
    run: Run,
    workers: Workers,
) -> Iterator[Outcome]:
    """Cluster every table that `arguments` name, and yield what became of each."""
    inputs = find_inputs(arguments, run.output, TABLE_SUFFIXES, "table")
    is_traced = params.trace is not None
    plot = plot or is_traced
    chosen = {"columns": list(columns) or None}
    recipe = Recipe(
        "modes",
        settings=asdict(params) | chosen | {"plot": plot},
        endings=[POINTS, MODES, *([TRACE] if is_traced else []), *([PLOT] if plot else [])],
        essentials=asdict(replace(params, trace=None)) | chosen,
    )
    work = functools.partial(_cluster_table, params, columns, plot)
    return run_each(recipe, inputs, work, run, workers)


def _cluster_table(
    params: ModesParams,
    columns: Sequence[str],
    plot: bool,
    item: Input,
    transaction: Transaction,
    workers: Workers,
) -> Counts:
    table = read_table(item.path, columns)
    found = find_modes(table.values, params, workers)
    _write_tables(table, found, transaction)
    if plot:
        from meanshift_cli.clustering.points.plot import draw
        from meanshift_cli.files.images.writer import write_picture

        picture = draw(table.values.astype(float, copy=False), table.columns, found, workers)
        write_picture(transaction.stage(transaction.stem + PLOT), picture)
    return {
        "rows": len(table.values),
        "clusters": len(found.modes),
        "bandwidth": found.bandwidth,
        "min_size": found.min_size,
        "columns": list(table.columns),
        "left_out": list(table.left_out),
        "narrow": _narrow_columns(table, found.bandwidth),
    }


def _narrow_columns(table: Table, bandwidth: float) -> list[str]:
    spans = np.ptp(table.values, axis=0)
    limit = NARROW * min(bandwidth, spans.max())
    return [name for name, span in zip(table.columns, spans, strict=True) if 0 < span < limit]


def _write_tables(table: Table, found: Modes, transaction: Transaction) -> None:
    def write(
        ending: str, before: dict[str, Any], places: Array, after: dict[str, Any], digits: int
    ) -> None:
        """Write places under the table's own headings, between some columns of ours."""
        coordinates = dict(zip(table.columns, places.T, strict=True))
        columns = before | rename_clashing(coordinates, before | after) | after
        write_csv(transaction.stage(transaction.stem + ending), columns, digits)

    names = rename_clashing(table.row_names(), ["cluster"])
    write(POINTS, names, table.values, {"cluster": found.labels}, TYPED_DIGITS)

    digits = _digits_for_modes(found)
    clusters = {"cluster": np.arange(1, len(found.modes) + 1)}
    write(MODES, clusters, found.modes, {"size": found.sizes, "density": found.density}, digits)

    if found.trace:
        steps = {"step": np.arange(len(found.trace.path))}
        along = {"density": found.trace.density, "neighbors": found.trace.neighbors}
        write(TRACE, steps, found.trace.path, along, max(digits, TRACE_DIGITS))


def _digits_for_modes(found: Modes) -> int:
    """Add a digit for each power of ten that the farthest mode lies from 0, in bandwidths."""
    farthest = max(np.abs(found.modes).max(), found.bandwidth)
    powers = math.log10(farthest) - math.log10(found.bandwidth)
    return min(MODE_DIGITS + math.ceil(powers), MAX_DIGITS)
