"""Contact sheets of image files."""

from collections.abc import Sequence

import numpy as np

from meanshift_cli.core.bands import preview
from meanshift_cli.core.parallel import spread
from meanshift_cli.core.sheets import THUMBNAIL, contact_sheet
from meanshift_cli.errors import MeanshiftError
from meanshift_cli.files.images import open_picture
from meanshift_cli.files.results import Result
from meanshift_cli.files.writers import write_picture
from meanshift_cli.raster import Array

COLUMNS, MOST = 6, 36


def write_sheet(target: str, paths: Sequence[str], captions: Sequence[str]) -> None:
    """Draw the first MOST of these files. One that has gone since leaves a gray square."""
    pictures = spread(_thumbnail, paths[:MOST])
    write_picture(target, contact_sheet(pictures, captions[:MOST], COLUMNS))


def write_cluster_sheets(
    result: Result,
    prefix: str,
    paths: Sequence[str],
    names: Sequence[str],
    clusters: Array,
    divergences: Array,
) -> None:
    """Stage `<prefix>01.jpg` and so on: each cluster's images, the most typical first."""
    order = np.argsort(divergences, kind="stable")
    digits = max(2, len(str(clusters.max())))
    numbers = np.unique(clusters).tolist()
    targets = {number: result.stage(f"{prefix}{number:0{digits}}.jpg") for number in numbers}

    def write(number: int) -> None:
        shown = order[clusters[order] == number][:MOST]
        write_sheet(targets[number], [paths[n] for n in shown], [names[n] for n in shown])

    spread(write, numbers)


def _thumbnail(path: str) -> Array | None:
    try:
        with open_picture(path, THUMBNAIL**2 // 2) as picture:
            return preview(picture.raster, 9 * THUMBNAIL**2).values
    except (OSError, MeanshiftError):
        return None
