"""Whatever goes wrong on a real cluster, the table is that of an undisturbed threaded run."""

import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pyarrow.parquet as pq
import pytest
from distributed import Client

TRIPWIRE = Path(__file__).with_name("tripwire.py")
SAVING = r"rename .*variants-\d+\.part$"
N_VARIANTS, N_BLOCKS = 240, 120
CONTINUE = "run the same command again to continue"


def gwsieve(*arguments):
    subprocess.run([sys.executable, "-m", "gwsieve", *map(str, arguments), "--quiet"], check=True)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    sizes = ["--samples", 150, "--variants", N_VARIANTS, "--quantitative", 2]
    gwsieve("simulate", *sizes, "--out", folder)
    return folder


@pytest.fixture(scope="module")
def undisturbed(request, study):
    """The flags of a scan, and the folder that they give on threads."""
    method = getattr(request, "param", "crossfit")
    flags = ["--bfile", study / "genotypes", "--pheno", study / "traits.tsv", "--no-report"]
    flags += ["--pheno-name", "y1,y2", "--covar-name", "age", "--method", method]
    flags += ["--block-size", N_VARIANTS // N_BLOCKS]
    gwsieve("scan", *flags, "--threads", 2, "--out", study / method)
    table = pq.read_table(study / method / "results.parquet").to_pandas()
    assert len(table) == len(table.groupby(["phenotype", "variant_id"])) == 2 * N_VARIANTS
    assert table.p_value.nunique() > N_VARIANTS
    return flags, study / method


class Scan:
    """One command, which can be run again and again."""

    def __init__(self, processes, flags, expected):
        self.processes, self.expected = processes, expected
        self.out = processes.folder / "out"
        self.command = ["scan", *flags, "--out", "out"]

    def start(self, cluster, trip=None):
        program = [TRIPWIRE, *trip] if trip else ["-m", "gwsieve"]
        place = ["--scheduler-file", cluster.file] if cluster else []
        return self.processes.start(*program, *self.command, *place)

    def pause(self, cluster, at=10):
        """Start it, and return once it has stopped itself just before saving block number `at`."""
        process = self.start(cluster, ["SIGSTOP", SAVING, at, 0])
        process.wait_until(process.is_paused)
        return process

    def parts(self):
        """Each saved block, with marks that change if it is written again."""
        saved = self.out.glob("_parts/*/variants-*.part")
        return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in saved}

    def fails_plainly(self, process, status, *phrases):
        output = process.ends_with(status)
        assert all(phrase in output for phrase in phrases) and "Traceback" not in output, output
        assert not (self.out / "results.parquet").exists()
        assert "Traceback" in (self.out / "gwsieve.log").read_text()

    def continues(self, cluster):
        done = len(self.parts())
        assert f"{done} of {N_BLOCKS} blocks are already done" in self.succeeds(self.start(cluster))

    def succeeds(self, process):
        output = process.ends_with(0)
        assert {p.name for p in self.out.iterdir()} == {p.name for p in self.expected.iterdir()}
        for name in ("results.parquet", "top_hits.tsv", "summaries.json"):
            assert (self.out / name).read_bytes() == (self.expected / name).read_bytes()
        return output


@pytest.fixture
def scan(processes, undisturbed):
    return Scan(processes, *undisturbed)


def resume(process):
    process.send_signal(signal.SIGCONT)
    return process


def test_one_worker_killed_and_then_all(scan, new_cluster):
    cluster = new_cluster()
    process = scan.start(cluster, ["SIGSTOP", SAVING, 10, 0])
    process.wait_for("No worker has arrived yet")
    first, second = cluster.add_workers(2)
    process.wait_until(process.is_paused)
    first.destroy()
    scan.succeeds(resume(process))

    scan.command.append("--overwrite")
    process = scan.pause(cluster)
    second.destroy()
    resume(process).wait_for("All workers have left")
    cluster.add_workers(1)
    scan.succeeds(process)


def test_scheduler_killed(scan, new_cluster, cluster):
    doomed = new_cluster()
    doomed.add_workers(1)
    process = scan.pause(doomed)
    doomed.scheduler.destroy()
    scan.fails_plainly(resume(process), 1, "Lost the Dask scheduler", CONTINUE)
    scan.continues(cluster)


def test_client_killed_at_twenty_moments(scan, cluster):
    rng = random.Random(0)
    reading = r"open .*/variants-\d+\.part$"  # To check it, count it, and merge each trait.
    moments = [
        (r"rename .*identity\.json", 1, 0),
        *((SAVING, rng.randint(1, 4), rng.choice([0, rng.uniform(0, 0.003)])) for _ in range(11)),
        (r"rename .*results\.parquet", 1, 0),
        *((reading, rng.randint(2 * N_BLOCKS + 2, 4 * N_BLOCKS), 0) for _ in range(3)),
        (r"rename .*top_hits\.tsv", 1, 0),
        (r"rename .*run\.json", 1, 0),
        (r"remove .*/identity\.json", 1, 0),
    ]
    kept, merges_broken_off = {}, 0
    for moment in moments:
        scan.start(cluster, ["SIGKILL", *moment]).ends_with(-signal.SIGKILL)
        assert kept.items() <= scan.parts().items(), "A finished block was computed again."
        kept = scan.parts()
        if (scan.out / ".partial.results.parquet").exists():
            merges_broken_off += 1
            assert not (scan.out / "results.parquet").exists()
    assert (len(moments), len(kept), merges_broken_off) == (19, N_BLOCKS, 4)
    twentieth = ["SIGKILL", r"remove variants-\d+\.part", rng.randint(1, N_BLOCKS), 0]
    scan.start(cluster, twentieth).ends_with(-signal.SIGKILL)
    assert "finished" in scan.succeeds(scan.start(cluster))

    with Client(scheduler_file=str(cluster.file), set_as_default=False) as client:
        deadline = time.monotonic() + 60
        while "gwsieve" in str(client.run(lambda dask_worker: list(dask_worker.plugins))):
            assert time.monotonic() < deadline, "A killed run's data stayed on the workers."
            time.sleep(0.1)


@pytest.mark.parametrize("undisturbed", ["split"], indirect=True)
def test_sigterm_and_then_damaged_parts(scan, cluster):
    scan.fails_plainly(scan.start(cluster, ["SIGTERM", SAVING, 10, 0]), 143, CONTINUE)
    cut, flipped, *sound = scan.parts()
    os.truncate(cut, cut.stat().st_size // 2)
    content = bytearray(flipped.read_bytes())
    content[-100] ^= 1
    flipped.write_bytes(content)
    output = scan.succeeds(scan.start(cluster))
    assert "2 damaged blocks" in output and f"{len(sound)} of {N_BLOCKS} blocks" in output


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_full_disk_while_saving_and_while_merging(scan, cluster):
    process = scan.pause(cluster)
    full = next(iter(scan.parts())).with_name(".partial.variants-000100.part")
    full.symlink_to("/dev/full")
    scan.fails_plainly(resume(process), 1, "no room left", CONTINUE)
    full.unlink()
    (scan.out / ".partial.results.parquet").symlink_to("/dev/full")
    scan.fails_plainly(scan.start(cluster), 1, "no room left", CONTINUE)
    scan.continues(None)


def test_second_run_on_the_folder_is_refused(scan, cluster):
    first = scan.pause(cluster)
    scan.command.append("--overwrite")
    assert "Another gwsieve run is using" in scan.start(cluster).ends_with(2)
    scan.succeeds(resume(first))


@pytest.mark.parametrize("undisturbed", ["split"], indirect=True)
def test_client_from_a_script_without_a_main_guard(scan, cluster, study):
    script = scan.out.with_name("script.py")
    script.write_text(f"""
import gwsieve
from distributed import Client

client = Client(scheduler_file={str(cluster.file)!r})
gwsieve.scan(
    bfile={os.path.relpath(study / "genotypes", script.parent)!r},
    pheno={str(study / "traits.tsv")!r},
    pheno_name=["y1", "y2"],
    covar_name="age",
    method={scan.expected.name!r},
    block_size={N_VARIANTS // N_BLOCKS},
    no_report=True,
    out="out",
    client=client,
)
assert client.submit(abs, -1).result() == 1
""")
    scan.succeeds(scan.processes.start(script))


def test_ctrl_c_ends_every_process_of_a_local_cluster(scan):
    scan.command += ["--cluster", "local", "--workers", 2]
    process = scan.pause(None)
    children = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, signal.SIGINT)
    scan.fails_plainly(resume(process), 130, CONTINUE)
    assert children and not psutil.wait_procs(children, timeout=60)[1]
    scan.continues(None)
