"""How often the default scan calls a null variant significant, in relatives and mixed ancestries.

The traits come from the odd chromosomes, and the even ones are tested, by the whole of `scan`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pgenlib
from scipy.special import chdtri

import gwsieve
from gwsieve.arrays import Floats, Ints, Singles
from gwsieve.genetic_models import MODELS
from validation import families
from validation.families import Genomes, Rng
from validation.study import Check, Run, Study, rate_bounds

LEVEL, QUICK_LEVEL, MOST = 1e-4, 1e-3, 1.3
MEAN_BOUNDS = 0.92, 1.05
LINKED = 3  # Null variants that pass together, which widens a rate's sampling error.
TRAITS_PER_COHORT = 16
QUICK_ENDS = 400  # The quick form keeps this many samples from each end of a cohort.


@dataclass(frozen=True)
class Scenario:
    """`shares` are those of `families.liability`. `copies` people appear twice, with one trait."""

    cohort: Callable[[Rng, int], Genomes]
    shares: dict[str, float] = field(default_factory=dict)
    kind: str = "quantitative"
    variants: Callable[[Rng, Genomes], Genomes] = lambda rng, genomes: genomes
    copies: int = 0
    linked: int = LINKED
    n_cohorts: int = 4

    @property
    def is_additive(self) -> bool:
        """Otherwise relatives share more than any additive model allows for."""
        return self.shares.keys() <= {"additive", "ancestry"}


SHARED_HOME = {"additive": 0.4, "home": 0.2}
NON_ADDITIVE = {"additive": 0.3, "dominance": 0.15, "by_sex": 0.15}
_BY_ANCESTRY = {"additive": 0.4, "ancestry": 0.1}
_TWO_POPULATIONS = partial(families.sibships, n=5_000, fst=0.05)
_LARGE_FAMILIES = partial(families.sibships, size=12)
SCENARIOS = {
    "sibships": Scenario(families.sibships),
    "shared-homes": Scenario(families.sibships, SHARED_HOME),
    "dominance-and-sex": Scenario(families.sibships, NON_ADDITIVE),
    "twins": Scenario(families.twins, copies=50),
    "herd": Scenario(families.herd),
    "inbred": Scenario(families.inbred, _BY_ANCESTRY),
    "admixed": Scenario(families.admixed, _BY_ANCESTRY),
    "cases": Scenario(_TWO_POPULATIONS, _BY_ANCESTRY, "cases"),
    "survival": Scenario(partial(families.sibships, fst=0.05), _BY_ANCESTRY, "survival"),
    "private": Scenario(_LARGE_FAMILIES, variants=families.with_private_variants, linked=10),
    "scattered": Scenario(families.sibships, variants=families.with_scattered_variants),
    "dosages": Scenario(families.sibships, variants=families.with_dosages),
    "skewed": Scenario(families.sibships, kind="skewed"),
    "unrelated": Scenario(
        partial(families.sibships, size=1),
        {"additive": 0.1},
        "skewed",
        families.with_scattered_variants,
    ),
    "x": Scenario(families.sibships, variants=families.with_x),
}


def null_rates(scenario: Scenario, run: Run) -> Iterator[Check]:
    """About 800,000 null tests, over 16 traits in each cohort. Rates are observed over nominal."""
    rng, found, means, exact = run.rng(), defaultdict(list), [], []
    for _ in range(run.size(scenario.n_cohorts, 1)):
        genomes = scenario.cohort(rng, run.size(5, 1))
        if run.quick and len(genomes.sex) > 2 * QUICK_ENDS:
            genomes = genomes.of_samples(np.r_[:QUICK_ENDS, -QUICK_ENDS:0])
        genomes = scenario.variants(rng, genomes)
        traits = range(run.size(TRAITS_PER_COHORT, 2))
        liabilities = [families.liability(rng, genomes, **scenario.shares) for _ in traits]
        rows = np.r_[: len(genomes.sex), len(genomes.sex) - scenario.copies : len(genomes.sex)]
        genomes, liabilities = genomes.of_samples(rows), [each[rows] for each in liabilities]
        for columns in _scan(rng, genomes, liabilities, scenario.kind):
            for name, values in columns.items():
                found[name].append(values[~np.isnan(values)])
            means.append(chdtri(1, found["p_additive"][-1]).mean())
        if not scenario.is_additive:
            exact += list(_exact_chi_squares(genomes, np.array(liabilities)))
    pvalues = {name: np.concatenate(pieces) for name, pieces in found.items() if len(pieces[0])}
    run.qq_plot(pvalues)
    level, trials = QUICK_LEVEL if run.quick else LEVEL, len(pvalues["p_value"])
    yield Check("null tests", trials)
    if exact:
        yield Check("the exact additive model's mean χ²", float(np.mean(exact)))
        exact_rate = np.mean(np.concatenate(exact) > chdtri(1, level)) / level
        yield Check(f"the exact additive model at {level:.0e}", exact_rate)
    error = 3 * np.sqrt(2 * scenario.linked / trials) + (0.06 if run.quick else 0)
    low, high = MEAN_BOUNDS
    if scenario.kind == "skewed" and scenario.variants is families.with_scattered_variants:
        low = -np.inf  # Most such scores are small and a few huge, with any model or none.
    yield Check("additive mean χ²", float(np.mean(means)), low - error, high + error)
    for name, values in pvalues.items():
        most = rate_bounds(MOST * level, len(values) // scenario.linked)[1] / level
        yield Check(f"{name} at {level:.0e}", np.mean(values < level) / level, high=most)


def _scan(
    rng: Rng, genomes: Genomes, liabilities: list[Floats], kind: str
) -> Iterator[dict[str, Floats]]:
    table, numbers = families.trait_table(rng, genomes, liabilities, kind), range(len(liabilities))
    with TemporaryDirectory() as folder:
        background, tested = Path(folder, "background"), Path(folder, "tested")
        _write_pgen(background, genomes.background, genomes.chromosomes, genomes.sex)
        _write_pgen(tested, genomes.tested, genomes.tested_chromosomes, genomes.sex)
        traits: list[dict[str, Any]] = [{"pheno_name": [f"y{number}" for number in numbers]}]
        if kind == "survival":
            traits = [{"time": f"y{number}", "event": f"event{number}"} for number in numbers]
        for settings in traits:
            settings |= {"pfile": tested, "background": background, "pheno": table, "top": 0}
            result = gwsieve.scan(covar_name="sex", threads=1, threshold=1e-20, **settings)
            for _, rows in result.table.groupby("phenotype", observed=True):
                yield {f"p_{part}": rows[f"p_{part}"].to_numpy() for part in ("value", *MODELS)}


def _write_pgen(prefix: Path, dosages: Singles, chromosomes: Ints, sex: Ints) -> None:
    people = (f"s{number}\t{code}\n" for number, code in enumerate(sex))
    prefix.with_suffix(".psam").write_text("#IID\tSEX\n" + "".join(people))
    sites = (f"{name}\t{10_000 * k}\tv{k}\tA\tG\n" for k, name in enumerate(chromosomes, 1))
    prefix.with_suffix(".pvar").write_text("#CHROM\tPOS\tID\tREF\tALT\n" + "".join(sites))
    fractional, path = bool((dosages[0] % 1 > 0).any()), bytes(prefix.with_suffix(".pgen"))
    with pgenlib.PgenWriter(
        path, len(sex), len(dosages), nonref_flags=False, dosage_present=fractional
    ) as writer:
        if fractional:
            writer.append_dosages_batch(np.ascontiguousarray(dosages.clip(0, 2)))
        else:
            writer.append_biallelic_batch(np.nan_to_num(dosages, nan=-9).astype(np.int8, order="C"))


def _exact_chi_squares(genomes: Genomes, traits: Floats) -> Floats:
    """Score tests by dense algebra, as GEMMA makes them, with each chromosome's own REML fit."""
    fixed = np.linalg.qr(np.column_stack([np.ones(len(genomes.sex)), genomes.sex]))[0].astype("f4")

    def adjusted(rows: np.ndarray) -> Singles:
        rows = np.nan_to_num(rows - np.nanmean(rows, axis=1, keepdims=True)).astype("f4")
        rows /= np.maximum(rows.std(axis=1, keepdims=True), 0.1)
        return rows - rows @ fixed @ fixed.T

    markers, found = adjusted(genomes.background), []
    ratios, freedom = np.geomspace(0.01, 20, 200)[:, None], len(fixed) - 2
    for chromosome in np.unique(genomes.tested_chromosomes):
        others = markers[genomes.chromosomes != chromosome]
        values, vectors = np.linalg.eigh(others.T @ others / len(others))
        x = adjusted(genomes.tested[genomes.tested_chromosomes == chromosome]) @ vectors
        y, inverses = adjusted(traits) @ vectors, 1 / (1 + ratios * values)
        deviances = freedom * np.log(y**2 @ inverses.T) - np.log(inverses).sum(axis=1)
        weights = inverses[deviances.argmin(axis=1)]
        variances = (weights @ x.T**2) * np.vecdot(y, y * weights)[:, None] / freedom
        found.append(((y * weights) @ x.T) ** 2 / np.maximum(variances, 1e-9))
    return np.hstack(found)


STUDIES: dict[str, Study] = {
    f"relatives-{name}": partial(null_rates, scenario) for name, scenario in SCENARIOS.items()
}
