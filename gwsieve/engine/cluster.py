"""Running tasks on a Dask cluster whose workers may come and go."""

import logging
import pkgutil
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import cloudpickle
from distributed import Client, Future, KilledWorker, WorkerPlugin

from gwsieve import __version__
from gwsieve.engine.backend import POLL_SECONDS, Function
from gwsieve.engine.identity import describe_file
from gwsieve.engine.launch import connect
from gwsieve.engine.remote import (
    Janitor,
    RunSetup,
    SharedState,
    load_and_hold,
    require_files,
    require_version,
    run_task,
)
from gwsieve.errors import InputError, RunError
from gwsieve.settings import Settings

logger = logging.getLogger(__name__)

REMIND_SECONDS = 300
RESUBMIT_SECONDS = 20
CONTINUE = "run the same command again to continue; finished blocks are kept."


class Cluster:
    """The `Backend` for a Dask client. A thread watches the workers and replaces ended jobs."""

    items_per_task = 16  # A task costs the scheduler, the client and the worker milliseconds.

    def __init__(self, client: Client, submit_jobs: Callable[[], None] | None) -> None:
        self._client, self._submit_jobs = client, submit_jobs
        self._address = client.scheduler.address
        self._run = f"gwsieve-{uuid.uuid4().hex[:12]}"
        self._numbers = count()
        self._threads: dict[str, int] = {}  # By worker.
        self._unfinished: set[Future] = set()
        self._installed = False
        self._closed = threading.Event()

    def start(self, paths: Sequence[Path]) -> None:
        """Wait for a worker, and check those that are there."""
        files = [describe_file(path) for path in paths]
        with self._talking():
            self._check_scheduler()
            if self._submit_jobs:
                self._submit_jobs()
            threading.Thread(target=self._watch, name="gwsieve-watch", daemon=True).start()
            while not self.threads():
                time.sleep(0.02)
            versions = self._on_workers(pkgutil.resolve_name, "gwsieve:__version__")
            for worker, version in versions.items():
                require_version(f"The worker {worker}", version, __version__)
            for failure in filter(None, self._on_workers(require_files, files).values()):
                raise failure
            self._install(Janitor(self._run, self._client.id), self._run)
            self._installed = True
            self._install(RunSetup(__version__, files), self._run)

    def threads(self) -> int:
        if self._client.status != "running":
            raise self._lost()
        return sum(self._threads.values())

    @contextmanager
    def share(self, state: object) -> Iterator[str]:
        name, plugin = f"{self._run}-{next(self._numbers)}", SharedState(state)
        try:
            with self._talking():
                self._install(plugin, name)
            del plugin
            yield name
        finally:
            if self._client.status == "running":
                with suppress(OSError, ValueError):
                    self._client.unregister_worker_plugin(name)

    def submit(self, function: Function, shared: Sequence[str], item: Any) -> Future:
        self._unfinished.add(future := self._submit(run_task, (function, shared, item)))
        return future

    def keep(self, function: Function, shared: Sequence[str], item: Any) -> Future:
        return self._submit(load_and_hold, (function, shared, item))

    def together(self, kept: Sequence[Future]) -> list[tuple[Sequence[Future], int]]:
        """A task for each of a worker's threads. Values that are not yet loaded go alone."""
        with self._talking():
            holders = self._client.who_has(list(kept))
        by_worker = defaultdict(list)
        for index, future in enumerate(kept):
            by_worker[min(holders.get(future.key) or [f"unloaded {index}"])].append(future)
        return [(own, self._threads.get(worker, 1)) for worker, own in by_worker.items()]

    def submit_beside(
        self, function: Function, shared: Sequence[str], kept: Sequence[Future]
    ) -> Future:
        self._unfinished.add(future := self._submit(run_task, (function, shared), *kept))
        return future

    def result(self, future: Future) -> Any:
        try:
            with self._talking(future):
                return future.result()
        except KilledWorker as error:
            raise RunError(
                f"{error.allowed_failures + 1} workers died on the same block, the last of them"
                f" {error.last_worker.address}. The usual cause is too little memory: give each"
                f" worker more, or fewer threads. Then {CONTINUE}"
            ) from error
        finally:
            self._unfinished.remove(future)
            future.release()

    def close(self) -> None:
        """Leave nothing of this run on a cluster that outlives it."""
        self._closed.set()
        if self._installed and self._client.status == "running":
            with suppress(OSError, ValueError):
                self._client.cancel(list(self._unfinished))
                self._client.unregister_scheduler_plugin(self._run)
                self._client.unregister_worker_plugin(self._run)

    def _submit(self, entry: Function, call: tuple, *kept: Future) -> Future:
        # Dask judges tasks by their key's first part. Those beside kept values must not be taken
        # for tasks that can run anywhere.
        key = f"{self._run}-{entry.__name__}-{bool(kept)}", next(self._numbers)
        pickled = cloudpickle.dumps(call)
        with self._talking():
            return self._client.submit(entry, self._run, pickled, *kept, key=key)

    def _check_scheduler(self) -> None:
        try:
            version = self._client.run_on_scheduler(pkgutil.resolve_name, "gwsieve:__version__")
        except ImportError as error:
            version = error
        require_version(f"The scheduler {self._address}", version, __version__)
        if self._client.run_on_scheduler(_has_dashboard):
            logger.info("Dask dashboard: %s", self._client.dashboard_link)

    def _on_workers(self, function: Callable[[Any], Any], argument: Any) -> dict[str, Any]:
        """What `function` returns or raises on each worker, but for those that have just left."""
        answers = self._insisting(lambda: self._client.run(function, argument, on_error="return"))
        return {key: answer for key, answer in answers.items() if not isinstance(answer, OSError)}

    def _install(self, plugin: WorkerPlugin | Janitor, name: str) -> None:
        self._insisting(lambda: self._client.register_plugin(plugin, name=name))

    def _insisting[T](self, call: Callable[[], T], attempts: int = 5) -> T:
        """A worker that leaves just now fails a call for all, and a TLS connection may drop."""
        try:
            return call()
        except OSError:
            if attempts == 1 or self._client.status != "running":
                raise
            return self._insisting(call, attempts - 1)

    def _watch(self) -> None:
        n_workers, reminded, resubmitted = 0, -float("inf"), time.monotonic()
        while not self._closed.is_set() and self._client.status == "running":
            try:
                threads = self._client.nthreads()
            except Exception:  # The run's own thread reports a lost scheduler.
                logger.debug("Cannot ask the scheduler for its workers.", exc_info=True)
            else:
                now = time.monotonic()
                self._threads = threads
                if threads and len(threads) != n_workers:
                    level = logging.DEBUG if n_workers else logging.INFO
                    logger.log(
                        level, "Workers: %d, with %d threads.", len(threads), sum(threads.values())
                    )
                if not threads and (n_workers or now > reminded + REMIND_SECONDS):
                    self._report_waiting()
                    reminded = now
                n_workers = len(threads)
                if self._submit_jobs and now > resubmitted + RESUBMIT_SECONDS:
                    self._resubmit(self._submit_jobs)
                    resubmitted = now
            self._closed.wait(POLL_SECONDS)

    def _report_waiting(self) -> None:
        state = "All workers have left" if self._installed else "No worker has arrived yet"
        advice = f"Start some with: dask worker {self._address}"
        if self._submit_jobs:
            advice = "If the jobs are no longer in the queue, read their logs."
        logger.info("%s; waiting. %s", state, advice)

    def _resubmit(self, submit_jobs: Callable[[], None]) -> None:
        try:
            submit_jobs()
        except RunError as error:  # The workers that are left carry on, and it is tried again.
            logger.debug("%s", error)

    @contextmanager
    def _talking(self, future: Future | None = None) -> Iterator[None]:
        """Report a broken connection as such, but let through what the task `future` raised."""
        try:
            yield
        except (Exception, CancelledError) as error:
            broken = isinstance(error, OSError | CancelledError) or self._client.status != "running"
            if not broken or isinstance(error, RunError) or (future and future.status == "error"):
                raise
            raise self._lost() from error

    def _lost(self) -> RunError:
        return RunError(
            f"Lost the Dask scheduler at {self._address}. Once it is running again, {CONTINUE}"
        )


def _has_dashboard(dask_scheduler: Any) -> bool:
    """The dashboard is the one application that a scheduler adds to its web server."""
    return bool(dask_scheduler.http_application.applications)


@contextmanager
def open_cluster(settings: Settings, client: Any, paths: Sequence[Path]) -> Iterator[Cluster]:
    """Use `client`, or else the cluster that `settings` name. What is started here is stopped."""
    if client is not None and not (isinstance(client, Client) and client.status == "running"):
        raise InputError(f"client must be an open dask.distributed.Client, not {client!r}.")
    with ExitStack() as stack:
        cluster = Cluster(*((client, None) if client else stack.enter_context(connect(settings))))
        stack.callback(cluster.close)
        cluster.start(paths)
        yield cluster
