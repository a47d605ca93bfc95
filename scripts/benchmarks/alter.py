"""Make a study for another load from a simulated bed: alter.py HOW SOURCE OUT.

Both folders hold genotypes.bed, .bim and .fam, and traits.tsv.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from gwsieve.genotypes.packing import pack
from gwsieve.simulate.traits import explaining, follow_up

rng = np.random.default_rng(0)


def gaps(table: pd.DataFrame, out: Path) -> None:
    """Each trait is missing in another 5% of the samples."""
    for name in table.filter(regex=r"^y\d+$"):
        table.loc[rng.random(len(table)) < 0.05, name] = np.nan


def sites(table: pd.DataFrame, out: Path) -> None:
    """A category of 40 people to a level; the largest has about ten times the smallest's."""
    sizes = rng.uniform(0.2, 2, len(table) // 40)
    table["site"] = [f"site{k}" for k in rng.choice(len(sizes), len(table), p=sizes / sizes.sum())]


def dense(table: pd.DataFrame, out: Path) -> None:
    """Every variant lies within 4 Mb."""
    variants = pd.read_csv(out / "genotypes.bim", sep=r"\s+", header=None)
    variants[0], variants[3] = 1, np.linspace(1, 4e6, len(variants), dtype=int)
    variants.to_csv(out / "genotypes.bim", sep="\t", header=False, index=False)


def hits(table: pd.DataFrame, out: Path) -> None:
    """The first half of the variants copy one cause, each with 2% of the calls drawn anew."""
    calls = np.memmap(out / "genotypes.bed", np.uint8, "r+", offset=3)
    calls = calls.reshape(-1, -(-len(table) // 4))
    cause = rng.binomial(2, 0.4, len(table))
    for row in calls[: len(calls) // 2]:
        row[:] = pack(np.where(rng.random(len(cause)) < 0.02, rng.permutation(cause), cause)[None])[
            0
        ]
    additive, recessive = (
        explaining(0.04, term) + rng.normal(size=len(table)) for term in (cause, cause == 2)
    )
    table["additive"], table["recessive"] = additive, recessive
    table["time1"], table["event1"] = follow_up(rng, additive, 0.4)


if __name__ == "__main__":
    how, source, out = sys.argv[1], *map(Path, sys.argv[2:])
    for path in source.glob("genotypes.*"):
        shutil.copy(path, out)
    table = pd.read_csv(source / "traits.tsv", sep="\t")
    {each.__name__: each for each in (gaps, sites, dense, hits)}[how](table, out)
    table.to_csv(out / "traits.tsv", sep="\t", index=False, na_rep="NA")
