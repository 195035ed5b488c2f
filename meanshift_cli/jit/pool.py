"""Threads, of which about as many work at once as there are cores to use."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")

HELPERS_PER_CORE = 4  # A helper that waits for others keeps its thread, but lends its core.


class Pool:
    """Keeps count of the cores that no thread is working on.

    A thread too many would evict the others' data from the cache, and one too few would leave a
    core idle at the end of each job. The thread that makes the pool has the first core.
    """

    def __init__(self, cores: int) -> None:
        self._free = cores - 1
        self._lock = threading.Lock()
        self._tasks = ThreadPoolExecutor(cores)
        self._helpers = ThreadPoolExecutor(HELPERS_PER_CORE * cores)

    @property
    def free_cores(self) -> int:
        """How many there are now. Negative if tasks have started on cores that helpers use."""
        return self._free

    def submit(self, task: Callable[[], Result]) -> Future[Result]:
        """Start a task as soon as there are fewer of them than cores."""

        def on_a_core() -> Result:
            with self._adding(-1):
                return task()

        return self._tasks.submit(on_a_core)

    def recruit(self, helper: Callable[[], None]) -> Future[None] | None:
        """Start a helper on a free core, if there is one."""
        with self._lock:
            if self._free < 1:
                return None
            self._free -= 1
        future = self._helpers.submit(helper)
        future.add_done_callback(lambda _: self._add(1))  # Also if it is cancelled.
        return future

    def waiting(self) -> contextlib.AbstractContextManager[None]:
        """Lend this thread's core to others for a block."""
        return self._adding(1)

    def close(self) -> None:
        """Drop the work that has not started. Each thread ends when it has finished its own."""
        self._tasks.shutdown(wait=False, cancel_futures=True)
        self._helpers.shutdown(wait=False, cancel_futures=True)

    def _add(self, cores: int) -> None:
        with self._lock:
            self._free += cores

    @contextlib.contextmanager
    def _adding(self, cores: int) -> Iterator[None]:
        self._add(cores)
        try:
            yield
        finally:
            self._add(-cores)
