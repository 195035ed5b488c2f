"""Run a job on its inputs: in parallel, skipping what is done, and surviving what is bad.

`run_each` gives every input a result of its own, and `run_together` makes one of them all.
"""

import contextlib
import errno
import functools
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from meanshift_cli.errors import Failure, MeanshiftError, UsageError, describe
from meanshift_cli.imaging.collection import Collection
from meanshift_cli.jit.workers import Workers
from meanshift_cli.params.run import Run
from meanshift_cli.runs.agreement import make_room_for
from meanshift_cli.runs.digests import SourceDigests, digest_of
from meanshift_cli.runs.inputs import Input, absolute
from meanshift_cli.runs.names import Claim, Names
from meanshift_cli.runs.outcome import Outcome
from meanshift_cli.runs.recipe import Recipe
from meanshift_cli.runs.records import Counts, Record, log_path, read_record
from meanshift_cli.runs.scratch import scratch_folder
from meanshift_cli.runs.transaction import Completion, Setup, Transaction, give_up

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
        if recipe.given:
            make_room_for(recipe.given, setup.folder, recipe.related_keys, names.is_read, run.force)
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
        return Together(list(_failures(inputs, {}, recipe).values()))

    paths = [absolute(item.path) for item in readable]
    listing = digest_of(paths, [item.name for item in readable])
    images = collect(paths)
    product = None

    def work_on_all() -> Counts:
        nonlocal product
        counts, product = work(images, readable, transaction)
        transaction.failures = _by_path(images)
        return counts

    try:
        with _set_up(recipe, run) as setup:
            names = Names(run.output, recipe, inputs, run.force)
            claim = names.claim_collection(arguments, lambda _: content)
            transaction = Transaction(setup, claim, lambda: content, digests, listing)
            completion = transaction.carry_out(work_on_all)
    except UsageError:
        raise
    except MeanshiftError as error:
        messages = {path: failure.message for path, failure in _by_path(images).items()}
        outcomes = list(_failures(inputs, messages, recipe).values())
        if len(outcomes) < len(inputs):  # Otherwise each file's own error says more.
            typed = arguments[0] if len(arguments) == 1 else f"{arguments[0]} ..."
            outcomes.append(Outcome.failed(typed, describe(error), recipe.settings))
        return Together(outcomes)

    share = (time.perf_counter() - began) / len(inputs)
    return Together(_outcomes(inputs, completion, share, recipe), product)


@contextlib.contextmanager
def _set_up(recipe: Recipe, run: Run) -> Iterator[Setup]:
    with scratch_folder(run.output) as scratch:
        folder = os.path.realpath(run.output)
        yield Setup(folder, scratch, recipe, run.force, _digest_also_read(recipe, folder))


def _digest_also_read(recipe: Recipe, folder: str) -> str:
    """Digest the files that flags name. Their stamps have a record of their own."""
    record = read_record(log_path(folder, "", "stamps"))
    digests = SourceDigests(record.stamps)
    content = digests.of_source(s for path in recipe.also_reads for s in recipe.stamps(path))
    if digests.learned:
        with contextlib.suppress(PermissionError):
            record.append({"stamps": digests.learned})
    return content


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
        return _Task(item, absolute(item.path), names.claim(item, content_of))
    except (OSError, MeanshiftError) as error:
        return _Task(item._replace(error=_explain(error, item.path)))


def _attempt(setup: Setup, work: Work, task: _Task, workers: Workers) -> Outcome:
    item, claim, settings = task.item, task.claim, setup.recipe.settings
    if claim is None:
        return Outcome.failed(item.path, str(item.error), settings)
    began = time.perf_counter()
    try:
        digests = SourceDigests(claim.record.stamps, setup.recipe.reads_one_page)
        read_content = functools.partial(digests.of_source, setup.recipe.stamps(task.path))
        transaction = Transaction(setup, claim, read_content, digests)
        at_path = item._replace(path=task.path)
        completion = transaction.carry_out(lambda: work(at_path, transaction, workers))
    except Exception as error:
        give_up(claim)
        if isinstance(error, UsageError) or getattr(error, "errno", None) in DISK_FULL:
            raise  # The other inputs would fail in the same way.
        return Outcome.failed(item.path, _explain(error, task.path), settings)
    outcome = _outcome(item, completion, time.perf_counter() - began, setup.recipe)
    return replace(outcome, removed=completion.removed) if completion.removed else outcome


def _explain(error: Exception, path: str) -> str:
    """Describe an input's error, naming the file at fault if that is another one."""
    if isinstance(error, OSError) and error.filename not in (None, path):
        return f"{error.filename2 or error.filename}: {describe(error)}"
    return describe(error)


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


def _by_path(images: Collection[Any]) -> dict[str, Failure]:
    return {images.sources[number]: failure for number, failure in images.failures.items()}


def _failures(
    inputs: Sequence[Input], messages: Mapping[str, str], recipe: Recipe
) -> dict[Input, Outcome]:
    """Describe the inputs of a collection that failed, before the work or, by path, during it."""
    failed = {}
    for item in inputs:
        error = item.error
        if messages and not error:
            error = messages.get(absolute(item.path))
        if error:
            failed[item] = Outcome.failed(item.path, error, recipe.settings)
    return failed


def _outcomes(
    inputs: Sequence[Input], completion: Completion, seconds: float, recipe: Recipe
) -> list[Outcome]:
    """Say what became of each input of a collection. The first tells what was removed."""
    failed = _failures(inputs, completion.summary.failures, recipe)
    outcomes = [failed.get(item) or _outcome(item, completion, seconds, recipe) for item in inputs]
    outcomes[0] = replace(outcomes[0], removed=completion.removed)
    return outcomes


def _outcome(item: Input, completion: Completion, seconds: float, recipe: Recipe) -> Outcome:
    return Outcome(
        item.path,
        completion.status,
        completion.summary.outputs,
        completion.summary.counts,
        recipe.settings,
        seconds if completion.status == "ok" else 0,
    )
