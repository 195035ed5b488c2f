import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_equal
from support import photo

from meanshift_cli import MeanshiftError, segment
from meanshift_cli.imaging.copies import own_copy
from meanshift_cli.jit.workers import SERIAL


@pytest.fixture
def small_memory(monkeypatch):
    monkeypatch.setattr("meanshift_cli.imaging.copies.MAX_BYTES_IN_MEMORY", 1000)
    monkeypatch.setattr("meanshift_cli.imaging.copies.BYTES_AT_ONCE", 5000)


@pytest.mark.parametrize(
    "make",
    [
        photo,
        lambda: photo().astype(">u2")[::-1],
        lambda: np.asfortranarray(photo()[..., 0] / 255),
        lambda: photo()[..., 0] > 128,
        lambda: np.ma.masked_less(photo(), 9),
    ],
)
def test_an_image_that_waits_on_disk_gives_the_same_result_and_is_its_own(make, request):
    expected = segment(make())
    request.getfixturevalue("small_memory")
    image = make()
    result = segment(image)
    image[...] = 0
    for found in (pickle.loads(pickle.dumps(result)), result):
        assert_equal([found.labels, found.table], [expected.labels, expected.table])


def test_a_large_image_is_not_copied_in_memory(small_memory):
    image = np.ones((300, 300, 50), np.uint16)
    tracemalloc.start()
    copy = own_copy(image, SERIAL)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < image.nbytes / 10
    assert_equal(copy.read(copy.box).values, image)


def test_a_temporary_folder_that_cannot_be_used_is_named(small_memory, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))
    with pytest.raises(MeanshiftError, match=r"cannot copy the image to .*missing"):
        segment(photo())
