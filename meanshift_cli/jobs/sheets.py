"""Contact sheets of image files."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.files.images.reader import open_picture
from meanshift_cli.files.images.writer import write_picture
from meanshift_cli.imaging.pictures import preview
from meanshift_cli.imaging.sheets import THUMBNAIL, contact_sheet
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import Workers

COLUMNS = 6
MAX_IMAGES = 36
DECODED_PIXELS = THUMBNAIL**2 // 2  # A JPEG is decoded at no less than a usual thumbnail's area.
PREVIEW_PIXELS = (3 * THUMBNAIL) ** 2  # Plain averaging stops here, and a smooth filter goes on.


def write_sheet(
    target: str, paths: Sequence[str], captions: Sequence[str], workers: Workers
) -> bool:
    """Draw the first MAX_IMAGES of these files, and tell whether all could be read.

    One that cannot leaves a gray square.
    """
    pictures = workers.map(functools.partial(_thumbnail, workers), paths[:MAX_IMAGES])
    write_picture(target, contact_sheet(pictures, captions[:MAX_IMAGES], COLUMNS))
    return all(picture is not None for picture in pictures)


def write_cluster_sheets(
    stage: Callable[[str], str],
    paths: Sequence[str],
    names: Sequence[str],
    clusters: Array,
    divergences: Array,
    workers: Workers,
) -> bool:
    """Draw each cluster's images, the most typical first, and tell whether all could be read.

    `stage` gives the path to write for a cluster's number, which comes padded, as in "01".
    """
    by_divergence = np.argsort(divergences, kind="stable")
    digits = max(2, len(str(clusters.max())))
    targets = {cluster: stage(f"{cluster:0{digits}}") for cluster in np.unique(clusters).tolist()}

    def write(cluster: int) -> bool:
        rows = by_divergence[clusters[by_divergence] == cluster][:MAX_IMAGES]
        shown, captions = [paths[row] for row in rows], [names[row] for row in rows]
        return write_sheet(targets[cluster], shown, captions, workers)

    return all(workers.map(write, targets))


def _thumbnail(workers: Workers, path: str) -> Array | None:
    try:
        with open_picture(path, DECODED_PIXELS) as picture:
            return preview(picture.raster, PREVIEW_PIXELS, workers).values
    except (OSError, MeanshiftError):
        return None
