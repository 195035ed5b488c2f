"""Share out files, or one file's tiles, over a Dask cluster that has a common file system.

Tasks carry paths and settings, and return counts or tile borders. Pixels go from disk to worker to
disk, and every task can safely run twice, so a lost worker costs only time.
"""

import contextlib
import functools
import logging
import os
import signal
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from meanshift_cli.errors import MeanshiftError, UsageError, explain
from meanshift_cli.imaging.box import Box
from meanshift_cli.imaging.raster import Pixels, Raster
from meanshift_cli.jit.workers import SERIAL, TASKS_PER_THREAD, Workers, in_order

Item = TypeVar("Item")
Result = TypeVar("Result")
Opener = Callable[[], contextlib.AbstractContextManager[dict[int, Raster]]]

CONNECT_SECONDS = 10
FIRST_WORKER_SECONDS = 300
MIN_THREADS = 4  # Work is sent ahead for at least so many, since more workers may yet join.


@contextlib.contextmanager
def connect(address: str, local_workers: int) -> Iterator[Any]:
    """Yield a client of the scheduler at `address`, or of a cluster on loopback for "local"."""
    try:
        from distributed import Client
    except ImportError:
        raise UsageError("--scheduler needs Dask: install the dask extra") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    with contextlib.ExitStack() as stack:
        with explain(f"cannot reach the Dask scheduler {address}"):
            target: Any = address
            if address == "local":
                target = stack.enter_context(_local_cluster(local_workers))
            client = stack.enter_context(Client(target, timeout=CONNECT_SECONDS))
        with explain(f"no worker joined {address}"):
            client.wait_for_workers(1, timeout=FIRST_WORKER_SECONDS)
        yield client


def _local_cluster(workers: int) -> Any:
    """Start workers that are deaf to Ctrl-C, or each would print a traceback. We stop them."""
    from distributed import LocalCluster

    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # Child processes inherit this.
    try:
        return LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        )
    finally:
        signal.signal(signal.SIGINT, handler)


@dataclass(frozen=True)
class ClusterWorkers(Workers):
    """Workers that `stream` on a cluster. `map` stays on this machine's threads."""

    client: Any = None

    def stream(
        self, function: Callable[[Item, Workers], Result], items: Iterable[Item], weight: float = 1
    ) -> Iterator[Result]:
        """Run each item as a task. `function` must be picklable, and paths absolute."""
        task = functools.partial(_run_task, os.getcwd(), function)
        futures = (self.client.submit(task, item, pure=False) for item in items)
        threads = max(sum(self.client.nthreads().values()), MIN_THREADS)
        with explain("the cluster could not finish the work"):
            for result in in_order(futures, TASKS_PER_THREAD * threads):
                self.progress.advance(weight)
                yield result


def _run_task(folder: str, function: Callable[[Item, Workers], Result], item: Item) -> Result:
    if not os.path.isdir(folder):
        raise MeanshiftError(f"a worker cannot see {folder}: the file system must be shared")
    return function(item, SERIAL)


def map_from_task(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """From inside a task, run `function` of each item as tasks of their own."""
    from distributed import worker_client

    with worker_client() as client:
        return list(client.gather(client.map(function, list(items), pure=False)))


class RemotePage(Raster):
    """A page that is pickled as the way to open it, so that each worker reads its own tiles."""

    def __init__(self, page: Raster, opener: Opener, number: int) -> None:
        self.shape, self.bands, self.dtype = page.shape, page.bands, page.dtype
        self.color, self.lossy = page.color, page.lossy
        self.position, self.nodata = page.position, page.nodata
        self._token = os.urandom(8).hex()  # Tells the copies of this page from those of any other.
        self._open = functools.partial(_OpenPage.of, self._token, opener, number)
        self._opened: _OpenPage | None = _OpenPage(self._token, None, page)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_opened": None}

    def read(self, box: Box) -> Pixels:
        """Read a window. A worker keeps the last page open, for the sake of its other tiles."""
        if self._opened is None:
            from distributed import get_worker

            worker = get_worker()
            latest = getattr(worker, "meanshift_page", None)
            is_this_page = latest is not None and latest.token == self._token
            self._opened = worker.meanshift_page = latest if is_this_page else self._open()
        assert self._opened is not None
        return self._opened.page.read(box)


@dataclass(frozen=True)
class _OpenPage:
    token: str
    context: object  # The file closes when nothing holds this any more.
    page: Raster

    @staticmethod
    def of(token: str, opener: Opener, number: int) -> "_OpenPage":
        context = opener()
        return _OpenPage(token, context, context.__enter__()[number])
