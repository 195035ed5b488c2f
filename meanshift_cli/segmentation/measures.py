"""The size, place, shape and values of each region."""

from dataclasses import dataclass

import numpy as np

from meanshift_cli.imaging.raster import Box, Raster
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import unrolled
from meanshift_cli.segmentation import _measures as kernels
from meanshift_cli.segmentation.tiles import LabelMap


@dataclass(frozen=True)
class Measures:
    """Columns of the region table, and the (region, band) means that they include."""

    columns: dict[str, Array]
    means: Array


def measure(image: Raster, labels: LabelMap) -> Measures:
    """Measure regions 1 to N in the image's units, and in map units if it has them."""
    shapes = np.zeros((labels.count + 1, 8), np.int64)
    moments = np.zeros((labels.count + 1, 3, image.bands))
    for box in image.blocks():
        values = np.ascontiguousarray(image.read(box).values)
        near = read_padded(labels, box.grown(1))
        kernels.measure_block(
            near, values, box.top, box.left, shapes, moments, unrolled(image.bands)
        )
    area, rows, columns, top, left, bottom, right, perimeter = shapes[1:].T
    origin, sums, squares = moments[1:].transpose(1, 2, 0)
    means = origin + sums / area
    deviations = np.sqrt(np.maximum(squares / area - (sums / area) ** 2, 0))
    table = {"label": np.arange(1, labels.count + 1), "area": area}
    table |= {"centroid_row": rows / area, "centroid_column": columns / area}
    table |= {"top": top, "left": left, "bottom": bottom, "right": right, "perimeter": perimeter}
    for name, values in (("mean", means), ("std", deviations)):
        table |= {f"{name}_{band}": column for band, column in enumerate(values, 1)}
    if image.position and image.position.affine:
        a, b, c, d, e, f = image.position.affine
        x, y = columns / area + 0.5, rows / area + 0.5
        table["map_area"] = area * abs(a * e - b * d)
        table["map_x"], table["map_y"] = a * x + b * y + c, d * x + e * y + f
    return Measures(table, means.T)


def read_padded(labels: Raster, box: Box) -> Array:
    """Read labels as uint32, with 0 beyond the image."""
    out, known = np.zeros(box.shape, np.uint32), box.clipped(labels.box)
    out[known.within(box)] = labels.read(known).values[..., 0]
    return out
