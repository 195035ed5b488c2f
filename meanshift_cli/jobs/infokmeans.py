"""Cluster files: tables and bags one by one, and all the images with one fit."""

import contextlib
import functools
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from meanshift_cli.errors import MeanshiftError, UsageError, describe
from meanshift_cli.files.images import IMAGE_SUFFIXES
from meanshift_cli.files.inputs import Input, find_inputs, without
from meanshift_cli.files.tables import TABLE_SUFFIXES, read_table
from meanshift_cli.jobs.batch import Outcome, run_batch
from meanshift_cli.jobs.centers import read_centers
from meanshift_cli.jobs.infokmeans_tables import ENDINGS, Job, cluster_table
from meanshift_cli.params.infokmeans import InfokmeansFiles, InfokmeansParams
from meanshift_cli.params.run import Run
from meanshift_cli.raster import Array


def cluster_files(
    arguments: Sequence[str], run: Run, params: InfokmeansParams, files: InfokmeansFiles
) -> Iterator[Outcome]:
    """Cluster everything that `arguments` name, and yield what became of each input."""
    saved = read_centers(Path(files.centers)) if files.centers else None
    job = Job(params, files, saved, _covariance(files.covariance) if files.covariance else None)
    inputs = find_inputs(
        arguments, run.output, {*IMAGE_SUFFIXES, *TABLE_SUFFIXES}, "image or table"
    )
    extras = [path for path in (files.centers, files.covariance) if path]
    inputs = without(inputs, extras)
    kinds = [bool(item.error) or _is_table(item) for item in inputs]
    settings = asdict(params) | asdict(files)
    if tables := [item for item, is_table in zip(inputs, kinds, strict=True) if is_table]:
        work = functools.partial(cluster_table, job)
        yield from run_batch("infokmeans", tables, run, settings, work, ENDINGS, extras)
    if images := [item for item, is_table in zip(inputs, kinds, strict=True) if not is_table]:
        from meanshift_cli.jobs.infokmeans_images import cluster_images

        yield from cluster_images(arguments, images, run, job, settings)


def _is_table(item: Input) -> bool:
    """Go by the suffix, and for `.npy` by the number of axes."""
    suffix = os.path.splitext(item.path)[1].lower()
    if suffix == ".npy":
        with contextlib.suppress(Exception):  # The table reader says what is wrong with the file.
            return np.lib.format.open_memmap(item.path, "r").ndim != 3
    return suffix in (*TABLE_SUFFIXES, ".npz", ".txt")


def _covariance(path: str) -> Array:
    try:
        return read_table(Path(path)).values.astype(float)
    except MeanshiftError as error:
        raise UsageError(f"--covariance {path}: {describe(error)}") from error
