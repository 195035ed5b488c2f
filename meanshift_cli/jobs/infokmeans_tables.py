"""What `infokmeans` does with one table, or one file of bags."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from meanshift_cli.core.kmeans.tables import Clusters, apply_rows, fit_rows
from meanshift_cli.errors import MeanshiftError
from meanshift_cli.files.csv_writer import kept_apart, write_csv
from meanshift_cli.files.inputs import Input
from meanshift_cli.files.results import Result
from meanshift_cli.files.saved import encode_saved
from meanshift_cli.files.tables import Table, read_table
from meanshift_cli.jobs.batch import Counts
from meanshift_cli.jobs.centers import SavedFit, encode_centers
from meanshift_cli.params.infokmeans import InfokmeansFiles, InfokmeansParams
from meanshift_cli.raster import Array

ROWS, CENTERS, FIT = ENDINGS = ".clusters.csv", ".centers.csv", ".centers.npz"


@dataclass(frozen=True)
class Job:
    """The settings, with the content of the files that they name."""

    params: InfokmeansParams
    files: InfokmeansFiles
    saved: SavedFit | None
    covariance: Array | None


def cluster_table(job: Job, item: Input, result: Result) -> Counts:
    """Stage the results of one table, and return its counts."""
    bags, vocabulary = None, None
    if item.path.lower().endswith(".npz"):
        from meanshift_cli.files.bags import read_bags

        if job.files.columns:
            raise MeanshiftError("--columns is for tables, not for bags")
        bags = read_bags(Path(item.path))
        words = tuple(f"word{word + 1}" for word in range(bags.bags.shape[1]))
        table = Table(bags.bags, words, bags.names, "image")
        vocabulary = hashlib.sha256(encode_saved("words", {}, bags.arrays)).hexdigest()
        if job.saved and job.saved.vocabulary not in (None, vocabulary):
            raise MeanshiftError("these centers were fitted to bags of another vocabulary")
    else:
        table = _read(Path(item.path), job)
    rows = table.values.astype(float, copy=False)
    if job.saved:
        found = apply_rows(rows, job.saved.fit, table.where)
    else:
        what = "bags" if bags else "rows"
        found = fit_rows(rows, job.params, job.covariance, where=table.where, what=what)

    sizes = np.bincount(found.labels, minlength=len(found.centers) + 1)[1:]
    own = {"cluster": found.labels, "divergence": found.divergences}
    write_csv(Path(result.stage(result.stem + ROWS)), kept_apart(table.row_names(), own) | own)
    own = {"cluster": np.arange(1, len(sizes) + 1), "size": sizes}
    centers = dict(zip(table.columns, found.centers.T, strict=True))
    write_csv(Path(result.stage(result.stem + CENTERS)), own | kept_apart(centers, own))
    if not job.saved:
        saved = encode_centers(SavedFit(found.fit, table.columns, vocabulary))
        Path(result.stage(result.stem + FIT)).write_bytes(saved)
    if bags:
        from meanshift_cli.jobs.sheets import write_cluster_sheets

        prefix, far = f"{result.stem}.cluster", np.asarray(found.divergences)
        write_cluster_sheets(result, prefix, bags.paths, bags.names, found.labels, far)
        for name in result.record.owned - set(result.staged):
            if name.endswith(".jpg"):  # The sheet of a cluster that an earlier run had.
                Path(result.folder, name).unlink(missing_ok=True)
    counts = {"rows": len(rows), "columns": list(table.columns), "left_out": list(table.left_out)}
    if found.fit.model == "histogram" and not (job.params.model or job.saved):
        counts["doubtful_model"] = not _counts_or_shares(rows[:: len(rows) // 1000 + 1])
    return counts | fit_counts(found)


def fit_counts(found: Clusters) -> Counts:
    """Describe a fit for the summary and for `--json`."""
    counts = {"clusters": len(found.centers), "model": found.fit.model}
    if found.fit.smoothing:
        counts["smoothing"] = found.fit.smoothing.amount
    figures = {name: getattr(found, name) for name in ("loss", "steps", "bound", "held_out_loss")}
    return counts | {name: value for name, value in figures.items() if value is not None}


def _read(path: Path, job: Job) -> Table:
    """Read the columns asked for, or else a saved fit's: by heading, where both have headings."""
    table = read_table(path, job.files.columns)
    wanted = job.saved.columns if job.saved else ()
    if job.files.columns or not wanted or wanted == table.columns:
        return table
    numbered = any(all(map(str.isdigit, headings)) for headings in (wanted, table.columns))
    if numbered and set(wanted) != set(table.columns):
        return table
    others = tuple(name for name in table.left_out + table.columns if name not in wanted)
    return replace(read_table(path, wanted), left_out=others)


def _counts_or_shares(rows: Array) -> bool:
    totals = rows.sum(axis=1)
    return bool((rows == np.rint(rows)).all() or np.ptp(totals) <= 0.1 * totals.max())
