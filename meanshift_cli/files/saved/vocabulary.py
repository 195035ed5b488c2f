"""`vocabulary.npz`. Kernels do not check their indices, so every shape is checked here."""

from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

from meanshift_cli.errors import UsageError
from meanshift_cli.files.saved.archive import (
    SavedEntries,
    checked_array,
    damaged,
    encode_saved,
    load_saved,
)
from meanshift_cli.jit.arrays import Array
from meanshift_cli.params.checks import check_range
from meanshift_cli.params.words import DESCRIPTORS, BagParams

MIN_SIGMA = 1e-9  # In 8-bit levels. Distances are divided by its square.


def encode_vocabulary(settings: Mapping[str, Any], arrays: Mapping[str, Array]) -> bytes:
    """Return the bytes of a vocabulary file."""
    return encode_saved("vocabulary", settings, arrays)


def read_vocabulary(path: Path) -> tuple[SavedEntries, SavedEntries]:
    """Return the settings and the arrays of a vocabulary file."""
    settings, arrays = load_saved(path, "vocabulary")
    check_vocabulary(settings, arrays)
    return settings, arrays


def check_vocabulary(settings: SavedEntries, arrays: SavedEntries) -> None:
    """Refuse settings and arrays that do not make a vocabulary."""
    try:
        counts = tuple(settings["levels"])
        working_size = _number(settings, "working_size")
        # Making the parameters puts the settings through the checks of the command line.
        BagParams(levels=counts, support=settings["support"], working_size=working_size)
        if settings["support"] == "grid":
            _check_grid_words(settings, arrays, n_words=counts[0])
        else:
            _check_random_words(settings, arrays, n_words=counts[0])
    except (UsageError, TypeError, IndexError, KeyError) as error:
        raise damaged(settings.path, f"its settings are wrong ({error})") from error

    for number, (n_words_below, n_words) in enumerate(pairwise(counts), start=2):
        _check_labels(arrays, f"level{number}_labels", (n_words_below,), n_words)
        checked_array(arrays, f"level{number}_shares", "f", (n_words_below,))


def _check_grid_words(settings: SavedEntries, arrays: SavedEntries, n_words: int) -> None:
    describe = settings["describe"]
    size = _number(settings, "size")
    BagParams(describe=describe, size=size, stride=_number(settings, "stride"))

    descriptor = DESCRIPTORS[describe]
    centers = checked_array(arrays, "centers", "f", (n_words, descriptor.length(size)))
    if descriptor.model == "histogram" and centers.min() <= 0:
        raise damaged(arrays.path, "'centers' are not distributions")


def _check_random_words(settings: SavedEntries, arrays: SavedEntries, n_words: int) -> None:
    check_range("sigma", _number(settings, "sigma"), MIN_SIGMA)

    anchors = checked_array(arrays, "anchors", "B", (None, None, None, None))
    n_anchors, height, width, n_channels = anchors.shape
    if width != height or n_channels not in (1, 3):
        raise damaged(arrays.path, "'anchors' are not square gray or RGB windows")

    parts = checked_array(arrays, "parts", "B", (n_anchors, height, width))
    n_parts = int(parts.max()) + 1
    checked_array(arrays, "log_totals", "f", (n_anchors, n_parts))
    _check_labels(arrays, "labels", (n_anchors, n_parts), n_words)


def _check_labels(arrays: SavedEntries, name: str, shape: tuple[int, ...], n_words: int) -> None:
    labels = checked_array(arrays, name, "i", shape)
    if labels.min() < 0 or labels.max() != n_words - 1:
        raise damaged(arrays.path, f"{name!r} do not run from 0 to {n_words - 1}")


def _number(settings: SavedEntries, name: str) -> Any:
    """Return a numeric setting. The sum raises TypeError for None, which range checks let pass."""
    return settings[name] + 0
