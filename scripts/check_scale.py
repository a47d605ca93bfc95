"""Check that a default scan's time is linear in the samples, and that its memory is bounded.

The bound is 1.5 GB plus 1.3 times the packed markers. The cohorts have two populations, 30% sibs
and a heritability of 0.4. The larger one takes 2.5 GB in --data.
"""

import os
import subprocess
import sys
from pathlib import Path

import click

GWSIEVE = (sys.executable, "-m", "gwsieve")
SIZES, N_MARKERS = (20_000, 200_000), 50_000
COHORT = (
    f"--variants {N_MARKERS} --chromosomes 20 --populations 2 --siblings 0.3 --ld 0.7 --pcs 10 "
    "--heritability 0.4 --causal-on odd --quiet"
)
SCAN = (
    "--bfile genotypes --pheno traits.tsv --pheno-name y1 --covar-name age,sex,PC1-PC10 "
    "--threads 2 --out scan --overwrite --no-report --quiet"
)
SLACK = 1.3


def cost(folder: Path) -> tuple[float, float]:
    """A scan's CPU seconds and peak gigabytes."""
    command = [*GWSIEVE, "scan", *SCAN.split()]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise click.ClickException(f"The scan in {folder} failed.")
    unit = 1 if sys.platform == "darwin" else 1024
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 1e9


@click.command(help=__doc__)
@click.option("--data", required=True, type=Path, help="Where the cohorts are kept.")
def main(data: Path) -> None:
    seconds, fits = [], True
    for n_samples in SIZES:
        folder = data / f"sibs-{n_samples}"
        if not (folder / "traits.tsv").exists():
            flags = "--samples", str(n_samples), "--out", str(folder), "--overwrite"
            subprocess.run([*GWSIEVE, "simulate", *COHORT.split(), *flags], check=True)
        if not seconds:
            cost(folder)  # Compiles the kernels.
        (cpu, peak), bound = cost(folder), 1.5 + 1.3 * n_samples * N_MARKERS / 4e9
        print(f"{n_samples:,} samples: {cpu:.0f} CPU seconds, {peak:.2f} GB of {bound:.2f} allowed")
        seconds.append(cpu)
        fits &= peak < bound
    print(
        f"{SIZES[1] // SIZES[0]} times the samples took {seconds[1] / seconds[0]:.1f} times as long"
    )
    sys.exit(not fits or seconds[1] / seconds[0] > SLACK * SIZES[1] / SIZES[0])


if __name__ == "__main__":
    main()
