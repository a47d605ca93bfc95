"""Connecting to the Dask cluster that the settings name, or starting it."""

import logging
import shlex
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import dask
from dask.system import CPU_COUNT
from dask.utils import parse_timedelta
from distributed import Client, LocalCluster, Security, Status

from gwsieve.errors import InputError, RunError
from gwsieve.settings import Settings

logger = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"
JOB_THREADS = 4
JOB_GB, JOB_GB_PER_THREAD = 3, 1
# Else each Dask process wakes up to 150 times a second to watch itself, on the cores that scan.
LOCAL_DEFAULTS = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
}


@contextmanager
def connect(settings: Settings) -> Iterator[tuple[Client, Callable[[], None] | None]]:
    """Yield a client and, for batch jobs, a function that submits those that are missing."""
    with _logging_dask_as_detail():
        if settings.cluster is None:
            with _join(settings) as client:
                yield client, None
            return
        local = settings.cluster == "local"
        with (
            _local_cluster(settings) if local else job_cluster(settings) as cluster,
            Client(cluster, set_as_default=False, direct_to_workers=True) as client,
        ):
            yield client, None if local else lambda: _submit_jobs(cluster, settings)


class _AsDetail(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        logger.debug("%s: %s", record.name, self.format(record))


@contextmanager
def _logging_dask_as_detail() -> Iterator[None]:
    """Dask's own messages, tracebacks among them, belong in gwsieve.log and not on the terminal."""
    loggers = [logging.getLogger(name) for name in ("distributed", "distributed.client")]
    before = [(each.handlers, each.propagate) for each in loggers]
    for each in loggers:
        each.handlers, each.propagate = [_AsDetail()], False
    try:
        yield
    finally:
        for each, state in zip(loggers, before, strict=True):
            each.handlers, each.propagate = state


def _join(settings: Settings) -> Client:
    file = settings.scheduler_file and _await_file(Path(settings.scheduler_file).expanduser())
    place = f"in {file}" if file else f"at {settings.scheduler}"
    logger.info("Connecting to the Dask scheduler %s.", place)
    try:
        return _client(settings.scheduler, file)
    except OSError as error:
        raise RunError(
            f"Cannot reach the Dask scheduler {place}: {error}. Check that it is running, and"
            " that this machine has its TLS settings, if any. Then run the same command again."
        ) from error
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"Cannot use the Dask scheduler {place}: {error}. An address looks like"
            " tcp://host:8786, or tls://host:8786 with certificates in Dask's configuration."
        ) from error


def _client(address: str | None, file: str | None) -> Client:
    """A client that fails to start is closed here: in the garbage collector that can deadlock."""
    client = Client.__new__(Client)
    try:
        Client.__init__(client, address, scheduler_file=file, set_as_default=False)
    except BaseException:
        with suppress(AttributeError):
            client.close()
        raise
    return client


def _await_file(path: Path) -> str:
    """A new scheduler may not have written its file yet. Dask itself would wait for ever."""
    deadline = time.monotonic() + parse_timedelta(
        dask.config.get("distributed.comm.timeouts.connect")
    )
    if not path.is_file():
        logger.info("Waiting for %s to appear.", path)
    while not path.is_file():
        if time.monotonic() > deadline:
            raise InputError(
                f"There is no scheduler file {path}. Check the path, or start a scheduler with:"
                f" dask scheduler --scheduler-file {shlex.quote(str(path))}"
            )
        time.sleep(0.1)
    return str(path)


def _local_cluster(settings: Settings) -> LocalCluster:
    n_workers = settings.workers or max(CPU_COUNT // (settings.threads or 1), 1)
    users = dask.config.collect()
    config = {key: dask.config.get(key, value, users) for key, value in LOCAL_DEFAULTS.items()}
    try:
        with dask.config.set(config):
            return LocalCluster(
                n_workers=n_workers,
                threads_per_worker=settings.threads or max(CPU_COUNT // n_workers, 1),
                host=LOOPBACK,
                dashboard_address=f"{LOOPBACK}:0",
                silence_logs=logging.CRITICAL,
            )
    except RuntimeError as error:
        raise RunError(
            f"Cannot start local workers: {error} A Python script that starts them needs an"
            ' `if __name__ == "__main__":` guard. Threads, the default, need none.'
        ) from error


def job_cluster(settings: Settings) -> Any:
    """A scheduler for batch jobs, set up by Dask's configuration where that says anything."""
    on_ctrl_c = signal.getsignal(signal.SIGINT)
    try:
        import dask_jobqueue
    except ImportError:
        raise InputError(
            f"--cluster {settings.cluster} needs dask-jobqueue: pip install dask-jobqueue"
        ) from None
    if signal.getsignal(signal.SIGINT) != on_ctrl_c:  # That import installs a handler of its own.
        signal.signal(signal.SIGINT, on_ctrl_c)
    if not settings.workers:
        raise InputError(f"--cluster {settings.cluster} needs --workers, the number of jobs.")

    def configured(key: str) -> Any:
        return dask.config.get(f"jobqueue.{settings.cluster}.{key}", None)

    try:
        cores = settings.threads or configured("cores") or JOB_THREADS
        security = Security()
        # dask-jobqueue pastes its arguments into a shell script as they are, so paths are quoted.
        certificates = [
            f"--tls-{name.replace('_', '-')}={shlex.quote(path)}"
            for name, path in security.get_tls_config_for_role("worker").items()
            if path and name != "ciphers"
        ]
        return getattr(dask_jobqueue, f"{settings.cluster}".upper() + "Cluster")(
            cores=cores,
            processes=configured("processes") or 1,
            memory=configured("memory") or f"{JOB_GB + JOB_GB_PER_THREAD * cores}GiB",
            python=configured("python") or shlex.quote(sys.executable),
            protocol="tls://" if security.require_encryption else None,
            worker_extra_args=[*(configured("worker-extra-args") or []), *certificates],
            scheduler_options={"dashboard_address": f"{LOOPBACK}:0"}
            | (configured("scheduler-options") or {}),
            silence_logs=logging.CRITICAL,
        )
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"Cannot set up --cluster {settings.cluster}: {error}. Check the section"
            f" jobqueue.{settings.cluster} of Dask's configuration."
        ) from error


def _submit_jobs(cluster: Any, settings: Settings) -> None:
    """Bring the jobs up to --workers. Dask forgets a job soon after its worker is gone."""

    async def submit() -> None:
        # Not cluster.scale, which submits in the background and only logs a refusal.
        while len(cluster.worker_spec) < (settings.workers or 0):
            cluster.worker_spec.update(cluster.new_worker_spec())
        try:
            await cluster
        finally:
            for name in [name for name, job in cluster.workers.items() if job.job_id is None]:
                cluster.workers.pop(name).status = Status.failed

    try:
        cluster.sync(submit)
    except (OSError, RuntimeError, ValueError) as error:
        raise RunError(
            f"Cannot submit a {settings.cluster} job: {str(error).strip()}\nRun gwsieve where jobs"
            f" can be submitted, and check the section jobqueue.{settings.cluster} of Dask's"
            " configuration. Then run the same command again."
        ) from error
