"""A word map and an overlay for each image and level."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from meanshift_cli.files.images.decoding import LEAST_REDUCTION, check_size
from meanshift_cli.files.images.reader import open_picture, sidecars
from meanshift_cli.files.images.writer import write_label_pages, write_picture
from meanshift_cli.imaging.pictures import draw_overlay
from meanshift_cli.imaging.raster import ArrayRaster
from meanshift_cli.imaging.value_range import display_range
from meanshift_cli.jit.workers import Workers
from meanshift_cli.jobs.words import (
    RELATED_KEYS,
    WORDS_KEY,
    levels_basis,
    read_working,
    settings_of,
    words_basis,
)
from meanshift_cli.params.limits import MAX_WHOLE_LABELS
from meanshift_cli.params.run import Run
from meanshift_cli.runs.batch import run_each
from meanshift_cli.runs.inputs import Input
from meanshift_cli.runs.outcome import Outcome
from meanshift_cli.runs.recipe import Recipe
from meanshift_cli.runs.records import Basis, Counts
from meanshift_cli.runs.transaction import Transaction
from meanshift_cli.words.vocabulary import Vocabulary
from meanshift_cli.words.working import to_working

TINT = 0.45


def map_files(
    inputs: Sequence[Input],
    vocabulary: Vocabulary,
    so_far: Sequence[Outcome],
    run: Run,
    workers: Workers,
) -> Iterator[Outcome]:
    """Map each input. `so_far` is empty, or holds their outcomes, which the new ones extend."""
    levels = {".words": words_basis(vocabulary)}
    for number in range(2, len(vocabulary.counts) + 1):
        levels[f".words.level{number}"] = levels_basis(vocabulary)
    endings = [tag + suffix for tag in levels for suffix in (".tif", ".jpg")]
    recipe = Recipe(
        WORDS_KEY,
        settings_of(vocabulary),
        endings,
        essentials={},
        sidecars=sidecars,
        reads_one_page=True,
        related_keys=RELATED_KEYS,
        given=None if so_far else words_basis(vocabulary),
    )
    work = functools.partial(_map_file, vocabulary, levels)
    if not so_far:
        yield from run_each(recipe, inputs, work, run, workers)
        return
    inputs = [item._replace(error=first.error) for item, first in zip(inputs, so_far, strict=True)]
    for first, second in zip(so_far, run_each(recipe, inputs, work, run, workers), strict=True):
        outcome = second if second.error else _joined(first, second)
        yield replace(outcome, removed=[*first.removed, *second.removed])


def _joined(first: Outcome, second: Outcome) -> Outcome:
    return replace(
        first,
        status="ok" if "ok" in (first.status, second.status) else "skipped",
        outputs=[*second.outputs, *first.outputs],
        seconds=first.seconds + second.seconds,
    )


def _map_file(
    vocabulary: Vocabulary,
    levels: dict[str, Basis],
    item: Input,
    transaction: Transaction,
    workers: Workers,
) -> Counts:
    """`levels` holds what each level adds to the stem, with the basis of its files."""
    with open_picture(item.path, MAX_WHOLE_LABELS) as (image, shape):
        check_size(shape, MAX_WHOLE_LABELS, " for a word map")
        side = vocabulary.working_size
        if side and image.size >= LEAST_REDUCTION * side**2:
            # The words come from the same reduced read as the bag, so that the two agree.
            working = read_working(item.path, side, workers)
        else:
            working = to_working(image, shape, side, workers)
        maps = vocabulary.word_maps(working, image.read(image.box).valid, workers)
        shown = display_range([image], workers)
        for (tag, basis), words in zip(levels.items(), maps, strict=True):
            stage = functools.partial(transaction.stage, basis=transaction.basis | basis)
            labels = ArrayRaster(words)
            labels.position = image.position
            write_label_pages(stage(f"{transaction.stem}{tag}.tif"), [labels], workers)
            count = int(words.max())
            picture = draw_overlay(image, shown, labels, count, tint=TINT, workers=workers)
            write_picture(stage(f"{transaction.stem}{tag}.jpg"), picture)
    return {"words": vocabulary.words.count}
