"""Versioned `.npz` files: named arrays, plus a JSON header with their kind and settings.

Equal content gives equal bytes, and nothing is ever pickled or unpickled.
"""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.jit.arrays import Array

VERSION = 1
HEADER_NAME = "meanshift"  # Of the array that holds the header.
ZIP_SIGNATURE = b"PK"
# What zipfile, zlib, numpy and json raise on bytes that make no sense.
DAMAGE_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    ValueError,
    KeyError,
    TypeError,
    RuntimeError,
)


class SavedEntries(dict[str, Any]):
    """Arrays or settings from a file. Asking for a missing one reports the file as damaged."""

    def __init__(self, path: Path, entries: Mapping[str, Any]) -> None:
        super().__init__(entries)
        self.path = path

    def __missing__(self, name: str) -> Any:
        raise damaged(self.path, f"it lacks {name!r}")


def damaged(path: Path, cause: str) -> MeanshiftError:
    """Return the error for a saved file whose content is wrong."""
    return MeanshiftError(f"{path} is damaged: {cause}")


def encode_saved(kind: str, settings: Mapping[str, Any], arrays: Mapping[str, Array]) -> bytes:
    """Return the bytes of a file of this `kind`. `settings` holds whatever JSON can."""
    header = json.dumps({"kind": kind, "version": VERSION, "settings": settings}, sort_keys=True)
    members = {**arrays, HEADER_NAME: np.array(header)}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in sorted(members):
            entry = zipfile.ZipInfo(f"{name}.npy")  # Dated 1980, whenever it is written.
            content = _encode_array(members[name])
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED, compresslevel=1)
    return buffer.getvalue()


def load_saved(path: Path, kind: str) -> tuple[SavedEntries, SavedEntries]:
    """Return the settings and the arrays of a file of this `kind`.

    Raises
    ------
    MeanshiftError
        If the file is unreadable, damaged, foreign, of another kind or of a newer version.
    """
    try:
        with path.open("rb") as file:
            return _read_archive(file, path, kind)
    except MeanshiftError:  # It is a ValueError, but already says what is wrong.
        raise
    except OSError as error:
        raise MeanshiftError(f"cannot read {path}: {error.strerror or error}") from error
    except DAMAGE_ERRORS as error:
        raise damaged(path, str(error)) from error


def checked_array(
    arrays: SavedEntries, name: str, kinds: str, shape: tuple[int | None, ...]
) -> Array:
    """Return a saved array, or report the file as damaged unless it is finite and as described.

    Parameters
    ----------
    arrays : SavedEntries
    name : str
    kinds : str
        The letters of the types that it may have: numpy's kinds, such as "f" for any float, or
        its type codes, such as "B" for uint8.
    shape : tuple
        The length of each axis, or None for any length but 0.
    """
    array: Array = arrays[name]
    has_type = array.dtype.kind in kinds or array.dtype.char in kinds
    if not has_type or not _has_shape(array, shape):
        raise damaged(arrays.path, f"{name!r} has the wrong shape or type")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise damaged(arrays.path, f"{name!r} is not finite")
    return array


def _encode_array(array: Array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, np.asarray(array, order="C"), allow_pickle=False)
    return buffer.getvalue()


def _read_archive(file: BinaryIO, path: Path, kind: str) -> tuple[SavedEntries, SavedEntries]:
    foreign = MeanshiftError(f"{path} is not a {kind} file made by meanshift")
    first_bytes = file.read(len(ZIP_SIGNATURE))
    if not ZIP_SIGNATURE.startswith(first_bytes):  # A file cut off before this counts as damaged.
        raise foreign
    file.seek(0)

    with np.load(file, allow_pickle=False) as archive:
        if HEADER_NAME not in archive:
            raise foreign
        header = json.loads(str(archive[HEADER_NAME]))
        _check_header(header, path, kind)
        arrays = {name: archive[name] for name in archive if name != HEADER_NAME}
    return SavedEntries(path, header["settings"]), SavedEntries(path, arrays)


def _check_header(header: Mapping[str, Any], path: Path, kind: str) -> None:
    if header["version"] > VERSION:
        raise MeanshiftError(
            f"{path} was made by a newer meanshift (format {header['version']}; "
            f"this one reads {VERSION}): upgrade to use it"
        )
    if header["kind"] != kind:
        raise MeanshiftError(f"{path} is a {header['kind']} file, not a {kind} file")


def _has_shape(array: Array, shape: tuple[int | None, ...]) -> bool:
    if array.ndim != len(shape):
        return False
    return all(
        length > 0 if expected is None else length == expected
        for length, expected in zip(array.shape, shape, strict=True)
    )
