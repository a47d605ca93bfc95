"""Time the search for signals beside the scan, for a trait with about a thousand loci."""

import subprocess
import sys
from pathlib import Path

import click

import gwsieve

N_CAUSES, SHARE = 1_100, 0.00066  # At 50,000 samples, nine in ten such causes are significant.


@click.command(help=__doc__)
@click.argument("folder", type=Path)
@click.option("--variants", default=400_000, show_default=True)
@click.option("--threads", default=2, show_default=True)
@click.option("--unrelated", is_flag=True)
def main(folder: Path, variants: int, threads: int, unrelated: bool) -> None:
    if not (folder / "truth.tsv").exists():
        design = ["--samples=50000", f"--variants={variants}", "--ld=0.8", "--pcs=10"]
        design += [f"--effect=additive={SHARE}"] * N_CAUSES
        command = [sys.executable, "-m", "gwsieve", "simulate", f"--out={folder}", *design]
        subprocess.run(command, check=True)
    result = gwsieve.scan(
        bfile=folder / "genotypes",
        pheno=folder / "traits.tsv",
        pheno_name="y1",
        covar_name="age,sex,PC1-PC10",
        unrelated=unrelated,
        threads=threads,
    )
    print(f"{result.record.traits[0].n_loci:,} loci, {len(result.signals):,} signals")
    for stage, seconds in result.record.timings.items():
        print(f"{stage:<14}{seconds:8.1f} s")


if __name__ == "__main__":
    main()
