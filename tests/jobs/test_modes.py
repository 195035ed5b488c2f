import json

import numpy as np
import pytest
from naive_points import blobs
from numpy.testing import assert_allclose
from PIL import Image

from meanshift_cli import modes
from meanshift_cli.cli.app import run


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, labels = blobs([40, 30], 2)
    rows = [f"=p{i},{a + 1e9:.3f},{b:.3f},{labels[i]}" for i, (a, b) in enumerate(x)]
    (tmp_path / "a.csv").write_text("\n".join(["id,x,size,label", *rows]))
    return tmp_path


def lines(folder, name):
    return [line.split(",") for line in (folder / "meanshift-out" / name).read_text().split()]


def test_tables_are_written_in_input_order(folder, capsys):
    assert run(["modes", "a.csv"]) == 0
    assert "columns: x, size; left out: id, label" in capsys.readouterr().err
    header, *rows = lines(folder, "a.points.csv")
    assert header == ["id", "x", "size", "cluster"]
    assert [row[-1] for row in rows] == ["1"] * 40 + ["2"] * 30
    assert rows[0][:2] == ["'=p0", "1000000000.126"]
    header, *rows = lines(folder, "a.modes.csv")
    assert header == ["cluster", "x", "input_size", "size", "density"]
    assert [row[3] for row in rows] == ["40", "30"]


def test_modes_far_from_zero_are_written_to_a_millionth_of_the_bandwidth(folder):
    assert run(["modes", "a.csv", "--bandwidth", "3"]) == 0
    points = np.loadtxt("a.csv", delimiter=",", skiprows=1, usecols=(1, 2))
    written = np.array(lines(folder, "a.modes.csv"))[1:, 1:3].astype(float)
    assert_allclose(written, modes(points, bandwidth=3).modes, rtol=0, atol=3e-6)


def test_a_second_run_is_skipped_unless_a_setting_changed(capsys):
    for flags, status in [([], "ok"), ([], "skipped"), (["--bandwidth", "3"], "ok")]:
        assert run(["modes", "a.csv", "--json", *flags]) == 0
        printed = json.loads(capsys.readouterr().out)
        assert (printed["status"], printed["clusters"]) == (status, 2)


@pytest.mark.parametrize("dims", [1, 2, 4])
def test_a_trace_is_written_and_drawn(folder, dims):
    np.save("b.npy", blobs([40, 30], dims)[0])
    assert run(["modes", "b.npy", "--trace", "7"]) == 0
    header, *rows = lines(folder, "b.trace.csv")
    assert (np.diff([float(row[header.index("density")]) for row in rows]) > 0).all()
    assert np.asarray(Image.open("meanshift-out/b.plot.png")).std() > 10


def test_a_column_on_a_far_smaller_scale_is_pointed_out(capsys):
    np.save("b.npy", blobs([40, 30], 2)[0] * [1000, 1])
    assert run(["modes", "b.npy"]) == 0
    assert "too narrow to count: 2" in capsys.readouterr().err


def test_a_bad_table_fails_alone(folder, capsys):
    (folder / "b.csv").write_text("x,y\n1,2\n3,\n")
    assert run(["modes", "."]) == 1
    assert "b.csv: row 2, column y: the cell is empty" in capsys.readouterr().err
    assert len(lines(folder, "a.points.csv")) == 71
    assert run(["modes", "a.csv", "--bandwidth", "-1"]) == 2
