"""Write the outlines of regions as GeoJSON, through rasterio."""

import contextlib
import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import rasterio
from rasterio import features, warp
from rasterio._err import CPLE_NotSupportedError

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.imaging.raster import MapPosition
from meanshift_cli.jit.arrays import Array


def write_polygons(
    path: str,
    pages: Iterable[tuple[Array, dict[str, Array]]],
    position: MapPosition | None,
    source: str,
) -> None:
    """Write a feature for each region of each (labels, table), in WGS84 if it has a position."""
    with open(path, "w", encoding="ascii") as file:
        file.write('{"type":"FeatureCollection","features":[')
        separator = "\n"
        for labels, table in pages:
            traced = features.shapes(labels.astype(np.int32), labels > 0, connectivity=4)
            outlines = {
                int(label): [np.array(ring) for ring in shape["coordinates"]]
                for shape, label in traced
            }
            rings = [ring for label in sorted(outlines) for ring in outlines[label]]
            placed = iter(_to_wgs84(rings, source) if position and rings else rings)
            rows = zip(*(column.tolist() for column in table.values()), strict=True)
            for label, row in zip(sorted(outlines), rows, strict=True):
                loops = [_wound(next(placed), outer=n == 0) for n in range(len(outlines[label]))]
                feature = {
                    "type": "Feature",
                    "properties": dict(zip(table, row, strict=True)),
                    "geometry": {"type": "Polygon", "coordinates": loops},
                }
                file.write(separator + json.dumps(feature, separators=(",", ":")))
                separator = ",\n"
        file.write("\n]}\n")


def _to_wgs84(rings: list[Array], source: str) -> list[Array]:
    columns, rows = np.concatenate(rings).T
    with rasterio.open(source) as dataset:
        points, points_crs = dataset.gcps
        crs, transform = (points_crs, points) if points else (dataset.crs, dataset.transform)
    x, y = rasterio.transform.xy(transform, rows, columns, offset="ul")
    if crs and (points or not transform.is_identity):
        # On a site grid or another planet, as without a CRS, the file's own units are all there is.
        with contextlib.suppress(CPLE_NotSupportedError):
            x, y = warp.transform(crs, "EPSG:4326", x, y)
    corners = np.column_stack([x, y]).round(9)
    if not np.isfinite(corners).all():
        raise MeanshiftError("part of the image has no place in WGS84")
    return np.split(corners, np.cumsum([len(ring) for ring in rings])[:-1])


def _wound(ring: Array, outer: bool) -> Any:
    """GeoJSON's outer rings run counterclockwise, and its holes clockwise."""
    x, y = (ring - ring[0]).T
    return (ring if (x[:-1] @ y[1:] > x[1:] @ y[:-1]) == outer else ring[::-1]).tolist()
