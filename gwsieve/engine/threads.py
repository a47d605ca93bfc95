"""Running tasks on this machine's threads."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import dask.threaded

from gwsieve.engine.backend import Function, perform

_TASKS_PER_THREAD = 4  # In a round over kept values: enough that the threads finish together.


class Threads:
    """The `Backend` for Dask's threaded scheduler, whose `get` blocks: a spare thread waits."""

    items_per_task = 1

    def __init__(self, n_threads: int) -> None:
        self._n_threads = n_threads
        self._pool = ThreadPoolExecutor(n_threads, "gwsieve")
        self._waiters = ThreadPoolExecutor(2 * n_threads, "gwsieve-wait")
        self._closed = False

    def threads(self) -> int:
        return self._n_threads

    def share(self, state: object) -> AbstractContextManager[Any]:
        return nullcontext(state)

    def submit(self, function: Function, shared: Sequence[Any], item: Any) -> Future:
        return self._waiters.submit(self._get, function, *shared, item)

    keep = submit

    def together(self, kept: Sequence[Future]) -> list[tuple[Sequence[Future], int]]:
        return [(kept, _TASKS_PER_THREAD * self._n_threads)]

    def submit_beside(
        self, function: Function, shared: Sequence[Any], kept: Sequence[Future]
    ) -> Future:
        return self._waiters.submit(lambda: self._get(function, *shared, *map(Future.result, kept)))

    def result(self, future: Future) -> Any:
        return future.result()

    def close(self) -> None:
        """Start no more tasks. One that is running cannot be stopped, and is not waited for."""
        self._closed = True
        self._waiters.shutdown(wait=False, cancel_futures=True)
        self._pool.shutdown(wait=False)

    def _get(self, *call: Any) -> Any:
        graph = {"task": (partial(self._run, *call),)}
        return dask.threaded.get(graph, "task", pool=self._pool, callbacks=())

    def _run(self, *call: Any) -> Any:
        return None if self._closed else perform(*call)
