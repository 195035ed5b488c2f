"""`vocabulary.npz`. Kernels do not check their indices, so every shape is checked here."""

from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

from meanshift_cli.errors import UsageError
from meanshift_cli.files.saved.archive import Entries, checked, damaged, encode_saved, load_saved
from meanshift_cli.jit.arrays import Array
from meanshift_cli.params.checks import check_range
from meanshift_cli.params.words import BagParams, descriptor_length


def encode_vocabulary(settings: Mapping[str, Any], arrays: Mapping[str, Array]) -> bytes:
    """Return the bytes of a vocabulary file."""
    return encode_saved("vocabulary", settings, arrays)


def read_vocabulary(path: Path) -> tuple[Entries, Entries]:
    """Return the settings and the arrays of a vocabulary file."""
    settings, arrays = load_saved(path, "vocabulary")
    check_vocabulary(settings, arrays)
    return settings, arrays


def check_vocabulary(settings: Entries, arrays: Entries) -> None:
    """Refuse settings and arrays that do not make a vocabulary."""
    try:
        counts = tuple(settings["levels"])
        working_size = settings["working_size"] + 0
        BagParams(levels=counts, support=settings["support"], working_size=working_size)
        check = _check_grid if settings["support"] == "grid" else _check_random
        check(settings, arrays, counts[0])
    except (UsageError, TypeError, IndexError, KeyError) as error:
        raise damaged(settings.path, f"its settings are wrong ({error})") from error
    for number, (below, count) in enumerate(pairwise(counts), 2):
        _check_labels(arrays, f"level{number}_labels", (below,), count)
        checked(arrays, f"level{number}_shares", "f", (below,))


def _check_grid(settings: Entries, arrays: Entries, words: int) -> None:
    describe, size = settings["describe"], settings["size"]
    BagParams(describe=describe, size=size + 0, stride=settings["stride"] + 0)
    centers = checked(arrays, "centers", "f", (words, descriptor_length(describe, size)))
    if describe != "pixels" and centers.min() <= 0:
        raise damaged(arrays.path, "'centers' are not distributions")


def _check_random(settings: Entries, arrays: Entries, words: int) -> None:
    check_range("sigma", settings["sigma"] + 0, 1e-9)
    count, side, width, channels = checked(arrays, "anchors", "B", (None,) * 4).shape
    if width != side or channels not in (1, 3):
        raise damaged(arrays.path, "'anchors' are not square gray or RGB windows")
    parts = int(checked(arrays, "parts", "B", (count, side, side)).max()) + 1
    checked(arrays, "log_totals", "f", (count, parts))
    _check_labels(arrays, "labels", (count, parts), words)


def _check_labels(arrays: Entries, name: str, shape: tuple[int, ...], count: int) -> None:
    labels = checked(arrays, name, "i", shape)
    if labels.min() < 0 or labels.max() != count - 1:
        raise damaged(arrays.path, f"{name!r} do not run from 0 to {count - 1}")
