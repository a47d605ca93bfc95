"""Real processes on loopback: a Dask scheduler, its workers, and gwsieve as their client."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

PATIENCE = 300  # Seconds. Reached only by a failing test, so it allows for a very busy machine.
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Process(subprocess.Popen):
    """Python with these arguments, in a process group of its own, writing to a file."""

    def __init__(self, arguments, log, env):
        self.log = log
        with log.open("w") as file:
            super().__init__(
                [sys.executable, *map(str, arguments)],
                stdout=file,
                stderr=file,
                cwd=log.parent,
                env=os.environ | {"DASK_TEMPORARY_DIRECTORY": str(log.parent)} | env,
                process_group=0,
            )

    @property
    def output(self):
        return self.log.read_text()

    def is_paused(self):
        return self.poll() is None and psutil.Process(self.pid).status() == psutil.STATUS_STOPPED

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while (running := self.poll() is None) and not condition():
            assert time.monotonic() < deadline, self.output
            time.sleep(0.02)
        assert running or condition(), self.output

    def wait_for(self, text):
        self.wait_until(lambda: text in self.output)

    def ends_with(self, status):
        assert self.wait(PATIENCE) == status, self.output
        return self.output

    def destroy(self):
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self.wait()


class Processes:
    def __init__(self, folder):
        self.folder, self.started = folder, []

    def start(self, *arguments, **env):
        self.started.append(Process(arguments, self.folder / f"{len(self.started)}.log", env))
        return self.started[-1]

    def destroy(self):
        for process in self.started:
            process.destroy()


class Cluster(Processes):
    """`dask scheduler`, and `dask worker` on request, in a folder that is not the client's."""

    def __init__(self, folder, **env):
        super().__init__(folder)
        self.file, self.env = folder / "scheduler.json", env

    def start_scheduler(self):
        self.file.unlink(missing_ok=True)
        self.scheduler = self._dask("scheduler", "--port", "0")
        self.scheduler.wait_for("Scheduler at")

    def add_workers(self, n, **env):
        workers = [self._dask("worker", "--nthreads", "1", "--no-nanny", **env) for _ in range(n)]
        for worker in workers:
            worker.wait_for("Registered to")
        return workers

    def _dask(self, *arguments, **env):
        arguments += ("--scheduler-file", self.file, *LOOPBACK)
        return self.start("-m", "dask", *arguments, **self.env | env)


@pytest.fixture
def processes(tmp_path):
    started = Processes(tmp_path)
    yield started
    started.destroy()


@pytest.fixture
def new_cluster(tmp_path_factory):
    """Starts a scheduler without workers, for a test that harms the cluster."""
    clusters = []

    def start(**env):
        clusters.append(Cluster(tmp_path_factory.mktemp("cluster"), **env))
        clusters[-1].start_scheduler()
        return clusters[-1]

    yield start
    for cluster in clusters:
        cluster.destroy()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A scheduler with two workers, for tests that leave them alive."""
    shared = Cluster(tmp_path_factory.mktemp("cluster"))
    try:
        shared.start_scheduler()
        shared.add_workers(2)
        yield shared
    finally:
        shared.destroy()
