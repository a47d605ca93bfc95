"""Connecting to the Dask cluster that the settings name, or starting it."""

import logging
import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import dask
from dask.system import CPU_COUNT
from dask.utils import parse_timedelta
from distributed import Client, LocalCluster

from gwsieve.engine.jobs import job_cluster, submit_jobs
from gwsieve.engine.security import LOOPBACK, NO_PAGES, cluster_security
from gwsieve.errors import InputError, RunError
from gwsieve.settings import Settings

logger = logging.getLogger(__name__)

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
            yield client, None if local else lambda: submit_jobs(cluster, settings)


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
    security = cluster_security()
    dashboard = not security.require_encryption
    try:
        with dask.config.set(config | ({} if dashboard else NO_PAGES)):
            return LocalCluster(
                n_workers=n_workers,
                threads_per_worker=settings.threads or max(CPU_COUNT // n_workers, 1),
                host=LOOPBACK,
                dashboard_address=f"{LOOPBACK}:0",
                scheduler_kwargs={"dashboard": dashboard},
                security=security,
                silence_logs=logging.CRITICAL,
            )
    except RuntimeError as error:
        raise RunError(
            f"Cannot start local workers: {error} A Python script that starts them needs an"
            ' `if __name__ == "__main__":` guard. Threads, the default, need none.'
        ) from error
