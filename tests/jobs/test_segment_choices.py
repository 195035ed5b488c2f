"""What the command chooses for the user, and what it says about that."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from support import halves, meanshift, photo, save

from meanshift_cli import segment

pytestmark = pytest.mark.usefixtures("here")


def plate(*highs):
    Path("plate").mkdir(exist_ok=True)
    for high in highs:
        tifffile.imwrite(f"plate/{high}.tif", halves(100, high, np.uint16))
    return "segment", "plate", "--json"


def test_a_shared_range_makes_a_plate_comparable():
    command = plate(110, 2000, 4000)
    apart = meanshift(*command, "-o", "a")
    assert [item["regions"] for item in apart.objects] == [2, 2, 2]
    assert "(3 value ranges within 100 to 4000)" in apart.err
    shared = meanshift(*command, "-o", "b", "--value-range", "shared")
    assert [item["regions"] for item in shared.objects] == [1, 2, 2]
    assert [item["value_range"] for item in shared.objects] == [[[100, 4000]]] * 3
    assert "(value range 100 to 4000)" in shared.err


def test_results_are_redone_when_a_new_input_moves_the_shared_range():
    command = *plate(1000, 2000), "--value-range", "shared"
    meanshift(*command)
    assert meanshift(*command).statuses == ["skipped"] * 2
    plate(1500)
    assert meanshift(*command).statuses == ["skipped", "ok", "skipped"]
    plate(3000)
    assert meanshift(*command).statuses == ["ok"] * 4


def test_a_shared_range_survives_bad_files_and_other_kinds():
    command = plate(1000, 2000)
    Path("plate/bad.tif").write_bytes(b"II*\0")
    save("plate/photo.png", photo())
    np.save("plate/share.npy", halves(0.25, 0.5, float))
    ran = meanshift(*command, "--value-range", "shared")
    assert ran.statuses == ["ok", "ok", "failed", "ok", "ok"]
    assert ran.objects[4]["regions"] == 2
    assert [ran.objects[n]["value_range"] for n in (0, 3)] == [[[100, 2000]], [[0, 255]]]


def test_a_range_for_each_band():
    np.save("a.npy", halves([5, 500], [5, 520], np.int16))
    ran = meanshift("segment", "a.npy", "--value-range", "-10,10,500,600")
    assert "2 regions (value range -10 to 10, 500 to 600)" in ran.err
    ran = meanshift("segment", "a.npy", "--value-range", "0,1,0,1,0,1")
    assert (ran.status, ran.err.count("\n")) == (1, 1)
    assert meanshift("segment", "a.npy", "--value-range", "auto").status == 2


def test_several_scales_go_to_folders_beside_one_tree():
    ran = meanshift("segment", save("a.png", photo()), "--scale", "10,40", "--write=all", "-o", "o")
    for scale in (10, 40):
        expected = segment(photo(), scale=scale)
        assert_array_equal(tifffile.imread(f"o/scale-{scale}/a.labels.tif"), expected.labels)
        assert f"{expected.count} at {scale}" in ran.err
    tree = np.genfromtxt("o/a.tree.csv", delimiter=",", names=True)
    assert_allclose(tree["level"], expected.tree["level"], rtol=0, atol=1e-9)


def test_the_tree_of_a_plain_run_has_its_labels_as_leaves():
    meanshift("segment", save("a.png", photo()), "--write", "labels,tree", "-o", "o")
    labels = tifffile.imread("o/a.labels.tif")
    assert_array_equal(labels, segment(photo()).labels)
    areas = np.genfromtxt("o/a.tree.csv", delimiter=",", names=True)["area"]
    assert_array_equal(areas[: labels.max()], np.bincount(labels.ravel())[1:])


def test_the_summary_says_which_hierarchy_was_cut():
    save("photo.png", photo())
    save("map.png", photo())
    Path("map.pgw").write_text("2 0 0 -2 100 200")
    tifffile.imwrite("stack.tif", np.stack([photo()] * 2))
    ran = meanshift("segment", ".", "-n", 4, "--json")
    assert [item["by"] for item in ran.objects] == ["color", "objects", "color"]
    assert [item["settings"]["range_radius"] for item in ran.objects] == [8, 6, 8]
    assert "2 by color, 1 by objects" in ran.err
    assert "4 regions by objects" in meanshift("segment", "photo.png", "-n", 4).err
    assert "4 regions by color" in meanshift("segment", "photo.png", "-n", 4, "--by=color").err
    assert "fewer than asked" in meanshift("segment", "map.png", "-n", 4000, "-m", 9).err


def test_a_stack_is_said_to_have_too_few_regions_by_the_count_for_each_page():
    tifffile.imwrite("stack.tif", [halves(0, 200)] * 2, photometric="minisblack")
    enough, too_few = (meanshift("segment", "stack.tif", "-n", count).err for count in (2, 3))
    assert "4 regions" in enough and "fewer than asked" not in enough
    assert "4 regions" in too_few and "fewer than asked" in too_few


def test_a_dim_8_bit_image_has_a_visible_overlay_and_true_means():
    meanshift("segment", save("a.png", halves(2, 14)), "--write", "overlay,mean", "-o", "o")
    assert_array_equal(Image.open("o/a.mean.png"), halves(2, 14))
    assert np.asarray(Image.open("o/a.overlay.jpg"))[0, -1, 0] > 240


def test_a_nearly_blank_jpeg_is_one_region():
    shading = np.indices((200, 200)).sum(axis=0) / 150 + 200
    assert "1 region " in meanshift("segment", save("a.jpg", shading.astype(np.uint8))).err


def test_results_of_an_older_method_are_redone(monkeypatch):
    command = "segment", save("a.png", photo()), "--json"
    with monkeypatch.context() as older:
        older.setattr("meanshift_cli.runs.transaction.REVISION", 1)
        meanshift(*command)
    assert meanshift(*command).statuses == ["ok"]
    assert meanshift(*command).statuses == ["skipped"]
