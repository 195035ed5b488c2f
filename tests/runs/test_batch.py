import errno
import os
import signal
import subprocess
from pathlib import Path

import pytest
import tifffile
from support import COMMAND, environment, halves, meanshift, photo, save

from meanshift_cli.jobs import segment_outputs

pytestmark = pytest.mark.usefixtures("here")
ONE, TWO = halves(9, 9), halves(0, 255)


def run(*arguments):
    return meanshift("segment", "--json", "-o", "o", *arguments)


def counts(folder="o"):
    found = Path(folder).rglob("*.labels.tif")
    return {str(p.relative_to(folder))[:-11]: tifffile.imread(p).max() for p in found}


def test_odd_names_are_found_and_clutter_is_passed_over():
    names = ["in/A.JPG", "in/[red] é.png", "in/sub dir/b.TIF"]
    thumbnails = ["in/@eaDir/A.JPG/THUMB.jpg", "in/$RECYCLE.BIN/d.png", "in/My.lrdata/e.jpg"]
    for name in [*names, "in/._a.tif", "in/.hidden/c.png", *thumbnails]:
        save(name, TWO)
    Path("in/notes.txt").touch()
    os.mkfifo("in/pipe.png")
    Path("in/Thumbs.db").touch()
    Path("in/sub dir/loop").symlink_to("..")
    assert [item["input"] for item in run("in").objects] == names
    assert set(counts()) == {"A", "[red] é", "sub dir/b"}
    assert names[1] in meanshift("segment", names[1]).err


def test_a_system_folder_is_read_if_it_is_typed():
    save("#recycle/a.png", TWO)
    assert run("#recycle").statuses == ["ok"]
    assert run("#recycle", save("b.png", TWO)).statuses == ["ok"]  # As a wildcard gives them.


def test_a_name_that_is_not_utf_8_can_be_typed():
    name = save(os.fsdecode(b"caf\xe9.png"), TWO)
    assert run(name).objects[0]["input"] == name
    assert counts() == {name.removesuffix(".png"): 2}


def test_parallel_runs_for_one_image_keep_each_others_files():
    save("a.png", photo())
    command = [*COMMAND, "segment", "a.png", "-o", "o", "-q", "--write"]
    run("a.png", "-r", 20)
    kinds = "labels", "labels,table", "mean", "overlay,table"
    children = [subprocess.Popen([*command, kind], env=environment()) for kind in kinds]
    assert [child.wait() for child in children] == [0] * 4
    names = {path.name for path in Path("o").glob("a.*")}
    assert names == {"a.labels.tif", "a.regions.csv", "a.mean.png", "a.overlay.jpg"}


def test_a_folder_with_no_image_is_an_error():
    Path("in").mkdir()
    ran = run("in")
    assert ran.status == 1
    assert "no image" in ran.err
    assert not Path("o").exists()


@pytest.mark.parametrize("force", [[], ["--force"]])
def test_equal_stems_do_not_overwrite_each_other(force):
    paths = save("x/a.png", ONE), save("y/a.png", TWO), save("y/a.bmp", TWO)
    for _ in range(2):
        assert run(*paths, *force).status == 0
        assert counts() == {"a": 1, "a.png": 2, "a.bmp": 2}


def test_results_of_another_source_survive_and_keep_their_names():
    run(save("x/a.png", ONE))
    assert run(save("y/a.png", TWO)).statuses == ["ok"]
    third = run(save("z/a.png", TWO))
    assert third.status == 1
    assert "-o" in third.err
    assert "--force" in third.err
    assert run("y/a.png", "x/a.png").statuses == ["skipped"] * 2
    assert counts() == {"a": 1, "a.png": 2}
    run("z/a.png", "--force")
    assert counts() == {"a": 2, "a.png": 2}


def test_a_file_that_we_did_not_write_is_never_replaced():
    run(save("a.png", TWO))
    Path("o/a.regions.csv").write_text("mine")
    assert run("a.png", "--write", "table").status == 1
    assert Path("o/a.regions.csv").read_text() == "mine"


@pytest.mark.parametrize("output", ["in", "in/out"])
@pytest.mark.parametrize("force", [[], ["--force"]])
def test_output_inside_the_input_folder(output, force):
    save("in/a.png", TWO)
    before = Path(save("in/a.overlay.jpg", ONE)).read_bytes()
    for _ in range(2):
        ran = run("in", "-o", output, *force)
        assert [item["input"] for item in ran.objects] == ["in/a.overlay.jpg", "in/a.png"]
        assert ran.status == 0
    assert Path("in/a.overlay.jpg").read_bytes() == before


def test_a_glob_that_matches_earlier_results_passes_over_them():
    run(save("a.jpg", TWO), "-o", ".")
    assert run("a.jpg", "a.overlay.jpg", "-o", ".").statuses == ["skipped"]


def test_results_can_be_the_input_of_another_run():
    run(save("a.png", TWO), "--write", "filtered")
    assert run("o", "-o", "p").statuses == ["ok"]


def test_one_bad_file_does_not_stop_the_rest():
    save("in/a.png", TWO), save("in/c.png", TWO)
    Path("in/b.png").write_text("broken")
    ran = run("in")
    assert (ran.status, ran.statuses) == (1, ["ok", "failed", "ok"])
    assert ran.err.splitlines()[-1] == "1 failed: in/b.png"


def test_only_changes_are_redone_and_skipped_outputs_are_touched():
    save("mask.png", ONE)
    arguments = save("a.png", ONE), "--mask", "mask.png"
    first = run(*arguments).objects[0]
    os.utime("o/a.labels.tif", (0, 0))
    again = run(*arguments, "-j", 1, "--tile", 9).objects[0]
    assert again == first | {"status": "skipped", "seconds": 0}
    assert os.path.getmtime("o/a.labels.tif") > 0
    for change in (
        lambda: save("a.png", TWO),
        lambda: save("mask.png", TWO),
        lambda: os.remove("o/a.overlay.jpg"),
    ):
        change()
        assert run(*arguments).statuses + run(*arguments).statuses == ["ok", "skipped"]
    assert run(*arguments, "-r", 9).statuses == run(*arguments).statuses == ["ok"]


def test_a_full_disk_stops_the_run_and_leaves_no_partial_file(monkeypatch):
    calls = []

    def fail(path, _):
        calls.append(Path(path).write_text("half"))
        raise OSError(errno.ENOSPC, "No space left on device")

    for number in range(40):
        save(f"in/{number}.png", TWO)
    with monkeypatch.context() as patch:
        patch.setattr(segment_outputs, "write_picture", fail)
        ran = run("in", "-j", 1)
    assert (ran.status, ran.err) == (1, "meanshift: no space left on device\n")
    assert len(calls) < 20
    assert not list(Path("o").glob("[!.]*"))
    assert run("in").statuses == ["ok"] * 40


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_an_interrupted_run_resumes(sent, status):
    image = photo(size=(400, 300))
    for number in range(30):
        save(f"in/{number:02}.bmp", image)
    command = [*COMMAND, "segment", "in", "-o", "o", "--json", "-j", "1"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=environment(), text=True, **pipes) as child:
        child.stdout.readline()
        child.send_signal(sent)
        assert "Traceback" not in child.communicate()[1]
    assert child.returncode == status
    assert len(set(counts().values())) == 1
    statuses = run("in").statuses
    assert (statuses[0], statuses[-1], len(counts())) == ("skipped", "ok", 30)
    assert not os.listdir("o/.meanshift/.scratch")


def test_a_closed_pipe_loses_nothing():
    for number in range(20):
        save(f"in/{number}.png", TWO)
    command = [*COMMAND, "segment", "in", "-o", "o", "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=environment(), text=True, **pipes) as child:
        child.stdout.close()
        errors = child.stderr.read()
    assert "Traceback" not in errors
    assert "\x1b" not in errors
    assert (child.returncode, len(counts())) == (0, 20)
