"""Run one job over many inputs: in parallel, skipping what is done, surviving what is bad."""

import contextlib
import errno
import functools
import math
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from meanshift_cli.core import parallel, progress
from meanshift_cli.errors import UsageError, describe
from meanshift_cli.files.images import sidecars
from meanshift_cli.files.inputs import Input
from meanshift_cli.files.results import Result, fingerprint, output_folder
from meanshift_cli.params.run import Run

T = TypeVar("T")
R = TypeVar("R")
DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
BRIEF = 0.003  # Seconds. Threads spend such tasks handing the GIL back and forth.
Counts = dict[str, Any]
Work = Callable[[Input, Result], Counts]


@dataclass(frozen=True)
class Outcome:
    """What became of one input. `outputs` are relative to the output folder."""

    input: str
    status: str
    outputs: Sequence[str] = ()
    counts: Counts = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    seconds: float = 0.0
    error: str | None = None


@contextlib.contextmanager
def workers(run: Run) -> Iterator[None]:
    """Set up the threads, and the Dask cluster if `run` names one, that `each` uses."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(parallel.threads(run.threads))
        if run.scheduler:
            from meanshift_cli.jobs.cluster import connect

            stack.enter_context(connect(run.scheduler, run.threads))
        yield


@dataclass
class _Local(Generic[T, R]):
    """Starts tasks in the pool, or runs them at once while they are too brief to gain from it."""

    function: Callable[[T], R]
    recent: float = math.inf  # Seconds of CPU: the last task's, or more soon after a long one.

    def launch(self, item: T) -> Future[R]:
        if self.recent > BRIEF and parallel.thread_count() > 1:
            return parallel.start(self._run, item)
        done: Future[R] = Future()
        done.set_result(self._run(item))
        return done

    def _run(self, item: T) -> R:
        began = time.thread_time()
        with progress.item():
            result = self.function(item)
        self.recent = max(time.thread_time() - began, min(self.recent, 1) / 2)
        return result


def each(
    function: Callable[[T], R],
    items: Iterable[T | Outcome],
    total: int,
    run: Run,
    unit: str = "file",
) -> Iterator[R | Outcome]:
    """Yield `function` of each item in order, with few in flight. Use it inside `workers`.

    An item that is an Outcome needs no work and is passed on. For a cluster, `function` must be
    picklable, and paths must be absolute.
    """
    progress.begin(total, unit)
    launch: Callable[[T], Any] = _Local(function).launch
    ahead = 8 * parallel.thread_count()
    if run.scheduler:
        from meanshift_cli.jobs.cluster import launcher

        launch, ahead = launcher(function)
    flight: deque[Future[R] | Outcome] = deque()

    def land() -> R | Outcome:
        first = flight.popleft()
        if isinstance(first, Outcome) or run.scheduler:
            with progress.item():
                return first if isinstance(first, Outcome) else first.result()
        return first.result()

    for item in items:
        flight.append(item if isinstance(item, Outcome) else launch(item))
        while flight and (
            len(flight) >= ahead or isinstance(flight[0], Outcome) or flight[0].done()
        ):
            yield land()
    while flight:
        yield land()


def run_batch(
    command: str,
    inputs: Sequence[Input],
    run: Run,
    settings: dict[str, Any],
    work: Work,
    endings: Collection[str],
    also_reads: Sequence[str] = (),
) -> Iterator[Outcome]:
    """Give each input a result of its own. `work` stages its files and returns its counts.

    `endings` are what follows the stem in the files' names. A change of `settings`, of the input or
    of a file in `also_reads` has the result made again.
    """
    if all(item.error for item in inputs):
        yield from (failure(item.path, item.error, settings) for item in inputs)
        return
    protected = [*inputs, *(Input(path, "") for path in also_reads)]
    shared = fingerprint(also_reads, settings)
    with output_folder(run.output, run.force, protected) as folder, workers(run):

        def plan(item: Input) -> tuple[Input, Result, str] | Outcome:
            if item.error:
                return failure(item.path, item.error, settings)
            try:
                state = fingerprint([item.path, *sidecars(item.path)], shared)
                result = folder.claim(command, item, endings)
                if done := result.finished(state):
                    return Outcome(item.path, "skipped", done["outputs"], done["counts"], settings)
                return item, result, state
            except (OSError, ValueError) as error:
                return failure(item.path, error, settings)

        task = functools.partial(_attempt, work, settings)
        yield from each(task, map(plan, inputs), len(inputs), run)


def failure(path: str, error: BaseException | str | None, settings: dict[str, Any]) -> Outcome:
    """Describe an input that could not be done."""
    message = describe(error) if isinstance(error, BaseException) else error
    return Outcome(path, "failed", settings=settings, error=message)


def _attempt(work: Work, settings: dict[str, Any], task: tuple[Input, Result, str]) -> Outcome:
    item, result, state = task
    began = time.perf_counter()
    try:
        done = result.commit(state, work(item, result))
    except Exception as error:
        result.abandon()
        if isinstance(error, UsageError) or getattr(error, "errno", None) in DISK_FULL:
            raise  # The other inputs would fail in the same way.
        return failure(item.path, error, settings)
    seconds = time.perf_counter() - began
    return Outcome(item.path, "ok", done["outputs"], done["counts"], settings, seconds)
