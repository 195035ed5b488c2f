"""Versioned `.npz` files: named arrays, plus a JSON header with their kind and settings.

Equal content gives equal bytes, and nothing is ever pickled or unpickled.
"""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.jit.arrays import Array

VERSION = 1
HEADER = "meanshift"
_DAMAGE = zipfile.BadZipFile, zlib.error, EOFError, ValueError, KeyError, TypeError, RuntimeError


class Entries(dict[str, Any]):
    """Arrays or settings from a file. Asking for a missing one reports the file as damaged."""

    def __init__(self, path: Path, entries: Mapping[str, Any]) -> None:
        super().__init__(entries)
        self.path = path

    def __missing__(self, name: str) -> Any:
        raise damaged(self.path, f"it lacks {name!r}")


def damaged(path: Path, cause: str) -> MeanshiftError:
    """Return the error for a saved file whose content is wrong."""
    return MeanshiftError(f"{path} is damaged: {cause}")


def encode_saved(
    kind: str, settings: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]
) -> bytes:
    """Return the bytes of a file of this `kind`. `settings` holds whatever JSON can."""
    header = json.dumps({"kind": kind, "version": VERSION, "settings": settings}, sort_keys=True)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, array in sorted({**arrays, HEADER: np.array(header)}.items()):
            member = io.BytesIO()
            np.save(member, np.asarray(array, order="C"), allow_pickle=False)
            entry = zipfile.ZipInfo(f"{name}.npy")  # Dated 1980, whenever it is written.
            archive.writestr(entry, member.getvalue(), zipfile.ZIP_DEFLATED, compresslevel=1)
    return buffer.getvalue()


def load_saved(path: Path, kind: str) -> tuple[Entries, Entries]:
    """Return the settings and the arrays of a file of this `kind`."""
    foreign = MeanshiftError(f"{path} is not a {kind} file made by meanshift")
    try:
        with path.open("rb") as file:
            if not b"PK".startswith(file.read(2)):
                raise foreign
            file.seek(0)
            with np.load(file, allow_pickle=False) as archive:
                if HEADER not in archive:
                    raise foreign
                header = json.loads(str(archive[HEADER]))
                if header["version"] > VERSION:
                    raise MeanshiftError(
                        f"{path} was made by a newer meanshift (format {header['version']}; "
                        f"this one reads {VERSION}): upgrade to use it"
                    )
                if header["kind"] != kind:
                    raise MeanshiftError(f"{path} is a {header['kind']} file, not a {kind} file")
                arrays = {name: archive[name] for name in archive if name != HEADER}
                return Entries(path, header["settings"]), Entries(path, arrays)
    except MeanshiftError:
        raise
    except OSError as error:
        raise MeanshiftError(f"cannot read {path}: {error.strerror or error}") from error
    except _DAMAGE as error:
        raise damaged(path, str(error)) from error


def checked(arrays: Entries, name: str, kinds: str, shape: tuple[int | None, ...]) -> Array:
    """Return an array, if it is finite and has this shape (None is any length) and kind."""
    array: Array = arrays[name]
    fits = array.ndim == len(shape) and all(
        have == want or (want is None and have > 0)
        for have, want in zip(array.shape, shape, strict=True)
    )
    if not fits or (array.dtype.kind not in kinds and array.dtype.char not in kinds):
        raise damaged(arrays.path, f"{name!r} has the wrong shape or type")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise damaged(arrays.path, f"{name!r} is not finite")
    return array
