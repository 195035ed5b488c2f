"""Where an image lies on a map, from its GeoTIFF tags or from a world file beside it.

As in `MapPosition`, the affine map (a, b, c, d, e, f) puts the corner of pixel (row, column) at

    x = a column + b row + c
    y = d column + e row + f
"""

import os
from typing import Any

import numpy as np

from meanshift_cli.errors import explain
from meanshift_cli.imaging.raster import MapPosition

Affine = tuple[float, float, float, float, float, float]

PIXEL_SCALE_TAG = 33550
TIE_POINTS_TAG = 33922
TRANSFORMATION_TAG = 34264  # The affine map as a 4 x 4 matrix, row by row.
KEY_DIRECTORY_TAG = 34735
DOUBLE_PARAMS_TAG = 34736
ASCII_PARAMS_TAG = 34737
RPC_COEFFICIENTS_TAG = 50844
POSITION_TAGS = (  # These are copied to TIFF outputs.
    PIXEL_SCALE_TAG,
    TIE_POINTS_TAG,
    TRANSFORMATION_TAG,
    KEY_DIRECTORY_TAG,
    DOUBLE_PARAMS_TAG,
    ASCII_PARAMS_TAG,
    RPC_COEFFICIENTS_TAG,
)

RASTER_TYPE_KEY = 1025
PIXEL_IS_POINT = 2  # The raster type whose coordinates are those of the centers of pixels.


def position_from_tags(tags: Any) -> MapPosition | None:
    """Return the position that the tags of a tifffile page give, if they give any."""
    kept = tuple(tags[code].astuple() for code in POSITION_TAGS if code in tags)
    if not kept:
        return None
    affine = _affine_from_tags(tags)
    if affine is not None and _geo_keys(tags).get(RASTER_TYPE_KEY) == PIXEL_IS_POINT:
        affine = _from_centers_to_corners(affine)
    return MapPosition(kept, affine)


def world_files(path: str) -> list[str]:
    """List the names that a world file may have: `a.tfw`, `a.tifw` and `a.wld` for `a.tif`."""
    stem, suffix = os.path.splitext(path)
    endings = [f"{suffix[:2]}{suffix[-1:]}w", f"{suffix}w", ".wld"]
    if suffix.isupper():
        endings = [ending.upper() for ending in endings]
    return [stem + ending for ending in endings]


def position_from_world_file(path: str) -> MapPosition | None:
    """Return the position that a world file beside the image at `path` gives, if there is one."""
    for world_file in world_files(path):
        if os.path.isfile(world_file):
            affine = _read_world_file(world_file)
            return MapPosition((_transformation_tag(affine),), affine)
    return None


def _affine_from_tags(tags: Any) -> Affine | None:
    """Return the affine map as it is stored, or None if the tags place the image another way."""
    if TRANSFORMATION_TAG in tags:
        matrix = np.ravel(tags.valueof(TRANSFORMATION_TAG)).tolist()
        a, b, _, c, d, e, _, f = matrix[:8]
        return a, b, c, d, e, f

    if PIXEL_SCALE_TAG in tags and TIE_POINTS_TAG in tags:
        column, row, _, x, y, _ = tags.valueof(TIE_POINTS_TAG)[:6]  # The first tie point.
        scale = tags.valueof(PIXEL_SCALE_TAG)
        a = scale[0]
        e = -scale[1]  # Rows run down, and y runs up.
        return a, 0.0, x - a * column, 0.0, e, y - e * row
    return None


def _geo_keys(tags: Any) -> dict[int, int]:
    """Read the key directory: a header of four numbers, then (key, where, count, value) each."""
    entries = tags.valueof(KEY_DIRECTORY_TAG, ())[4:]
    return dict(zip(entries[0::4], entries[3::4], strict=False))


def _read_world_file(path: str) -> Affine:
    with explain(f"cannot read {os.path.basename(path)}"), open(path) as file:
        numbers = file.read().replace(",", ".").split()
        a, d, b, e, c, f = map(float, numbers[:6])
    return _from_centers_to_corners((a, b, c, d, e, f))


def _from_centers_to_corners(affine: Affine) -> Affine:
    """Move a map that places the centers of pixels back by half a row and half a column."""
    a, b, c, d, e, f = affine
    return a, b, c - (a + b) / 2, d, e, f - (d + e) / 2


def _transformation_tag(affine: Affine) -> tuple[Any, ...]:
    """Return the tag for tifffile to write: (code, type, count, value, first page only)."""
    a, b, c, d, e, f = affine
    matrix_rows = [(a, b, 0, c), (d, e, 0, f), (0, 0, 0, 0), (0, 0, 0, 1)]
    matrix = tuple(value for row in matrix_rows for value in row)
    return TRANSFORMATION_TAG, "d", len(matrix), matrix, True
