"""Signals and credible sets, with two causes close together. susieR is the yardstick of size."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import gwsieve
from gwsieve.arrays import Floats, Ints, Singles
from gwsieve.genotypes.packing import pack
from gwsieve.genotypes.protocol import Batch
from gwsieve.simulate.genotypes import linked_calls, random_snps
from gwsieve.simulate.traits import cases, explaining, genetic_term
from gwsieve.simulate.writers import write_bed
from gwsieve.stats.regressions import extend_basis, project_off
from validation.study import Check, Run, rate_bounds

SHARES = 0.09, 0.06  # Of the trait's variance, for the first cause and the second.
CLOSE, MOST_R2 = 30_000, 0.3
TAGGING_R2 = 0.8

_SUSIE = """
folder <- commandArgs(TRUE)[1]
read <- function(name) as.matrix(read.table(file.path(folder, name)))
x <- read("x")
for (y in asplit(read("y"), 2))
  cat(sapply(susieR::susie(x, c(y), L = 5)$sets$cs, paste, collapse = ","), "\\n")
"""


@dataclass(frozen=True)
class Panel:
    """Calls (variants, samples) of one region, and the covariates that hold their ancestry."""

    calls: Singles
    positions: Ints
    covariates: pd.DataFrame

    def adjusted(self, rows: np.ndarray) -> Floats:
        design = pd.get_dummies(self.covariates).to_numpy(float).T
        return project_off(extend_basis(np.ones((1, design.shape[1])), design), rows.astype(float))


def simulated_panel(rng: np.random.Generator, n_variants: int, n_samples: int = 800) -> Panel:
    """Blocks of near copies, as real haplotypes make, with weaker linkage between the blocks."""
    positions = np.sort(rng.choice(500 * n_variants, n_variants, replace=False)) + 1
    blocks = np.cumsum(rng.uniform(size=n_variants) < 0.2)
    frequencies = rng.uniform(0.1, 0.6, blocks[-1] + 1)[blocks] + rng.normal(0, 0.005, n_variants)
    places = 1_000 * blocks + np.arange(n_variants)
    calls = linked_calls(rng, frequencies, places, n_samples, reach=4_000)
    return Panel(calls, positions, pd.DataFrame({"age": rng.normal(60, 8, n_samples)}))


def two_causes(
    panel: Panel, rng: np.random.Generator, n_studies: int, second: str, binary: bool = False
) -> Iterator[Check]:
    """An additive cause, and close to it one whose model is `second`."""
    adjusted = panel.adjusted(panel.calls)
    r2 = np.corrcoef(adjusted) ** 2
    causes = [_draw_pair(panel, r2, rng) for _ in range(n_studies)]
    traits = {
        f"y{study}": _trait(panel, pair, second, binary, rng) for study, pair in enumerate(causes)
    }
    signals = _scan(panel, traits, rng)
    found, extra, covers, sets, models = [], [], [], [], []
    for name, pair in zip(traits, causes, strict=True):
        own = signals[signals["phenotype"] == name]
        leads = own["variant_id"].astype(int).tolist()
        sets.append([[*map(int, each.split(","))] for each in own["credible_set"]])
        tags = [
            {i for i, lead in enumerate(leads) if x in sets[-1][i] or r2[x, lead] >= TAGGING_R2}
            for x in pair
        ]
        found.append(all(tags) and len(tags[0] | tags[1]) >= 2)
        if found[-1]:
            models.append([own["model"].iloc[min(each)] for each in tags])
        extra.append(len(leads) > 2)
        covers += [any(cause in members for cause in pair) for members in sets[-1]]

    kind = f"{'binary, ' * binary}additive and {second}"
    yield Check(f"{kind}: both found", float(np.mean(found)), low=rate_bounds(0.8, n_studies)[0])
    yield Check(f"{kind}: a third", float(np.mean(extra)), high=rate_bounds(0.05, n_studies)[1])
    least = rate_bounds(0.95, len(covers))[0]
    yield Check(f"{kind}: sets with a cause", float(np.mean(covers)), low=min(least, 0.9))
    misnamed = np.mean(np.array(models)[:, 0] != "additive")
    yield Check(
        f"{kind}: first not called additive", misnamed, high=rate_bounds(0.02, len(models))[1]
    )
    if second != "additive":
        yield Check(f"{kind}: second called so", np.mean(np.array(models)[:, 1] == second))
    if second == "additive" and (
        peer := _susie(adjusted, panel.adjusted(np.array([*traits.values()])))
    ):
        sizes = _paired_sizes(causes, sets, peer).mean(axis=0)
        theirs = [set(pair) & set(x) for pair, own in zip(causes, peer, strict=True) for x in own]
        yield Check(f"{kind}: susieR's sets with a cause", float(np.mean([*map(bool, theirs)])))
        yield Check(f"{kind}: mean size of susieR's sets", sizes[1])
        yield Check(f"{kind}: mean size over susieR's", sizes[0] / sizes[1], high=1.2)


def _draw_pair(panel: Panel, r2: Floats, rng: np.random.Generator) -> tuple[int, int]:
    frequencies = panel.calls.mean(axis=1) / 2
    common = (frequencies > 0.1) & (frequencies < 0.6)
    while True:
        first = rng.choice(np.flatnonzero(common))
        near = np.abs(panel.positions - panel.positions[first]) <= CLOSE
        if len(partners := np.flatnonzero(common & near & (r2[first] <= MOST_R2))):
            return int(first), int(rng.choice(partners))


def _trait(
    panel: Panel, pair: tuple[int, int], second: str, binary: bool, rng: np.random.Generator
) -> np.ndarray:
    n_samples = panel.calls.shape[1]
    design = pd.get_dummies(panel.covariates).to_numpy(float)
    values = explaining(0.1, design @ rng.normal(size=design.shape[1]))
    for cause, model, share in zip(pair, ("additive", second), SHARES, strict=True):
        term = genetic_term(model, panel.calls[cause], np.zeros(n_samples))
        values += rng.choice([-1, 1]) * explaining(share * (1.5 if binary else 1), term)
    values += rng.normal(0, np.sqrt(0.9 - sum(SHARES)), n_samples)
    return cases(values, 0.4) if binary else values


def _scan(panel: Panel, traits: Mapping[str, np.ndarray], rng: np.random.Generator) -> pd.DataFrame:
    """The signals of a whole scan, in which a variant's ID is its index."""
    n_variants, n_samples = panel.calls.shape
    ids, names = [f"s{i}" for i in range(n_samples)], list(map(str, range(n_variants)))
    variants = random_snps(rng, np.ones(n_variants, int), panel.positions, names)
    with tempfile.TemporaryDirectory() as folder:
        batch = Batch(variants, pack(panel.calls))
        write_bed(Path(folder, "g"), ids, [batch], np.zeros(n_samples, int))
        return gwsieve.scan(
            bfile=f"{folder}/g",
            pheno=pd.DataFrame({"IID": ids, **traits, **panel.covariates}),
            pheno_name=list(traits),
            covar_name=list(panel.covariates),
            unrelated=True,
            threads=1,
        ).signals


def _susie(genotypes: Floats, traits: Floats) -> list[list[list[int]]] | None:
    """Each trait's credible sets; None where susieR is not installed."""
    if (
        not shutil.which("Rscript")
        or subprocess.run(["Rscript", "-e", "library(susieR)"], capture_output=True).returncode
    ):
        return None
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "x"), genotypes.T, "%.5g")
        np.savetxt(Path(folder, "y"), traits.T, "%.6g")
        command = ["Rscript", "-e", _SUSIE, folder]
        lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [
        [[int(member) - 1 for member in members.split(",")] for members in line.split()]
        for line in lines.splitlines()
    ]


def _paired_sizes(causes: list[tuple[int, int]], *methods: list[list[list[int]]]) -> Floats:
    """For each cause that every method covers, the size of each method's set."""
    sizes = [
        [next((len(each) for each in sets if cause in each), 0) for sets in found]
        for pair, *found in zip(causes, *methods, strict=True)
        for cause in pair
    ]
    return np.array([each for each in sizes if all(each)], float)


def simulated(run: Run) -> Iterator[Check]:
    rng = run.rng()
    panel, n_studies = simulated_panel(rng, run.size(600, 150)), run.size(300, 30)
    yield from two_causes(panel, rng, n_studies, "dominant")
    yield from two_causes(panel, rng, n_studies, "additive")
    if not run.quick:
        yield from two_causes(panel, rng, n_studies, "dominant", binary=True)


STUDIES = {"signals": simulated}
