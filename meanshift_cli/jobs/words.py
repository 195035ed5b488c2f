"""What `patches`, `bag` and `search` share: reading images for words, and saved vocabularies."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from meanshift_cli.files.images.decoding import check_size
from meanshift_cli.files.images.reader import open_picture
from meanshift_cli.files.saved.vocabulary import encode_vocabulary, read_vocabulary
from meanshift_cli.imaging.collection import Collection
from meanshift_cli.jit.workers import Workers
from meanshift_cli.params.limits import MAX_WHOLE_LABELS
from meanshift_cli.runs.digests import digest_of, digest_of_bytes, digest_of_file
from meanshift_cli.runs.records import Basis, Counts
from meanshift_cli.words.vocabulary import Vocabulary
from meanshift_cli.words.working import WorkingImage, collect_working, to_working

VOCABULARY = "vocabulary.npz"
WORDS_KEY = "words"  # `patches` and `bag` write some of the same files, so they share records.
BAGS = "bags.npz"
RELATED_KEYS = WORDS_KEY, "infokmeans", "search"  # Results that are made from words or from bags.


def load_vocabulary(path: str | os.PathLike[str]) -> Vocabulary:
    """Read a vocabulary that `patches`, `bag` or `save_vocabulary` wrote.

    Parameters
    ----------
    path : str or path
        A `vocabulary.npz`.

    Returns
    -------
    Vocabulary
        Pass it as `vocabulary` to `patches` or `bag`.

    Raises
    ------
    MeanshiftError
        If the file is missing, damaged, of another kind or from a newer release.

    Examples
    --------
    >>> import tempfile
    >>> import numpy as np
    >>> from meanshift_cli import patches
    >>> image = np.random.default_rng(0).integers(0, 256, (64, 64), np.uint8)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_vocabulary(f"{folder}/vocabulary.npz", patches([image], words=4).vocabulary)
    ...     load_vocabulary(f"{folder}/vocabulary.npz").counts
    [4]
    """
    return Vocabulary.unpack(*read_vocabulary(Path(path)))


def save_vocabulary(path: str | os.PathLike[str], vocabulary: Vocabulary) -> None:
    """Write a vocabulary, for `--vocabulary` or `load_vocabulary`, which has an example.

    Parameters
    ----------
    path : str or path
    vocabulary : Vocabulary
        From the result of `patches` or `bag`.
    """
    Path(path).write_bytes(encode_vocabulary(*vocabulary.pack()))


def settings_of(vocabulary: Vocabulary) -> dict[str, Any]:
    """Return a vocabulary's settings, with a digest of its arrays."""
    settings, arrays = vocabulary.pack()
    parts = (array.tobytes() for array in arrays.values())
    return settings | {"vocabulary": digest_of_bytes(*parts)}


def words_basis(vocabulary: Vocabulary) -> Basis:
    """Return what files have in common if they use these words, at whatever levels."""
    return {"words": digest_of(settings_of(replace(vocabulary, levels=())))}


def levels_basis(vocabulary: Vocabulary) -> Basis:
    """Return what files have in common if they also use the levels above the words."""
    return words_basis(vocabulary) | {"levels": digest_of(settings_of(vocabulary))}


def index_basis(path: str, folder: str) -> Basis:
    """Return what ties a result to the bags at `path`, if they are those of its own `folder`."""
    if os.path.realpath(path) != os.path.realpath(os.path.join(folder, BAGS)):
        return {}
    return {"index": digest_of_file(path)}


def vocabulary_counts(vocabulary: Vocabulary) -> Counts:
    """Describe a vocabulary for the summary and for `--json`."""
    settings, _ = vocabulary.pack()
    return {"words": vocabulary.words.count, "describe": settings.get("describe")}


def read_working(path: str, side: int, workers: Workers) -> WorkingImage:
    """Read a file's first page at the working size."""
    with open_picture(path, side**2 or MAX_WHOLE_LABELS) as (raster, shape):
        if not side:
            check_size(shape, MAX_WHOLE_LABELS, " without a --working-size")
        return to_working(raster, shape, side, workers)


def collect_files(side: int, workers: Workers, paths: Sequence[str]) -> Collection[WorkingImage]:
    """Make a collection of image files at the working size, in which bad ones are passed over."""
    return collect_working(paths, read_working, side, workers, skip_failures=True)
