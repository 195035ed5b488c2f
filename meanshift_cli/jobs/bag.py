"""Turn files into bags of words, levels and groups."""

import contextlib
import functools
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from meanshift_cli.core.words.bags import Bags, organize
from meanshift_cli.core.words.vocabulary import Vocabulary, learn_vocabulary
from meanshift_cli.errors import MeanshiftError
from meanshift_cli.files.bags import SavedBags, encode_bags, read_bags
from meanshift_cli.files.csv_writer import write_csv
from meanshift_cli.files.inputs import Input
from meanshift_cli.files.results import Result
from meanshift_cli.jobs.batch import Counts, Outcome
from meanshift_cli.jobs.words import (
    VOCABULARY,
    Files,
    find_images,
    load_vocabulary,
    run_collection,
    save_vocabulary,
    settings_of,
)
from meanshift_cli.params.run import Run
from meanshift_cli.params.words import LAYOUT_SIDE, BagParams

BAGS = "bags.npz"
OPTIONAL = ("bags.level", "groups.csv", "groups/")  # How the names start that a run may not have.


def bag_files(
    arguments: Sequence[str], run: Run, params: BagParams, vocabulary_path: str | None, maps: bool
) -> Iterator[Outcome]:
    """Make the bags of every image that `arguments` name, and yield what became of each."""
    names, settings, given = [BAGS, "bags.csv", VOCABULARY], asdict(params), None
    if vocabulary_path:
        given = load_vocabulary(vocabulary_path)
        params.check_given(given.words.count)
        own = {"groups": params.groups, "seed": params.seed}
        settings = settings_of(given) | own | {"levels": list(params.levels) or given.counts}
        if Path(vocabulary_path).resolve() == Path(run.output, VOCABULARY).resolve():
            names.remove(VOCABULARY)  # It is an input of this run.
    inputs = find_images(arguments, run)
    side = given.working_size if given else params.working_side
    work = functools.partial(_make_bags, params, given, VOCABULARY in names)
    outcomes = run_collection(arguments, inputs, run, side, settings, names, work)
    if maps and not all(outcome.error for outcome in outcomes):
        from meanshift_cli.jobs.word_maps import map_files

        vocabulary = load_bags(os.path.join(run.output, BAGS))[0].vocabulary
        yield from map_files(inputs, run, vocabulary, outcomes)
    else:
        yield from outcomes


def load_bags(path: str | os.PathLike[str]) -> tuple[Bags, list[str]]:
    """Read a `bags.npz`: the bags, and the path of each image."""
    saved = read_bags(Path(path))
    vocabulary = Vocabulary.unpack(saved.settings, saved.arrays)
    return Bags(vocabulary, saved.bags, saved.layouts), saved.paths


def _make_bags(
    params: BagParams, given: Vocabulary | None, save: bool, files: Files, result: Result
) -> Counts:
    vocabulary = given or learn_vocabulary(files, params)
    rows = np.empty((len(files), vocabulary.words.count), np.float32)
    layouts = np.empty((len(files), LAYOUT_SIDE**2), np.uint8)
    read: list[Input] = []
    for number, summary in files.each(vocabulary.summarize, range(len(files))):
        rows[len(read)], layouts[len(read)] = summary
        read.append(files.inputs[number])
    if not read:
        raise MeanshiftError("no image could be read")
    bags = organize(vocabulary, rows[: len(read)], layouts[: len(read)], params)
    if save:
        save_vocabulary(result.stage(VOCABULARY), bags.vocabulary)
    _write(bags, read, result)
    for name in result.record.owned - set(result.staged):
        if name.startswith(OPTIONAL):  # Left over from other settings, it would mislead.
            with contextlib.suppress(FileNotFoundError):
                os.remove(os.path.join(result.folder, name))
    describe = vocabulary.pack()[0].get("describe")
    found = {"words": vocabulary.words.count, "levels": bags.vocabulary.counts}
    return found | {"describe": describe, "groups": params.groups}


def _write(bags: Bags, read: Sequence[Input], result: Result) -> None:
    uses = Counter(item.name for item in read)
    names = [item.name if uses[item.name] == 1 else item.path for item in read]
    paths = [os.path.abspath(item.path) for item in read]
    saved = SavedBags(names, paths, bags.bags, bags.layouts, *bags.vocabulary.pack())
    Path(result.stage(BAGS)).write_bytes(encode_bags(saved))
    for number, level in enumerate(bags.levels, 1):
        columns = {f"word{word}": shares for word, shares in enumerate(level.T, 1)}
        name = "bags.csv" if number == 1 else f"bags.level{number}.csv"
        write_csv(Path(result.stage(name)), {"image": names, **columns})
    if bags.groups is not None and bags.divergences is not None:
        from meanshift_cli.jobs.sheets import write_cluster_sheets

        write_csv(Path(result.stage("groups.csv")), {"image": names, "cluster": bags.groups})
        write_cluster_sheets(result, "groups/group", paths, names, bags.groups, bags.divergences)
