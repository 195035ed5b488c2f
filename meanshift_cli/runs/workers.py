"""Start what does the work of a run: threads, or a Dask cluster."""

import contextlib
from collections.abc import Iterator

from meanshift_cli.jit.progress import Progress
from meanshift_cli.jit.workers import Workers, thread_pool
from meanshift_cli.params.run import Run


@contextlib.contextmanager
def start_workers(run: Run, progress: Progress) -> Iterator[Workers]:
    """Yield the workers that `run` asks for. They end with this block."""
    with thread_pool(run.threads, progress) as threads:
        if not run.scheduler:
            yield threads
            return
        from meanshift_cli.runs.dask import ClusterWorkers, connect

        with connect(run.scheduler, threads.count) as client:
            yield ClusterWorkers(threads.pool, threads.count, progress, client)
