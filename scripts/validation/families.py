"""Genomes of related and structured cohorts, and traits from their odd chromosomes."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gwsieve.arrays import Floats, Ints, Singles
from gwsieve.genotypes.packing import unpack
from gwsieve.simulate.genotypes import Pedigree, drifted
from gwsieve.simulate.traits import cases, explaining, follow_up

Rng = np.random.Generator

N_CHROMOSOMES, MARKERS_EACH, MORGANS, LINKAGE = 10, 500, 1.5, 0.7
N_CAUSAL = 100


@dataclass(frozen=True)
class Genomes:
    """A cohort. `tested` holds null variants, some of them in the background too.

    Attributes
    ----------
    background, tested : arrays, shape (variants, samples)
    chromosomes, tested_chromosomes : int arrays
        Numbered from 1. Those of `tested` are even, or 23 for X.
    homes : int array
        Who shares an environment.
    ancestry : float array
        What an environment that follows ancestry would follow.
    """

    background: Singles
    chromosomes: Ints
    tested: Singles
    tested_chromosomes: Ints
    sex: Ints
    homes: Ints
    ancestry: Floats

    def of_samples(self, rows: Ints) -> Genomes:
        per_sample = ("background", "tested", "sex", "homes", "ancestry")
        return replace(self, **{name: getattr(self, name)[..., rows] for name in per_sample})


def _genomes(
    rng: Rng, density: int, draw: Callable[[Floats, Floats], Singles], homes: Ints, ancestry: Floats
) -> Genomes:
    """Even chromosomes get `density` variants for each of their markers."""
    names = np.arange(1, N_CHROMOSOMES + 1)
    sizes = MARKERS_EACH * np.where(names % 2, 1, density)
    chromosomes = names.repeat(sizes)
    morgans = np.where(np.diff(chromosomes, prepend=0), np.inf, MORGANS / sizes.repeat(sizes))
    calls = draw(rng.uniform(0.05, 0.5, len(chromosomes)), morgans)
    even = chromosomes % 2 == 0
    marker = ~even | (np.arange(len(even)) % density == 0)
    sex = rng.integers(1, 3, len(homes))
    return Genomes(
        calls[marker], chromosomes[marker], calls[even], chromosomes[even], sex, homes, ancestry
    )


def _bred(rng: Rng, density: int, parents: Ints, homes: Ints, fst: float = 0.0) -> Genomes:
    """The children of `parents`. With `fst`, every other home is of a second population."""
    groups = np.zeros(parents.max() + 1, int)
    groups[parents] = homes[:, None] % 2 * bool(fst)
    pedigree = Pedigree(groups, 2, parents, 0)

    def draw(frequencies: Floats, morgans: Floats) -> Singles:
        calls = pedigree.draw(rng, drifted(rng, frequencies, fst, 2), 0, LINKAGE, morgans)
        return unpack(calls, len(parents))

    return _genomes(rng, density, draw, homes, groups[parents[:, 0]] * 1.0)


def sibships(rng: Rng, density: int, n: int = 2_000, size: int = 4, fst: float = 0.0) -> Genomes:
    homes = np.arange(n) // size
    return _bred(rng, density, 2 * homes[:, None] + np.arange(2), homes, fst)


def twins(rng: Rng, density: int) -> Genomes:
    """800 people alone, and 600 pairs with one genome."""
    return sibships(rng, density, 1_400, 1).of_samples(np.r_[:1_400, :600])


def herd(rng: Rng, density: int) -> Genomes:
    """1,500 half-sibs by 20 sires."""
    sires = rng.integers(20, size=1_500)
    return _bred(rng, density, np.column_stack([sires, 20 + np.arange(1_500)]), sires)


def inbred(rng: Rng, density: int) -> Genomes:
    """400 homozygous lines from three populations with Fst 0.45, each with four subgroups."""
    groups = rng.choice(12, 400, p=rng.dirichlet(np.full(12, 2)))

    def draw(frequencies: Floats, morgans: Floats) -> Singles:
        apart = drifted(rng, frequencies, 0.45, 3).clip(0.01, 0.99).T
        own = np.hstack([drifted(rng, each, 0.2, 4) for each in apart])
        calls = unpack(Pedigree(groups, 12).draw(rng, own, 0, LINKAGE, morgans), len(groups))
        return np.where(calls == 1, 2 * rng.integers(2, size=calls.shape), calls).astype("f4")

    return _genomes(rng, density, draw, groups, groups // 4 * 1.0)


def admixed(rng: Rng, density: int) -> Genomes:
    """2,000 mosaics of two populations with Fst 0.15, in tracts of about 30 cM."""
    shares = rng.beta(2, 3, 2_000)

    def draw(frequencies: Floats, morgans: Floats) -> Singles:
        own = drifted(rng, frequencies, 0.15, 2).astype("f4")
        tracts = np.cumsum(rng.random(len(own)) < morgans / 0.3) - 1
        calls = np.zeros((len(own), len(shares)), "f4")
        for _ in range(2):
            second = (rng.random((tracts[-1] + 1, len(shares))) < shares)[tracts]
            calls += rng.random(calls.shape, "f4") < np.where(second, own[:, 1:], own[:, :1])
        return calls

    return _genomes(rng, density, draw, np.arange(len(shares)), shares)


def with_private_variants(rng: Rng, genomes: Genomes) -> Genomes:
    """Each tested variant is in one parent of one or two families, and in half their children."""
    homes = rng.choice(np.unique(genomes.homes), size=(2, len(genomes.tested), 1))
    homes[1, ::2] = homes[0, ::2]
    inherited = rng.random(genomes.tested.shape, "f4") < 0.5
    return replace(genomes, tested=((homes == genomes.homes).any(axis=0) & inherited).astype("f4"))


def with_scattered_variants(rng: Rng, genomes: Genomes) -> Genomes:
    """Rare variants that ignore the families, as new mutations and false calls do."""
    chances = rng.uniform(5, 20, (len(genomes.tested), 1)) / len(genomes.sex)
    return replace(genomes, tested=(rng.random(genomes.tested.shape, "f4") < chances).astype("f4"))


def with_dosages(rng: Rng, genomes: Genomes) -> Genomes:
    """Expected genotypes given noisy readings, with r² from about 0.5 up."""
    calls, classes = genomes.tested, np.arange(3, dtype="f4")[:, None, None]
    noise = rng.uniform(0.1, 0.6, (len(calls), 1)).astype("f4")
    read = calls + noise * rng.standard_normal(calls.shape, "f4")
    priors = (calls == classes).mean(axis=2, keepdims=True, dtype="f4") + 1e-6
    chances = priors * np.exp(-(((read - classes) / noise) ** 2) / 2)
    return replace(genomes, tested=(chances * classes).sum(axis=0) / chances.sum(axis=0))


def with_x(rng: Rng, genomes: Genomes) -> Genomes:
    """Sibs' X: daughters have their father's, and everyone one of the mother's two."""
    shape = len(genomes.tested), genomes.homes.max() + 1
    frequencies = rng.uniform(0.05, 0.5, (shape[0], 1))
    father, *mother = (rng.random((3, *shape)) < frequencies)[..., genomes.homes]
    maternal = np.where(rng.random(father.shape, "f4") < 0.5, *mother).astype("f4")
    tested = maternal + np.where(genomes.sex == 1, maternal, father)
    return replace(genomes, tested=tested, tested_chromosomes=np.full(shape[0], 23))


def polygenic(rng: Rng, genomes: Genomes, heterozygous: bool = False) -> Floats:
    odd = np.flatnonzero(genomes.chromosomes % 2)
    causal = genomes.background[rng.choice(odd, N_CAUSAL, replace=False)]
    terms = np.nan_to_num(causal == 1 if heterozygous else causal, nan=1)
    return rng.normal(size=N_CAUSAL) / np.maximum(terms.std(axis=1), 0.2) @ terms


def liability(rng: Rng, genomes: Genomes, additive: float = 0.5, **shares: float) -> Floats:
    """Of variance 1, with these shares from `home`, `ancestry`, `dominance` and `by_sex`."""
    terms: dict[str, Callable[[], Floats]] = {
        "home": lambda: rng.normal(size=genomes.homes.max() + 1)[genomes.homes],
        "ancestry": lambda: genomes.ancestry,
        "dominance": lambda: polygenic(rng, genomes, heterozygous=True),
        "by_sex": lambda: explaining(1, polygenic(rng, genomes)) * (genomes.sex - 1.5),
    }
    noise = explaining(1 - additive - sum(shares.values()), rng.normal(size=len(genomes.sex)))
    others = sum(explaining(share, terms[name]()) for name, share in shares.items())
    return explaining(additive, polygenic(rng, genomes)) + noise + others


def trait_table(rng: Rng, genomes: Genomes, liabilities: list[Floats], kind: str) -> pd.DataFrame:
    """Columns y0, y1, ...; for survival with event0, ...; for `cases`, 2% are."""
    columns = {"IID": [f"s{number}" for number in range(len(genomes.sex))], "sex": genomes.sex}
    for number, values in enumerate(liabilities):
        if kind == "survival":
            columns[f"y{number}"], columns[f"event{number}"] = follow_up(rng, values, 0.3)
        elif kind == "cases":
            columns[f"y{number}"] = cases(values, 0.02)
        else:
            columns[f"y{number}"] = np.exp(values) if kind == "skewed" else values
    return pd.DataFrame(columns)
