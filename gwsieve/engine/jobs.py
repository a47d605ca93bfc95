"""A Dask cluster whose workers are batch jobs."""

import logging
import math
import re
import shlex
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import dask
from dask.utils import parse_bytes
from distributed import Status

from gwsieve.engine.security import LOOPBACK, NO_PAGES, NO_PAGES_IN_JOB, job_security
from gwsieve.errors import InputError, RunError
from gwsieve.settings import Settings

JOB_THREADS = 4
JOB_GB, JOB_GB_PER_THREAD = 3, 1


@contextmanager
def job_cluster(settings: Settings) -> Iterator[Any]:
    """A scheduler for batch jobs, set up by Dask's configuration where that says anything."""
    system = str(settings.cluster)
    start = getattr(_import_jobqueue(system), f"{system.upper()}Cluster")
    if not settings.workers:
        raise InputError(f"--cluster {system} needs --workers, the number of jobs.")
    section = dask.config.get(f"jobqueue.{system}")
    config = {key.replace("_", "-"): value for key, value in section.items() if value is not None}
    with ExitStack() as stack:
        try:
            security = stack.enter_context(job_security(config.get("shared-temp-directory")))
            flags = ["--no-dashboard", f"--dashboard-address={LOOPBACK}:0"]
            options = config.get("scheduler-options", {})
            dashboard = "dashboard_address" in options or security is None
            scheduler = {"dashboard_address": f"{LOOPBACK}:0", "dashboard": dashboard}
            with dask.config.set({} if dashboard else NO_PAGES):
                cluster = start(
                    **_resources(system, config, settings.threads),
                    processes=config.get("processes", 1),
                    python=config.get("python") or shlex.quote(sys.executable),
                    security=security,
                    worker_extra_args=[*flags, *config.get("worker-extra-args", [])],
                    job_script_prologue=[NO_PAGES_IN_JOB, *config.get("job-script-prologue", [])],
                    scheduler_options=scheduler | options,
                    silence_logs=logging.CRITICAL,
                )
        except InputError:
            raise
        except (ValueError, TypeError, RuntimeError) as error:
            raise InputError(
                f"Cannot set up --cluster {system}: {error}. Check the section jobqueue.{system}"
                " of Dask's configuration."
            ) from error
        yield stack.enter_context(cluster)


def _import_jobqueue(system: str) -> Any:
    on_ctrl_c = signal.getsignal(signal.SIGINT)
    try:
        import dask_jobqueue
    except ImportError:
        raise InputError(
            f"--cluster {system} needs dask-jobqueue: pip install dask-jobqueue"
        ) from None
    if signal.getsignal(signal.SIGINT) != on_ctrl_c:  # That import installs a handler of its own.
        signal.signal(signal.SIGINT, on_ctrl_c)
    return dask_jobqueue


def _resources(system: str, config: dict[str, Any], threads: int | None) -> dict[str, Any]:
    """Have cores, memory, wall time and account mean the same on every system.

    dask-jobqueue does so for SLURM and PBS only. The user's own directives win.
    """
    cores = threads or config.get("cores", JOB_THREADS)
    memory = config.get("memory", f"{JOB_GB + JOB_GB_PER_THREAD * cores}GiB")
    request = {"cores": cores, "memory": memory}
    megabytes, account = math.ceil(parse_bytes(memory) / 2**20), config.get("account")
    own = config.get("job-extra-directives", [])
    if system == "sge":
        # Resources count per slot. Unless told, Grid Engine may run the script with csh.
        request["resource_spec"] = config.get("resource-spec", f"mem_free={megabytes // cores}M")
        environment = config.get("parallel-environment", "smp")
        added = {"-S ": "-S /bin/bash"}
        added |= {"-pe ": f"-pe {environment} {cores}"} if cores > 1 else {}
        added |= {"-A ": f"-A {account}"} if account else {}
    elif system == "lsf":
        request["project"] = config.get("project", account)
        if clock := re.fullmatch(r"(\d+):(\d\d):(\d\d)", str(config.get("walltime"))):
            hours, minutes, seconds = map(int, clock.groups())
            request["walltime"] = 60 * hours + minutes + (seconds > 0)  # LSF takes no seconds.
        added = {"rusage": f'-R "rusage[mem={megabytes}MB]"'}  # -M only limits; this reserves.
    else:
        return request
    directives = [line for mark, line in added.items() if not any(mark in each for each in own)]
    return request | {"job_extra_directives": [*directives, *own]}


def submit_jobs(cluster: Any, settings: Settings) -> None:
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
