"""Cluster files: tables and bags one by one, and all the images with one fit."""

import contextlib
import functools
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from meanshift_cli.errors import MeanshiftError, UsageError, describe
from meanshift_cli.files.images.reader import IMAGE_SUFFIXES
from meanshift_cli.files.tables.reader import TABLE_SUFFIXES, read_table
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import Workers
from meanshift_cli.jobs.centers import read_centers
from meanshift_cli.jobs.infokmeans_tables import ENDINGS, InfokmeansJob, cluster_table
from meanshift_cli.params.infokmeans import InfokmeansFiles, InfokmeansParams
from meanshift_cli.params.run import Run
from meanshift_cli.runs.batch import run_each
from meanshift_cli.runs.inputs import Input, find_inputs, without
from meanshift_cli.runs.outcome import Outcome
from meanshift_cli.runs.recipe import Recipe


def cluster_files(
    arguments: Sequence[str],
    params: InfokmeansParams,
    files: InfokmeansFiles,
    run: Run,
    workers: Workers,
) -> Iterator[Outcome]:
    """Cluster everything that `arguments` name, and yield what became of each input."""
    saved = read_centers(Path(files.centers)) if files.centers else None
    covariance = _read_covariance(files.covariance) if files.covariance else None
    job = InfokmeansJob(params, files, saved, covariance)
    given = [path for path in (files.centers, files.covariance) if path]
    recipe = Recipe(
        "infokmeans",
        settings=asdict(params) | asdict(files),
        endings=ENDINGS,
        essentials=asdict(params) | {"columns": files.columns},
        also_reads=given,
    )

    suffixes = {*IMAGE_SUFFIXES, *TABLE_SUFFIXES}
    tables: list[Input] = []
    images: list[Input] = []
    for item in without(find_inputs(arguments, run.output, suffixes, "image or table"), given):
        group = tables if item.error or _is_table(item) else images
        group.append(item)
    if tables:
        yield from run_each(recipe, tables, functools.partial(cluster_table, job), run, workers)
    if images:
        from meanshift_cli.jobs.infokmeans_images import cluster_images

        yield from cluster_images(arguments, images, job, recipe, run, workers)


def _is_table(item: Input) -> bool:
    """Go by the suffix, and for `.npy` by the number of axes."""
    suffix = os.path.splitext(item.path)[1].lower()
    if suffix == ".npy":
        with contextlib.suppress(Exception):  # The table reader says what is wrong with the file.
            return np.lib.format.open_memmap(item.path, "r").ndim != 3
    return suffix in (*TABLE_SUFFIXES, ".npz", ".txt")


def _read_covariance(path: str) -> Array:
    try:
        return read_table(Path(path)).values.astype(float)
    except MeanshiftError as error:
        raise UsageError(f"--covariance {path}: {describe(error)}") from error
