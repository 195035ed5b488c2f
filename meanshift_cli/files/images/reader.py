"""The one image reader: any supported file to rasters, as a viewer would show them."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from meanshift_cli.errors import MeanshiftError, explain
from meanshift_cli.files.images.decoding import TRANSFORMATION, check_size
from meanshift_cli.imaging.raster import (
    ArrayRaster,
    Box,
    MapPosition,
    Pixels,
    Raster,
    Selection,
    plain,
)
from meanshift_cli.params.limits import MAX_PIXELS

IMAGE_SUFFIXES = frozenset(
    (
        *(".png", ".apng", ".jpg", ".jpeg", ".jpe", ".jfif", ".tif", ".tiff", ".btf", ".svs"),
        *(".webp", ".avif", ".heic", ".heif", ".jp2", ".bmp", ".gif", ".npy"),
        *(".pbm", ".pgm", ".ppm", ".pnm", ".pfm"),
    )
)
TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


class Picture(NamedTuple):
    """The first page of a file, perhaps decoded at a reduced size, and its full (height, width)."""

    raster: Raster
    shape: tuple[int, int]


class NpyRaster(ArrayRaster):
    """A `.npy` file, mapped afresh for each window so that what was read does not stay resident."""

    def __init__(self, path: str) -> None:
        super().__init__(np.load(path, mmap_mode="r"), color=True)
        check_size(self.shape, MAX_PIXELS)
        self.path = path

    def read(self, box: Box) -> Pixels:
        values = np.atleast_3d(np.load(self.path, mmap_mode="r"))
        return Pixels(plain(np.array(values[box.within(self.box)], order="C")))


@contextlib.contextmanager
def open_pages(path: str | os.PathLike[str]) -> Iterator[Sequence[Raster]]:
    """Open every page of a file. Wrap a page in `Selection` to leave out values such as NaN."""
    with contextlib.ExitStack() as resources:
        yield _open(os.fspath(path), resources, None)[0]


@contextlib.contextmanager
def open_picture(path: str | os.PathLike[str], pixels: int) -> Iterator[Picture]:
    """Open the first page for a caller that needs only about `pixels` of it, or more."""
    with contextlib.ExitStack() as resources:
        pages, shape = _open(os.fspath(path), resources, pixels)
        yield Picture(Selection(pages[0]), shape or pages[0].shape)


def _open(
    path: str, resources: contextlib.ExitStack, pixels: int | None
) -> tuple[Sequence[Raster], tuple[int, int] | None]:
    with open(path, "rb") as file:
        magic = file.read(6)
    if not magic:
        raise MeanshiftError("the file is empty")
    with explain("cannot read the image"):
        if magic == b"\x93NUMPY":
            return [NpyRaster(path)], None
        pages: Sequence[Raster] = ()
        shape = None
        if magic.startswith(TIFF_MAGIC):
            from meanshift_cli.files.images.tiff import open_tiff

            pages = open_tiff(path, resources)
        if not pages:
            from meanshift_cli.files.images.photos import read_photo

            pages, shape = read_photo(path, pixels)
        if len(pages) == 1 and pixels is None:
            pages[0].position = pages[0].position or _world_position(path)
        if len(pages) == 1 and shape in (None, pages[0].shape) and os.path.isfile(f"{path}.msk"):
            (mask, *_), _ = _open(f"{path}.msk", resources, None)  # Where GDAL keeps one apart.
            pages = [Selection(pages[0], mask=mask)]
        return pages, shape


def sidecars(path: str) -> list[str]:
    """List the files beside an image that are read with it."""
    return [name for name in (f"{path}.msk", *_world_files(path)) if os.access(name, os.F_OK)]


def _world_files(path: str) -> list[str]:
    stem, suffix = os.path.splitext(path)
    endings = f"{suffix[:2]}{suffix[-1:]}w", f"{suffix}w", ".wld"
    return [stem + (ending.upper() if suffix.isupper() else ending) for ending in endings]


def _world_position(path: str) -> MapPosition | None:
    """Read the world file beside an image: `a.tfw`, `a.tifw` or `a.wld` for `a.tif`."""
    for world in _world_files(path):
        if os.path.isfile(world):
            with explain(f"cannot read {os.path.basename(world)}"), open(world) as file:
                a, d, b, e, x, y = map(float, file.read().replace(",", ".").split()[:6])
            c, f = x - (a + b) / 2, y - (d + e) / 2  # It gives the center of the first pixel.
            matrix = (a, b, 0, c, d, e, 0, f, 0, 0, 0, 0, 0, 0, 0, 1)
            return MapPosition(((TRANSFORMATION, "d", 16, matrix, True),), (a, b, c, d, e, f))
    return None
