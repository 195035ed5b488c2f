"""The one thread pool, which shares out files, tiles and bands of rows alike.

Whatever can work in parallel takes a `Workers`. Work is cut by the size of the data and never by
the number of threads, so that results do not depend on that number.
"""

import contextlib
import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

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
    pool : ThreadPoolExecutor, optional
        Without one, all work is done on the calling thread.
    count : int
        The number of threads in the pool.
    progress : Progress
    """

    pool: ThreadPoolExecutor | None = None
    count: int = 1
    progress: Progress = field(default_factory=Progress)

    def __reduce__(self) -> tuple[Any, ...]:
        """Threads cannot be sent to another process, so there the work is serial."""
        return Workers, ()

    def part(self, weight: float) -> "Workers":
        """Return the same threads, for a piece of work that is worth `weight` of the progress."""
        return replace(self, progress=Share(self.progress, weight))

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Return `function` of each item, in order, working on this thread and on any idle ones.

        Calls may nest. The first exception stops the rest and is raised here.
        """
        todo = list(items)
        helpers = min(self.count, len(todo)) - 1
        if self.pool is None or helpers < 1:
            return [function(item) for item in todo]

        queue = _WorkQueue(function, todo)
        # A cancelled call stays in the pool's own queue, where it must not keep arrays alive.
        futures = [self.pool.submit(weakref.proxy(queue)) for _ in range(helpers)]
        try:
            queue()
        except Exception:
            wait(_started(futures))  # The caller may close what the helpers are reading.
            raise
        for future in _started(futures):
            future.result()
        return [queue.results[number] for number in range(len(todo))]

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
        return in_order(map(launch, items), TASKS_PER_THREAD * self.count)


SERIAL = Workers()


@contextlib.contextmanager
def thread_pool(threads: int | None, progress: Progress = SERIAL.progress) -> Iterator[Workers]:
    """Start `threads` workers, or one for each core. They end with this block."""
    check_range("threads", threads, 1, MAX_THREADS, whole=True)
    count = threads or available_cores()
    pool = ThreadPoolExecutor(count)
    try:
        yield Workers(pool, count, progress)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def available_cores() -> int:
    """Count the cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def spans(length: int, size: int) -> list[slice]:
    """Cut `range(length)` into pieces of `size`."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def in_order(futures: Iterable[Future[Result]], most_pending: int) -> Iterator[Result]:
    """Yield the results of tasks that start as `futures` is iterated, with few of them pending."""
    pending: deque[Future[Result]] = deque()
    for future in futures:
        pending.append(future)
        while pending and (pending[0].done() or len(pending) >= most_pending):
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def _started(futures: list[Future[None]]) -> list[Future[None]]:
    """Cancel the calls that no thread has taken up, and return the others."""
    return [future for future in futures if not future.cancel()]


class _WorkQueue(Generic[Item, Result]):
    """The items of one `map`. Each thread that calls it takes items until none is left."""

    def __init__(self, function: Callable[[Item], Result], items: list[Item]) -> None:
        self.results: dict[int, Result] = {}
        self._function = function
        self._waiting = deque(enumerate(items))
        self._lock = threading.Lock()

    def __call__(self) -> None:
        try:
            while task := self._take():
                number, item = task
                self.results[number] = self._function(item)
        except BaseException:
            with self._lock:
                self._waiting.clear()
            raise

    def _take(self) -> tuple[int, Item] | None:
        with self._lock:
            return self._waiting.popleft() if self._waiting else None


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
            return pool.submit(self._run, item)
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
