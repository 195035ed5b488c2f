import threading

import numpy as np
import tifffile
from numpy.testing import assert_array_equal

from meanshift_cli.files.images.formats import tiff_chunks
from meanshift_cli.files.images.reader import open_pages
from meanshift_cli.jit.workers import thread_pool


def test_two_threads_share_the_strips_that_both_need(tmp_path, monkeypatch):
    values = np.random.default_rng(0).integers(256, size=(8, 40), dtype=np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", values, rowsperstrip=4, compression="zlib")
    decode, decoded = tiff_chunks._decode, []
    turn, both_decode = threading.Semaphore(), threading.Barrier(2, timeout=60)

    def decode_together(page, decoder, data, index):
        decoded.append(index)
        if len(decoded) <= 2:
            turn.release()
            both_decode.wait()
        return decode(page, decoder, data, index)

    def read(box):
        assert turn.acquire(timeout=60)  # The second starts while the first is decoding.
        return page.read(box).values[..., 0]

    with open_pages(tmp_path / "a.tif") as (page,), thread_pool(2) as workers:
        monkeypatch.setattr(tiff_chunks, "_decode", decode_together)
        assert_array_equal(np.hstack(workers.map(read, page.box.tiles(8, 20))), values)
    assert decoded[:2] == [0, 1]
