"""Running tasks on Dask, with a bounded number in flight. One loop serves threads and clusters."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import batched
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from dask.system import CPU_COUNT

from gwsieve.blas import limit_blas
from gwsieve.engine.backend import POLL_SECONDS, Backend, Function
from gwsieve.engine.threads import Threads
from gwsieve.errors import InputError
from gwsieve.settings import Settings

logger = logging.getLogger(__name__)

# Per thread: one task running and two ready, so that none idles while a result is saved.
TASKS_PER_THREAD = 3
TASK_SECONDS = 1.5  # A task of several items hands back the rest once it has run this long.


class Workers:
    """Threads or a cluster, ready for tasks. Get them from `open_workers`.

    Every function that they run gets the shared states as its first arguments.
    """

    def __init__(self, backend: Backend, shared: tuple[Any, ...] = ()) -> None:
        self._backend, self._shared = backend, shared

    @contextmanager
    def sharing(self, state: object) -> Iterator[Workers]:
        """The same workers with one more state, which each is sent once. Leave it unchanged."""
        with self._backend.share(state) as handle:
            yield Workers(self._backend, (*self._shared, handle))

    def map(self, function: Function, items: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        """Yield ``(index, function(*states, items[index]))`` for every item, as each finishes."""
        task = partial(_while_time_lasts, function)

        def submit(indices: list[int]) -> Any:
            return self._backend.submit(task, self._shared, [items[index] for index in indices])

        return _as_finished(self._backend, submit, len(items), self._backend.items_per_task)

    @contextmanager
    def keeping(self, load: Function, items: Sequence[Any]) -> Iterator[Kept]:
        """Have ``load(*states, item)`` of every item stay in the workers' memory."""
        futures = [self._backend.keep(load, self._shared, item) for item in items]
        try:
            yield Kept(self._backend, futures)
        finally:
            while futures:
                futures.pop().cancel()


class Kept:
    """Values that stay with the workers for many rounds. What a worker takes along is reloaded."""

    def __init__(self, backend: Backend, futures: Sequence[Any]) -> None:
        self._backend, self._futures = backend, futures

    def map(self, function: Function, *arguments: Any) -> Iterator[Any]:
        """Yield ``function(values, *arguments)`` for groups of the kept values, in any order.

        Each value is in one group, and must not be changed. `arguments` go to each worker once.
        """
        task = partial(_with_arguments, function)
        groups: list[Sequence[Any]] = []
        for futures, n_tasks in self._backend.together(self._futures):
            groups += batched(futures, math.ceil(len(futures) / n_tasks), strict=False)
        with self._backend.share(arguments) as handle:

            def submit(indices: list[int]) -> Any:
                return self._backend.submit_beside(task, [handle], groups[indices[0]])

            for _, result in _as_finished(self._backend, submit, len(groups), 1):
                yield result


def _as_finished(
    backend: Backend, submit: Callable[[list[int]], Any], n_items: int, most_per_task: int
) -> Iterator[tuple[int, Any]]:
    """Yield each item's index and result. A task gives a list: the results of its first items."""
    waiting = deque(range(n_items))
    in_flight: dict[Any, list[int]] = {}
    finished: SimpleQueue[Any] = SimpleQueue()
    while in_flight or waiting:
        window = TASKS_PER_THREAD * max(backend.threads(), 1) + 1
        while waiting and len(in_flight) < window:
            # Tasks shrink towards the end, so that the threads finish together.
            size = min(len(waiting) // window or 1, most_per_task)
            indices = [waiting.popleft() for _ in range(size)]
            future = submit(indices)
            in_flight[future] = indices
            future.add_done_callback(finished.put)
        try:
            future = finished.get(timeout=POLL_SECONDS)
        except Empty:
            continue
        indices, results = in_flight.pop(future), backend.result(future)
        waiting.extendleft(reversed(indices[len(results) :]))
        yield from zip(indices, results, strict=False)


def _while_time_lasts(function: Function, *arguments: Any) -> list[Any]:
    """The first items' results. Stopping early bounds their memory, and what a death can lose."""
    *states, items = arguments
    deadline, results = time.monotonic() + TASK_SECONDS, []
    for item in items:
        results.append(function(*states, item))
        if time.monotonic() > deadline:
            break
    return results


def _with_arguments(function: Function, arguments: tuple[Any, ...], *values: Any) -> list[Any]:
    return [function(values, *arguments)]


@contextmanager
def open_workers(settings: Settings, client: Any, paths: Sequence[Path]) -> Iterator[Workers]:
    """Start or join what `settings` or the Dask `client` name; by default, threads.

    Every worker must see the files `paths`. A `client` is left open.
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

        with open_cluster(settings, client, paths) as backend:
            yield Workers(backend)
    else:
        threads = Threads(settings.threads or CPU_COUNT)
        logger.debug("Running on %d threads.", threads.threads())
        with limit_blas(), closing(threads):
            yield Workers(threads)
