"""A word map and an overlay for each image and level."""

import functools
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

from meanshift_cli.core.bands import preview
from meanshift_cli.core.pictures import MAX_PIXELS, overlay
from meanshift_cli.core.words.vocabulary import Vocabulary
from meanshift_cli.core.words.working import nearest_cells
from meanshift_cli.files.decoding import check_size
from meanshift_cli.files.images import open_picture
from meanshift_cli.files.inputs import Input
from meanshift_cli.files.results import Result
from meanshift_cli.files.writers import write_labels, write_picture
from meanshift_cli.jobs.batch import Counts, Outcome, run_batch
from meanshift_cli.jobs.words import read_working, settings_of
from meanshift_cli.params.limits import MAX_WHOLE_LABELS
from meanshift_cli.params.run import Run

TINT = 0.45


def map_files(
    inputs: Sequence[Input], run: Run, vocabulary: Vocabulary, before: Sequence[Outcome] = ()
) -> Iterator[Outcome]:
    """Map each input. `before` holds their outcomes so far, which the new ones extend."""
    if before:
        inputs = [item._replace(error=o.error) for item, o in zip(inputs, before, strict=True)]
    settings = settings_of(vocabulary)
    tags = [".words", *(f".words.level{n}" for n in range(2, len(vocabulary.counts) + 1))]
    endings = [tag + suffix for tag in tags for suffix in (".tif", ".jpg")]
    work = functools.partial(_map_file, vocabulary, tags, os.getcwd())
    for number, outcome in enumerate(run_batch("words", inputs, run, settings, work, endings)):
        if before and not outcome.error:
            first = before[number]
            outcome = replace(
                first,
                status="ok" if "ok" in (first.status, outcome.status) else "skipped",
                outputs=[*outcome.outputs, *first.outputs],
                seconds=first.seconds + outcome.seconds,
            )
        yield outcome


def _map_file(
    vocabulary: Vocabulary, tags: Sequence[str], folder: str, item: Input, result: Result
) -> Counts:
    path = os.path.join(folder, item.path)
    with open_picture(path, MAX_WHOLE_LABELS) as (raster, shape):
        check_size(shape, MAX_WHOLE_LABELS, " for a word map")
        picture, valid = preview(raster, MAX_PIXELS)[0], raster.read(raster.box).valid
    # The words come from the same reduced read as the bag, so that the two agree.
    maps = vocabulary.word_maps(read_working(path, vocabulary.working_size), valid)
    for tag, words in zip(tags, maps, strict=True):
        write_labels(result.stage(f"{result.stem}{tag}.tif"), words, raster.position)
        for axis, (full, shown) in enumerate(zip(shape, picture.shape, strict=False)):
            words = words if shown == full else words.take(nearest_cells(shown, full, full), axis)
        write_picture(result.stage(f"{result.stem}{tag}.jpg"), overlay(picture, words, TINT))
    return {"words": vocabulary.words.count}
