"""Simulate a study of any size, holding one batch of genotypes in memory at a time."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from gwsieve.arrays import Floats, Ints
from gwsieve.errors import InputError
from gwsieve.genotypes.packing import unpack
from gwsieve.genotypes.protocol import FEMALE, MALE, VARIANT_SCHEMA, Batch
from gwsieve.simulate.design import AGE_SHARE, SEX_SHARE, StudyDesign
from gwsieve.simulate.genotypes import random_calls, random_snps
from gwsieve.simulate.traits import cases, explaining, follow_up, genetic_term
from gwsieve.simulate.writers import write_bed, write_table, write_vcf

BATCH_GENOTYPES, BATCH_VARIANTS = 2**26, 2**15
N_CHROMOSOMES = 22
SPAN = 45_000_000  # Bases used on each chromosome: the shortest autosome has a few more.
PLANTED_FREQUENCIES = (0.2, 0.5)
TRAIT_COLUMNS = {"quantitative": "y", "binary": "case", "survival": "time"}
TRUTH_COLUMNS = ["phenotype", *VARIANT_SCHEMA.names, "frequency", "model", "variance_share"]


def simulate_study(
    design: StudyDesign,
    folder: Path,
    overwrite: bool = False,
    progress: Callable[[int], None] = lambda n_variants: None,
) -> list[Path]:
    """Write the genotypes, traits.tsv and truth.tsv, and return those three paths."""
    genotypes = folder / f"genotypes.{design.format}"
    traits, truth = folder / "traits.tsv", folder / "truth.tsv"
    if not overwrite:
        for path in (*folder.glob("genotypes.*"), traits, truth):
            if path.exists():
                raise InputError(f"{path} exists. Choose another --out, or add --overwrite.")
    folder.mkdir(parents=True, exist_ok=True)
    # The traits come last, so an interrupted run must not leave those of other genotypes.
    for path in (traits, truth):
        path.unlink(missing_ok=True)
    study = _Study(design)
    if design.format == "bed":
        write_bed(genotypes.with_suffix(""), study.ids, study.batches(progress), study.sex)
    else:
        write_vcf(genotypes, study.ids, study.batches(progress))
    write_table(truth, pd.DataFrame(study.truth, columns=TRUTH_COLUMNS))
    write_table(traits, study.table())
    return [genotypes, traits, truth]


class _Study:
    """The people of a study. Their liabilities gather the planted effects as the batches pass."""

    def __init__(self, design: StudyDesign) -> None:
        self.design = design
        self.rng = rng = np.random.default_rng(design.seed)
        self.ids = [f"sim{number}" for number in range(1, design.samples + 1)]
        self.age = rng.normal(57, 8, design.samples).round(1)
        self.sex = rng.choice([MALE, FEMALE], design.samples)
        noise = rng.normal(0, np.sqrt(design.noise_share), (len(design.traits), design.samples))
        self.liabilities = noise + explaining(AGE_SHARE, self.age) + explaining(SEX_SHARE, self.sex)
        self.planted = rng.choice(
            design.variants, (len(design.traits), len(design.effects)), replace=False
        )
        self.truth: list[dict] = []

    def batches(self, progress: Callable[[int], None]) -> Iterator[Batch]:
        design = self.design
        size = min(BATCH_VARIANTS, -(-BATCH_GENOTYPES // design.samples))
        per_chromosome = -(-design.variants // N_CHROMOSOMES)
        for start in range(0, design.variants, size):
            indices = np.arange(start, min(start + size, design.variants))
            chromosomes, ranks = np.divmod(indices, per_chromosome)
            positions = (ranks + 1) * max(1, SPAN // per_chromosome)
            ids = [f"snp{index + 1}" for index in indices.tolist()]
            frequencies = self._frequencies(indices)
            batch = Batch(
                random_snps(self.rng, chromosomes + 1, positions, ids),
                random_calls(self.rng, frequencies, design.samples, design.missing_rate),
            )
            self._plant(batch, start)
            yield batch
            progress(start + len(indices))

    def _frequencies(self, indices: Ints) -> Floats:
        if self.design.frequencies == "array":
            frequencies = self.rng.uniform(0.01, 0.5, len(indices))
        else:
            frequencies = np.exp(self.rng.uniform(np.log(0.0002), np.log(0.5), len(indices)))
        planted = np.isin(indices, self.planted)
        frequencies[planted] = self.rng.uniform(*PLANTED_FREQUENCIES, planted.sum())
        return frequencies

    def _plant(self, batch: Batch, start: int) -> None:
        rows = self.planted - start
        for trait, number in np.argwhere((rows >= 0) & (rows < len(batch.variants))):
            row, effect = rows[trait, number], self.design.effects[number]
            (calls,) = unpack(batch.genotypes[row : row + 1], self.design.samples)
            term = genetic_term(effect.model, calls, self.age)
            self.liabilities[trait] += explaining(effect.share, term)
            kind, count = self.design.traits[trait]
            self.truth.append(
                batch.variants.slice(row, 1).to_pylist()[0]
                | {
                    "phenotype": f"{TRAIT_COLUMNS[kind]}{count}",
                    "frequency": pd.Series(calls).mean() / 2,
                    "model": effect.model,
                    "variance_share": effect.share,
                }
            )

    def table(self) -> pd.DataFrame:
        """The traits and covariates, once every batch has passed."""
        design = self.design
        columns = {"FID": self.ids, "IID": self.ids, "age": self.age, "sex": self.sex}
        for number in range(1, design.pcs + 1):
            columns[f"PC{number}"] = self.rng.normal(size=design.samples)
        for (kind, count), liability in zip(design.traits, self.liabilities, strict=True):
            name = f"{TRAIT_COLUMNS[kind]}{count}"
            if kind == "survival":
                times, events = follow_up(self.rng, liability, design.case_rate)
                columns |= {name: times, f"event{count}": events}
            else:
                columns[name] = (
                    cases(liability, design.case_rate) if kind == "binary" else liability
                )
        return pd.DataFrame(columns)
