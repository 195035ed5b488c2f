"""The size, place, shape and values of each region."""

from dataclasses import dataclass

import numpy as np

from meanshift_cli.imaging.box import Box
from meanshift_cli.imaging.raster import Raster
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import unrolled
from meanshift_cli.segmentation._measures import N_MOMENTS, N_SHAPE_COLUMNS, measure_block
from meanshift_cli.segmentation.tiled_rasters import LabelMap


@dataclass(frozen=True)
class Measures:
    """Columns of the region table, and the (region, band) means that they include."""

    columns: dict[str, Array]
    means: Array


def measure(image: Raster, labels: LabelMap) -> Measures:
    """Measure regions 1 to N in the image's units, and in map units if it has them."""
    shapes, moments = _add_up(image, labels)
    columns = _shape_columns(shapes)
    means, deviations = _means_and_deviations(moments, columns["area"])
    for name, by_band in (("mean", means), ("std", deviations)):
        for band, column in enumerate(by_band, 1):
            columns[f"{name}_{band}"] = column
    if image.position and image.position.affine:
        columns |= _map_columns(columns, image.position.affine)
    return Measures(columns, means.T)


def _add_up(image: Raster, labels: LabelMap) -> tuple[Array, Array]:
    """Return the `shapes` and `moments` of `measure_block`, without the row for no-data."""
    shapes = np.zeros((labels.count + 1, N_SHAPE_COLUMNS), np.int64)
    moments = np.zeros((labels.count + 1, N_MOMENTS, image.bands))
    for box in image.blocks():
        values = np.ascontiguousarray(image.read(box).values)
        padded = _read_padded(labels, box.grown(1))
        measure_block(padded, values, box.top, box.left, shapes, moments, unrolled(image.bands))
    return shapes[1:], moments[1:]


def _read_padded(labels: Raster, box: Box) -> Array:
    """Read labels as uint32, with 0 beyond the image."""
    in_image = box.clipped(labels.box)
    padded = np.zeros(box.shape, np.uint32)
    padded[in_image.within(box)] = labels.read(in_image).values[..., 0]
    return padded


def _shape_columns(shapes: Array) -> dict[str, Array]:
    area, row_sum, column_sum, top, left, bottom, right, perimeter = shapes.T
    return {
        "label": np.arange(1, len(shapes) + 1),
        "area": area,
        "centroid_row": row_sum / area,
        "centroid_column": column_sum / area,
        "top": top,
        "left": left,
        "bottom": bottom,
        "right": right,
        "perimeter": perimeter,
    }


def _means_and_deviations(moments: Array, area: Array) -> tuple[Array, Array]:
    """Return the means and the standard deviations, each by (band, region)."""
    origins, sums, squares = moments.transpose(1, 2, 0)
    mean_gaps = sums / area
    variances = np.maximum(squares / area - mean_gaps**2, 0)
    return origins + mean_gaps, np.sqrt(variances)


def _map_columns(columns: dict[str, Array], affine: tuple[float, ...]) -> dict[str, Array]:
    """Put areas and centroids in map units. The symbols are those of `MapPosition`."""
    a, b, c, d, e, f = affine
    # The map starts from the corner of the first pixel, and centroids from its center.
    row = columns["centroid_row"] + 0.5
    column = columns["centroid_column"] + 0.5
    return {
        "map_area": columns["area"] * abs(a * e - b * d),
        "map_x": a * column + b * row + c,
        "map_y": d * column + e * row + f,
    }
