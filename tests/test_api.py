"""What every Python function promises: results that stand alone, from any thread or process."""

import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal
from support import environment, photo

from meanshift_cli import bag, infokmeans, modes, patches, search, segment


def points():
    return np.random.default_rng(0).normal(size=(90, 2)) + np.repeat([0, 9, 18], 30)[:, None]


def photos():
    return np.stack([photo(f"{name}.jpg") for name in ("coffee", "rocket", "chelsea")])


def of_segmentation(result):
    cuts = result.cut(scale=20), result.cut(merge=0.3)
    return result.labels, result.table, result.filtered, result.tree, cuts


# For each function: its input, the call, and all that can be read from the result.
CALLS = {
    "segment": (photo, segment, of_segmentation),
    "segment with a mask": (
        photo,
        lambda image: segment(image, mask=image[..., 2] // 32, merge=0.3),
        of_segmentation,
    ),
    "segment a masked array": (
        lambda: np.ma.masked_less(photo()[..., 0], 40),
        segment,
        of_segmentation,
    ),
    "infokmeans of rows": (
        points,
        lambda rows: infokmeans(rows, 3, covariance=rows[30:32, 0]),
        lambda result: (result.labels, result.centers, infokmeans(points(), centers=result).labels),
    ),
    "infokmeans of an image": (
        photo,
        lambda image: infokmeans(image, 3),
        lambda result: (result.labels, infokmeans(photo(), centers=result).labels),
    ),
    "modes": (
        points,
        lambda rows: modes(rows, trace=1),
        lambda result: (result.labels, result.modes, result.trace.path),
    ),
    "patches": (
        photos,
        lambda images: patches(images, support="random", window=16, windows=8, words=4),
        lambda result: (result.maps, patches(photos(), vocabulary=result.vocabulary).maps),
    ),
    "bag": (
        photos,
        lambda images: bag(images, levels=(8, 3), groups=2),
        lambda result: (result.levels, result.groups, search(photo(), result).distances),
    ),
}
every_call = pytest.mark.parametrize("name", CALLS)


def content(name):
    make, call, read = CALLS[name]
    return read(call(make()))


@every_call
def test_a_result_does_not_follow_the_callers_buffer(name):
    make, call, read = CALLS[name]
    buffer = make()
    result = call(buffer)
    buffer[:] = 1
    assert_equal(read(result), content(name))


@every_call
def test_a_result_can_be_pickled_before_and_after_use(name):
    make, call, read = CALLS[name]
    result = call(make())
    fresh = pickle.dumps(result)
    expected = read(result)
    for pickled in (fresh, pickle.dumps(result)):
        assert_equal(read(pickle.loads(pickled)), expected)


def test_changing_the_labels_changes_no_later_cut():
    result = segment(photo())
    labels = result.labels.copy()
    result.labels[:] = 0
    assert_array_equal(result.cut(), labels)


def test_a_read_only_memory_map_is_not_copied(tmp_path):
    np.save(tmp_path / "a.npy", photo())
    mapped = np.load(tmp_path / "a.npy", mmap_mode="r")
    result = segment(mapped)
    assert np.shares_memory(result._page.image.read(result._page.image.box).values, mapped)
    assert_equal(pickle.loads(pickle.dumps(result)).table, segment(photo()).table)


def test_calls_from_many_threads_give_the_same_results():
    names = 3 * list(CALLS)
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(content, names))
    assert_equal(found, [content(name) for name in names])


def test_calls_work_after_a_fork():
    expected = [content(name) for name in CALLS]
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send([content(n) for n in CALLS]), daemon=True)
    child.start()
    assert receiver.poll(120)
    assert_equal(receiver.recv(), expected)


FORK_WHILE_COMPILING = """
import logging, os, signal, threading, numpy as np
from meanshift_cli.segmentation._union_find import number_sets

compiling = threading.Event()
logger = logging.getLogger("meanshift_cli.jit.cache")
logger.setLevel(logging.INFO)
logger.addFilter(lambda _: compiling.set())
threading.Thread(target=number_sets, args=[np.zeros(3, "i4")]).start()
compiling.wait()
if os.fork() == 0:
    signal.alarm(100)
    os._exit(number_sets(np.arange(3)))
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""


def test_a_fork_while_another_thread_compiles_does_not_hang(tmp_path):
    command = [sys.executable, "-c", FORK_WHILE_COMPILING]
    assert subprocess.check_output(command, env=environment(NUMBA_CACHE_DIR=tmp_path)) == b"3\n"
