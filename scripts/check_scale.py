"""Check that a default scan's time is linear in the samples, and that its memory is bounded.

The bound is 1.5 GB plus 1.3 times the packed markers. The cohorts have two populations, 30% sibs
and a heritability of 0.4. By default they take 2.75 GB in --data.
"""

import os
import subprocess
import sys
from pathlib import Path

import click

GWSIEVE = (sys.executable, "-m", "gwsieve")
COHORT = (
    "--chromosomes 20 --populations 2 --siblings 0.3 --ld 0.7 --pcs 10 "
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
@click.option("--samples", "sizes", multiple=True, default=[20_000, 200_000], show_default=True)
@click.option("--markers", "n_markers", default=50_000, show_default=True)
def main(data: Path, sizes: tuple[int, ...], n_markers: int) -> None:
    seconds, fits = [], True
    for n_samples in sizes:
        folder = data / f"sibs-{n_samples}x{n_markers}"
        if not (folder / "traits.tsv").exists():
            flags = f"--samples={n_samples}", f"--variants={n_markers}", f"--out={folder}"
            subprocess.run(
                [*GWSIEVE, "simulate", *COHORT.split(), *flags, "--overwrite"], check=True
            )
        if not seconds and len(sizes) > 1:
            cost(folder)  # Compiles the kernels.
        (cpu, peak), bound = cost(folder), 1.5 + 1.3 * n_samples * n_markers / 4e9
        print(f"{n_samples:,} samples: {cpu:.0f} CPU seconds, {peak:.2f} GB of {bound:.2f} allowed")
        seconds.append(cpu)
        fits &= peak < bound
    growth, slowing = sizes[-1] / sizes[0], seconds[-1] / seconds[0]
    print(f"{growth:g} times the samples took {slowing:.1f} times as long")
    sys.exit(not fits or slowing > SLACK * growth)


if __name__ == "__main__":
    main()
