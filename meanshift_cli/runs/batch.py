"""Run a job on its inputs: in parallel, skipping what is done, and surviving what is bad.

`run_each` gives every input a result of its own, and `run_together` makes one of them all.
"""

import contextlib
import errno
import functools
import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from meanshift_cli.errors import MeanshiftError, UsageError, describe
from meanshift_cli.imaging.collection import Collection
from meanshift_cli.jit.workers import Workers
from meanshift_cli.params.run import Run
from meanshift_cli.runs.digests import SourceDigests, digest_of
from meanshift_cli.runs.inputs import Input
from meanshift_cli.runs.names import Claim, Names
from meanshift_cli.runs.outcome import Outcome
from meanshift_cli.runs.recipe import Recipe
from meanshift_cli.runs.records import Counts, Record, Summary, log_path, read_record
from meanshift_cli.runs.scratch import scratch_folder
from meanshift_cli.runs.transaction import Setup, Transaction, give_up

Image = TypeVar("Image")
Product = TypeVar("Product")

DISK_FULL = (errno.ENOSPC, errno.EDQUOT)

# Stages the files of one input, whose path is absolute, and returns its counts.
Work = Callable[[Input, Transaction, Workers], Counts]


def run_each(
    recipe: Recipe, inputs: Sequence[Input], work: Work, run: Run, workers: Workers
) -> Iterator[Outcome]:
    """Make a result for each input, and yield what became of it, in order.

    On a cluster, `work` must be picklable.
    """
    if all(item.error for item in inputs):  # Leave no empty output folder behind.
        yield from (Outcome.failed(item.path, str(item.error), recipe.settings) for item in inputs)
        return
    with _set_up(recipe, run) as setup:
        names = Names(run.output, recipe, inputs, run.force)
        tasks = (_plan(item, names) for item in inputs)
        workers.progress.begin(len(inputs), "file")
        yield from workers.stream(functools.partial(_attempt, setup, work), tasks)


@dataclass(frozen=True)
class Together(Generic[Product]):
    """What `run_together` did. `product` is what the work made, unless it was skipped or failed."""

    outcomes: list[Outcome]
    product: Product | None = None

    @property
    def all_failed(self) -> bool:
        """Whether no input could be used, so that there is no result."""
        return all(outcome.error for outcome in self.outcomes)


def run_together(
    recipe: Recipe,
    arguments: Sequence[str],
    inputs: Sequence[Input],
    collect: Callable[[list[str]], Collection[Image]],
    work: Callable[[Collection[Image], list[Input], Transaction], tuple[Counts, Product]],
    run: Run,
) -> Together[Product]:
    """Make one result of all the inputs that can be read.

    Parameters
    ----------
    recipe : Recipe
    arguments : sequence of str
        What the user typed, which is the result's source.
    inputs : sequence of Input
    collect : callable
        Makes the collection of some absolute paths.
    work : callable
        Takes that collection and its inputs, stages the files, and returns the counts together
        with whatever the job goes on to use.
    run : Run
    """
    began = time.perf_counter()
    record = read_record(log_path(run.output, "", recipe.key))
    digests = SourceDigests(record.stamps, recipe.reads_one_page)
    inputs, content = _identify(inputs, recipe, digests)
    readable = [item for item in inputs if not item.error]
    if not readable:
        return Together(_outcomes(inputs, recipe, "failed", Summary(None, [], {}), 0))

    paths = [_absolute(item.path) for item in readable]
    listing = digest_of(paths, [item.name for item in readable])
    with _set_up(recipe, run) as setup:
        names = Names(run.output, recipe, inputs, run.force)
        claim = names.claim_collection(arguments, lambda _: content)
        transaction = Transaction(setup, claim, lambda: content, digests, listing)
        if summary := transaction.up_to_date():
            return Together(_outcomes(inputs, recipe, "skipped", summary, 0))
        images = collect(paths)
        try:
            counts, product = work(images, readable, transaction)
            failures = {paths[number]: failure for number, failure in images.failures.items()}
            summary = transaction.commit(counts, failures)
        except BaseException as error:
            give_up(claim)
            if not isinstance(error, MeanshiftError) or len(images.failures) < len(images):
                raise
            # Each file's own error says more.
            messages = {paths[n]: failure.message for n, failure in images.failures.items()}
            summary = Summary(None, [], {}, failures=messages)
            return Together(_outcomes(inputs, recipe, "failed", summary, 0))
    return Together(_outcomes(inputs, recipe, "ok", summary, time.perf_counter() - began), product)


@contextlib.contextmanager
def _set_up(recipe: Recipe, run: Run) -> Iterator[Setup]:
    stamps = [stamp for path in recipe.also_reads for stamp in recipe.stamps(path)]
    shared = SourceDigests({}).of_source(stamps)
    with scratch_folder(run.output) as scratch:
        yield Setup(os.path.realpath(run.output), scratch, recipe, run.force, shared)


def _absolute(path: str) -> str:
    """Unlike `abspath`, leave `..` alone, which after a link does not undo the step before it."""
    return os.path.join(os.getcwd(), path)


@dataclass(frozen=True)
class _Task:
    """An input as typed, its absolute path, and its stem unless it has failed already."""

    item: Input
    path: str = ""
    claim: Claim | None = None


def _plan(item: Input, names: Names) -> _Task:
    """Stems are claimed in the order of the inputs, so that timing does not decide the names."""
    if item.error:
        return _Task(item)

    def content_of(record: Record) -> str:
        digests = SourceDigests(record.stamps, names.recipe.reads_one_page)
        return digests.of_source(names.recipe.stamps(item.path))

    try:
        return _Task(item, _absolute(item.path), names.claim(item, content_of))
    except (OSError, MeanshiftError) as error:
        return _Task(item._replace(error=describe(error)))


def _attempt(setup: Setup, work: Work, task: _Task, workers: Workers) -> Outcome:
    item, claim, settings = task.item, task.claim, setup.recipe.settings
    if claim is None:
        return Outcome.failed(item.path, str(item.error), settings)
    began = time.perf_counter()
    try:
        digests = SourceDigests(claim.record.stamps, setup.recipe.reads_one_page)
        read_content = functools.partial(digests.of_source, setup.recipe.stamps(task.path))
        transaction = Transaction(setup, claim, read_content, digests)
        if summary := transaction.up_to_date():
            return Outcome(item.path, "skipped", summary.outputs, summary.counts, settings)
        try:
            summary = transaction.commit(work(item._replace(path=task.path), transaction, workers))
        except Exception:
            transaction.roll_back()
            raise
    except Exception as error:
        give_up(claim)
        if isinstance(error, UsageError) or getattr(error, "errno", None) in DISK_FULL:
            raise  # The other inputs would fail in the same way.
        return Outcome.failed(item.path, describe(error), settings)
    seconds = time.perf_counter() - began
    return Outcome(item.path, "ok", summary.outputs, summary.counts, settings, seconds)


def _identify(
    inputs: Sequence[Input], recipe: Recipe, digests: SourceDigests
) -> tuple[list[Input], str]:
    """Return the inputs with an error for each that cannot be read, and a digest of the rest."""
    checked, contents = [], []
    for item in inputs:
        if not item.error:
            try:
                contents.append(digests.of_source(recipe.stamps(item.path)))
            except OSError as error:
                item = item._replace(error=describe(error))
        checked.append(item)
    return checked, digest_of(contents)


def _outcomes(
    inputs: Sequence[Input], recipe: Recipe, status: str, summary: Summary, seconds: float
) -> list[Outcome]:
    """Say what became of each input of a collection. They share its time equally."""
    share = seconds / len(inputs)
    outcomes = []
    for item in inputs:
        error = item.error
        if summary.failures and not error:
            error = summary.failures.get(_absolute(item.path))
        if error:
            outcomes.append(Outcome.failed(item.path, error, recipe.settings))
        else:
            outputs, counts = summary.outputs, summary.counts
            outcomes.append(Outcome(item.path, status, outputs, counts, recipe.settings, share))
    return outcomes
