"""Learn a vocabulary from files, and map its words."""

import functools
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace

from meanshift_cli.core.sheets import word_sheet
from meanshift_cli.core.words.pictures import window_sheet
from meanshift_cli.core.words.random_support import RandomWords
from meanshift_cli.core.words.vocabulary import learn_vocabulary
from meanshift_cli.files.results import Result
from meanshift_cli.files.writers import write_picture
from meanshift_cli.jobs.batch import Counts, Outcome
from meanshift_cli.jobs.word_maps import map_files
from meanshift_cli.jobs.words import (
    VOCABULARY,
    Files,
    find_images,
    load_vocabulary,
    run_collection,
    save_vocabulary,
)
from meanshift_cli.params.run import Run
from meanshift_cli.params.words import PatchesParams

WORDS, WINDOW = "words.png", "window.png"


def patches_files(
    arguments: Sequence[str], run: Run, params: PatchesParams, vocabulary_path: str | None
) -> Iterator[Outcome]:
    """Map the words of every image that `arguments` name, and yield what became of each."""
    inputs = find_images(arguments, run)
    outcomes: list[Outcome] = []
    if vocabulary_path:
        vocabulary = load_vocabulary(vocabulary_path)
        params.check_given(vocabulary.words.count)
    else:
        names = [VOCABULARY, WORDS] + [WINDOW] * (params.support == "random")
        work, side = functools.partial(_learn, params), params.working_side
        outcomes = run_collection(arguments, inputs, run, side, asdict(params), names, work)
        if all(outcome.error for outcome in outcomes):
            yield from outcomes
            return
        vocabulary = load_vocabulary(os.path.join(run.output, VOCABULARY))
    yield from map_files(inputs, run, replace(vocabulary, levels=()), outcomes)


def _learn(params: PatchesParams, files: Files, result: Result) -> Counts:
    vocabulary = learn_vocabulary(files, params)
    save_vocabulary(result.stage(VOCABULARY), vocabulary)
    write_picture(result.stage(WORDS), word_sheet(vocabulary.words.examples(files, params.seed)))
    if isinstance(vocabulary.words, RandomWords):
        write_picture(result.stage(WINDOW), window_sheet(vocabulary.words))
    return {"words": vocabulary.words.count, "describe": vocabulary.pack()[0].get("describe")}
