"""Turn files into bags of words, levels and groups."""

import functools
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from meanshift_cli.files.images.reader import IMAGE_SUFFIXES, sidecars
from meanshift_cli.files.saved.bags import SavedBags, encode_bags, read_bags
from meanshift_cli.files.tables.writer import write_csv
from meanshift_cli.imaging.collection import Collection
from meanshift_cli.jit.workers import Workers
from meanshift_cli.jobs.words import (
    BAGS,
    RELATED_KEYS,
    VOCABULARY,
    WORDS_KEY,
    collect_files,
    levels_basis,
    load_vocabulary,
    save_vocabulary,
    settings_of,
    vocabulary_counts,
)
from meanshift_cli.params.run import Run
from meanshift_cli.params.words import BagParams
from meanshift_cli.runs.batch import run_together
from meanshift_cli.runs.digests import digest_of_bytes
from meanshift_cli.runs.inputs import Input, absolute, find_inputs
from meanshift_cli.runs.outcome import Outcome
from meanshift_cli.runs.recipe import Recipe
from meanshift_cli.runs.records import Counts
from meanshift_cli.runs.transaction import Transaction
from meanshift_cli.words.bags import Bags, make_bags
from meanshift_cli.words.vocabulary import Vocabulary, learn_vocabulary
from meanshift_cli.words.working import WorkingImage


def bag_files(
    arguments: Sequence[str],
    params: BagParams,
    vocabulary_path: str | None,
    maps: bool,
    run: Run,
    workers: Workers,
) -> Iterator[Outcome]:
    """Make the bags of every image that `arguments` name, and yield what became of each."""
    given = load_vocabulary(vocabulary_path) if vocabulary_path else None
    if given:
        params.check_given(given.words.count)
    own_path = Path(run.output, VOCABULARY).resolve()
    writes_vocabulary = not vocabulary_path or Path(vocabulary_path).resolve() != own_path
    recipe = Recipe(
        WORDS_KEY,
        _settings(params, given),
        [BAGS, "bags.csv", VOCABULARY] if writes_vocabulary else [BAGS, "bags.csv"],
        also_reads=[vocabulary_path] if vocabulary_path else [],
        sidecars=sidecars,
        reads_one_page=True,
        related_keys=RELATED_KEYS,
    )
    side = given.working_size if given else params.working_side
    inputs = find_inputs(arguments, run.output, IMAGE_SUFFIXES)
    collect = functools.partial(collect_files, side, workers)
    work = functools.partial(_make_bags, params, given, writes_vocabulary)
    together = run_together(recipe, arguments, inputs, collect, work, run)
    if not maps or together.all_failed:
        return iter(together.outcomes)

    from meanshift_cli.jobs.word_maps import map_files

    vocabulary = together.product or load_bags(Path(run.output, BAGS))[0].vocabulary
    return map_files(inputs, vocabulary, together.outcomes, run, workers)


def load_bags(path: str | os.PathLike[str]) -> tuple[Bags, list[str]]:
    """Read the index that the `bag` command wrote.

    Parameters
    ----------
    path : str or path
        A `bags.npz`.

    Returns
    -------
    bags : Bags
        Pass it to `search`. Groups are not kept in this file.
    paths : list of str
        The absolute path of the image in each row.

    Raises
    ------
    MeanshiftError
        If the file is missing, damaged, of another kind or from a newer release.

    Examples
    --------
    >>> import subprocess, sys, tempfile
    >>> import numpy as np
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     np.save(f"{folder}/a.npy", np.random.default_rng(0).random((64, 64)))
    ...     line = ["bag", f"{folder}/a.npy", "--words", "4", "-q", "-o", folder]
    ...     _ = subprocess.run([sys.executable, "-m", "meanshift_cli", *line], check=True)
    ...     bags, paths = load_bags(f"{folder}/bags.npz")
    >>> bags.bags.shape, os.path.basename(paths[0])
    ((1, 4), 'a.npy')
    """
    saved = read_bags(Path(path))
    vocabulary = Vocabulary.unpack(saved.settings, saved.arrays)
    return Bags(vocabulary, saved.bags, saved.layouts), saved.paths


def _settings(params: BagParams, given: Vocabulary | None) -> dict[str, Any]:
    if not given:
        return asdict(params)
    levels = list(params.levels) or given.counts
    return settings_of(given) | {"groups": params.groups, "seed": params.seed, "levels": levels}


def _make_bags(
    params: BagParams,
    given: Vocabulary | None,
    writes_vocabulary: bool,
    images: Collection[WorkingImage],
    inputs: Sequence[Input],
    transaction: Transaction,
) -> tuple[Counts, Vocabulary]:
    bags = make_bags(images, given or learn_vocabulary(images, params), params)
    vocabulary = bags.vocabulary
    if writes_vocabulary:
        save_vocabulary(transaction.stage(VOCABULARY, levels_basis(vocabulary)), vocabulary)
    read = [item for number, item in enumerate(inputs) if number not in images.failures]
    _write(bags, read, transaction, images.workers)
    counts = vocabulary_counts(vocabulary) | {"levels": vocabulary.counts, "groups": params.groups}
    return counts, vocabulary


def _write(bags: Bags, read: Sequence[Input], transaction: Transaction, workers: Workers) -> None:
    basis = transaction.basis | levels_basis(bags.vocabulary)
    stage = functools.partial(transaction.stage, basis=basis)
    uses = Counter(item.name for item in read)
    names = [item.name if uses[item.name] == 1 else item.path for item in read]
    paths = [absolute(item.path) for item in read]
    saved = SavedBags(names, paths, bags.bags, bags.layouts, *bags.vocabulary.pack())
    index = encode_bags(saved)
    Path(stage(BAGS, basis=basis | {"index": digest_of_bytes(index)})).write_bytes(index)

    for number, level in enumerate(bags.levels, 1):
        shares = {f"word{word}": column for word, column in enumerate(level.T, 1)}
        name = "bags.csv" if number == 1 else f"bags.level{number}.csv"
        write_csv(stage(name), {"image": names} | shares)

    if bags.groups is not None and bags.divergences is not None:
        from meanshift_cli.jobs.sheets import write_cluster_sheets

        write_csv(stage("groups.csv"), {"image": names, "cluster": bags.groups})
        transaction.is_provisional = not write_cluster_sheets(
            lambda number: stage(f"groups/group{number}.jpg"),
            paths,
            names,
            bags.groups,
            bags.divergences,
            workers,
        )
