"""`bags.npz`: a vocabulary, and the bag, layout, name and path of every image."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from meanshift_cli.files.saved.archive import checked_array, damaged, encode_saved, load_saved
from meanshift_cli.files.saved.vocabulary import check_vocabulary
from meanshift_cli.jit.arrays import Array
from meanshift_cli.params.words import LAYOUT_SIDE

IMAGE_ARRAYS = ("images", "paths", "bags", "layouts")  # All others belong to the vocabulary.


@dataclass(frozen=True)
class SavedBags:
    """The content of a bags file.

    Attributes
    ----------
    names, paths : list of str
        Each image's name, as tables show it, and its absolute path.
    bags : (image, word) float32
    layouts : (image, cell) uint8
    settings, arrays : mapping
        The vocabulary, as a vocabulary file holds it.
    """

    names: list[str]
    paths: list[str]
    bags: Array
    layouts: Array
    settings: Mapping[str, Any]
    arrays: Mapping[str, Array]


def encode_bags(saved: SavedBags) -> bytes:
    """Return the bytes of a bags file."""
    arrays = {
        **saved.arrays,
        "images": np.array(saved.names),
        "paths": np.array(saved.paths),
        "bags": saved.bags,
        "layouts": saved.layouts,
    }
    return encode_saved("bags", saved.settings, arrays)


def read_bags(path: Path) -> SavedBags:
    """Return the content of a bags file."""
    settings, arrays = load_saved(path, "bags")
    check_vocabulary(settings, arrays)

    names = checked_array(arrays, "images", "U", (None,)).tolist()
    n_images = len(names)
    n_words = settings["levels"][0]
    paths = checked_array(arrays, "paths", "U", (n_images,)).tolist()
    bags = checked_array(arrays, "bags", "f", (n_images, n_words))
    layouts = checked_array(arrays, "layouts", "B", (n_images, LAYOUT_SIDE**2))
    has_words = bags.any(axis=1)
    if bags.min() < 0 or not has_words.all():
        raise damaged(path, "'bags' are not distributions")

    for name in IMAGE_ARRAYS:
        del arrays[name]
    return SavedBags(names, paths, bags, layouts, settings, arrays)
