"""The part of a run that lives on a cluster's workers and scheduler."""

import pickle
import socket
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from distributed import SchedulerPlugin, WorkerPlugin, get_worker

import gwsieve
from gwsieve.errors import InputError
from gwsieve.pipeline.execution import limit_blas, perform
from gwsieve.pipeline.identity import Input, describe_file


class SharedState(WorkerPlugin):
    """What all tasks of a run share. Dask hands it to each worker once, whenever that joins."""

    def __init__(self, version: str, files: Sequence[Input], pickled: bytes) -> None:
        self._version, self._files, self._pickled = version, files, pickled

    def setup(self, worker: Any) -> None:
        self._lock = threading.Lock()
        self._limits = ExitStack()
        self._limits.enter_context(limit_blas())

    def teardown(self, worker: Any) -> None:
        self._limits.close()

    def load(self) -> Any:
        """The shared object. A worker that joined late is checked here, before its first task."""
        with self._lock:
            if self._pickled:
                require_version(
                    f"The worker on {socket.gethostname()}", gwsieve.__version__, self._version
                )
                require_files(self._files)
                self._shared, self._pickled = pickle.loads(self._pickled), b""
        return self._shared


class Janitor(SchedulerPlugin):
    """Takes a run's `SharedState` off the cluster if its client is killed."""

    def __init__(self, run: str, client: str) -> None:
        self._run, self._client = run, client

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self._client:
            scheduler.remove_plugin(self._run)
            if self._run in scheduler.worker_plugins:
                scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, self._run)


def run_task(run: str, call: bytes) -> Any:
    """`call` stays pickled on its way, so the scheduler neither imports nor inspects it."""
    state: Any = get_worker().plugins[run]
    shared = state.load()
    function, item = pickle.loads(call)
    return perform(function, shared, item)


def require_version(who: str, found: object, wanted: str) -> None:
    if found != wanted:
        has = (
            f"has gwsieve {found}" if isinstance(found, str) else f"cannot import gwsieve ({found})"
        )
        raise InputError(
            f"{who} {has}, but this run needs gwsieve {wanted}. Start the cluster from the same"
            " Python environment as this command."
        )


def require_files(files: Sequence[Input]) -> None:
    for file in files:
        try:
            if describe_file(Path(file.path)).content == file.content:
                continue
            problem = "sees other content in"
        except InputError:
            problem = "cannot read"
        raise InputError(
            f"The worker on {socket.gethostname()} {problem} {file.path}. Workers read the"
            " genotypes themselves: put them on a file system that every node mounts at this path."
        )
