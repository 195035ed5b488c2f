import csv
import json
from pathlib import Path

import numpy as np
import pytest
import rasterio
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from rasterio import features, warp
from support import halves, meanshift, photo, save

from meanshift_cli import segment
from meanshift_cli.jobs import segment as job
from meanshift_cli.jobs.segment_outputs import OUTPUTS
from meanshift_cli.params.segment import KINDS

pytestmark = pytest.mark.usefixtures("here")


def written():
    return sorted(
        str(path.relative_to("o")) for path in Path("o").rglob("a*") if path.suffix != ".log"
    )


def rows(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("spill", [False, True])
def test_every_kind_agrees_with_the_python_function(monkeypatch, spill):
    monkeypatch.setattr(job, "SPILL_BYTES", 0 if spill else 2**40)
    image = photo(size=(300, 270))
    ran = meanshift("segment", save("a.png", image), "-o", "o", "--write", "all", "--tile", 100)
    expected = segment(image)
    assert f"{expected.count} regions" in ran.err
    assert_array_equal(tifffile.imread("o/a.labels.tif"), expected.labels)
    assert_array_equal(tifffile.imread("o/a.filtered.tif"), expected.filtered)
    table = rows("o/a.regions.csv")
    for name, column in expected.table.items():
        assert_allclose([float(row[name]) for row in table], column, rtol=1e-5)
    means = np.column_stack([expected.table[f"mean_{band}"] for band in (1, 2, 3)])
    assert_allclose(Image.open("o/a.mean.png"), means[expected.labels - 1], atol=0.51)
    assert len(Image.open("o/a.color.png").getcolors(9999)) == expected.count
    assert Image.open("o/a.overlay.jpg").size == (300, 270)
    assert len(json.loads(Path("o/a.regions.geojson").read_text())["features"]) == expected.count


def test_several_levels_go_to_folders():
    meanshift(
        "segment", save("a.png", photo()), "-o", "o", "--merge", ".2,0.6", "--write=labels,tree"
    )
    assert written() == ["a.tree.csv", "merge-0.2/a.labels.tif", "merge-0.6/a.labels.tif"]
    assert_array_equal(
        tifffile.imread("o/merge-0.6/a.labels.tif"), segment(photo(), merge=0.6).labels
    )
    assert list(rows("o/a.tree.csv")[0]) == ["node", "parent", "level", "area"]


def test_a_stack_gives_a_label_stack_on_one_scale():
    stack = np.stack([halves(0, high, np.uint16) for high in (4000, 40, 2000)])
    tifffile.imwrite("a.tif", stack, photometric="minisblack")
    meanshift("segment", "a.tif", "-o", "o", "--write", "labels,overlay,table")
    assert written() == [
        "a.labels.tif",
        *(f"a.p00{n}.overlay.jpg" for n in (1, 2, 3)),
        "a.regions.csv",
    ]
    assert tifffile.imread("o/a.labels.tif").max(axis=(1, 2)).tolist() == [2, 1, 2]
    assert [row["page"] for row in rows("o/a.regions.csv")] == list("11233")
    meanshift("segment", "a.tif", "-o", "p", "--page", 3, "--label-format", "npy")
    assert_array_equal(np.load("p/a.labels.npy"), halves(1, 2))
    assert meanshift("segment", "a.tif", "--page", 2, "--json").objects[0]["regions"] == 1
    assert "page 4 of 3" in meanshift("segment", "a.tif", "--page", 4).err


def test_pages_of_unequal_size_get_a_file_each():
    for shape in ((20, 30), (10, 40)):
        tifffile.imwrite("a.tif", halves(0, 200, shape=shape), append=True)
    meanshift("segment", "a.tif", "-o", "o", "--write", "labels")
    assert written() == ["a.p001.labels.tif", "a.p002.labels.tif"]


def test_more_than_65535_regions():
    board = (np.indices((260, 260)).sum(0) % 2 * 255).astype(np.uint8)
    arguments = "segment", save("a.png", board), "-m", 1, "-s", 1
    meanshift(*arguments, "-o", "o")
    assert_array_equal(tifffile.imread("o/a.labels.tif").ravel(), np.arange(1, 260**2 + 1))
    ran = meanshift(*arguments, "--label-format", "png")
    assert ran.status == 1
    assert "65,535" in ran.err


def test_a_mask_file_and_png_labels():
    save("mask.png", halves(0, 255))
    image = save("a.png", halves(9, 9))
    meanshift("segment", image, "--mask", "mask.png", "--label-format", "png", "-o", "o")
    assert_array_equal(Image.open("o/a.labels.png"), halves(0, 1))


def test_tiny_floats_get_a_visible_overlay():
    np.save("a.npy", halves(1e-9, 3e-9, float))
    meanshift("segment", "a.npy", "-o", "o")
    assert_allclose(np.asarray(Image.open("o/a.overlay.jpg"))[0, [0, -1], 0], [0, 255], atol=9)


def test_an_output_too_large_to_make_is_refused_before_any_work(monkeypatch):
    monkeypatch.setattr("meanshift_cli.jobs.segment_outputs.MAX_WHOLE_LABELS", 100)
    monkeypatch.delattr(job, "segment_page")
    assert (
        "for --write polygons"
        in meanshift("segment", save("a.png", photo()), "--write=polygons").err
    )


@pytest.mark.parametrize("pixel_is", ["Area", "Point"])
@pytest.mark.parametrize("skew", [0, 7])
def test_gdal_places_labels_polygons_and_centroids(pixel_is, skew):
    transform = rasterio.Affine(30, skew, 500_000, skew, -30, 4_000_000)
    profile = {"width": 90, "height": 60, "count": 3, "dtype": "uint8", "crs": "EPSG:32633"}
    with rasterio.open("a.tif", "w", transform=transform, **profile) as file:
        file.write(np.moveaxis(photo(), 2, 0))
        file.write_mask(halves(0, 255, shape=(60, 90)) | (np.arange(60)[:, None] > 9))
        file.update_tags(AREA_OR_POINT=pixel_is)
    assert meanshift("segment", "a.tif", "-o", "o", "--write", "labels,polygons,table").status == 0
    with rasterio.open("o/a.labels.tif") as file:
        assert (file.transform, file.crs, file.nodata) == (transform, "EPSG:32633", 0)
        labels = file.read(1)
    assert not labels[:10, :45].any()
    outlines = json.loads(Path("o/a.regions.geojson").read_text())["features"]
    shapes = [
        (warp.transform_geom("EPSG:4326", "EPSG:32633", f["geometry"]), f["properties"]["label"])
        for f in outlines
    ]
    assert_array_equal(features.rasterize(shapes, (60, 90), transform=transform), labels)
    row = rows("o/a.regions.csv")[0]
    center = np.mean(rasterio.transform.xy(transform, *np.nonzero(labels == 1)), axis=1)
    assert_allclose([float(row["map_x"]), float(row["map_y"])], center, atol=0.01, rtol=0)
    assert float(row["map_area"]) == (labels == 1).sum() * (900 + skew**2)


def test_no_data_in_the_chosen_band_is_left_out_and_tagged_in_the_filtered_image():
    image = halves([-9999, 7], [5, 7], np.int16)
    tag = 42113, "s", 0, "-9999", False
    tifffile.imwrite("a.tif", image, planarconfig="contig", extratags=[tag])
    meanshift("segment", "a.tif", "--bands", 1, "--write", "labels,filtered", "-o", "o")
    assert_array_equal(tifffile.imread("o/a.labels.tif"), halves(0, 1))
    with tifffile.TiffFile("o/a.filtered.tif") as file:
        assert file.pages.first.nodata == -9999
        assert_array_equal(file.asarray(), image[..., 0])


def test_a_changed_world_file_is_redone():
    save("a.png", halves(0, 200))
    for scale in (2, 30):
        Path("a.pgw").write_text(f"{scale} 0 0 -{scale} 100 200")
        meanshift("segment", "a.png", "--write", "table", "-o", "o")
        assert float(rows("o/a.regions.csv")[0]["map_area"]) == 300 * scale**2


def test_every_kind_has_a_way_to_be_written():
    assert tuple(OUTPUTS) == KINDS
