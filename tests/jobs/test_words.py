"""`patches`, `bag` and `search`, from the command line to the files."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from naive_words import stripes
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from meanshift_cli import bag
from meanshift_cli.cli.app import run

RANDOM = "--support random --window 24 --windows 20 --parts 3"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in range(9):
        Path(f"in/{number % 3}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(stripes(number % 3, number)).save(f"in/{number % 3}/{number}.png")


def meanshift(line):
    return run(line.split())


def table(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def results(folder):
    found = (path for path in Path(folder).rglob("*") if ".meanshift" not in path.parts)
    return {str(path.relative_to(folder)): path.read_bytes() for path in found if path.is_file()}


def objects(capsys):
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_bag_writes_the_bags_of_the_python_function_with_levels_groups_and_maps():
    assert meanshift("bag in -o out --levels 12,4 --groups 3 --write maps") == 0
    header, *rows = table("out/bags.csv")
    assert header == ["image"] + [f"word{number}" for number in range(1, 13)]
    found = bag([np.asarray(Image.open(f"in/{row[0]}")) for row in rows], levels=(12, 4))
    for name, expected in zip(("bags", "bags.level2"), found.levels, strict=True):
        assert_allclose(np.array(table(f"out/{name}.csv"))[1:, 1:].astype(float), expected, 1e-6)
    assert len({(name[0], group) for name, group in table("out/groups.csv")[1:]}) == 3
    assert len(list(Path("out/groups").iterdir())) == 3
    words = tifffile.imread("out/0/0.words.level2.tif")
    assert_allclose(np.bincount(words.ravel(), minlength=5)[1:] / words.size, found.levels[1][0])
    assert Image.open("out/0/0.words.level2.jpg").size == (80, 64)


@pytest.mark.parametrize("flags", ["", "--describe color", "--describe pixels --stride 5", RANDOM])
def test_a_saved_vocabulary_gives_the_bags_of_the_run_that_made_it(flags):
    assert meanshift(f"bag in -o first --levels 10,3 {flags}") == 0
    assert meanshift("bag in -o again --vocabulary first/vocabulary.npz") == 0
    assert results("again") == results("first")
    assert meanshift("bag in/1 -o part --vocabulary first/vocabulary.npz") == 0
    assert [r[1:] for r in table("part/bags.csv")[1:]] == [
        r[1:] for r in table("first/bags.csv")[4:7]
    ]


@pytest.mark.parametrize("flags", ["", RANDOM])
def test_patches_learns_the_vocabulary_of_bag_and_applies_it(flags):
    assert meanshift(f"patches in -o learned --words 10 {flags}") == 0
    assert meanshift(f"bag in -o bags --words 10 {flags}") == 0
    assert meanshift("patches in -o applied --vocabulary learned/vocabulary.npz") == 0
    learned, applied = results("learned"), results("applied")
    assert learned["vocabulary.npz"] == results("bags")["vocabulary.npz"]
    assert applied.items() < learned.items() and len(applied) == 18
    assert "words.png" in learned and ("window.png" in learned) == bool(flags)


@pytest.mark.parametrize("flags", ["", RANDOM])
def test_threads_do_not_change_the_files(flags):
    for threads in (1, 3):
        assert (
            meanshift(f"bag in -o out{threads} -j {threads} --levels 9,3 --groups 2 {flags}") == 0
        )
    assert results("out1") == results("out3")


def test_a_cluster_does_not_change_the_files():
    pytest.importorskip("distributed")
    assert meanshift("bag in -o here --words 8") == 0
    assert meanshift("bag in -o there --words 8 --scheduler local -j 1") == 0
    assert results("here") == results("there")


def test_many_images_go_in_batches_and_keep_their_order():
    for copy in range(11):
        shutil.copytree("in/0", f"in/0{copy:02}")
        shutil.copytree("in/1", f"in/1{copy:02}")
    Path("in/005/3.png").write_bytes(b"")
    assert meanshift("bag in -o out --words 8") == 1
    rows = table("out/bags.csv")[1:]
    assert len(rows) == 74 and len({(row[0][-5:], *row[1:]) for row in rows}) == 9


@pytest.mark.parametrize("command", ["bag", "patches"])
def test_a_bad_file_is_named_and_the_rest_are_done_once(command, capsys):
    Path("in/0/bad.jpg").write_text("not an image")
    Path("in/0/gone.png").symlink_to("nowhere")
    for status in ("ok", "skipped"):
        assert meanshift(f"{command} in -o out --words 8 --json") == 1
        statuses = {found["input"]: found["status"] for found in objects(capsys)}
        assert statuses.pop("in/0/bad.jpg") == statuses.pop("in/0/gone.png") == "failed"
        assert list(statuses.values()) == [status] * 9


@pytest.mark.parametrize("command", ["bag", "patches"])
def test_only_bad_files_give_their_own_errors(command, capsys):
    Path("empty.png").touch()
    assert meanshift(f"{command} empty.png -o out") == 1
    assert capsys.readouterr().err == "meanshift: empty.png: the file is empty\n"


def test_a_change_is_redone_and_leaves_nothing_stale():
    assert meanshift("bag in -o out --levels 8,3 --groups 3") == 0
    Path("in/0/0.png").unlink()
    assert meanshift("bag in -o out --words 8") == 0
    assert set(results("out")) == {"bags.csv", "bags.npz", "vocabulary.npz"}
    assert len(table("out/bags.csv")) == 9


def test_another_collection_does_not_replace_the_first(capsys):
    assert meanshift("bag in/0 -o out --words 8") == 0
    before = results("out")
    assert meanshift("bag in/1 -o out --words 8") == meanshift("patches in/1 -o out") == 1
    assert "--force" in capsys.readouterr().err and results("out") == before


def test_a_given_vocabulary_is_neither_changed_nor_overwritten():
    assert meanshift("patches in -o out --words 8") == 0
    before = Path("out/vocabulary.npz").read_bytes()
    for flags, status in ("--size 4", 2), ("--levels 6,2", 2), ("--levels 8,2", 0):
        assert meanshift(f"bag in -o out --vocabulary out/vocabulary.npz {flags}") == status
    assert Path("out/vocabulary.npz").read_bytes() == before


def test_names_stay_text_and_stay_distinct():
    shutil.copy("in/0/0.png", "in/0/=1+1.png")
    shutil.copy("in/0/0.png", "in/1/0.png")
    assert meanshift("bag in/0 in/1 -o out --words 8") == 0
    names = [row[0] for row in table("out/bags.csv")[1:]]
    assert {"'=1+1.png", "in/0/0.png", "in/1/0.png", "3.png"} < set(names)


def test_a_large_rotated_photo_has_a_map_of_its_displayed_size():
    exif = Image.Exif()
    exif[0x0112] = 6
    halves = np.hstack([stripes(0, 0, (600, 500), 30), np.full((600, 500), 90, np.uint8)])
    Image.fromarray(halves).save("big.jpg", exif=exif)
    assert meanshift("patches big.jpg -o out --words 2") == 0
    words = tifffile.imread("out/big.words.tif")
    assert words.shape == (1000, 600)
    assert_array_equal(words[:450], words[0, 0])
    assert_array_equal(words[550:], 3 - words[0, 0])


def test_search_prints_ranks_and_draws_them_even_if_a_match_has_gone(capsys):
    assert meanshift("bag in -o out --words 12") == 0
    shutil.move("in/1/4.png", "query.png")
    for _ in range(2):
        assert meanshift("search query.png --in out/bags.npz --top 3 -o out") == 0
        lines = [line.split() for line in capsys.readouterr().out.splitlines()]
        assert lines[0] == ["1", "0.0000", "in/1/4.png"]
        assert [line[2][:5] for line in lines] == ["in/1/"] * 3
    assert Image.open("out/query.matches.jpg").width > 4 * 160
    assert meanshift("search query.png --in out/bags.npz --top 99 -o out --json") == 0
    assert len(objects(capsys)[0]["matches"]) == 9


def test_a_search_is_redone_when_its_index_changes(capsys):
    shutil.move("in/1/4.png", "query.png")
    search = "search query.png --in index/bags.npz -o out --json"
    assert meanshift("bag in -o index --words 12") == meanshift(search) == meanshift(search) == 0
    assert [found["status"] for found in objects(capsys)] == ["ok", "skipped"]
    shutil.copy("query.png", "in/copy.png")
    assert meanshift("bag in -o index --words 12") == meanshift(search) == 0
    (found,) = objects(capsys)
    assert (found["status"], Path(found["matches"][0]["path"]).name) == ("ok", "copy.png")
