"""Measure how scans scale over Dask workers, and extrapolate the sizing table in docs/clusters.md.

    python scripts/time_cluster.py --data DIR

Run it on an idle machine. Start-up is left out: a rate is that of the middle 80% of a scan.
The scheduler and the client share the machine with the workers.
"""

import argparse
import math
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import pyarrow as pa
from benchmarks.commands import read_file, run

from gwsieve.pipeline.execution import open_workers
from gwsieve.pipeline.folder import open_run
from gwsieve.pipeline.parts import Part
from gwsieve.pipeline.run import run_scan
from gwsieve.results.schema import result_schema
from gwsieve.settings import make_settings

ONE_WORKER = {"cluster": "local", "workers": 1, "threads": 1}
PLACES = {
    "one worker": ONE_WORKER,
    "two workers": ONE_WORKER | {"workers": 2},
    "two threads": {"threads": 2},
}
BIOBANK_SAMPLES, BIOBANK_VARIANTS = 500_000, 10_000_000
CORES = (4, 16, 64, 1024)


@dataclass(frozen=True)
class Speed:
    variants_per_second: float
    variants_per_block: float
    worker_gb: float


def simulate(folder: Path, n_samples: int, n_variants: int) -> dict:
    study = folder / f"{n_samples}x{n_variants}"
    if not (study / "traits.tsv").exists():
        flags = [f"--samples={n_samples}", f"--variants={n_variants}", "--pcs=10", f"--out={study}"]
        command = [sys.executable, "-m", "gwsieve", "simulate", "--quiet", *flags]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return {
        "bfile": study / "genotypes",
        "pheno": study / "traits.tsv",
        "covar_name": "age,sex,PC1-PC10",
    }


def measure(values: dict) -> Speed:
    marks, memory, calls = [], [0], count()

    def progress(done: float, total: float, n_variants: int) -> None:
        marks.append((time.perf_counter(), n_variants))
        if next(calls) % 20 == 0:
            memory.extend(child.memory_info().rss for child in psutil.Process().children())

    os.sync()
    run(read_file(values["bfile"].with_suffix(".bed")))  # Into the page cache.
    with TemporaryDirectory() as out:
        run_scan(make_settings(values | {"out": out, "no_report": True}), progress=progress)
    seconds, variants = np.transpose(marks[len(marks) // 10 : len(marks) * 9 // 10])
    rate = np.polyfit(seconds, variants, 1)[0]
    return Speed(rate, marks[-1][1] / (len(marks) - 1), max(memory) / 1e9)


def _hand_back(part: Part, index: int) -> Part:
    return part


def seconds_per_task(n_tasks: int = 1000) -> float:
    """CPU time of scheduler and client, which share this process, to hand out and save a block."""
    schema = result_schema("crossfit", False)
    table = pa.table([pa.array(np.arange(1000)).cast(kind) for kind in schema.types], schema)
    with TemporaryDirectory() as out:
        settings = make_settings(PLACES["two workers"] | {"out": out})
        with (
            open_run(settings, []) as folder,
            open_workers(settings, None, [], Part([table], {})) as workers,
        ):
            list(workers.map(_hand_back, range(20)))
            start = time.process_time()
            for index, part in workers.map(_hand_back, range(n_tasks)):
                folder.save(index, part)
            return (time.process_time() - start) / n_tasks


def duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} s"


def sizing_row(method: str, speed: Speed, n_samples: int, task_seconds: float) -> str:
    """Work is taken as linear in samples and variants; the client handles one task at a time."""
    scale = BIOBANK_SAMPLES / n_samples
    core_seconds = BIOBANK_VARIANTS * scale / speed.variants_per_second
    n_tasks = math.ceil(BIOBANK_VARIANTS / max(speed.variants_per_block / scale, 16))
    times = [duration(max(core_seconds / cores, n_tasks * task_seconds)) for cores in CORES]
    return f"| `{method}` | {core_seconds / 3600:,.1f} | {' | '.join(times)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, required=True, help="Where the studies are kept.")
    parser.add_argument(
        "--crossfit",
        type=int,
        nargs=2,
        default=[BIOBANK_SAMPLES, 80_000],
        metavar=("SAMPLES", "VARIANTS"),
        help="Default: a bed file of 10 GB.",
    )
    parser.add_argument(
        "--split", type=int, nargs=2, default=[10_000, 1500], metavar=("SAMPLES", "VARIANTS")
    )
    options = parser.parse_args()

    task_seconds = seconds_per_task()
    print(f"Scheduler and client: {task_seconds * 1000:.1f} ms of CPU per task.\n")
    print(f"| Variants per second | {' | '.join(PLACES)} | 2 over 1 | workers over threads |")
    print("|---" * (len(PLACES) + 3) + "|")
    sizing = []
    for method in ("crossfit", "split"):
        n_samples, n_variants = getattr(options, method)
        values = simulate(options.data, n_samples, n_variants) | {"method": method}
        speeds = [measure(values | place) for place in PLACES.values()]
        one, two, threads = (speed.variants_per_second for speed in speeds)
        print(
            f"| `{method}`, {n_samples:,} samples ({speeds[0].worker_gb:.1f} GB per worker)"
            f" | {one:,.0f} | {two:,.0f} | {threads:,.0f} | {two / one:.2f} | {two / threads:.2f} |"
        )
        sizing.append(sizing_row(method, speeds[0], n_samples, task_seconds))
    print(f"\n| Method | Core-hours | {' | '.join(f'{cores:,} cores' for cores in CORES)} |")
    print("|---" * (len(CORES) + 2) + "|", *sizing, sep="\n")


if __name__ == "__main__":
    main()
