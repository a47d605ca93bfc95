"""Check `--cluster slurm` against a real one-node SLURM, which this script starts and stops.

    apt-get install slurm-wlm munge
    python scripts/slurm_check.py

It scans a simulated study with configs/slurm.yaml, cancels a job in mid-run, and compares the table
with a threaded run's. Everything lives in a temporary folder and listens on loopback only.
"""

import getpass
import ipaddress
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

GWSIEVE = [sys.executable, "-m", "gwsieve"]
EXAMPLE = Path(__file__).resolve().parents[1] / "configs" / "slurm.yaml"
SLURM_CONF = """\
ClusterName=check
SlurmctldHost={host}(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmctldPort={controller_port}
SlurmdPort={node_port}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=32768
PartitionName=all Nodes=ALL Default=YES
"""


def wait_for(what: str, condition: Callable[[], object], seconds: float = 300) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"FAILED: gave up waiting for {what}.")
        time.sleep(0.1)


def ask(*command: str) -> list[str]:
    return subprocess.run(command, capture_output=True, text=True).stdout.split()


def jobs() -> list[str]:
    return ask("squeue", "--noheader", "--format=%i")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def running(command: list[str], log: Path | None = None) -> Iterator[subprocess.Popen]:
    output = log and log.open("w")
    with subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            yield process
        except BaseException:
            if log:
                print(f"--- {log.name}\n{log.read_text()[-1000:]}", file=sys.stderr)
            raise
        finally:
            process.terminate()


def require_loopback() -> None:
    for process in psutil.Process().children(recursive=True):
        try:
            sockets = process.net_connections()
        except psutil.NoSuchProcess:
            continue
        for address in (each.laddr for each in sockets if each.status == psutil.CONN_LISTEN):
            if not ipaddress.ip_address(address.ip).is_loopback:
                sys.exit(f"FAILED: {process.name()} listens on {address.ip}.")


@contextmanager
def one_node_slurm(folder: Path) -> Iterator[None]:
    host = socket.gethostname()
    if not ipaddress.ip_address(socket.gethostbyname(host)).is_loopback:
        sys.exit(f"SLURM listens at the address of {host}, and here that is not loopback.")
    conf = folder / "slurm.conf"
    conf.write_text(
        SLURM_CONF.format(
            host=host.partition(".")[0],
            user=getpass.getuser(),
            folder=folder,
            controller_port=free_port(),
            node_port=free_port(),
        )
    )
    (folder / "spool").mkdir()
    key = folder / "munge.key"
    key.touch(0o600)
    key.write_bytes(os.urandom(128))
    folder.chmod(0o711)  # munged wants its socket within everyone's reach.
    os.environ |= {
        "SLURM_CONF": str(conf),
        "DASK_CONFIG": str(EXAMPLE),
        "DASK_JOBQUEUE__SLURM__INTERFACE": "lo",
    }
    munged = ["munged", "--foreground", f"--socket={folder}/munge.socket"]
    munged += [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
    with ExitStack() as stack:
        stack.enter_context(running(munged, folder / "munged.log"))
        wait_for("munged", (folder / "munge.socket").exists, 30)
        for daemon in ("slurmctld", "slurmd"):
            stack.enter_context(running([daemon, "-D"], folder / f"{daemon}.log"))
        wait_for("an idle node", lambda: ask("sinfo", "--noheader", "--format=%t") == ["idle"], 60)
        require_loopback()
        try:
            yield
        finally:
            ask("scancel", "--partition=all")
            wait_for("the jobs to end", lambda: not jobs(), 60)


def check(folder: Path) -> None:
    simulate = ["simulate", "--samples", "1000", "--variants", "2000", "--out", "study"]
    subprocess.run([*GWSIEVE, *simulate], check=True)
    scan = [*GWSIEVE, "scan", "--bfile", "study/genotypes", "--pheno", "study/traits.tsv"]
    scan += ["--pheno-name", "y1", "--covar-name", "age,sex"]
    scan += ["--method", "split", "--block-size", "20", "--threads", "1", "--no-report"]
    with (
        one_node_slurm(folder),
        running([*scan, "--cluster", "slurm", "--workers", "2", "--out", "slurm"]) as process,
    ):
        wait_for("a block", lambda: process.poll() is not None or any(folder.rglob("*.part")))
        require_loopback()
        first = jobs()
        print(f"Cancelling the jobs {first}, as preemption would.", flush=True)
        ask("scancel", *first)
        wait_for("new jobs", lambda: process.poll() is not None or set(jobs()) - set(first))
        if process.poll() is not None:
            sys.exit("FAILED: the scan ended before its jobs were replaced.")
        if process.wait() != 0:
            sys.exit("FAILED: the scan did not finish.")
        wait_for("gwsieve's jobs to leave the queue", lambda: not jobs(), 60)
    subprocess.run([*scan, "--quiet", "--out", "threads"], check=True)
    tables = {(folder / out / "results.parquet").read_bytes() for out in ("slurm", "threads")}
    if len(tables) > 1:
        sys.exit("FAILED: the table differs from the threaded run's.")
    print("Passed: the same results.parquet as on threads, and no job left behind.")


def main() -> None:
    os.environ["PATH"] += ":/usr/sbin"
    if not all(map(shutil.which, ["munged", "slurmctld", "slurmd", "sbatch"])):
        sys.exit("SLURM is missing: apt-get install slurm-wlm munge")
    with tempfile.TemporaryDirectory(prefix="gwsieve-slurm-") as folder:
        os.chdir(folder)
        check(Path(folder))


if __name__ == "__main__":
    main()
