"""Who may use a cluster that gwsieve starts: only holders of its TLS credentials."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import dask
from distributed import Security

from gwsieve.errors import InputError

LOOPBACK = "127.0.0.1"
# Dask always opens HTTP ports, which ask for no credentials. Without routes they serve nothing.
NO_PAGES: dict[str, list[str]] = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}
NO_PAGES_IN_JOB = "export DASK_DISTRIBUTED__WORKER__HTTP__ROUTES='[]'"


def cluster_security() -> Security:
    """What Dask's configuration says or, if it says nothing, fresh credentials in memory."""
    if dask.config.get("distributed.comm.require-encryption") is not None:
        return Security()
    if dask.config.get("distributed.comm.tls.ca-file"):
        return Security(require_encryption=True)
    return Security.temporary()


class _ForJobs(Security):
    """dask-jobqueue pastes the worker's credentials into a shell script, so paths are quoted."""

    def __init__(self, security: Security, worker_files: dict[str, str]) -> None:
        for name in Security.__slots__:
            setattr(self, name, getattr(security, name))
        self._quoted = {name: shlex.quote(path) for name, path in worker_files.items()}

    def get_tls_config_for_role(self, role: str) -> dict[str, str]:
        return self._quoted if role == "worker" else super().get_tls_config_for_role(role)


@contextmanager
def job_security(shared_folder: str | None) -> Iterator[Security | None]:
    """`cluster_security` for batch jobs, or None if the user turned encryption off.

    Fresh credentials are written for the user alone, and last as long as the block. They go in
    `shared_folder` or else the home folder, which compute nodes usually see.
    """
    security = cluster_security()
    given = security.get_tls_config_for_role("worker")
    credentials = {name: given[name] for name in ("ca_file", "cert", "key") if given[name]}
    if not any("\n" in text for text in credentials.values()):  # As Dask tells paths from content.
        yield _ForJobs(security, credentials) if security.require_encryption else None
        return
    parent = Path(shared_folder or "~").expanduser().absolute()
    try:
        private = TemporaryDirectory(prefix=".gwsieve-tls-", dir=parent)
    except OSError as error:
        raise InputError(
            f"Cannot write the jobs' credentials in {parent}: {error.strerror}. In Dask's"
            " configuration, set shared-temp-directory to a folder that the compute nodes see."
        ) from error
    with private as folder:
        for name, text in credentials.items():
            Path(folder, name).touch(0o600)
            Path(folder, name).write_text(text)
        yield _ForJobs(security, {name: str(Path(folder, name)) for name in credentials})
