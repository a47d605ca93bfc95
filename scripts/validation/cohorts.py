"""Cohorts that break other tests, each with a way to draw its null variants."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import expit

from gwsieve.arrays import Floats, Ints
from gwsieve.genotypes.packing import unpack
from gwsieve.simulate.genotypes import drifted, random_calls
from gwsieve.variables import Trait, TraitKind, Variable
from validation.scans import Scenario

Rng = np.random.Generator

BATCH = 8_192


def frequencies(rng: Rng, n_variants: int, n: int) -> Floats:
    """Log-uniform, from the default allele count of 5 up: most variants are rare."""
    return np.exp(rng.uniform(np.log(2.5 / n), np.log(0.5), n_variants))


def drift(rng: Rng, ancestral: Floats, n_groups: int, fst: float) -> Floats:
    """Balding-Nichols frequencies of groups, along a new last axis."""
    flat = drifted(rng, ancestral.ravel(), fst, n_groups)
    return flat.reshape(*ancestral.shape, n_groups).clip(1e-9, 1 - 1e-9)


def plain(rng: Rng, n: int = 780, noise: Floats | None = None, missing: float = 0.0) -> Scenario:
    age, sex, other = rng.normal(size=n), rng.integers(2, size=n) * 1.0, rng.normal(size=n)
    y = 0.4 * age + 0.3 * sex + (rng.normal(size=n) if noise is None else noise)
    return Scenario(
        Trait("y", "quantitative", y),
        [Variable("age", age), Variable("sex", sex), Variable("other", other)],
        lambda count: random_calls(rng, frequencies(rng, count, n), n, missing),
    )


def category(name: str, codes: Ints) -> Variable:
    return Variable.categorical(name, codes, [str(code) for code in range(codes.max() + 1)])


def with_covariates(scenario: Scenario, shift: Floats, *covariates: Variable) -> Scenario:
    trait = replace(scenario.trait, values=scenario.trait.values + shift)
    return replace(scenario, trait=trait, covariates=[*scenario.covariates, *covariates])


def as_cases(scenario: Scenario, share: float) -> Scenario:
    liability = scenario.trait.values
    cases = liability > np.quantile(liability, 1 - share)
    return replace(scenario, trait=Trait("case", "binary", cases * 1.0))


def skewed(rng: Rng, missing: float = 0.0) -> Scenario:
    return plain(rng, noise=rng.lognormal(size=780), missing=missing)


def outliers(rng: Rng) -> Scenario:
    return plain(rng, noise=rng.normal(size=780) * np.where(rng.random(780) < 0.01, 10, 1))


def stratified(rng: Rng, spreads: tuple[float, ...] = (1, 1.5, 2.5), n: int = 3_000) -> Scenario:
    groups = rng.choice(3, n, p=[0.75, 0.2, 0.05])
    scenario = plain(rng, n, rng.normal(size=n) * np.array(spreads)[groups])
    return replace(
        with_covariates(scenario, 0.5 * groups, category("group", groups)),
        draw=lambda count: random_calls(
            rng, drift(rng, frequencies(rng, count, n), 3, 0.1), n, groups=groups
        ),
    )


def components(rng: Rng, n: int = 2_500) -> Scenario:
    """Twenty populations of four continents, adjusted for by ten principal components."""
    groups = rng.choice(20, n, p=rng.dirichlet(np.full(20, 3)))

    def draw(count: int, least: float = 0.0) -> np.ndarray:
        continents = drift(rng, frequencies(rng, count, n).clip(least), 4, 0.12)
        local = drift(rng, continents, 5, 0.03).reshape(count, -1)
        return random_calls(rng, local, n, groups=groups)

    markers = unpack(draw(1_000, 0.2), n)
    markers -= markers.mean(axis=1, keepdims=True)
    pcs = np.linalg.eigh(markers @ markers.T)[1][:, -10:].T @ markers
    named = [Variable(f"PC{index}", pc.astype(float)) for index, pc in enumerate(pcs[::-1], 1)]
    scenario = plain(rng, n, rng.normal(size=n) * (1 + 0.3 * (groups // 5)))
    return replace(with_covariates(scenario, 0.3 * (groups // 5), *named), draw=draw)


def admixed(rng: Rng, n: int = 3_000) -> Scenario:
    """A trait that is U-shaped in ancestry, as heterozygosity is. Age keeps the network busy."""
    shares, groups = np.linspace(0, 1, 31), rng.binomial(30, rng.beta(1.5, 1.5, n))

    def draw(count: int) -> np.ndarray:
        sources = drift(rng, frequencies(rng, count, n).clip(0.05), 2, 0.15)
        return random_calls(rng, sources @ [shares, 1 - shares], n, groups=groups)

    scenario, ancestry = plain(rng, n), shares[groups]
    pcs = enumerate([ancestry, *rng.normal(size=(9, n))], 1)
    shift = 6 * (ancestry - 0.5) ** 2 + 0.8 * np.sin(2 * scenario.covariates[0].values)
    named = (Variable(f"PC{index}", pc) for index, pc in pcs)
    return replace(with_covariates(scenario, shift, *named), draw=draw)


def uneven_groups(rng: Rng, trials: int = 1, n: int = 3_000) -> Scenario:
    """Groups with their own alleles, and 50%, 12% and 88% cases or a like score up to `trials`."""
    groups, age = rng.choice(3, n, p=[0.75, 0.2, 0.05]), rng.normal(size=n)
    y = rng.binomial(trials, expit(np.array([0, -2, 2])[groups] + 0.3 * age)) * 1.0

    def draw(count: int) -> np.ndarray:
        private = np.arange(3) == rng.integers(3, size=(count, 1))
        return random_calls(rng, private * frequencies(rng, count, n)[:, None], n, groups=groups)

    trait = Trait("y", "binary" if trials == 1 else "quantitative", y)
    return Scenario(trait, [Variable("age", age), category("group", groups)], draw)


def rare_exposure(rng: Rng) -> Scenario:
    exposed = (rng.permutation(780) < 4) * 1.0
    return with_covariates(plain(rng), exposed, Variable("exposure", exposed))


def batches(rng: Rng) -> Scenario:
    codes = rng.permutation(np.r_[np.arange(30), rng.integers(22, size=750)])
    return with_covariates(plain(rng), rng.normal(0, 0.5, 30)[codes], category("batch", codes))


def x_chromosome(rng: Rng, hidden: bool = False, n: int = 780) -> Scenario:
    """A quarter are male, with a higher and more variable trait."""
    male = rng.random(n) < 0.25
    scenario = plain(rng, noise=1.5 * male + rng.normal(size=n) * (1 + 0.3 * male))
    males = np.packbits(np.column_stack([male, np.zeros(n, bool)]), bitorder="little")

    def draw(count: int) -> np.ndarray:
        """Each bit of a call is an allele, so a male's first is written over his second."""
        frequency = frequencies(rng, count, n)
        calls = random_calls(rng, frequency, n)
        alleles = random_calls(rng, 1 - np.sqrt(1 - frequency), n) & males
        return calls & ~(males * 3) | alleles * 3

    if hidden:
        return replace(scenario, draw=draw, hidden_sex=True)
    covariates = [*scenario.covariates, Variable("male", male * 1.0)]
    return replace(scenario, covariates=covariates, draw=draw, haploid=male)


def dosages(rng: Rng, n: int = 780) -> Scenario:
    """Calls shrunk towards their mean, by a different amount for each sample and variant."""
    scenario, pool = skewed(rng), rng.random((4 * BATCH, n), np.float32) ** 4

    def draw(count: int) -> np.ndarray:
        calls = unpack(scenario.draw(count), n)
        doubt = pool[rng.integers(len(pool), size=count)] * rng.random((count, 1), np.float32)
        return calls + doubt * (calls.mean(axis=1, keepdims=True) - calls)

    return replace(scenario, draw=draw)


def delayed_entry(rng: Rng, n_strata: int = 0, n: int = 3_000) -> Scenario:
    """Age as the time, with 13% events. Allele frequencies follow the age at entry, in 30 steps.

    Any strata have their own hazards and frequencies instead.
    """
    n_groups = n_strata or 30
    groups, scenario = rng.integers(n_groups, size=n), plain(rng, n, np.zeros(n))
    entry = rng.uniform(40, 70, n) if n_strata else 40 + groups + rng.random(n)
    risk = scenario.trait.values + rng.normal(size=n_groups)[groups] / 2 * bool(n_strata)
    growth = np.log(2) / 8  # The hazard doubles every eight years.
    at_entry = 0.005 * np.exp(growth * (entry - 55) + risk)
    failure, censoring = (
        np.log1p(growth * rng.exponential(size=n) / at_entry) / growth,
        rng.uniform(5, 15, n),
    )
    age, strata = entry + np.minimum(failure, censoring), groups if n_strata else None
    shares = np.linspace(0, 1, n_groups)

    def draw(count: int) -> np.ndarray:
        ends = drift(rng, frequencies(rng, count, n), 2, 0.05)
        return random_calls(rng, ends @ [shares, 1 - shares], n, groups=groups)

    trait = Trait("age", "survival", age, failure <= censoring, entry, strata)
    return replace(scenario, trait=trait, draw=draw)


def survival(rng: Rng) -> Scenario:
    """85% censored, and the older the sooner."""
    scenario = stratified(rng, (0, 0, 0))
    age, risk = scenario.covariates[0].values, scenario.trait.values
    failure = rng.exponential(np.exp(-risk))
    censoring = rng.exponential(np.exp(-0.7 * age))
    censoring *= np.quantile(failure / censoring, 0.15)
    trait = Trait("time", "survival", np.minimum(failure, censoring), failure <= censoring)
    return replace(scenario, trait=trait)


def logistic_cases(rng: Rng, n: int = 3_000) -> Scenario:
    scenario = plain(rng, n, np.zeros(n))
    cases = rng.random(n) < expit(2 * scenario.trait.values - 4.55)
    return replace(scenario, trait=Trait("case", "binary", cases * 1.0))


def lose_calls(rng: Rng, calls: np.ndarray, rates: Floats) -> np.ndarray:
    """Make each sample's calls missing at its own rate, of which there are a few."""
    distinct, groups = np.unique(rates, return_inverse=True)
    frequency = np.tile(1 - np.sqrt(1 - distinct), (len(calls), 1))
    lost = ~random_calls(rng, frequency, len(rates), groups=groups) & 0x55  # Has an effect allele.
    return calls & ~(lost * 3) | lost


def informative_missing(
    rng: Rng, kind: TraitKind, by: str, as_dosages: bool = False, n: int = 3_000
) -> Scenario:
    """Two populations (Fst 0.15), and calls that go missing by trait, population or both."""
    groups = 1 * (rng.random(n) < 0.3)
    scenario = with_covariates(plain(rng, n), 0.3 * groups, category("group", groups))
    liability = scenario.trait.values
    high = liability > np.quantile(liability, 0.75)
    if kind == "binary":
        scenario = as_cases(scenario, 0.25)
    elif kind == "survival":
        time = np.minimum(np.exp(-liability), np.exp(-liability[high].min()))
        scenario = replace(scenario, trait=Trait("time", kind, time, high))
    rates = {
        "trait": 0.3 * high,
        "group": 0.25 * groups,
        "both": np.where(groups, 0.2 * ~high, 0.2 * high),
    }[by]

    def draw(count: int) -> np.ndarray:
        by_group = drift(rng, frequencies(rng, count, n).clip(0.02), 2, 0.15)
        calls = lose_calls(rng, random_calls(rng, by_group, n, groups=groups), rates)
        return 0.1 + 0.9 * unpack(calls, n) if as_dosages else calls

    return replace(scenario, draw=draw)


def numbered_batches(rng: Rng, n: int = 1_000) -> Scenario:
    """Twenty batches with their own means and alleles (Fst 0.05), given as the numbers 1 to 20."""
    codes = rng.integers(20, size=n)
    shift = rng.normal(0, rng.uniform(0.3, 1), 20)[codes]
    return replace(
        with_covariates(plain(rng, n), shift, Variable("batch", codes + 1.0)),
        draw=lambda count: random_calls(
            rng, drift(rng, frequencies(rng, count, n).clip(0.02), 20, 0.05), n, groups=codes
        ),
    )


def many_covariates(rng: Rng, n: int = 358) -> Scenario:
    others = (Variable(f"z{index}", rng.normal(size=n)) for index in range(47))
    return with_covariates(plain(rng, n), np.zeros(n), *others)


SCENARIOS: dict[str, Callable[[Rng], Scenario]] = {
    "normal": plain,
    "skewed": skewed,
    "outliers": outliers,
    "stratified": stratified,
    "components": components,
    "admixed": admixed,
    "cases": logistic_cases,
    "stratified-cases": lambda rng: as_cases(stratified(rng, (1, 1, 1)), 0.03),
    "uneven-cases": uneven_groups,
    "uneven-score": partial(uneven_groups, trials=2),
    "exposure": rare_exposure,
    "batches": batches,
    "batches-cases": lambda rng: as_cases(batches(rng), 0.2),
    "x": x_chromosome,
    "x-unknown-sex": partial(x_chromosome, hidden=True),
    "missing": partial(skewed, missing=0.05),
    "dosages": dosages,
    "small": partial(plain, n=100),
    "survival": survival,
    "entry": delayed_entry,
    "entry-strata": partial(delayed_entry, n_strata=12),
    "mildly-stratified": partial(stratified, spreads=(1, 1.15, 1.3), n=780),
    "many-covariates": many_covariates,
    "numbered-batches": numbered_batches,
    "numbered-batches-cases": lambda rng: as_cases(numbered_batches(rng), 0.3),
    "missing-by-trait": partial(informative_missing, kind="binary", by="trait"),
    "missing-by-group": partial(informative_missing, kind="quantitative", by="group"),
    "missing-by-both": partial(informative_missing, kind="binary", by="both"),
    "missing-survival": partial(informative_missing, kind="survival", by="both"),
    "missing-dosages": partial(
        informative_missing, kind="quantitative", by="both", as_dosages=True, n=780
    ),
}
