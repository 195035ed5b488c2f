"""Share out files, or one file's tiles, over a Dask cluster that has a common file system.

Tasks carry paths and settings, and return counts or tile borders. Pixels go from disk to worker to
disk, and every task can safely run twice, so a lost worker costs only time.
"""

import contextlib
import contextvars
import functools
import logging
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from meanshift_cli.core.parallel import available_cores
from meanshift_cli.errors import MeanshiftError, UsageError, explain
from meanshift_cli.raster import Box, Pixels, Raster

T = TypeVar("T")
R = TypeVar("R")
Opener = Callable[[], contextlib.AbstractContextManager[dict[int, Raster]]]

_client: contextvars.ContextVar[Any] = contextvars.ContextVar("client")
_opening = threading.Lock()
_latest: dict[str, tuple[contextlib.AbstractContextManager[Any], Raster]] = {}


@contextlib.contextmanager
def connect(address: str, threads: int | None) -> Iterator[None]:
    """Connect to the scheduler at `address`, or start a cluster on loopback for "local"."""
    try:
        from distributed import Client, LocalCluster
    except ImportError:
        raise UsageError("--scheduler needs Dask: install the dask extra") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    with contextlib.ExitStack() as stack:
        with explain(f"cannot reach the Dask scheduler {address}"):
            target: Any = address
            if address == "local":
                local = LocalCluster(
                    n_workers=threads or available_cores(),
                    threads_per_worker=1,
                    host="127.0.0.1",
                    dashboard_address=None,
                    memory_limit=0,
                    silence_logs=logging.CRITICAL,
                )
                target = stack.enter_context(local)
            client = stack.enter_context(Client(target, timeout=10))
        with explain(f"no worker joined {address}"):
            client.wait_for_workers(1, timeout=300)
        stack.callback(_client.reset, _client.set(client))
        yield


class Pending:
    """A task on the cluster, whose loss is reported in one line."""

    def __init__(self, future: Any) -> None:
        self.future = future

    def done(self) -> bool:
        return bool(self.future.done())

    def result(self) -> Any:
        with explain("the cluster could not finish the work"):
            return self.future.result()


def launcher(function: Callable[[T], R]) -> tuple[Callable[[T], Pending], int]:
    """Return a way to start `function` on the cluster, and how many tasks keep it busy."""
    client = _client.get()
    task = functools.partial(_run_in, os.getcwd(), function)
    ahead = 8 * max(sum(client.nthreads().values()), 4)
    return lambda item: Pending(client.submit(task, item, pure=False)), ahead


def _run_in(folder: str, function: Callable[[T], R], item: T) -> R:
    if not os.path.isdir(folder):
        raise MeanshiftError(f"a worker cannot see {folder}: the file system must be shared")
    return function(item)


def spread_on_cluster(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """From inside a task, run `function` of each item as tasks of their own."""
    from distributed import worker_client

    with worker_client() as client:
        return list(client.gather(client.map(function, list(items), pure=False)))


class Reopened(Raster):
    """A page that is pickled as the way to open it. A worker keeps the last one open."""

    def __init__(self, page: Raster, opener: Opener, number: int) -> None:
        self.shape, self.bands, self.dtype = page.shape, page.bands, page.dtype
        self.color, self.position, self.nodata = page.color, page.position, page.nodata
        self.lossy = page.lossy
        self.opener, self.number, self.token = opener, number, os.urandom(8).hex()
        self.page: Raster | None = page

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"page": None}

    def read(self, box: Box) -> Pixels:
        with _opening:
            if self.page is None:
                if self.token not in _latest:
                    _latest.clear()
                    self._opened = self.opener()  # Closes when its last user lets go of it.
                    _latest[self.token] = self._opened, self._opened.__enter__()[self.number]
                self._opened, self.page = _latest[self.token]
        return self.page.read(box)
