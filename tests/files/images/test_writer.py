import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

from meanshift_cli.files.images.writer import LABEL_WRITERS, labels_share_a_file, write_label_pages
from meanshift_cli.imaging.raster import ArrayRaster
from meanshift_cli.jit.workers import SERIAL
from meanshift_cli.params.segment import LABEL_FORMATS

LABELS = np.random.default_rng(0).integers(2**16, size=(2, 300, 270), dtype=np.uint16)
PAGES = [ArrayRaster(labels) for labels in LABELS]


def test_every_label_format_has_a_writer():
    assert set(LABEL_WRITERS) == set(LABEL_FORMATS)


@pytest.mark.parametrize(
    ("suffix", "load"), [("tif", tifffile.imread), ("npy", np.load), ("png", Image.open)]
)
def test_labels_read_back_as_they_were_written(tmp_path, suffix, load):
    path = f"{tmp_path}/a.{suffix}"
    write_label_pages(path, PAGES[:1], SERIAL)
    assert_array_equal(load(path), LABELS[0], strict=True)
    if LABEL_WRITERS[suffix].holds_stacks:
        write_label_pages(path, PAGES, SERIAL)
        assert_array_equal(load(path), LABELS, strict=True)


def test_pages_get_files_of_their_own_as_png_or_if_their_sizes_differ():
    assert labels_share_a_file(PAGES, "tif")
    assert not labels_share_a_file(PAGES, "png")
    assert not labels_share_a_file([*PAGES, ArrayRaster(LABELS[0, :9])], "tif")
