"""The one image reader: any supported file to rasters, as a viewer would show them.

A file's first bytes decide how it is read, so a misnamed file is read like any other. Suffixes
only decide which files a search of a folder finds.

To add a format:

1. Write a module in `formats/` with a function that takes a `ReadRequest` and returns a
   `DecodedImage`. It calls `check_decoded_size` before it decodes, and wraps the values with
   `from_channels`; `open_color_pfm` in `formats/pnm.py` is a short example. If Pillow reads the
   format in full, a function like `open_gif` in `formats/pillow.py` is enough.
2. Add a row that names that function to `FORMATS`, below.
"""

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from typing import NamedTuple

import numpy as np

from meanshift_cli.errors import MeanshiftError, explain
from meanshift_cli.files.images.decoding import DecodedImage, ReadRequest
from meanshift_cli.files.images.map_position import position_from_world_file, world_files
from meanshift_cli.imaging.raster import Raster
from meanshift_cli.imaging.selection import Selection

SIGNATURE_BYTES = 16  # How much of a file a signature may look at.
MASK_SUFFIX = ".msk"  # GDAL keeps the mask of `a.tif` in `a.tif.msk`, if not in the file itself.


class ImageFormat(NamedTuple):
    """One way to read a file.

    Attributes
    ----------
    opener : str
        `module.function` in `formats/`. It is imported when a file first needs it. The function
        may return None to pass the file on to the next format whose signature matches.
    signature : bytes
        A regular expression for the first bytes of a file.
    suffixes : tuple of str
        What to look for in a folder, in lower case.
    lossy : bool
        Whether it is compressed for viewing, so that its 8-bit pages are `Raster.lossy`.
    has_sidecars : bool
        Whether a world file or a mask beside the file applies to it.
    """

    opener: str
    signature: bytes
    suffixes: tuple[str, ...] = ()
    lossy: bool = False
    has_sidecars: bool = True


FORMATS = (
    ImageFormat("npy.open_npy", rb"\x93NUMPY", (".npy",), has_sidecars=False),
    ImageFormat("tiff.open_tiff", rb"II[*+]\0|MM\0[*+]", (".tif", ".tiff", ".btf", ".svs")),
    ImageFormat("pillow.open_rare_tiff", rb"II|MM"),
    ImageFormat("jpeg.open_jpeg", rb"\xff\xd8\xff", (".jpg", ".jpeg", ".jpe", ".jfif"), lossy=True),
    ImageFormat("jpeg.open_deep_jpeg", rb"\xff\xd8\xff"),
    ImageFormat("png.open_png", rb"\x89PNG", (".png", ".apng")),
    ImageFormat("pillow.open_gif", rb"GIF8", (".gif",)),
    ImageFormat("pillow.open_bmp", rb"BM", (".bmp",)),
    ImageFormat("pillow.open_webp", rb"RIFF....WEBP", (".webp",), lossy=True),
    ImageFormat("avif.open_avif", rb"....ftyp(avif|avis|mif1|msf1)", (".avif",), lossy=True),
    ImageFormat("heif.open_heif", rb"....ftyp", (".heic", ".heif"), lossy=True),
    ImageFormat("jpeg2000.open_jpeg2000", rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51", (".jp2",)),
    ImageFormat("pnm.open_pnm", rb"P[0-6fy]", (".pbm", ".pgm", ".ppm", ".pnm", ".pfm")),
    ImageFormat("pnm.open_color_pfm", rb"PF"),
)
IMAGE_SUFFIXES = frozenset(suffix for image_format in FORMATS for suffix in image_format.suffixes)


class Picture(NamedTuple):
    """The first page of a file, perhaps decoded at a reduced size, and its full (height, width)."""

    raster: Raster
    shape: tuple[int, int]


@contextlib.contextmanager
def open_pages(path: str | os.PathLike[str]) -> Iterator[Sequence[Raster]]:
    """Open every page of a file. Wrap a page in `Selection` to leave out values such as NaN."""
    with contextlib.ExitStack() as resources:
        yield _open(ReadRequest(os.fspath(path), resources)).pages


@contextlib.contextmanager
def open_picture(path: str | os.PathLike[str], pixels: int) -> Iterator[Picture]:
    """Open the first page for a caller that needs only about `pixels` of it, or more."""
    with contextlib.ExitStack() as resources:
        image = _open(ReadRequest(os.fspath(path), resources, pixels))
        first_page = image.pages[0]
        yield Picture(Selection(first_page), image.reduced_from or first_page.shape)


def sidecars(path: str) -> list[str]:
    """List the files beside an image that are read with it."""
    candidates = [path + MASK_SUFFIX, *world_files(path)]
    return [name for name in candidates if os.access(name, os.F_OK)]


def _open(request: ReadRequest) -> DecodedImage:
    with open(request.path, "rb") as file:
        first_bytes = file.read(SIGNATURE_BYTES)
    if not first_bytes:
        raise MeanshiftError("the file is empty")

    with explain("cannot read the image"):
        for image_format in FORMATS:
            if re.match(image_format.signature, first_bytes, re.DOTALL):
                image = _open_as(image_format, request)
                if image is not None:
                    return image
    raise MeanshiftError("not an image in a known format, or its header is damaged")


def _open_as(image_format: ImageFormat, request: ReadRequest) -> DecodedImage | None:
    opener = _import_opener(image_format)
    image = opener(request)
    if image is None:
        return None
    if image_format.lossy:
        for page in image.pages:
            page.lossy = page.dtype == np.uint8
    if image_format.has_sidecars and len(image.pages) == 1:
        return _with_sidecars(image, request)
    return image


def _import_opener(image_format: ImageFormat) -> Callable[[ReadRequest], DecodedImage | None]:
    module_name, function_name = image_format.opener.split(".")
    module = import_module(f"meanshift_cli.files.images.formats.{module_name}")
    return getattr(module, function_name)


def _with_sidecars(image: DecodedImage, request: ReadRequest) -> DecodedImage:
    """Apply the world file and the mask that may lie beside an image of one page."""
    (page,) = image.pages
    if image.reduced_from is None and page.position is None:
        page.position = position_from_world_file(request.path)

    mask_path = request.path + MASK_SUFFIX
    if not os.path.isfile(mask_path):
        return image
    if image.reduced_from:  # The mask fits only the full size.
        return _open(ReadRequest(request.path, request.resources))
    mask = _open(ReadRequest(mask_path, request.resources)).pages[0]
    return DecodedImage([Selection(page, mask=mask)])
