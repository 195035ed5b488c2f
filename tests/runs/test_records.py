"""Output folders of every release can be carried on with."""

import os
import shutil
from pathlib import Path

import pytest
from support import ROOT, meanshift, photo, save

from meanshift_cli.runs.version1 import REPLACED

MADE, LATER = 1_700_000_000, 1_700_009_000
# The commands that made tests/data/results-v1.
LINES = ["segment in --write labels,table", "patches in --words 3", "infokmeans in -k 2"]


@pytest.fixture
def version_1(here):
    shutil.copytree(ROOT / "tests/data/results-v1", here, dirs_exist_ok=True)
    for path in here.rglob("*"):
        os.utime(path, (MADE, MADE))
    return results()


def results():
    return {path.name: path.read_bytes() for path in Path("out").glob("[!.]*")}


def run(line):
    return meanshift(*line.split(), "-o", "out", "--json")


@pytest.mark.parametrize("line", LINES)
def test_results_of_version_1_are_ours_and_keep_their_names(version_1, line):
    assert run(line).statuses == ["ok"] * 2
    assert results().keys() == version_1.keys()
    assert run(line).statuses == ["skipped"] * 2


def test_they_are_not_taken_for_inputs(version_1):
    assert [item["input"] for item in run("segment .").objects] == ["./in/a.png", "./in/b.png"]


def test_they_are_not_given_to_another_source(version_1):
    assert run(f"segment {save('other/a.png', photo())}").status == 0
    assert version_1.items() < results().items()


def test_those_that_would_disagree_are_put_aside(version_1):
    assert run("segment in").status == run("bag in --words 4").status == 0
    gone = version_1.keys() - results().keys()
    endings = ".regions.csv", ".words.tif", ".words.jpg"
    assert gone == {"words.png", *(stem + ending for stem in "ab" for ending in endings)}
    assert all(Path("out", REPLACED, name).read_bytes() == version_1[name] for name in gone)


def test_an_edit_to_one_shows_by_its_time(version_1):
    Path("out/a.regions.csv").write_text("my notes")
    ran = run("segment in")
    assert ran.statuses == ["failed", "ok"]
    assert "a.regions.csv was edited" in ran.err
    assert results()["a.regions.csv"] == b"my notes"


def test_an_edit_that_no_time_shows_is_kept_all_the_same(version_1):
    Path("out/a.regions.csv").write_text("my notes")
    for name in ("a.labels.tif", "a.regions.csv"):  # As a run of version 1 touched them.
        os.utime(f"out/{name}", (LATER, LATER))
    assert run(LINES[0]).status == 0
    assert Path("out", REPLACED, "a.regions.csv").read_text() == "my notes"


def test_once_redone_they_are_known_by_their_content(version_1):
    run(LINES[0])
    Path("out/a.regions.csv").write_text("my notes")
    os.utime("out/a.regions.csv", (MADE, MADE))
    assert run(LINES[0]).statuses == ["failed", "skipped"]


@pytest.mark.parametrize("line", [b'{"done": {"sta', b"\0\xff\0", b"12", b'{"done": {}}'])
def test_a_damaged_line_of_a_record_is_passed_over(here, line):
    run(f"segment {save('a.png', photo())}")
    with open("out/.meanshift/a.segment.log", "ab") as log:
        log.write(b"\n" + line)
    assert run("segment a.png").statuses == ["skipped"]
