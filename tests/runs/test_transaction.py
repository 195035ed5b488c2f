"""No command loses an edit, calls a damaged result up to date, or leaves files that disagree."""

import contextlib
import errno
import fcntl
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from support import halves, meanshift, photo, process, save

from meanshift_cli.jobs import segment as segment_job
from meanshift_cli.jobs import words as words_job
from meanshift_cli.jobs.bag import load_bags
from meanshift_cli.jobs.words import load_vocabulary
from meanshift_cli.runs import digests

pytestmark = pytest.mark.usefixtures("sources")
NAMES = "chelsea", "coffee", "rocket"


@pytest.fixture
def sources(here):
    for name in NAMES:
        save(f"in/{name}.png", photo(f"{name}.jpg"))
    save("a.png", photo())
    rows = np.random.default_rng(0).poisson(np.repeat([[3, 30], [30, 3]], 20, axis=0)) + 1
    np.savetxt("t.csv", rows, "%d", ",", header="x,y", comments="")
    stack = [photo("camera.png") // page for page in (1, 2, 3)]
    tifffile.imwrite("s.tif", stack, photometric="minisblack")


def run(line, status=0):
    ran = meanshift(*line.split(), "--json", *([] if " -o " in line else ["-o", "o"]))
    assert ran.status == status, ran.err
    return ran


def files(folder="o"):
    """Return the content of each result, by its name."""
    found = (p for p in Path(folder).rglob("*") if p.is_file() and ".meanshift" not in p.parts)
    return {str(path.relative_to(folder)): path.read_bytes() for path in found}


def edit(name):
    """Change one byte, and leave the size and the time as they were."""
    status, content = os.stat(name), bytearray(Path(name).read_bytes())
    content[len(content) // 2] ^= 1
    Path(name).write_bytes(content)
    os.utime(name, ns=(status.st_atime_ns, status.st_mtime_ns))


# A command, flags that change its result, and one of its files.
COMMANDS = [
    ("segment a.png", "-r 20", "a.labels.tif"),
    ("segment a.png --merge 0.3,0.5", "-r 20", "merge-0.3/a.overlay.jpg"),
    ("modes t.csv", "--bandwidth 2", "t.points.csv"),
    ("infokmeans t.csv -k 2", "-k 3", "t.clusters.csv"),
    ("infokmeans a.png -k 2", "-k 3", "a.clusters.tif"),
    ("infokmeans in -k 2", "-k 3", "centers.npz"),
    ("infokmeans in -k 2", "-k 3", "coffee.clusters.tif"),
    ("patches in --words 4", "--words 5", "words.png"),
    ("patches in --words 4", "--words 5", "coffee.words.tif"),
    ("bag in --words 4", "--words 5", "bags.csv"),
    ("search a.png --in index/bags.npz", "--top 1", "a.matches.jpg"),
]
every_command = pytest.mark.parametrize(("line", "change", "name"), COMMANDS)


def start(line):
    if line.startswith("search"):
        run("bag in --words 4 -o index")
    run(line)


@every_command
def test_an_edited_result_is_kept_until_it_is_forced_out(line, change, name):
    start(line)
    original = files()
    edit(f"o/{name}")
    edited = files()
    for again in (line, f"{line} {change}"):
        assert f"{name} was edited" in run(again, status=1).err
        assert files() == edited
    run(f"{line} --force")
    assert files() == original
    assert set(run(line).statuses) == {"skipped"}


@every_command
@pytest.mark.parametrize("lose", [Path.unlink, lambda path: path.write_bytes(b"")])
def test_a_missing_or_empty_result_is_redone(line, change, name, lose):
    start(line)
    original = files()
    lose(Path("o", name))
    run(line)
    assert files() == original


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("segment a.png --write all", "segment a.png -r 20"),
        ("segment a.png --write table,mean", "segment a.png --scale 9"),
        ("segment a.png --scale 9 --write all", "segment a.png --merge 0.5"),
        ("segment a.png --scale 9,20 --write all", "segment a.png --scale 20,30 -r 20"),
        ("segment a.png --label-format png", "segment a.png --mask in/rocket.png"),
        ("segment s.tif --page 1 --write table", "segment s.tif --page 2"),
        ("segment s.tif --page 1 --write mean", "segment s.tif"),
        ("modes t.csv --trace 1", "modes t.csv --bandwidth 2"),
        ("infokmeans a.png -k 2 --label-format npy", "infokmeans a.png -k 3"),
        ("bag in --levels 8,4 --groups 2 --write maps", "bag in --words 5"),
        ("bag in --levels 8,4 --groups 2", "bag in --words 8"),
        ("bag in --levels 8,4 --write maps", "patches in --words 8"),
        ("bag in --levels 8,4 --write maps", "patches in --words 5"),
        ("patches in --support random --window 16", "bag in --words 5"),
    ],
)
def test_files_of_other_settings_do_not_stay(first, second):
    run(first)
    run(second)
    run(f"{second} -o clean")
    assert files() == files("clean")
    assert all(any(folder.iterdir()) for folder in Path("o").glob("[!.]*/"))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("segment a.png --write table,tree", "segment a.png --write mean --label-format png"),
        ("segment a.png --write labels", "segment a.png --merge 0.3,0.5"),
        ("segment a.png --scale 9,20 --write all", "segment a.png --scale 20,30"),
        ("segment a.png --write table", "segment a.png -r 8"),
        ("modes t.csv --trace 1", "modes t.csv"),
        ("patches in --words 5", "bag in --words 5"),
        ("bag in --words 5 --groups 2", "patches in --words 5"),
        ("patches in --words 5", "bag in --vocabulary o/vocabulary.npz"),
        ("infokmeans t.csv -k 2", "infokmeans t.csv --centers o/t.centers.npz"),
        ("infokmeans in -k 2", "infokmeans in --centers o/centers.npz"),
        ("infokmeans a.png -k 2", "infokmeans in -k 3"),
    ],
)
def test_files_that_still_agree_stay(first, second):
    run(first)
    before = files()
    run(second)
    assert before.items() <= files().items()


def test_a_changed_source_takes_all_its_old_files_with_it():
    run("segment a.png --scale 9,20 --write table")
    save("a.png", photo("rocket.jpg"))
    run("segment a.png --write labels")
    assert list(files()) == ["a.labels.tif"]


@pytest.mark.parametrize("line", ["patches in --words 4", "infokmeans in -k 2"])
def test_the_map_of_an_image_that_has_gone_does_not_outlive_its_fit(line):
    run(line)
    os.remove("in/rocket.png")
    run(line)
    assert not [name for name in files() if "rocket" in name]


@pytest.mark.parametrize(
    ("first", "name", "second"),
    [
        ("segment a.png --write labels,table", "a.regions.csv", "segment a.png -r 20"),
        ("bag in --words 4 --groups 2", "groups.csv", "bag in --words 4"),
        ("patches in --words 4", "coffee.words.tif", "bag in --words 5"),
    ],
)
def test_an_edited_file_that_would_disagree_stops_the_run(first, name, second):
    run(first)
    edit(f"o/{name}")
    edited = files()
    assert name in run(second, status=1).err
    assert files() == edited
    run(f"{second} --force")
    assert name not in files()


@pytest.mark.parametrize("flags", ["", "--scale 9,20 --write table"])
def test_an_edited_file_that_still_agrees_is_in_nobodys_way(flags):
    run("segment a.png --write table")
    edit("o/a.regions.csv")
    edited = files()
    run(f"segment a.png {flags}")
    assert edited.items() < files().items()


def test_one_edit_fails_only_its_own_input():
    run("segment in")
    edit("o/coffee.labels.tif")
    assert run("segment in -r 20", status=1).statuses == ["ok", "failed", "ok"]


def test_a_users_file_under_a_name_that_we_gave_up_is_left_alone():
    run("segment a.png --write table")
    run("segment a.png -r 20")
    Path("o/a.regions.csv").write_text("mine")
    run("segment a.png -r 30")
    assert files()["a.regions.csv"] == b"mine"


@pytest.mark.parametrize(
    ("own", "other", "flag"),
    [
        ("patches in --words 4", "patches in --words 5", "--vocabulary {}/vocabulary.npz"),
        ("infokmeans in -k 2", "infokmeans in -k 3", "--centers {}/centers.npz"),
    ],
)
def test_maps_do_not_join_those_of_another_vocabulary_or_fit(own, other, flag):
    run(f"{own} -o first")
    run(f"{other} -o second")
    command = own.split()[0]
    of_first, of_second = flag.format("first"), flag.format("second")
    run(f"{command} a.png {of_first}")
    for folder in ("first", "o"):
        before = files(folder)
        assert "another vocabulary or fit" in run(f"{command} in {of_second} -o {folder}", 1).err
        assert files(folder) == before
    run(f"{command} a.png {of_second}")  # Its own maps are simply redone.
    run(f"{command} in {of_second} -o clean")
    run(f"{command} in {of_second} --force -o first")
    assert files("first") == files("clean")


def test_what_was_made_from_an_index_goes_with_it_but_a_fit_lasts_as_long_as_its_words():
    for line in ("bag in --words 4", "infokmeans o/bags.npz -k 2", "search a.png --in o/bags.npz"):
        run(line)
    shutil.copy("a.png", "in")
    ran = run("bag in --vocabulary o/vocabulary.npz")
    assert "Removed, as they no longer fit: " in ran.err
    assert "a.matches.jpg" in ran.err
    assert set(files()) == {"bags.npz", "bags.csv", "vocabulary.npz", "bags.centers.npz"}
    run("bag in --words 5")
    assert "bags.centers.npz" not in files()


def test_files_that_are_made_again_are_not_reported_as_removed():
    run("patches in --words 4")
    assert "Removed" not in run("patches in --words 5").err


def test_a_page_that_a_parallel_run_of_its_stack_overtakes_does_not_replace_it(monkeypatch):
    write_outputs = segment_job.write_outputs

    def let_the_stack_finish(*arguments):
        assert process("segment", "s.tif", "-o", "o").status == 0
        write_outputs(*arguments)

    monkeypatch.setattr(segment_job, "write_outputs", let_the_stack_finish)
    assert "whole stack" in run("segment s.tif --page 2", status=1).err
    assert tifffile.imread("o/s.labels.tif").ndim == 3


def test_a_stem_that_its_holder_fills_again_meanwhile_is_not_taken(monkeypatch):
    run("segment in/coffee.png")
    held = files()
    for name in held:
        os.remove(f"o/{name}")
    write_outputs = segment_job.write_outputs

    def let_the_holder_finish(*arguments):
        assert process("segment", "in/coffee.png", "-o", "o").status == 0
        write_outputs(*arguments)

    monkeypatch.setattr(segment_job, "write_outputs", let_the_holder_finish)
    assert "another input" in run(f"segment {save('coffee.png', photo('rocket.jpg'))}", 1).err
    assert files() == held


def test_a_mask_among_the_results_is_neither_removed_nor_replaced():
    run("segment a.png --scale 9,20")
    run("segment a.png --mask o/scale-9/a.labels.tif")
    assert "scale-9/a.labels.tif" in files()
    before = files()
    os.symlink("o/a.labels.tif", "link.tif")
    assert "is an input" in run("segment a.png -r 20 --mask link.tif --force", status=1).err
    assert files() == before


def test_a_forced_run_that_fails_takes_nothing_over():
    run("segment in/coffee.png")
    Path("coffee.png").write_text("broken")
    run("segment coffee.png --force", status=1)
    assert run("segment in/coffee.png").statuses == ["skipped"]


def test_a_wildcard_names_the_same_collection_as_files_come_and_go():
    run("bag in/chelsea.png in/coffee.png --words 4")
    os.remove("in/chelsea.png")
    run("bag in/coffee.png in/rocket.png --words 4")
    assert "other inputs" in run("bag in/coffee.png a.png --words 4", status=1).err


def test_names_are_free_again_once_their_files_are_deleted():
    run("bag in --words 4")
    for name in files():
        os.remove(f"o/{name}")
    run("bag a.png --words 4")
    assert load_bags("o/bags.npz")[1] == [os.path.abspath("a.png")]


def test_a_collection_that_fails_names_its_bad_inputs_too():
    Path("in/z.png").write_text("broken")
    objects = run("bag in --words 4 --groups 4", status=1).objects
    assert [item["input"] for item in objects] == ["in/z.png", "in"]
    assert "4 clusters from 3" in objects[1]["error"]


@pytest.mark.parametrize("line", ["search a.png --in i/bags.npz", "infokmeans i/bags.npz -k 2"])
def test_a_sheet_with_a_picture_that_was_out_of_reach_is_drawn_again(line):
    run("bag in --words 4 -o i")
    os.rename("in/coffee.png", "away.png")
    run(line)
    os.rename("away.png", "in/coffee.png")
    assert run(line).statuses + run(line).statuses == ["ok", "skipped"]


def test_paths_that_leave_a_linked_folder_are_followed_as_the_system_does():
    os.mkdir("in/deep")
    os.symlink("in/deep", "link")
    run("bag link/../coffee.png --words 4")
    assert load_bags("o/bags.npz")[1] == [os.path.abspath("in/coffee.png")]
    run("segment a.png --mask link/../coffee.png")


def test_a_page_and_its_stack_both_keep_their_results():
    run("segment s.tif")
    of_stack = files()
    assert run("segment s.tif --page 2 --force").objects[0]["outputs"][0] == "o/s.page2.labels.tif"
    assert of_stack.items() < files().items()
    assert run("segment s.tif").statuses == run("segment s.tif --page 2").statuses == ["skipped"]
    page, stack = tifffile.imread("o/s.page2.labels.tif"), tifffile.imread("o/s.labels.tif")
    assert_array_equal(page, stack[1])


def test_an_input_is_never_replaced_even_by_force():
    before = Path(save("in/a.p001.overlay.jpg", photo())).read_bytes()
    shutil.copy("s.tif", "in/a.tif")
    assert "is an input" in run("segment in --force -o in", status=1).err
    assert Path("in/a.p001.overlay.jpg").read_bytes() == before


def test_commits_for_one_result_take_turns(monkeypatch):
    run("segment a.png")
    replace, free = os.replace, []

    def probe(source, target):
        with open("o/.meanshift/a.segment.log") as log, contextlib.suppress(BlockingIOError):
            fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
            free.append(target)
        replace(source, target)

    monkeypatch.setattr(os, "replace", probe)
    run("segment a.png -r 20")
    assert free == []
    probe("a.png", "b.png")
    assert free == ["b.png"]


def test_a_commit_that_is_cut_short_leaves_no_mixture_and_is_finished_later(monkeypatch):
    run("segment a.png -r 20 -o clean")
    run("segment a.png --write labels,overlay,table")
    replace = os.replace

    def fail_at_overlay(source, target):
        if target.endswith(".jpg"):
            raise OSError(errno.EIO, "Input/output error")
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", fail_at_overlay)
        run("segment a.png -r 20", status=1)
    assert files().items() < files("clean").items()
    assert run("segment a.png -r 20").statuses == ["ok"]
    assert files() == files("clean")


@pytest.mark.parametrize("line", ["segment in", "bag in --words 4"])
@pytest.mark.parametrize("settled", [0, digests.SETTLED_NANOSECONDS])
def test_a_source_is_known_by_its_content_and_not_its_time(line, settled, monkeypatch):
    monkeypatch.setattr(digests, "SETTLED_NANOSECONDS", settled)
    path = save("in/z.bmp", halves(0, 200, shape=(64, 64)))
    run(line)
    os.utime(path, (0, 0))
    assert run(line).statuses[-1] == "skipped"
    edit(path)
    assert run(line).statuses[-1] == "ok"


@pytest.mark.parametrize("line", ["segment in --mask a.png", "bag in --words 4"])
def test_an_unchanged_source_is_not_read_again(line, monkeypatch):
    monkeypatch.setattr(digests, "SETTLED_NANOSECONDS", 0)
    run(line)
    os.utime("in/coffee.png", (0, 0))
    read, digest_of_file = [], digests.digest_of_file
    monkeypatch.setattr(digests, "digest_of_file", lambda p: read.append(p) or digest_of_file(p))
    for _ in range(2):
        assert run(line).statuses == ["skipped"] * 3
    assert [os.path.basename(path) for path in read] == ["coffee.png"]


def test_a_file_that_was_just_written_is_not_trusted_to_stay():
    source = digests.SourceDigests({})
    source.of_source([digests.Stamp.of(save("new.png", photo()))])
    assert source.learned == {}


@pytest.mark.parametrize(("line", "status"), [("segment s.tif --page 2", 0), ("segment t.csv", 1)])
def test_a_huge_file_is_not_read_whole_for_one_page_or_a_refusal(line, status, monkeypatch):
    monkeypatch.setattr(digests, "HUGE_BYTES", 100)
    monkeypatch.delattr(digests, "digest_of_file")
    assert "digest_of_file" not in run(line, status).err


def test_a_source_that_changes_during_its_run_is_done_again(monkeypatch):
    write_outputs = segment_job.write_outputs

    def change_and_write(*arguments):
        save("a.png", photo("rocket.jpg"))
        write_outputs(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(segment_job, "write_outputs", change_and_write)
        run("segment a.png")
    assert run("segment a.png").statuses == ["ok"]


def test_moved_sources_keep_their_results():
    run("segment in")
    run("bag in --words 4")
    before = list(files())
    os.rename("in", "moved")
    assert run("segment moved").statuses == ["skipped"] * 3
    run("bag moved --words 4")
    assert sorted(files()) == sorted(before)
    assert all(map(os.path.exists, load_bags("o/bags.npz")[1]))


def test_another_image_does_not_take_the_results_of_one_that_has_gone():
    run("segment a.png")
    before = files()
    os.remove("a.png")
    run(f"segment {save('other/a.png', photo('rocket.jpg'))}")
    assert before.items() < files().items()


@pytest.mark.parametrize("error", [OSError(errno.EIO, "Input/output error"), MemoryError()])
def test_a_failure_that_may_pass_is_tried_again(error, monkeypatch):
    open_picture = words_job.open_picture

    def fail_at_coffee(path, pixels):
        if "coffee" in path:
            raise error
        return open_picture(path, pixels)

    with monkeypatch.context() as patch:
        patch.setattr(words_job, "open_picture", fail_at_coffee)
        assert run("bag in --words 4", status=1).statuses == ["ok", "failed", "ok"]
    assert run("bag in --words 4").statuses == ["ok"] * 3
    assert len(load_bags("o/bags.npz")[1]) == 3


def test_a_file_that_is_out_of_reach_joins_the_collection_when_it_is_back():
    os.symlink("../far.png", "in/z.png")
    for status in ("ok", "skipped"):
        assert run("bag in --words 4", status=1).statuses == [status] * 3 + ["failed"]
    save("far.png", photo())
    assert run("bag in --words 4").statuses == ["ok"] * 4


def test_a_broken_file_does_not_have_its_collection_redone_every_time():
    Path("in/z.png").write_bytes(Path("a.png").read_bytes()[:500])
    first, second = (run("bag in --words 4", status=1) for _ in range(2))
    assert second.statuses == ["skipped"] * 3 + ["failed"]
    assert second.objects[-1]["error"] == first.objects[-1]["error"]
    assert load_vocabulary("o/vocabulary.npz").counts == [4]
