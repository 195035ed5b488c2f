import csv
import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

from meanshift_cli.cli.app import run
from meanshift_cli.files.saved.archive import encode_saved, load_saved

COUNTS = "name,size,b,c\n=cmd,9,1,0\nq,8,2,1\nr,9,2,0\ns,0,1,9\nt,1,1,7\n"


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run a line in an empty folder. Return its status, its JSON objects and its messages."""
    monkeypatch.chdir(tmp_path)
    Path("t.csv").write_text(COUNTS)

    def call(line):
        status = run(["infokmeans", "-o", "out", "--json", *line.split()])
        out, err = capsys.readouterr()
        return status, [json.loads(text) for text in out.splitlines()], err

    return call


def column(path, name):
    return [row[name] for row in csv.DictReader(Path(path).read_text().splitlines())]


def striped(turned=False):
    """Upright stripes beside level ones."""
    y, x = np.mgrid[:64, :96]
    return (np.where((x < 48) != turned, x, y) // 2 % 2 * 200).astype(np.uint8)


def test_a_table_gives_clusters_centers_and_a_fit(command):
    status, (found,), summary = command("t.csv -k 2 --bound")
    assert status == 0
    assert found["outputs"] == [
        f"out/t.{end}" for end in ("clusters.csv", "centers.csv", "centers.npz")
    ]
    assert column("out/t.clusters.csv", "cluster") == list("11122")
    assert column("out/t.clusters.csv", "name")[0] == "'=cmd"
    assert Path("out/t.centers.csv").read_text().startswith("cluster,size,input_size,b,c\n1,3,0.")
    assert "held-out loss" in summary and "bound" in summary
    assert command("t.csv -k 2 --bound")[1][0]["status"] == "skipped"
    assert command("t.csv --eta 1")[1][0]["clusters"] == 1


def test_saved_centers_find_their_columns_by_heading(command):
    command("t.csv -k 2")
    Path("new.csv").write_text("c,extra,size,b\n9,70,0,1\n")
    assert command("new.csv --centers out/t.centers.npz")[1][0]["left_out"] == ["extra"]
    assert column("out/new.clusters.csv", "cluster") == ["2"]
    assert (
        column("out/new.clusters.csv", "divergence")
        == column("out/t.clusters.csv", "divergence")[3:4]
    )


def test_a_covariance_is_read_and_saved(command):
    np.save("p.npy", [[0, 0], [50, 0], [0, 1], [50, 1.0]])
    Path("variances.csv").write_text("x,y\n10000,0.01\n")
    command("p.npy -k 2 --covariance variances.csv")
    command("p.npy --centers out/p.centers.npz -o again")
    assert "".join(column("out/p.clusters.csv", "cluster")) in ("1122", "2211")
    assert Path("out/p.clusters.csv").read_text() == Path("again/p.clusters.csv").read_text()


def test_measurements_under_the_default_model_are_pointed_out(command):
    Path("m.csv").write_text("x,y\n1.5,2\n10.5,30\n")
    assert "try --model gaussian" in command("m.csv -k 2")[2]
    assert "try --model gaussian" not in command("t.csv -k 2")[2]


def test_images_share_a_fit_and_survive_a_bad_file(command):
    Path("in").mkdir()
    for name, image in {"a": striped(), "b": striped(True), "c": striped()[:2, :2]}.items():
        Image.fromarray(image).save(f"in/{name}.png")
    Path("in/d.png").write_text("no picture")
    status, found, _ = command("in -k 2 -j 1")
    assert (status, [one["status"] for one in found]) == (1, ["ok", "ok", "ok", "failed"])
    a, b = (tifffile.imread(f"out/{name}.clusters.tif") for name in "ab")
    assert (a.dtype, a.shape) == (np.uint16, (64, 96))
    assert a[30, 10] == b[30, 85] != a[30, 85] == b[30, 10]
    assert [one["status"] for one in command("in -k 2")[1]][:3] == ["skipped"] * 3

    command("in -k 2 -j 3 -o threaded")
    for name in ("centers.npz", "a.clusters.tif", "a.clusters.jpg"):
        assert Path("out", name).read_bytes() == Path("threaded", name).read_bytes()
    command("in/b.png --centers out/centers.npz -o applied --label-format npy")
    assert_array_equal(np.load("applied/b.clusters.npy"), b)
    assert "comes from other inputs" in command("in/a.png in/b.png -k 2")[2]
    assert "fitted to images" in command("t.csv --centers out/centers.npz")[2]


def test_a_stack_gives_a_label_stack_and_a_picture_per_page(command):
    tifffile.imwrite("s.tif", np.stack([striped(), striped(True)]), photometric="minisblack")
    names = ["clusters.tif", "p001.clusters.jpg", "p002.clusters.jpg", "centers.npz"]
    assert command("s.tif -k 2")[1][0]["outputs"] == [f"out/s.{name}" for name in names]
    assert tifffile.imread("out/s.clusters.tif").shape == (2, 64, 96)


def test_bags_give_tables_and_contact_sheets(command):
    Path("in").mkdir()
    for number in range(4):
        part = striped()[:, :48] if number < 2 else striped()[:, 48:]
        Image.fromarray(part).save(f"in/{number}.png")
    assert run(["bag", "in", "--words", "2", "-o", "bags", "-q"]) == 0
    assert command("bags/bags.npz -k 2")[0] == 0
    assert column("out/bags.clusters.csv", "image") == [f"{number}.png" for number in range(4)]
    assert "".join(column("out/bags.clusters.csv", "cluster")) in ("1122", "2211")
    assert Path("out/bags.cluster02.jpg").exists()
    command("bags/bags.npz -k 1")
    assert not Path("out/bags.cluster02.jpg").exists()


def test_saved_centers_take_only_bags_of_their_own_vocabulary(command):
    Image.fromarray(striped()).save("a.png")
    Image.fromarray(striped()[:, :48]).save("b.png")
    for line in (
        "a.png b.png --words 2 -o first",
        "b.png --vocabulary first/vocabulary.npz -o same",
        "a.png b.png --words 2 --describe pixels -o other",
    ):
        assert run(["bag", "-q", *line.split()]) == 0
    command("first/bags.npz -k 2")
    assert command("same/bags.npz --centers out/bags.centers.npz -o same")[0] == 0
    status, _, messages = command("other/bags.npz --centers out/bags.centers.npz -o other")
    assert status == 1
    assert "another vocabulary" in messages


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("t.csv", 2, "how many clusters"),
        ("t.csv -k 0", 2, "--clusters must be"),
        ("t.csv -k 2 --centers x.npz", 2, "leave out --clusters"),
        ("t.csv --centers t.csv", 1, "not a centers file"),
        ("t.csv -k 6", 1, "6 clusters from 5 distinct rows"),
        ("t.csv -k 2 --columns c", 1, "at least 2 columns"),
        ("bad.csv -k 2", 1, "row 2 ('q'), column b: -2 is negative"),
        ("t.csv -k 2 --covariance none.csv", 2, "--covariance none.csv"),
        ("a.png -k 2 --model gaussian", 2, "are for tables"),
        ("a.png -k 300", 2, "at most 256"),
    ],
)
def test_refusals_take_one_line(command, line, status, message):
    Path("bad.csv").write_text(COUNTS.replace("8,2", "8,-2"))
    Image.fromarray(striped()).save("a.png")
    found, _, messages = command(line)
    (only,) = (text for text in messages.splitlines() if not text.startswith("Compiling"))
    assert found == status
    assert message in only


@pytest.mark.parametrize("name", ["centers", "mean", "palette", "textons", "ends"])
def test_a_fit_whose_arrays_disagree_is_damaged(command, name):
    Image.fromarray(striped()).save("a.png")
    command("a.png -k 2")
    settings, arrays = load_saved(Path("out/a.centers.npz"), "centers")
    arrays[name] = arrays[name][..., :-1]
    Path("bad.npz").write_bytes(encode_saved("centers", settings, arrays))
    assert "bad.npz is damaged" in command("a.png --centers bad.npz")[2]
