"""`centers.npz`: a fit, with all that is needed to apply it to more data."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from meanshift_cli.core.kmeans.smoothing import Smoothing
from meanshift_cli.core.kmeans.surroundings import RESPONSES, Codebook, Stretch, color_width
from meanshift_cli.core.kmeans.tables import Clustering, as_covariance
from meanshift_cli.errors import MeanshiftError
from meanshift_cli.files.saved import checked, damaged, encode_saved, load_saved
from meanshift_cli.params.infokmeans import MODEL_NAMES


@dataclass(frozen=True)
class SavedFit:
    """`columns` are a table's headings. `vocabulary` is a digest of the words that bags count."""

    fit: Clustering
    columns: tuple[str, ...] = ()
    vocabulary: str | None = None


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
        settings["smoothing"], arrays["mean"] = fit.smoothing.amount, fit.smoothing.mean
    if fit.covariance is not None:
        arrays["covariance"] = fit.covariance
    if book := fit.codebook:
        settings |= {"dtype": book.stretch.dtype, "photo": book.stretch.photo}
        arrays |= {"palette": book.palette, "textons": book.textons, "ends": book.stretch.ends}
    return encode_saved("centers", settings, arrays)


def read_centers(path: Path) -> SavedFit:
    """Return the content of a centers file, checked so far that kernels can trust its shapes."""
    settings, arrays = load_saved(path, "centers")
    model, columns = settings["model"], settings["columns"]
    centers = checked(arrays, "centers", "f", (None, None)).astype(float)
    width = centers.shape[1]
    named = isinstance(columns, list) and all(isinstance(name, str) for name in columns)
    if model not in MODEL_NAMES or not named or len(columns) not in (0, width):
        raise damaged(path, "its model or columns are wrong")
    smoothing = covariance = codebook = None
    if model == "histogram":
        amount, mean = settings["smoothing"], checked(arrays, "mean", "f", (width,)).astype(float)
        usable = isinstance(amount, float) and 0 < amount < 1 and mean.min() >= 0 and mean.any()
        if not usable or centers[:, mean > 0].min() <= 0:
            raise damaged(path, "its centers or smoothing are not distributions")
        smoothing = Smoothing(amount, mean)
    elif "covariance" in arrays:
        try:
            covariance = as_covariance(checked(arrays, "covariance", "f", (width, width)), width)
        except MeanshiftError as error:
            raise damaged(path, "'covariance' is not one") from error
    if "palette" in arrays:
        ends = checked(arrays, "ends", "f", (2, None)).astype(float)
        palette = checked(arrays, "palette", "f", (None, color_width(ends.shape[1])))
        textons = checked(arrays, "textons", "f", (width - len(palette), RESPONSES))
        stretch = Stretch(str(settings["dtype"]), ends, bool(settings["photo"]))
        if (stretch.photo and palette.shape[1] != 3) or np.any(ends[0] >= ends[1]):
            raise damaged(path, "'ends' is not a value range")
        codebook = Codebook(palette, textons, stretch)
    fit = Clustering(model, centers, smoothing, covariance, codebook)
    return SavedFit(fit, tuple(columns), settings["vocabulary"])
