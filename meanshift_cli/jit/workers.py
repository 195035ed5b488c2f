"""The one thread pool, which shares out files, tiles and bands of rows alike.

Whatever can work in parallel takes a `Workers`. Wherever the cut could change a result, work is
cut by the size of the data and never by the number of threads.
"""

import contextlib
import functools
import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from meanshift_cli.jit.pool import Pool
from meanshift_cli.jit.progress import Progress, Share
from meanshift_cli.params.checks import check_range
from meanshift_cli.params.limits import MAX_THREADS

Item = TypeVar("Item")
Result = TypeVar("Result")

TASKS_PER_THREAD = 8  # How far `stream` works ahead, so that one slow task holds up no thread.
BRIEF_TASK = 0.003  # Seconds. Threads would spend such tasks handing the GIL back and forth.
RECENT_TASKS = 8  # That is judged by so many.


@dataclass(frozen=True)
class Workers:
    """The threads that a computation may use, and the listener to its progress.

    Attributes
    ----------
    pool : Pool, optional
        Without one, all work is done on the calling thread.
    count : int
        How many threads work at once.
    progress : Progress
    """

    pool: Pool | None = None
    count: int = 1
    progress: Progress = field(default_factory=Progress)

    def __reduce__(self) -> tuple[Any, ...]:
        """Threads cannot be sent to another process, so there the work is serial."""
        return Workers, ()

    def part(self, weight: float) -> "Workers":
        """Return the same threads, for a piece of work that is worth `weight` of the progress."""
        return replace(self, progress=Share(self.progress, weight))

    def free_cores(self) -> int:
        """Count the cores that could help this thread at the moment."""
        return 0 if self.pool is None else max(self.pool.free_cores, 0)

    def meanwhile(self, preparation: Callable[[], None]) -> None:
        """Start work that only saves time later, if a core is free. Its errors are dropped."""
        if self.pool is not None:
            self.pool.recruit(preparation)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Return `function` of each item, in order, working on this thread and on any free cores.

        Calls may nest. The first exception stops the rest and is raised here.
        """
        todo = list(items)
        if self.pool is None or min(self.count, len(todo)) < 2:
            return [function(item) for item in todo]
        return _SharedMap(self.pool, function, todo).run()

    def stream(
        self,
        function: Callable[[Item, "Workers"], Result],
        items: Iterable[Item],
        weight: float = 1,
    ) -> Iterator[Result]:
        """Yield `function(item, workers)` for each item in order, with few of them in memory.

        This is for the files of a run. Each counts as `weight` units of progress. A task may
        `map` on the workers that it is given, but must not `stream`.
        """
        launch = _Launcher(self, function, weight)
        return in_order(map(launch, items), TASKS_PER_THREAD * self.count, self.pool)


SERIAL = Workers()


@contextlib.contextmanager
def thread_pool(threads: int | None, progress: Progress = SERIAL.progress) -> Iterator[Workers]:
    """Start `threads` workers, or one for each core. They end with this block."""
    check_range("threads", threads, 1, MAX_THREADS, whole=True)
    count = threads or available_cores()
    pool = Pool(count)
    try:
        yield Workers(pool, count, progress)
    finally:
        pool.close()


def available_cores() -> int:
    """Count the cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def spans(length: int, size: int) -> list[slice]:
    """Cut `range(length)` into pieces of `size`."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def in_order(
    futures: Iterable[Future[Result]], most_pending: int, pool: Pool | None = None
) -> Iterator[Result]:
    """Yield the results of tasks that start as `futures` is iterated, with few of them pending."""
    pending: deque[Future[Result]] = deque()

    def oldest() -> Result:
        with pool.waiting() if pool else contextlib.nullcontext():
            return pending.popleft().result()

    for future in futures:
        pending.append(future)
        while pending and (pending[0].done() or len(pending) >= most_pending):
            yield oldest()
    while pending:
        yield oldest()


class _SharedMap(Generic[Item, Result]):
    """The items of one `map`, which its caller and its helpers take until none is left."""

    def __init__(self, pool: Pool, function: Callable[[Item], Result], items: list[Item]) -> None:
        self._pool = pool
        self._function = function
        self._waiting = deque(enumerate(items))
        self._results: dict[int, Result] = {}
        self._helpers: list[Future[None]] = []
        self._lock = threading.Lock()

    def run(self) -> list[Result]:
        """Work as the caller, who looks for free cores before each item."""
        try:
            while task := self._take():
                self._recruit()
                self._do(*task)
        except Exception:
            self._wait_for_helpers()  # The caller may close what they are reading.
            raise
        for helper in self._wait_for_helpers():
            helper.result()
        return [self._results[number] for number in range(len(self._results))]

    def __call__(self) -> None:
        """Work as a helper, until the core is needed for a task."""
        while self._pool.free_cores >= 0 and (task := self._take()):
            self._do(*task)

    def _recruit(self) -> None:
        for _ in range(len(self._waiting)):
            # A cancelled call stays in the pool's own queue, where it must not keep arrays alive.
            helper = self._pool.recruit(weakref.proxy(self))
            if helper is None:
                return
            self._helpers.append(helper)

    def _wait_for_helpers(self) -> list[Future[None]]:
        """Cancel those that have not started, and return the others once they have ended."""
        started = [helper for helper in self._helpers if not helper.cancel()]
        if started:
            with self._pool.waiting():
                wait(started)
        return started

    def _take(self) -> tuple[int, Item] | None:
        with self._lock:
            return self._waiting.popleft() if self._waiting else None

    def _do(self, number: int, item: Item) -> None:
        try:
            self._results[number] = self._function(item)
        except BaseException:
            with self._lock:
                self._waiting.clear()
            raise


@dataclass
class _Launcher(Generic[Item, Result]):
    """Starts tasks in the pool, or runs them at once while they are too brief to gain from it."""

    workers: Workers
    function: Callable[[Item, Workers], Result]
    weight: float
    recent_seconds: deque[float] = field(default_factory=lambda: deque(maxlen=RECENT_TASKS))

    def __call__(self, item: Item) -> Future[Result]:
        pool = self.workers.pool
        if pool and self.workers.count > 1 and not self._are_tasks_brief():
            return pool.submit(functools.partial(self._run, item))
        finished: Future[Result] = Future()
        finished.set_result(self._run(item))
        return finished

    def _are_tasks_brief(self) -> bool:
        """Go by the mean: one long task among brief ones is still worth a thread."""
        recent = self.recent_seconds.copy()
        return len(recent) == RECENT_TASKS and sum(recent) < RECENT_TASKS * BRIEF_TASK

    def _run(self, item: Item) -> Result:
        workers = self.workers.part(self.weight)
        began = time.thread_time()
        result = self.function(item, workers)
        self.recent_seconds.append(time.thread_time() - began)
        workers.progress.advance(1)
        return result
