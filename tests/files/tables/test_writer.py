import csv

import numpy as np

from meanshift_cli.files.tables import writer as csv_writer
from meanshift_cli.files.tables.writer import write_csv


def test_numbers_are_compact(tmp_path):
    columns = {"n": np.array([2**60, 2]), "x": [0.1 + 0.2, -3.0], "y": np.float32([0.1, np.nan])}
    write_csv(tmp_path / "a.csv", columns)
    assert (tmp_path / "a.csv").read_text() == f"n,x,y\n{2**60},0.3,0.1\n2,-3,\n"


def test_text_stays_text(tmp_path):
    names = ["=1+1", "+a", "-b", "@c", 'say "x", 5%d', "two\nlines", "é"]
    write_csv(tmp_path / "a.csv", {"=name": names, "n": range(7)})
    with open(tmp_path / "a.csv", encoding="utf-8", newline="") as file:
        written = [row[0] for row in csv.reader(file)]
    assert written == ["'=name", "'=1+1", "'+a", "'-b", "'@c", *names[4:]]


def test_blocks_join_up_and_an_empty_table_keeps_its_header(tmp_path, monkeypatch):
    monkeypatch.setattr(csv_writer, "CELLS_AT_ONCE", 4)
    write_csv(tmp_path / "a.csv", {"n": np.arange(9)})
    assert (tmp_path / "a.csv").read_text().split() == ["n", *"012345678"]
    write_csv(tmp_path / "a.csv", {"n": [], "x": np.zeros(0)})
    assert (tmp_path / "a.csv").read_text() == "n,x\n"
