"""Write label maps, band images and pictures.

To add a format for `--label-format`, write a function like `_write_npy_labels`, give it a row in
`LABEL_WRITERS`, and add its name to `LABEL_FORMATS` in `params/segment.py`.
"""

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.files.images.decoding import NODATA_TAG, check_size
from meanshift_cli.imaging.box import Box
from meanshift_cli.imaging.raster import Raster
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import Workers, spans
from meanshift_cli.params.limits import MAX_WHOLE_LABELS

TILE_SIDE = 256
TILE_SIDE_MULTIPLE = 16  # TIFF requires it.
TILES_AT_ONCE = 256  # Bounds the memory that encoded tiles take while they wait to be written.
NPY_ROWS_AT_ONCE = 256
MAX_CLASSIC_TIFF_BYTES = 2**32 - 2**26  # What 32-bit offsets reach, less a margin for the tags.
FASTEST_DEFLATE = 1
PNG_FILTER_UP = 32  # Each row less the one above it, which suits flat regions.
JPEG_QUALITY = 88
FULL_CHROMA_SIDE = 2000  # In smaller pictures, lines one pixel wide need their color in full.


def write_picture(path: str, picture: Array) -> None:
    """Write a gray or RGB array as `.jpg` or `.png`."""
    import imagecodecs  # Directly, since imageio takes almost twice as long over a PNG.

    picture = np.ascontiguousarray(picture)
    if path.endswith(".png"):
        data = imagecodecs.png_encode(picture, level=FASTEST_DEFLATE, filter=PNG_FILTER_UP)
    else:
        subsampling = "444" if max(picture.shape) < FULL_CHROMA_SIDE else "420"
        data = imagecodecs.jpeg8_encode(
            picture, level=JPEG_QUALITY, subsampling=subsampling, optimize=False
        )
    with open(path, "wb") as file:
        file.write(data)


def write_tiff(
    path: str, pages: Sequence[Raster], dtype: Any, nodata: str | None, workers: Workers
) -> None:
    """Write pages of one size a tile at a time, deflated in parallel, as BigTIFF if need be.

    The file gets the map position of the first page, and `nodata` as the text of its no-data tag.
    """
    import tifffile

    first = pages[0]
    shape = _stack_shape(pages)
    if first.bands > 1:
        shape = (*shape, first.bands)
    height, width = first.shape
    tile_shape = _tile_side(height), _tile_side(width)

    tags = list(first.position.tags) if first.position else []
    if nodata is not None:
        tags.append((NODATA_TAG, "s", 0, nodata, False))  # False puts it on every page.

    uncompressed_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    is_big = uncompressed_bytes > MAX_CLASSIC_TIFF_BYTES
    with tifffile.TiffWriter(path, bigtiff=is_big, ome=False) as file:
        file.write(
            _encoded_tiles(pages, tile_shape, dtype, workers),
            shape=shape,
            dtype=dtype,
            tile=tile_shape,
            compression="adobe_deflate",
            photometric="rgb" if first.color else "minisblack",
            planarconfig="contig" if first.bands > 1 else None,
            extratags=tags,
            metadata=None,
            software="meanshift",
        )


def _stack_shape(pages: Sequence[Raster]) -> tuple[int, ...]:
    """Return (pages, height, width), or (height, width) for a single page."""
    if len(pages) == 1:
        return pages[0].shape
    return len(pages), *pages[0].shape


def _tile_side(image_side: int) -> int:
    rounded_up = math.ceil(image_side / TILE_SIDE_MULTIPLE) * TILE_SIDE_MULTIPLE
    return min(rounded_up, TILE_SIDE)


def _encoded_tiles(
    pages: Sequence[Raster], tile_shape: tuple[int, int], dtype: Any, workers: Workers
) -> Iterator[bytes]:
    """Yield the deflated tiles of each page, in raster order."""
    from imagecodecs import deflate_encode

    def encode(page: Raster, box: Box) -> bytes:
        tile = np.zeros((*tile_shape, page.bands), dtype)  # At an edge, the rest is padding.
        height, width = box.shape
        tile[:height, :width] = page.read(box).values
        return bytes(deflate_encode(tile, level=FASTEST_DEFLATE))

    boxes = pages[0].box.tiles(*tile_shape)
    for page in pages:
        for batch in spans(len(boxes), TILES_AT_ONCE):
            yield from workers.map(functools.partial(encode, page), boxes[batch])


def _write_tiff_labels(path: str, pages: Sequence[Raster], dtype: Any, workers: Workers) -> None:
    write_tiff(path, pages, dtype, nodata="0", workers=workers)


def _write_png_labels(path: str, pages: Sequence[Raster], dtype: Any, workers: Workers) -> None:
    if dtype != np.uint16:
        raise MeanshiftError("a PNG holds at most 65,535 labels: use --label-format tif")
    page = pages[0]
    write_picture(path, page.read(page.box).values[..., 0])


def _write_npy_labels(path: str, pages: Sequence[Raster], dtype: Any, workers: Workers) -> None:
    header = {"descr": dtype.str, "fortran_order": False, "shape": _stack_shape(pages)}
    with open(path, "wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for page in pages:
            for rows in page.box.tiles(NPY_ROWS_AT_ONCE, page.shape[1]):
                labels = np.ascontiguousarray(page.read(rows).values, dtype)
                file.write(labels.data)


class LabelWriter(NamedTuple):
    """One value of `--label-format`.

    Attributes
    ----------
    write : callable
        Takes the path, label maps of one size, a type that holds all their labels, and workers.
    holds_stacks : bool
        Whether several pages can share a file.
    max_pixels : int, optional
        The limit on a page, for a format that cannot be written a piece at a time.
    """

    write: Callable[[str, Sequence[Raster], Any, Workers], None]
    holds_stacks: bool = True
    max_pixels: int | None = None


LABEL_WRITERS = MappingProxyType(
    {
        "tif": LabelWriter(_write_tiff_labels),
        "png": LabelWriter(_write_png_labels, holds_stacks=False, max_pixels=MAX_WHOLE_LABELS),
        "npy": LabelWriter(_write_npy_labels),
    }
)


def write_label_pages(path: str, pages: Sequence[Raster], workers: Workers) -> None:
    """Write label maps of one size, in the format that the suffix of `path` names."""
    _, _, label_format = path.rpartition(".")
    dtype = np.result_type(*(page.dtype for page in pages))
    LABEL_WRITERS[label_format].write(path, pages, dtype, workers)


def check_label_size(pages: Iterable[Raster], label_format: str) -> None:
    """Refuse pages that are too large for the format."""
    limit = LABEL_WRITERS[label_format].max_pixels
    if limit is not None:
        for page in pages:
            check_size(page.shape, limit, f" for --label-format {label_format}")


def labels_share_a_file(pages: Iterable[Raster], label_format: str) -> bool:
    """Tell whether the label maps of these pages can be written as one stack."""
    shapes = {page.shape for page in pages}
    return LABEL_WRITERS[label_format].holds_stacks and len(shapes) == 1


def page_groups(numbers: Sequence[int], apart: bool) -> dict[str, list[int]]:
    """Map what each file adds to its stem, such as `.p003`, to the pages that it holds."""
    if apart and len(numbers) > 1:
        return {f".p{number:03}": [number] for number in numbers}
    return {"": list(numbers)}
