"""Write the outlines of regions as GeoJSON, through rasterio."""

import contextlib
import json
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import rasterio
from rasterio import features, warp
from rasterio._err import CPLE_NotSupportedError

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.imaging.raster import MapPosition
from meanshift_cli.jit.arrays import Array

# The outer ring, and then one for each hole. A ring is (corner, 2) of x and y, and ends where it
# starts.
Polygon = list[Array]

WGS84 = "EPSG:4326"
COORDINATE_DECIMALS = 9  # In degrees, about a tenth of a millimeter.


def write_polygons(
    path: str,
    pages: Iterable[tuple[Array, dict[str, Array]]],
    position: MapPosition | None,
    source: str,
) -> None:
    """Write a feature for each region, one to a line.

    Parameters
    ----------
    path : str
    pages : iterable of (labels, table)
        `labels` is (row, column), with 4-connected regions and 0 for no-data. `table` has a row
        for each region, in the order of the labels, which becomes the feature's properties.
    position : MapPosition, optional
        With one, coordinates are in WGS84. Without, they are (column, row).
    source : str
        The path of the image, from which GDAL reads where it lies.
    """
    with open(path, "w", encoding="ascii") as file:
        file.write('{"type":"FeatureCollection","features":[')
        separator = "\n"
        for labels, table in pages:
            polygons = _trace(labels)
            if position and polygons:
                polygons = _placed_on_map(polygons, source)
            for polygon, properties in zip(polygons, _rows(table), strict=True):
                feature = _feature(polygon, properties)
                file.write(separator + json.dumps(feature, separators=(",", ":")))
                separator = ",\n"
        file.write("\n]}\n")


def _trace(labels: Array) -> list[Polygon]:
    """Outline each region along the edges of its pixels, in the order of the labels."""
    polygon_by_label = {}
    for geometry, label in features.shapes(labels.astype(np.int32), labels > 0, connectivity=4):
        polygon_by_label[int(label)] = [np.array(ring) for ring in geometry["coordinates"]]
    return [polygon_by_label[label] for label in sorted(polygon_by_label)]


def _placed_on_map(polygons: list[Polygon], source: str) -> list[Polygon]:
    """Transform the corners of all polygons in one call, and deal them out again."""
    rings = [ring for polygon in polygons for ring in polygon]
    corners = _to_wgs84(np.concatenate(rings), source)
    ring_ends = np.cumsum([len(ring) for ring in rings])
    placed_rings = iter(np.split(corners, ring_ends[:-1]))
    return [[next(placed_rings) for _ in polygon] for polygon in polygons]


def _to_wgs84(corners: Array, source: str) -> Array:
    """Turn (corner, 2) of column and row into longitude and latitude, where the image has them."""
    with rasterio.open(source) as dataset:
        control_points, control_points_crs = dataset.gcps
        if control_points:
            transform = control_points
            crs = control_points_crs
        else:
            transform = dataset.transform
            crs = None if transform.is_identity else dataset.crs

    columns, rows = corners.T
    x, y = rasterio.transform.xy(transform, rows, columns, offset="ul")
    if crs:
        # On a site grid or another planet, as without a CRS, the file's own units are all there is.
        with contextlib.suppress(CPLE_NotSupportedError):
            x, y = warp.transform(crs, WGS84, x, y)

    placed = np.column_stack([x, y]).round(COORDINATE_DECIMALS)
    if not np.isfinite(placed).all():
        raise MeanshiftError("part of the image has no place in WGS84")
    return placed


def _rows(table: dict[str, Array]) -> Iterator[dict[str, Any]]:
    columns = [column.tolist() for column in table.values()]
    for row in zip(*columns, strict=True):
        yield dict(zip(table, row, strict=True))


def _feature(polygon: Polygon, properties: dict[str, Any]) -> dict[str, Any]:
    """GeoJSON's outer rings run counterclockwise, and its holes clockwise."""
    outer, *holes = polygon
    rings = [_wound(outer, counterclockwise=True)]
    rings += [_wound(hole, counterclockwise=False) for hole in holes]
    geometry = {"type": "Polygon", "coordinates": [ring.tolist() for ring in rings]}
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def _wound(ring: Array, counterclockwise: bool) -> Array:
    """Reverse a ring unless it runs the way asked for.

    It runs counterclockwise if its signed area, the sum of (x[i] y[i+1] − x[i+1] y[i]) / 2, is
    positive.
    """
    x, y = (ring - ring[0]).T  # Far from the origin, rounding would swamp a small area.
    has_positive_area = x[:-1] @ y[1:] > x[1:] @ y[:-1]
    return ring if has_positive_area == counterclockwise else ring[::-1]
