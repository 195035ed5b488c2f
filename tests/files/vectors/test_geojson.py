import json

import numpy as np
import pytest

pytest.importorskip("rasterio")

from meanshift_cli.files.vectors.geojson import write_polygons


def signed_area(ring):
    x, y = np.transpose(ring)
    return np.sum(x[:-1] * y[1:] - x[1:] * y[:-1]) / 2


def test_outer_rings_run_counterclockwise_and_holes_clockwise(tmp_path):
    labels = np.ones((4, 5), np.uint16)
    labels[1, 1:3] = 2
    path = tmp_path / "a.geojson"
    write_polygons(path, [(labels, {"label": np.array([1, 2])})], None, "a.png")
    areas = {
        feature["properties"]["label"]: list(map(signed_area, feature["geometry"]["coordinates"]))
        for feature in json.loads(path.read_text())["features"]
    }
    assert areas == {1: [20, -2], 2: [2]}
