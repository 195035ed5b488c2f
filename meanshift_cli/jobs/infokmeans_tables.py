"""What `infokmeans` does with one table, or one file of bags."""

import functools
import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from meanshift_cli.clustering.kmeans.results import Clusters
from meanshift_cli.clustering.kmeans.tables import apply_rows, fit_rows
from meanshift_cli.errors import MeanshiftError
from meanshift_cli.files.saved.archive import encode_saved
from meanshift_cli.files.saved.bags import read_bags
from meanshift_cli.files.tables.reader import Table, read_table
from meanshift_cli.files.tables.writer import rename_clashing, write_csv
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import Workers
from meanshift_cli.jobs.centers import FIT_ENDING, SavedFit, fit_counts, write_fit
from meanshift_cli.params.infokmeans import InfokmeansFiles, InfokmeansParams
from meanshift_cli.runs.inputs import Input
from meanshift_cli.runs.records import Counts
from meanshift_cli.runs.transaction import Transaction

ROWS_ENDING, CENTERS_ENDING = ".clusters.csv", ".centers.csv"
ENDINGS = ROWS_ENDING, CENTERS_ENDING, FIT_ENDING
CHECKED_ROWS = 1000  # About this many rows are looked at, to see whether they are histograms.
SHARE_TOLERANCE = 0.1  # Rows are shares if their totals differ by no more than this fraction.


@dataclass(frozen=True)
class InfokmeansJob:
    """The settings, with the content of the files that they name."""

    params: InfokmeansParams
    files: InfokmeansFiles
    saved: SavedFit | None
    covariance: Array | None


def cluster_table(
    job: InfokmeansJob, item: Input, transaction: Transaction, workers: Workers
) -> Counts:
    """Stage the results of one table or file of bags, and return its counts."""
    if item.path.lower().endswith(".npz"):
        return _cluster_bags(job, Path(item.path), transaction, workers)
    table = _read(Path(item.path), job)
    found = _cluster(job, table, "rows", workers)
    _write_tables(table, found, transaction.stem, transaction.stage)
    if not job.saved:
        write_fit(SavedFit(found.fit, table.columns), transaction, {})
    return _counts(job, table, found)


def _cluster_bags(
    job: InfokmeansJob, path: Path, transaction: Transaction, workers: Workers
) -> Counts:
    from meanshift_cli.jobs.sheets import write_cluster_sheets
    from meanshift_cli.jobs.words import index_basis, words_basis
    from meanshift_cli.words.vocabulary import Vocabulary

    if job.files.columns:
        raise MeanshiftError("--columns is for tables, not for bags")
    bags = read_bags(path)
    # Centers files keep this digest, so the way to compute it must not change.
    vocabulary = hashlib.sha256(encode_saved("words", {}, bags.arrays)).hexdigest()
    if job.saved and job.saved.vocabulary not in (None, vocabulary):
        raise MeanshiftError("these centers were fitted to bags of another vocabulary")
    words = tuple(f"word{number}" for number in range(1, bags.bags.shape[1] + 1))
    table = Table(bags.bags, words, bags.names, "image")
    found = _cluster(job, table, "bags", workers)

    # Beside their bags, the tables last as long as those, and the fit as long as their words.
    of_index = index_basis(str(path), transaction.setup.folder)
    of_words = words_basis(Vocabulary.unpack(bags.settings, bags.arrays)) if of_index else {}
    stage = functools.partial(transaction.stage, basis=transaction.basis | of_index)
    _write_tables(table, found, transaction.stem, stage)
    if not job.saved:
        write_fit(SavedFit(found.fit, table.columns, vocabulary), transaction, of_words)
    transaction.is_provisional = not write_cluster_sheets(
        lambda number: stage(f"{transaction.stem}.cluster{number}.jpg"),
        bags.paths,
        bags.names,
        found.labels,
        np.asarray(found.divergences),
        workers,
    )
    return _counts(job, table, found)


def _read(path: Path, job: InfokmeansJob) -> Table:
    """Read the columns asked for, or else a saved fit's: by heading, where both have headings."""
    table = read_table(path, job.files.columns)
    wanted = job.saved.columns if job.saved else ()
    if job.files.columns or not wanted or wanted == table.columns:
        return table
    lacks_headings = _are_positions(wanted) or _are_positions(table.columns)
    if lacks_headings and set(wanted) != set(table.columns):
        return table
    others = tuple(name for name in table.left_out + table.columns if name not in wanted)
    return replace(read_table(path, wanted), left_out=others)


def _are_positions(headings: tuple[str, ...]) -> bool:
    return all(heading.isdigit() for heading in headings)


def _cluster(job: InfokmeansJob, table: Table, what: str, workers: Workers) -> Clusters:
    rows = table.values.astype(float, copy=False)
    if job.saved:
        return apply_rows(rows, job.saved.fit, table.where, workers)
    return fit_rows(rows, job.params, job.covariance, where=table.where, what=what, workers=workers)


def _write_tables(table: Table, found: Clusters, stem: str, stage: Callable[[str], str]) -> None:
    of_rows = {"cluster": found.labels, "divergence": found.divergences}
    names = rename_clashing(table.row_names(), of_rows)
    write_csv(stage(stem + ROWS_ENDING), names | of_rows)

    count = len(found.centers)
    sizes = np.bincount(found.labels, minlength=count + 1)[1:]
    of_clusters = {"cluster": np.arange(1, count + 1), "size": sizes}
    centers = rename_clashing(dict(zip(table.columns, found.centers.T, strict=True)), of_clusters)
    write_csv(stage(stem + CENTERS_ENDING), of_clusters | centers)


def _counts(job: InfokmeansJob, table: Table, found: Clusters) -> Counts:
    rows = table.values
    counts = {"rows": len(rows), "columns": list(table.columns), "left_out": list(table.left_out)}
    is_by_default = not job.params.model and not job.saved
    if found.fit.model == "histogram" and is_by_default:
        some = rows[:: len(rows) // CHECKED_ROWS + 1].astype(float)
        counts["doubtful_model"] = not _are_counts_or_shares(some)
    return counts | fit_counts(found)


def _are_counts_or_shares(rows: Array) -> bool:
    totals = rows.sum(axis=1)
    are_counts = (rows == np.rint(rows)).all()
    return bool(are_counts or np.ptp(totals) <= SHARE_TOLERANCE * totals.max())
