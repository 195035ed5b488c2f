"""Write label maps, band images and pictures."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.files.images.decoding import NODATA, check_size
from meanshift_cli.imaging.raster import Box, Raster
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import Workers
from meanshift_cli.params.limits import MAX_WHOLE_LABELS

TILE = 256
TILES_AT_ONCE = 256


def write_label_pages(path: str, pages: Sequence[Raster], workers: Workers) -> None:
    """Write label maps of one size as `.tif`, `.npy` or, for a single page, `.png`."""
    dtype = np.result_type(*(page.dtype for page in pages))
    if path.endswith(".tif"):
        write_tiff(path, pages, dtype, "0", workers)
    elif path.endswith(".png"):
        if dtype != np.uint16:
            raise MeanshiftError("a PNG holds at most 65,535 labels: use --label-format tif")
        write_picture(path, pages[0].read(pages[0].box).values[..., 0])
    else:
        shape = (len(pages),) * (len(pages) > 1) + pages[0].shape
        with open(path, "wb") as file:
            header = {"descr": dtype.str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)
            for page in pages:
                for box in page.box.tiles(TILE, page.shape[1]):
                    file.write(np.ascontiguousarray(page.read(box).values, dtype).data)


def write_tiff(
    path: str, pages: Sequence[Raster], dtype: Any, nodata: str | None, workers: Workers
) -> None:
    """Write pages of one size a tile at a time, deflated in parallel, as BigTIFF if need be."""
    import tifffile
    from imagecodecs import deflate_encode

    first = pages[0]
    tile = tuple(min(TILE, -(-side // 16) * 16) for side in first.shape)

    def encode(page: Raster, box: Box) -> bytes:
        padded = np.zeros((*tile, page.bands), dtype)
        padded[box.within(box)] = page.read(box).values
        return bytes(deflate_encode(padded, level=1))

    def tiles() -> Iterator[bytes]:
        boxes = first.box.tiles(*tile)
        for page in pages:
            for start in range(0, len(boxes), TILES_AT_ONCE):
                some = boxes[start : start + TILES_AT_ONCE]
                yield from workers.map(lambda box, page=page: encode(page, box), some)  # type: ignore[misc]

    shape = (len(pages),) * (len(pages) > 1) + first.shape + (first.bands,) * (first.bands > 1)
    tags = list(first.position.tags if first.position else ())
    if nodata is not None:
        tags.append((NODATA, "s", 0, nodata, False))
    big = math.prod(shape) * np.dtype(dtype).itemsize > 2**32 - 2**26
    with tifffile.TiffWriter(path, bigtiff=big, ome=False) as file:
        file.write(
            tiles(),
            shape=shape,
            dtype=dtype,
            tile=tile,
            compression="adobe_deflate",
            photometric="rgb" if first.color else "minisblack",
            planarconfig="contig" if first.bands > 1 else None,
            extratags=tags,
            metadata=None,
            software="meanshift",
        )


def write_picture(path: str, picture: Array) -> None:
    """Write a gray or RGB array as `.jpg` or `.png`."""
    import imagecodecs

    picture = np.ascontiguousarray(picture)
    if path.endswith(".png"):  # Filter 32 is PNG's "up", which suits flat regions.
        data = imagecodecs.png_encode(picture, level=1, filter=32)
    else:  # Lines one pixel wide need their color at full resolution.
        sampling = "444" if max(picture.shape) < 2000 else "420"
        data = imagecodecs.jpeg8_encode(picture, level=88, subsampling=sampling, optimize=False)
    with open(path, "wb") as file:
        file.write(data)


def page_groups(numbers: Sequence[int], apart: bool) -> dict[str, list[int]]:
    """Map what each file adds to its stem, such as `.p003`, to the pages that it holds."""
    if apart and len(numbers) > 1:
        return {f".p{number:03}": [number] for number in numbers}
    return {"": list(numbers)}


def check_label_format(pages: Iterable[Raster], label_format: str) -> bool:
    """Refuse pages that are too large for the format, and tell whether each needs its own file."""
    shapes = {page.shape for page in pages}
    if label_format == "png":
        check_size(max(shapes, key=math.prod), MAX_WHOLE_LABELS, " for --label-format png")
    return label_format == "png" or len(shapes) > 1
