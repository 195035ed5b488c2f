import os
import signal
import subprocess
import threading
from pathlib import Path

import pytest
import tifffile
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from support import COMMAND, ROOT, environment, meanshift, photo, process, save

from meanshift_cli import segment

pytestmark = pytest.mark.usefixtures("here")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "env": {"PYTHONPATH": str(ROOT)}}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as c,
    ):
        yield c


def test_a_folder_on_a_local_cluster():
    images = {name: photo(f"{name}.jpg") for name in ("coffee", "rocket", "chelsea")}
    for name, image in images.items():
        save(f"in/{name}.png", image)
    ran = process("segment", "in", "-o", "o", "--scheduler", "local", "-j", 2, "-q")
    assert (ran.status, ran.err) == (0, "")
    for name, image in images.items():
        assert_array_equal(tifffile.imread(f"o/{name}.labels.tif"), segment(image).labels)


@pytest.mark.parametrize("options", [{}, {"merge": 0.4}, {"scale": 30}])
def test_one_images_tiles_are_tasks(client, options):
    image = photo(size=(1100, 600))
    tifffile.imwrite("a.tif", image, tile=(64, 64))
    before = client.cluster.scheduler.n_tasks
    flags = [f"--{name}={value}" for name, value in (options | {"tile": 400}).items()]
    ran = meanshift("segment", "a.tif", "-o", "o", "--scheduler", client.scheduler.address, *flags)
    assert ran.status == 0
    assert client.cluster.scheduler.n_tasks - before == 1 + 6
    assert_array_equal(tifffile.imread("o/a.labels.tif"), segment(image, **options).labels)


def test_a_shared_range_is_the_same_on_a_cluster(client):
    for gain in (1, 9):
        tifffile.imwrite(f"{gain}.tif", photo("camera.png").astype("u2") * gain)
    arguments = "segment", "1.tif", "9.tif", "--value-range", "shared", "--json"
    alone = meanshift(*arguments, "-o", "a").objects
    together = meanshift(*arguments, "-o", "b", "--scheduler", client.scheduler.address).objects
    assert [item["value_range"] for item in together] == [alone[0]["value_range"]] * 2


def test_bags_are_the_same_on_a_cluster(client):
    arguments = "bag", ROOT / "sample_images", "--words", 16
    assert meanshift(*arguments, "-o", "a").status == 0
    assert meanshift(*arguments, "-o", "b", "--scheduler", client.scheduler.address).status == 0
    assert Path("a/bags.csv").read_bytes() == Path("b/bags.csv").read_bytes()


@pytest.mark.parametrize("victim", [0, 1])
def test_killing_a_worker_loses_nothing(client, victim):
    client.wait_for_workers(2)
    image = photo(size=(2600, 1600))
    pid = sorted(client.run(os.getpid).values())[victim]
    done, killed = threading.Event(), []

    def kill_once_tiles_appear():
        while not done.wait(0.005) and not killed:
            if len(list(Path("o").glob(".meanshift/.scratch/*/*/labels*"))) > 3:
                killed.append(os.kill(pid, signal.SIGKILL))

    threading.Thread(target=kill_once_tiles_appear).start()
    flags = "--tile", 100, "--scheduler", client.scheduler.address
    ran = meanshift("segment", save("a.bmp", image), "-o", "o", *flags)
    done.set()
    assert killed
    assert ran.status == 0, ran.err
    assert_array_equal(tifffile.imread("o/a.labels.tif"), segment(image).labels)


def test_ctrl_c_on_a_local_cluster_gets_one_line():
    for number in range(60):
        save(f"in/{number}.png", photo(size=(400, 300)))
    command = [*COMMAND, "segment", "in", "--json", "--scheduler", "local", "-j", "2"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment(), start_new_session=True, **pipes) as child:
        child.stdout.readline()
        os.killpg(child.pid, signal.SIGINT)  # As a terminal sends it.
        errors = child.communicate(timeout=100)[1]
    assert child.returncode == 130
    assert "Traceback" not in errors
