"""`centers.npz`: a fit, with all that is needed to apply it to more data."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from meanshift_cli.clustering.kmeans.checks import as_covariance
from meanshift_cli.clustering.kmeans.results import Clustering, Clusters
from meanshift_cli.clustering.kmeans.smoothing import Smoothing
from meanshift_cli.clustering.kmeans.surroundings import Codebook, SharedRange, color_width
from meanshift_cli.clustering.kmeans.textures import RESPONSES
from meanshift_cli.errors import MeanshiftError
from meanshift_cli.files.saved.archive import (
    SavedEntries,
    checked_array,
    damaged,
    encode_saved,
    load_saved,
)
from meanshift_cli.jit.arrays import Array
from meanshift_cli.params.infokmeans import MODEL_NAMES
from meanshift_cli.runs.records import Basis, Counts
from meanshift_cli.runs.transaction import Transaction

FIT_ENDING = ".centers.npz"


@dataclass(frozen=True)
class SavedFit:
    """`columns` are a table's headings. `vocabulary` is a digest of the words that bags count."""

    fit: Clustering
    columns: tuple[str, ...] = ()
    vocabulary: str | None = None


def fit_counts(found: Clusters) -> Counts:
    """Describe a fit for the summary and for `--json`."""
    counts = {
        "clusters": len(found.centers),
        "model": found.fit.model,
        "smoothing": found.fit.smoothing.amount if found.fit.smoothing else None,
        "loss": found.loss,
        "steps": found.steps,
        "bound": found.bound,
        "held_out_loss": found.held_out_loss,
    }
    return {name: value for name, value in counts.items() if value is not None}


def encode_centers(saved: SavedFit) -> bytes:
    """Return the bytes of a centers file."""
    fit = saved.fit
    settings: dict[str, Any] = {
        "model": fit.model,
        "columns": saved.columns,
        "vocabulary": saved.vocabulary,
    }
    arrays = {"centers": fit.centers}
    if fit.smoothing:
        settings["smoothing"] = fit.smoothing.amount
        arrays["mean"] = fit.smoothing.mean
    if fit.covariance is not None:
        arrays["covariance"] = fit.covariance
    if fit.codebook:
        settings["dtype"] = fit.codebook.shared_range.dtype
        settings["photo"] = fit.codebook.shared_range.photo
        arrays["ends"] = fit.codebook.shared_range.ends
        arrays["palette"] = fit.codebook.palette
        arrays["textons"] = fit.codebook.textons
    return encode_saved("centers", settings, arrays)


def write_fit(saved: SavedFit, transaction: Transaction, basis: Basis) -> None:
    """Stage one input's own centers file. `basis` is what it depends on besides that input."""
    path = transaction.stage(transaction.stem + FIT_ENDING, transaction.basis | basis)
    Path(path).write_bytes(encode_centers(saved))


def read_centers(path: Path) -> SavedFit:
    """Return the content of a centers file, checked so far that kernels can trust its shapes."""
    settings, arrays = load_saved(path, "centers")
    model, columns = settings["model"], settings["columns"]
    centers = checked_array(arrays, "centers", "f", (None, None)).astype(float)
    width = centers.shape[1]
    are_headings = isinstance(columns, list) and all(isinstance(name, str) for name in columns)
    if model not in MODEL_NAMES or not are_headings or len(columns) not in (0, width):
        raise damaged(path, "its model or columns are wrong")

    smoothing = covariance = codebook = None
    if model == "histogram":
        smoothing = _read_smoothing(settings, arrays, centers)
    elif "covariance" in arrays:
        covariance = _read_covariance(arrays, width)
    if "palette" in arrays:
        codebook = _read_codebook(settings, arrays, width)
    fit = Clustering(model, centers, smoothing, covariance, codebook)
    return SavedFit(fit, tuple(columns), settings["vocabulary"])


def _read_smoothing(settings: SavedEntries, arrays: SavedEntries, centers: Array) -> Smoothing:
    amount = settings["smoothing"]
    mean = checked_array(arrays, "mean", "f", (centers.shape[1],)).astype(float)
    is_share = isinstance(amount, float) and 0 < amount < 1
    is_distribution = mean.min() >= 0 and mean.any()
    if not is_share or not is_distribution or centers[:, mean > 0].min() <= 0:
        raise damaged(arrays.path, "its centers or smoothing are not distributions")
    return Smoothing(amount, mean)


def _read_covariance(arrays: SavedEntries, width: int) -> Array:
    try:
        return as_covariance(checked_array(arrays, "covariance", "f", (width, width)), width)
    except MeanshiftError as error:
        raise damaged(arrays.path, "'covariance' is not one") from error


def _read_codebook(settings: SavedEntries, arrays: SavedEntries, width: int) -> Codebook:
    ends = checked_array(arrays, "ends", "f", (2, None)).astype(float)
    palette = checked_array(arrays, "palette", "f", (None, color_width(ends.shape[1])))
    textons = checked_array(arrays, "textons", "f", (width - len(palette), RESPONSES))
    shared_range = SharedRange(str(settings["dtype"]), ends, bool(settings["photo"]))
    blacks, whites = ends
    if np.any(blacks >= whites) or (shared_range.photo and palette.shape[1] != 3):
        raise damaged(arrays.path, "'ends' is not a value range")
    return Codebook(palette, textons, shared_range)
