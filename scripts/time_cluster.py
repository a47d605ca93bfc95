"""Measure how scans scale over Dask workers, and extrapolate the sizing table in docs/clusters.md.

    python scripts/time_cluster.py --data DIR

Run it on an idle machine. Start-up is left out: a rate is that of the middle 80% of a scan.
The scheduler and the client share the machine with the workers.
"""

import argparse
import os
import subprocess
import sys
import time
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import pyarrow as pa

from gwsieve.engine.cluster import Cluster
from gwsieve.engine.parts import Part
from gwsieve.engine.run import open_run
from gwsieve.engine.workers import TASK_SECONDS
from gwsieve.results.schema import result_schema
from gwsieve.scanning import run_scan
from gwsieve.settings import make_settings
from gwsieve.stages.output import layout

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


@dataclass(frozen=True)
class ClientCost:
    """CPU seconds of the scheduler and the client, which share this process."""

    task: float
    block: float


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

    def advance(done: float, total: float, n_variants: int) -> None:
        marks.append((time.perf_counter(), n_variants))
        if next(calls) % 20 == 0:
            memory.extend(child.memory_info().rss for child in psutil.Process().children())

    with TemporaryDirectory() as out:
        settings = make_settings(values | {"out": out, "no_report": True, "unrelated": True})
        run_scan(
            settings, progress=lambda unit: nullcontext(advance if unit == "variants" else max)
        )
    seconds, variants = np.transpose(marks[len(marks) // 10 : len(marks) * 9 // 10])
    rate = np.polyfit(seconds, variants, 1)[0]
    return Speed(rate, marks[-1][1] / (len(marks) - 1), max(memory) / 1e9)


def _hand_back(part: Part, index: int) -> Part:
    return part


def client_cost() -> ClientCost:
    """A map of a few items makes each a task; in a long one, the blocks' own cost remains."""
    schema = result_schema("crossfit", False)
    table = pa.table([pa.array(np.arange(1000)).cast(kind) for kind in schema.types], schema)
    with TemporaryDirectory() as out:
        settings = make_settings(PLACES["two workers"] | {"out": out})
        with (
            open_run(settings, layout("scan"), []) as run,
            run.workers.sharing(Part.of([table], {})) as workers,
        ):

            def seconds_each(n_maps: int, n_blocks: int) -> float:
                start = time.process_time()
                for number in range(n_maps):
                    run.tables(f"{n_blocks}-{number}", workers, _hand_back, range(n_blocks))
                return (time.process_time() - start) / (n_maps * n_blocks)

            seconds_each(1, 20)
            return ClientCost(task=seconds_each(100, 10), block=seconds_each(1, 4000))


def duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} s"


def sizing_row(method: str, speeds: list[Speed], n_samples: int, cost: ClientCost) -> str:
    """Work is taken as linear in samples and variants; the client does one thing at a time."""
    scale = BIOBANK_SAMPLES / n_samples
    core_seconds = BIOBANK_VARIANTS * scale / median(each.variants_per_second for each in speeds)
    n_blocks = BIOBANK_VARIANTS / max(speeds[0].variants_per_block / scale, 16)
    n_tasks = np.clip(core_seconds / TASK_SECONDS, n_blocks / Cluster.items_per_task, n_blocks)
    client_seconds = n_tasks * cost.task + n_blocks * cost.block
    times = [duration(max(core_seconds / cores, client_seconds)) for cores in CORES]
    return f"| `{method}` | {core_seconds / 3600:,.1f} | {' | '.join(times)} |"


def scaling_row(label: str, rounds: list[list[Speed]]) -> str:
    """A ratio is taken within each round, since the machine's speed may drift between them."""
    one, two, threads = rates = np.transpose([[s.variants_per_second for s in r] for r in rounds])
    cells = [f"{label} ({max(speeds[0].worker_gb for speeds in rounds):.1f} GB per worker)"]
    cells += [f"{median(rate):,.0f}" for rate in rates]
    cells += [f"{median(r):.2f} ({r.min():.2f}-{r.max():.2f})" for r in (two / one, two / threads)]
    return f"| {' | '.join(cells)} |"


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
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()

    cost = client_cost()
    print(f"Scheduler and client: {cost.task * 1000:.1f} ms of CPU per task, and", end=" ")
    print(f"{cost.block * 1000:.1f} ms per block.\n")
    print(f"| Variants per second | {' | '.join(PLACES)} | 2 over 1 | workers over threads |")
    print("|---" * (len(PLACES) + 3) + "|")
    sizing = []
    for method in ("crossfit", "split"):
        n_samples, n_variants = getattr(options, method)
        values = simulate(options.data, n_samples, n_variants) | {"method": method}
        os.sync()
        measure(values | PLACES["two threads"])  # Fills the page cache and compiles the kernels.
        rounds = [[measure(values | p) for p in PLACES.values()] for _ in range(options.rounds)]
        print(scaling_row(f"`{method}`, {n_samples:,} samples", rounds), flush=True)
        sizing.append(sizing_row(method, [speeds[0] for speeds in rounds], n_samples, cost))
    print(f"\n| Method | Core-hours | {' | '.join(f'{cores:,} cores' for cores in CORES)} |")
    print("|---" * (len(CORES) + 2) + "|", *sizing, sep="\n")


if __name__ == "__main__":
    main()
