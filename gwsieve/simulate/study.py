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
from gwsieve.simulate.genotypes import Pedigree, drifted, random_snps
from gwsieve.simulate.traits import cases, explaining, follow_up, genetic_term
from gwsieve.simulate.writers import write_bed, write_table, write_vcf

BATCH_GENOTYPES, BATCH_VARIANTS = 2**26, 2**15
SPAN = 45_000_000  # Bases used on each chromosome: the shortest autosome has a few more.
MORGANS = 1.5  # The genetic length of each chromosome.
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


def _people(design: StudyDesign) -> tuple[Pedigree, Ints, Ints]:
    """Unrelated people, then sibships with unseen parents. Also their populations and families."""
    n_single = design.samples - design.n_families * design.family_size
    singles, sibships = np.arange(n_single), np.arange(design.n_families)
    children = sibships.repeat(design.family_size)
    founders = np.r_[singles, n_single + sibships.repeat(2)]
    parents = n_single + 2 * children[:, None] + np.arange(2)
    pedigree = Pedigree(founders % design.populations, design.populations, parents, n_single)
    families = np.r_[singles, n_single + children]
    return pedigree, families % design.populations, families


class _Study:
    """The people of a study. Their liabilities gather the planted effects as the batches pass."""

    def __init__(self, design: StudyDesign) -> None:
        self.design = design
        self.rng = rng = np.random.default_rng(design.seed)
        self.ids = [f"sim{number}" for number in range(1, design.samples + 1)]
        self.age = rng.normal(57, 8, design.samples).round(1)
        self.sex = rng.choice([MALE, FEMALE], design.samples)
        spread = np.sqrt(design.noise_share * (1 - design.heritability))
        noise = rng.normal(0, spread, (len(design.traits), design.samples))
        self.liabilities = noise + explaining(AGE_SHARE, self.age) + explaining(SEX_SHARE, self.sex)
        self.planted = rng.choice(
            design.variants, (len(design.traits), len(design.effects)), replace=False
        )
        self.truth: list[dict] = []
        self.per_chromosome = -(-design.variants // design.chromosomes)
        self.pedigree, self.populations, self.families = _people(design)
        self.polygenes = [self._causal_variants() for _ in design.traits]
        self.polygenic = np.zeros_like(noise)

    def _causal_variants(self) -> Ints:
        design, step = self.design, self.per_chromosome
        if not design.heritability:
            return np.zeros(0, int)
        stride = 2 if design.causal_on == "odd" else 1
        n_places = sum(
            min(step, design.variants - start) for start in range(0, design.variants, stride * step)
        )
        places = self.rng.choice(n_places, min(design.causal, n_places), replace=False)
        return places // step * stride * step + places % step

    def batches(self, progress: Callable[[int], None]) -> Iterator[Batch]:
        design = self.design
        size = min(BATCH_VARIANTS, -(-BATCH_GENOTYPES // design.samples))
        per_chromosome = self.per_chromosome
        for start in range(0, design.variants, size):
            indices = np.arange(start, min(start + size, design.variants))
            chromosomes, ranks = np.divmod(indices, per_chromosome)
            positions = (ranks + 1) * max(1, SPAN // per_chromosome)
            ids = [f"snp{index + 1}" for index in indices.tolist()]
            ancestral = self._frequencies(indices)
            frequencies = drifted(self.rng, ancestral, design.fst, design.populations)
            morgans = np.where(ranks, MORGANS / per_chromosome, np.inf)
            batch = Batch(
                random_snps(self.rng, chromosomes + 1, positions, ids),
                self.pedigree.draw(self.rng, frequencies, design.missing_rate, design.ld, morgans),
            )
            self._plant(batch, start)
            self._add_polygenes(batch, start, ancestral)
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

    def _add_polygenes(self, batch: Batch, start: int, frequencies: Floats) -> None:
        """Effects are normal on the standardised calls. A missing call adds nothing."""
        for total, causal in zip(self.polygenic, self.polygenes, strict=True):
            for row in causal[(causal >= start) & (causal < start + len(frequencies))] - start:
                p, calls = frequencies[row], unpack(batch.genotypes[row], self.design.samples)
                total += np.nan_to_num(calls - 2 * p) * (self.rng.normal() / np.sqrt(p * (1 - p)))

    def table(self) -> pd.DataFrame:
        """The traits and covariates, once every batch has passed."""
        design = self.design
        columns = {"FID": self.ids, "IID": self.ids, "age": self.age, "sex": self.sex}
        if design.populations > 1:
            columns["population"] = [f"pop{number + 1}" for number in self.populations]
        if design.n_families:
            columns["family"] = [f"fam{number + 1}" for number in self.families]
        for number in range(1, design.pcs + 1):
            columns[f"PC{number}"] = self.rng.normal(size=design.samples)
        for (kind, count), rest, polygenic in zip(
            design.traits, self.liabilities, self.polygenic, strict=True
        ):
            liability = rest + explaining(design.noise_share * design.heritability, polygenic)
            name = f"{TRAIT_COLUMNS[kind]}{count}"
            if kind == "survival":
                times, events = follow_up(self.rng, liability, design.case_rate)
                columns |= {name: times, f"event{count}": events}
            else:
                columns[name] = (
                    cases(liability, design.case_rate) if kind == "binary" else liability
                )
        return pd.DataFrame(columns)
