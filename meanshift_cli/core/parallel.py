"""One thread pool for everything: images, tiles and bands of rows."""

import contextlib
import contextvars
import os
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from meanshift_cli.params import check_range
from meanshift_cli.params.limits import MAX_THREADS

T = TypeVar("T")
R = TypeVar("R")

# The pool, and how many helpers one `spread` may ask of it.
_pool = contextvars.ContextVar[tuple[ThreadPoolExecutor | None, int]]("pool", default=(None, 0))


def available_cores() -> int:
    """Count the cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def thread_count() -> int:
    """Count the threads that `spread` would use here."""
    return _pool.get()[1] + 1


@contextlib.contextmanager
def threads(count: int | None) -> Iterator[None]:
    """Let `spread` use `count` threads. None keeps an enclosing choice, or takes every core."""
    check_range("threads", count, 1, MAX_THREADS, whole=True)
    if count is None and _pool.get()[0]:
        yield
        return
    count = count or available_cores()
    pool = ThreadPoolExecutor(count)
    token = _pool.set((pool, count - 1))
    try:
        yield
    finally:
        _pool.reset(token)
        pool.shutdown(wait=False, cancel_futures=True)


def start(function: Callable[[T], R], item: T) -> Future[R]:
    """Run `function(item)` in the pool, inside `threads`. It may `spread` work of its own."""
    pool, _ = _pool.get()
    assert pool is not None
    return pool.submit(contextvars.copy_context().run, function, item)


def spread(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Return `function` of each item, in order, working on this thread and on any idle ones.

    Calls may nest. The first exception stops the rest and is raised here.
    """
    pool, helpers = _pool.get()
    todo = list(items)
    if pool is None or helpers == 0 or len(todo) < 2:
        return [function(item) for item in todo]
    results: dict[int, R] = {}
    numbers, lock, failed = iter(range(len(todo))), threading.Lock(), threading.Event()

    def work() -> None:
        try:
            while not failed.is_set():
                with lock:
                    number = next(numbers, None)
                if number is None:
                    return
                results[number] = function(todo[number])
        except BaseException:
            failed.set()
            raise

    count = min(helpers, len(todo) - 1)
    # A cancelled call waits in the pool's queue, so it must not keep the caller's arrays alive.
    weakly = weakref.proxy(work)
    futures = [pool.submit(contextvars.copy_context().run, weakly) for _ in range(count)]
    try:
        work()
    finally:
        started = [future for future in futures if not future.cancel()]
    for future in started:
        future.result()
    return [results[number] for number in range(len(todo))]


def spans(length: int, size: int) -> list[slice]:
    """Cut `range(length)` into pieces of `size`, whatever the number of threads."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
