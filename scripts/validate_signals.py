"""Check signals and credible sets on real genotypes, with simulated traits.

VCF holds biallelic calls of one region, none missing. SAMPLES is a table with the columns IID and
super_pop, in any order.
"""

import logging
import sys
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pysam
from validation.signals import Panel, two_causes


@click.command(help=__doc__)
@click.argument("vcf", type=Path)
@click.argument("samples", type=Path)
@click.option("--studies", default=150, show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(vcf: Path, samples: Path, studies: int, seed: int) -> None:
    logging.disable(logging.WARNING)
    with pysam.VariantFile(str(vcf)) as file:
        ids = list(file.header.samples)
        sites = [(site.pos, [sum(each["GT"]) for each in site.samples.values()]) for site in file]
    positions, calls = zip(*sites, strict=True)
    groups = pd.read_csv(samples, sep="\t", index_col="IID").loc[ids, ["super_pop"]]
    panel = Panel(np.array(calls, np.float32), np.array(positions), groups.reset_index(drop=True))
    rng, failures = np.random.default_rng(seed), 0
    for second in ("dominant", "additive"):
        for check in two_causes(panel, rng, studies, second):
            print(check, flush=True)
            failures += not check.passed
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
