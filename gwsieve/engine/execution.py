"""Running tasks on Dask, with a bounded number in flight. One loop serves threads and clusters."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager
from functools import cache, partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, Protocol

import dask.threaded
from dask.system import CPU_COUNT
from threadpoolctl import ThreadpoolController

from gwsieve.errors import InputError
from gwsieve.settings import Settings

logger = logging.getLogger(__name__)

Function = Callable[[Any, Any], Any]

# Per thread: one task running and two ready, so that none idles while a result is saved.
TASKS_PER_THREAD = 3
POLL_SECONDS = 0.5
TASK_SECONDS = 1.5  # A task of several items hands back the rest once it has run this long.


class Backend(Protocol):
    """Where tasks run. `items_per_task` is above 1 where a task itself is costly."""

    items_per_task: int

    def threads(self) -> int:
        """How many tasks can run at once, just now."""

    def submit(self, function: Function, item: Any) -> Any:
        """Start ``function(shared, item)`` and return its future."""

    def result(self, future: Any) -> Any:
        """What a finished task returned. Raises what it raised."""


class Workers:
    """Threads or a cluster, ready for tasks. Get them from `open_workers`."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def map(self, function: Function, items: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        """Yield ``(index, function(shared, items[index]))`` for every item, as each finishes."""
        waiting = deque(range(len(items)))
        in_flight: dict[Any, list[int]] = {}
        finished: SimpleQueue[Any] = SimpleQueue()
        task = partial(_while_time_lasts, function)
        while in_flight or waiting:
            window = TASKS_PER_THREAD * max(self._backend.threads(), 1) + 1
            while waiting and len(in_flight) < window:
                # Tasks shrink towards the end, so that the threads finish together.
                size = min(len(waiting) // window or 1, self._backend.items_per_task)
                indices = [waiting.popleft() for _ in range(size)]
                future = self._backend.submit(task, [items[index] for index in indices])
                in_flight[future] = indices
                future.add_done_callback(finished.put)
            try:
                future = finished.get(timeout=POLL_SECONDS)
            except Empty:
                continue
            indices, results = in_flight.pop(future), self._backend.result(future)
            waiting.extendleft(reversed(indices[len(results) :]))
            yield from zip(indices, results, strict=False)


def _while_time_lasts(function: Function, shared: object, items: Sequence[Any]) -> list[Any]:
    """The first items' results. Stopping early bounds their memory, and what a death can lose."""
    deadline, results = time.monotonic() + TASK_SECONDS, []
    for item in items:
        results.append(function(shared, item))
        if time.monotonic() > deadline:
            break
    return results


class _Threads:
    """Dask's threaded scheduler. Its `get` blocks, so a spare thread waits for each task."""

    items_per_task = 1

    def __init__(self, n_threads: int, shared: object) -> None:
        self._n_threads, self._shared = n_threads, shared
        self._pool = ThreadPoolExecutor(n_threads, "gwsieve")
        self._waiters = ThreadPoolExecutor(2 * n_threads, "gwsieve-wait")
        self._closed = False

    def threads(self) -> int:
        return self._n_threads

    def submit(self, function: Function, item: Any) -> Any:
        graph = {"task": (partial(self._run, function, item),)}
        return self._waiters.submit(dask.threaded.get, graph, "task", pool=self._pool, callbacks=())

    def result(self, future: Any) -> Any:
        return future.result()

    def close(self) -> None:
        """Start no more tasks. One that is running cannot be stopped, and is not waited for."""
        self._closed = True
        self._waiters.shutdown(wait=False, cancel_futures=True)
        self._pool.shutdown(wait=False)

    def _run(self, function: Function, item: Any) -> Any:
        return None if self._closed else perform(function, self._shared, item)


def limit_blas() -> AbstractContextManager:
    """Give BLAS one thread per task: more would fight over the cores and change the rounding."""
    return _blas_libraries().limit(limits=1, user_api="blas")


def perform(function: Function, shared: object, item: Any) -> Any:
    """One task, on a thread or a worker. Some BLAS builds heed only a thread's own limit."""
    with limit_blas():
        return function(shared, item)


@cache
def _blas_libraries() -> ThreadpoolController:
    import scipy.special  # noqa: F401 (it loads NumPy's BLAS and SciPy's own)

    return ThreadpoolController()


@contextmanager
def open_workers(
    settings: Settings, client: Any, paths: Sequence[Path], shared: object
) -> Iterator[Workers]:
    """Start or join what `settings` or the Dask `client` name; by default, threads.

    Every worker must see the files `paths`, and gets `shared` once. A `client` is left open.
    """
    places = {
        "--scheduler": settings.scheduler,
        "--scheduler-file": settings.scheduler_file,
        "--cluster": settings.cluster,
        "client=": client,
    }
    given = [name for name, place in places.items() if place is not None]
    if len(given) > 1:
        raise InputError(f"{' and '.join(given)} each say where to run. Give only one of them.")
    if settings.workers and not settings.cluster:
        raise InputError("--workers needs --cluster. For the cores of this machine, use --threads.")
    if given:
        from gwsieve.engine.cluster import open_cluster

        with open_cluster(settings, client, paths, shared) as backend:
            yield Workers(backend)
    else:
        threads = _Threads(settings.threads or CPU_COUNT, shared)
        logger.debug("Running on %d threads.", threads.threads())
        with limit_blas(), closing(threads):
            yield Workers(threads)
