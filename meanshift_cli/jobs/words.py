"""What `patches`, `bag` and `search` share: image files as a collection, and saved vocabularies."""

import functools
import hashlib
import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

from meanshift_cli.core import progress
from meanshift_cli.core.parallel import spans
from meanshift_cli.core.words.vocabulary import Vocabulary
from meanshift_cli.core.words.working import Working, to_working
from meanshift_cli.errors import MeanshiftError, describe
from meanshift_cli.files.decoding import check_size
from meanshift_cli.files.images import IMAGE_SUFFIXES, open_picture
from meanshift_cli.files.inputs import Input, find_inputs
from meanshift_cli.files.results import Result, fingerprint, output_folder
from meanshift_cli.files.vocabulary import encode_vocabulary, read_vocabulary
from meanshift_cli.jobs.batch import Counts, Outcome, each, failure, workers
from meanshift_cli.params.limits import MAX_WHOLE_LABELS
from meanshift_cli.params.run import Run

VOCABULARY = "vocabulary.npz"
SMALL = 320  # Up to this working size, images are cheap to hold:
BATCH = 16  # this many go in one task,
KEPT = 112  # and the first so many, which are the vocabulary's sample, are decoded only once.


def load_vocabulary(path: str | os.PathLike[str]) -> Vocabulary:
    """Read a `vocabulary.npz`."""
    return Vocabulary.unpack(*read_vocabulary(Path(path)))


def save_vocabulary(path: str | os.PathLike[str], vocabulary: Vocabulary) -> None:
    """Write a `vocabulary.npz`."""
    Path(path).write_bytes(encode_vocabulary(*vocabulary.pack()))


def settings_of(vocabulary: Vocabulary) -> dict[str, Any]:
    """Return a vocabulary's settings and a digest of its content, which outlives file dates."""
    settings, arrays = vocabulary.pack()
    digest = hashlib.sha256()
    for array in arrays.values():
        digest.update(array.tobytes())
    return settings | {"vocabulary": digest.hexdigest()[:32]}


def read_working(path: str, side: int) -> Working:
    """Read a file's first page at the working size."""
    with open_picture(path, side**2 or MAX_WHOLE_LABELS) as (raster, shape):
        if not side:
            check_size(shape, MAX_WHOLE_LABELS, " without a --working-size")
        return to_working(raster, shape, side)


@dataclass
class Files:
    """Images that are read only while they are worked on. `errors` is keyed by their number."""

    inputs: Sequence[Input]
    side: int
    run: Run
    errors: dict[int, str] = field(default_factory=dict)
    _kept: dict[str, Working] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.inputs)

    def each(
        self, function: Callable[[Working], Any], numbers: Sequence[int]
    ) -> Iterator[tuple[int, Any]]:
        """Yield the number and `function` of each image, and note those that fail."""
        # Handing out one small image takes about as long as a tenth of the work on it.
        size = min(BATCH, len(numbers) // 32) if 0 < self.side <= SMALL else 1
        batches = [numbers[span] for span in spans(len(numbers), max(size, 1))]
        folder = os.getcwd()
        paths = ([os.path.join(folder, self.inputs[n].path) for n in batch] for batch in batches)
        task = functools.partial(_attempt, function, self.side, self._kept)
        found = each(task, paths, len(numbers), self.run, "image")
        for batch, values in zip(batches, found, strict=True):
            for _ in batch[1:]:  # `each` has counted the batch as one.
                with progress.item():
                    pass
            for number, value in zip(batch, cast(list[Any], values), strict=True):
                if isinstance(value, Outcome):
                    self.errors[number] = str(value.error)
                else:
                    yield number, value

    def visit(self, function: Callable[[Working], Any], numbers: Sequence[int]) -> list[Any]:
        """Return `function` of the readable ones among these images, or else of some others."""
        while numbers:
            if found := [value for _, value in self.each(function, numbers)]:
                return found
            numbers = [n for n in range(len(self)) if n not in self.errors][: len(numbers)]
        raise MeanshiftError("no image could be read")


def find_images(arguments: Sequence[str], run: Run) -> list[Input]:
    """List the images that `arguments` name."""
    return [_present(item) for item in find_inputs(arguments, run.output, IMAGE_SUFFIXES)]


def run_collection(
    arguments: Sequence[str],
    inputs: Sequence[Input],
    run: Run,
    side: int,
    settings: dict[str, Any],
    names: Sequence[str],
    work: Callable[[Files, Result], Counts],
) -> list[Outcome]:
    """Make the files `names` from all the inputs together, and say what became of each input."""
    files = Files([item for item in inputs if not item.error], side, run)
    status, done, began = "ok", None, time.perf_counter()
    if files.inputs:
        listed = os.getcwd(), [tuple(item) for item in files.inputs]
        state = fingerprint((item.path for item in files.inputs), (settings, listed))
        with output_folder(run.output, run.force, inputs) as folder:
            result = folder.claim_collection("words", arguments, names)
            if done := result.finished(state):
                status, files.errors = "skipped", dict(done["counts"]["errors"])
            else:
                done = _make(files, result, state, work)
    seconds = (time.perf_counter() - began) / len(inputs)
    errors = {files.inputs[number].path: error for number, error in files.errors.items()}
    outputs, counts = (done["outputs"], done["counts"]["found"]) if done else ((), {})
    good = Outcome("", status, outputs, counts, settings, seconds)
    return [
        failure(item.path, error, settings)
        if (error := item.error or errors.get(item.path))
        else replace(good, input=item.path)
        for item in inputs
    ]


def _make(
    files: Files, result: Result, state: str, work: Callable[[Files, Result], Counts]
) -> dict[str, Any] | None:
    try:
        with workers(files.run):
            found = work(files, result)
        return result.commit(state, {"found": found, "errors": list(files.errors.items())})
    except BaseException as error:
        result.abandon()
        if isinstance(error, MeanshiftError) and len(files.errors) == len(files):
            return None  # Each file's own error says more.
        raise


def _attempt(
    function: Callable[[Working], Any], side: int, kept: dict[str, Working], paths: list[str]
) -> list[Any]:
    """Return `function` of each image, or a failure. Doing one stage at a time suits the cache."""

    def read(path: str) -> Working:
        image = kept.get(path) or read_working(path, side)
        if 0 < side <= SMALL and len(kept) < KEPT:
            kept[path] = image
        return image

    values: list[Any] = list(paths)
    stages: list[Callable[[Any], Any]] = [read, function]
    for stage in stages:
        for number, value in enumerate(values):
            try:
                values[number] = value if isinstance(value, Outcome) else stage(value)
            except Exception as error:
                values[number] = failure(paths[number], error, {})
    return values


def _present(item: Input) -> Input:
    try:
        os.stat(item.path)
    except OSError as error:
        return item._replace(error=item.error or describe(error))
    return item
