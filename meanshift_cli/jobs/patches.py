"""Learn a vocabulary from files, and map its words."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from meanshift_cli.files.images.reader import IMAGE_SUFFIXES, sidecars
from meanshift_cli.files.images.writer import write_picture
from meanshift_cli.imaging.collection import Collection
from meanshift_cli.imaging.sheets import word_sheet
from meanshift_cli.jit.workers import Workers
from meanshift_cli.jobs.word_maps import map_files
from meanshift_cli.jobs.words import (
    RELATED_KEYS,
    VOCABULARY,
    WORDS_KEY,
    collect_files,
    levels_basis,
    load_vocabulary,
    save_vocabulary,
    vocabulary_counts,
    words_basis,
)
from meanshift_cli.params.run import Run
from meanshift_cli.params.words import PatchesParams
from meanshift_cli.runs.batch import run_together
from meanshift_cli.runs.inputs import Input, find_inputs
from meanshift_cli.runs.outcome import Outcome
from meanshift_cli.runs.recipe import Recipe
from meanshift_cli.runs.records import Counts
from meanshift_cli.runs.transaction import Transaction
from meanshift_cli.words.pictures import window_sheet
from meanshift_cli.words.random_support import RandomWords
from meanshift_cli.words.vocabulary import Vocabulary, learn_vocabulary
from meanshift_cli.words.working import WorkingImage

WORDS, WINDOW = "words.png", "window.png"


def patches_files(
    arguments: Sequence[str],
    params: PatchesParams,
    vocabulary_path: str | None,
    run: Run,
    workers: Workers,
) -> Iterator[Outcome]:
    """Map the words of every image that `arguments` name, and yield what became of each."""
    inputs = find_inputs(arguments, run.output, IMAGE_SUFFIXES)
    if vocabulary_path:
        given = replace(load_vocabulary(vocabulary_path), levels=())
        params.check_given(given.words.count)
        return map_files(inputs, given, [], run, workers)

    names = [VOCABULARY, WORDS, WINDOW] if params.support == "random" else [VOCABULARY, WORDS]
    recipe = Recipe(
        WORDS_KEY,
        asdict(params),
        names,
        sidecars=sidecars,
        reads_one_page=True,
        related_keys=RELATED_KEYS,
    )
    collect = functools.partial(collect_files, params.working_side, workers)
    work = functools.partial(_learn, params)
    together = run_together(recipe, arguments, inputs, collect, work, run)
    if together.all_failed:
        return iter(together.outcomes)
    vocabulary = together.product or load_vocabulary(Path(run.output, VOCABULARY))
    return map_files(inputs, vocabulary, together.outcomes, run, workers)


def _learn(
    params: PatchesParams,
    images: Collection[WorkingImage],
    _: Sequence[Input],
    transaction: Transaction,
) -> tuple[Counts, Vocabulary]:
    vocabulary = learn_vocabulary(images, params)
    stage = functools.partial(transaction.stage, basis=words_basis(vocabulary))
    save_vocabulary(transaction.stage(VOCABULARY, levels_basis(vocabulary)), vocabulary)
    write_picture(stage(WORDS), word_sheet(vocabulary.words.examples(images, params.seed)))
    if isinstance(vocabulary.words, RandomWords):
        write_picture(stage(WINDOW), window_sheet(vocabulary.words))
    return vocabulary_counts(vocabulary), vocabulary
