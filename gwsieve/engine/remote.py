"""The part of a run that lives on a cluster's workers and scheduler."""

import ctypes
import os
import pickle
import platform
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import cloudpickle
from distributed import SchedulerPlugin, WorkerPlugin, get_worker

import gwsieve
from gwsieve.blas import limit_blas
from gwsieve.engine.backend import perform
from gwsieve.engine.identity import Input, describe_file
from gwsieve.errors import InputError

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # From glibc's malloc.h.


class RunSetup(WorkerPlugin):
    """Readies each worker for a run, whenever that joins."""

    def __init__(self, version: str, files: Sequence[Input]) -> None:
        self._version, self._files, self._checked = version, files, False

    def setup(self, worker: Any) -> None:
        self._tuning = ExitStack()
        self._tuning.enter_context(limit_blas())
        self._tuning.enter_context(_reusing_memory())

    def teardown(self, worker: Any) -> None:
        self._tuning.close()

    def check(self) -> None:
        """A worker that joined late is checked here, before its first task."""
        if not self._checked:
            who = f"The worker on {socket.gethostname()}"
            require_version(who, gwsieve.__version__, self._version)
            require_files(self._files)
            self._checked = True


class SharedState(WorkerPlugin):
    """What many tasks share. Dask hands it to each worker once, whenever that joins."""

    def __init__(self, state: object) -> None:
        self._pickled = cloudpickle.dumps(state)

    def setup(self, worker: Any) -> None:
        self._lock = threading.Lock()

    def load(self) -> Any:
        with self._lock:
            if self._pickled:
                self._state, self._pickled = pickle.loads(self._pickled), b""
        return self._state


class Held:
    """A kept value that tells Dask its size, so that tasks go to it and it seldom moves."""

    def __init__(self, value: object) -> None:
        arrays: list[pickle.PickleBuffer] = []
        rest = cloudpickle.dumps(value, protocol=5, buffer_callback=arrays.append)
        self.value, self._size = value, len(rest) + sum(each.raw().nbytes for each in arrays)

    def __sizeof__(self) -> int:
        return self._size


class Janitor(SchedulerPlugin):
    """Takes a run's plugins off the cluster if its client is killed."""

    def __init__(self, run: str, client: str) -> None:
        self._run, self._client = run, client

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self._client:
            scheduler.remove_plugin(self._run)
            for name in [name for name in scheduler.worker_plugins if name.startswith(self._run)]:
                scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, name)


@contextmanager
def _reusing_memory() -> Iterator[None]:
    """Let malloc keep freed arrays for the next batch, as it does outside Dask.

    Dask starts workers with a setting that returns them to the system at once. The page faults
    that follow can take a third of a scan's time.
    """
    trim = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if not trim.isdigit() or platform.libc_ver()[0] != "glibc":
        yield
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_TRIM_THRESHOLD, 64 << 20)  # These two are where glibc would end up by itself.
    mallopt(_M_MMAP_THRESHOLD, 32 << 20)
    try:
        yield
    finally:
        mallopt(_M_TRIM_THRESHOLD, int(trim))
        mallopt(_M_MMAP_THRESHOLD, 128 << 10)


def run_task(run: str, call: bytes, *kept: Held) -> Any:
    """`call` stays pickled on its way, so the scheduler neither imports nor inspects it."""
    plugins: Any = get_worker().plugins
    plugins[run].check()
    function, shared, *item = pickle.loads(call)
    states = [plugins[name].load() for name in shared]
    return perform(function, *states, *item, *(each.value for each in kept))


def load_and_hold(run: str, call: bytes) -> Held:
    return Held(run_task(run, call))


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
