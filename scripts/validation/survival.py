"""Level and power of the survival tests, with Cox's Wald test beside them."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from gwsieve.arrays import Floats
from gwsieve.stats.cox import CoxModel
from gwsieve.table_tests.statistics.hazards import HazardModel
from gwsieve.table_tests.statistics.survival import survival
from gwsieve.variables import Trait, Variable
from validation.study import Check, Run, Study, rate_bounds

N = 200
RESAMPLES = 199
_REFERENCE_REPLICATES = 2_000

Data = tuple[Trait, list[Variable], list[Variable]]
Model = Callable[[np.random.Generator], Data]

LOG_HAZARDS: dict[str, Callable[[Floats], Floats]] = {
    "null": np.zeros_like,
    "linear": lambda z: 0.3 * z,
    "exponential": lambda z: 1.5 * (np.exp(-(z**2)) - 0.58),
    "sinusoidal": lambda z: 0.7 * np.sin(3 * z),
}


def follow_up(rng: np.random.Generator, log_hazard: Floats, censoring: Floats | float) -> Trait:
    failure = rng.exponential(np.exp(-log_hazard))
    censored = rng.exponential(1 / censoring, len(failure))
    return Trait("time", "survival", np.minimum(failure, censored), failure <= censored)


def shaped(shape: str, censoring: float, rng: np.random.Generator) -> Data:
    z = rng.normal(size=N)
    return follow_up(rng, LOG_HAZARDS[shape](z), censoring), [Variable("z", z)], []


def dependent(rng: np.random.Generator) -> Data:
    z = rng.normal(size=N)
    return follow_up(rng, np.zeros(N), np.exp(z)), [Variable("z", z)], []


def tied(rng: np.random.Generator) -> Data:
    z = rng.normal(size=N)
    failure, censored = np.ceil(2 * rng.exponential([np.ones(N), np.exp(-z)]))
    trait = Trait("time", "survival", np.minimum(failure, censored), failure <= censored)
    return trait, [Variable("z", z)], []


def adjusted(rng: np.random.Generator) -> Data:
    w = rng.normal(size=N)
    z = 0.6 * w + 0.8 * rng.normal(size=N)
    trait = follow_up(rng, 0.5 * w + 0.3 * (w**2 - 1), np.exp(z))
    return trait, [Variable("z", z)], [Variable("w", w)]


def confounded(shape: Callable[[Floats, Floats], Floats], rng: np.random.Generator, n: int) -> Data:
    """The hazard and the tested column follow one function of a stage from 0 to 4, and of age."""
    stage, (age, noise) = 1.0 * rng.integers(0, 5, n), rng.normal(size=(2, n))
    shared = shape(stage, age)
    adjust = [Variable("stage", stage), Variable("age", age)]
    return follow_up(rng, shared, 1.0), [Variable("z", shared + noise)], adjust


def crossing(rng: np.random.Generator, n: int) -> Data:
    sex = rng.integers(0, 2, n)
    z = sex + rng.normal(size=n)
    failure, censored = rng.weibull(np.where(sex, 2.5, 0.8)), rng.exponential(2 * np.exp(-z))
    trait = Trait("time", "survival", np.minimum(failure, censored), failure <= censored)
    return trait, [Variable("z", z)], [Variable("sex", 1.0 * sex)]


CONFOUNDED: dict[str, Callable[..., Data]] = {
    "a U over five stages": partial(confounded, lambda stage, age: 0.3 * (stage - 2) ** 2),
    "a step in age": partial(confounded, lambda stage, age: 1.0 * (age > 0.4)),
    "stage times age": partial(confounded, lambda stage, age: 0.3 * stage * age),
    "hazards that cross": crossing,
}


def rare_allele(rng: np.random.Generator) -> Data:
    copies = rng.binomial(2, 0.05, N).astype(float)
    return follow_up(rng, np.zeros(N), 1.0), [Variable("snp", copies)], []


def small_levels(sizes: list[int], rng: np.random.Generator) -> Data:
    codes = np.repeat(np.arange(len(sizes)), sizes)
    site = Variable.categorical("site", codes, [str(code) for code in range(len(sizes))])
    return follow_up(rng, np.zeros(len(codes)), 1.0), [site], []


def recruited(rng: np.random.Generator, n: int, n_strata: int = 1) -> tuple[Trait, Floats, Floats]:
    """Age as the time, with entry at 40 to 70 and a hazard that doubles every eight years.

    Also returns the rows' standardised age at entry, and their strata's log hazards.
    """
    entry, strata = rng.uniform(40, 70, n), rng.integers(n_strata, size=n)
    log_hazard, growth = rng.normal(size=n_strata)[strata] * (n_strata > 1), math.log(2) / 8
    at_entry = 0.03 * np.exp(growth * (entry - 55) + log_hazard)
    failure = np.log1p(growth * rng.exponential(size=n) / at_entry) / growth
    censored = rng.uniform(5, 15, n)
    age = entry + np.minimum(failure, censored)
    trait = Trait(
        "age", "survival", age, failure <= censored, entry, strata if n_strata > 1 else None
    )
    return trait, (entry - 55) / 9, log_hazard


def follows_entry(rng: np.random.Generator) -> Data:
    trait, entry, _ = recruited(rng, N)
    return trait, [Variable("z", entry + rng.normal(size=N))], []


def follows_entry_in_years(rng: np.random.Generator) -> Data:
    trait, entry, _ = recruited(rng, N)
    assert trait.entry is not None
    trait = replace(trait, values=np.ceil(trait.values), entry=np.ceil(trait.entry) - 1)
    return trait, [Variable("z", entry + rng.normal(size=N))], []


def allele_by_stratum(n_strata: int, rng: np.random.Generator) -> Data:
    trait, entry, log_hazard = recruited(rng, 2 * N, n_strata)
    copies = rng.binomial(2, special.expit(log_hazard + entry - 3))
    return trait, [Variable("snp", 1.0 * copies)], [Variable("w", rng.normal(size=2 * N))]


# Rejection rates at 0.05 from an independent implementation: kernel, bdc1, bdc2, Cox.
# Cox's under tied times is the nominal level.
REFERENCE: dict[str, tuple[Model, tuple[float | None, ...]]] = {
    "null, 20% censored": (partial(shaped, "null", 0.25), (0.046, 0.052, 0.054, 0.047)),
    "null, 50% censored": (partial(shaped, "null", 1), (0.053, 0.047, 0.046, 0.056)),
    "linear, 20%": (partial(shaped, "linear", 0.25), (0.93, 0.88, 0.88, 0.95)),
    "linear, 50%": (partial(shaped, "linear", 1), (0.78, 0.58, 0.58, 0.83)),
    "exponential, 20%": (partial(shaped, "exponential", 0.25), (0.99, 0.96, 0.96, 0.07)),
    "exponential, 50%": (partial(shaped, "exponential", 1), (0.91, 0.61, 0.61, 0.04)),
    "sinusoidal, 20%": (partial(shaped, "sinusoidal", 0.25), (0.92, 0.44, 0.45, 0.06)),
    "sinusoidal, 50%": (partial(shaped, "sinusoidal", 1), (0.71, 0.19, 0.20, 0.06)),
    "null, dependent censoring": (dependent, (0.048, 0.027, 0.027, 0.053)),
    "null, tied times": (tied, (0.047, 0.034, 0.031, 0.05)),
    "null, adjusted": (adjusted, (0.057, None, None, None)),
}


def rate_check(label: str, pvalues: Floats, reference: float) -> Check:
    """The share of p ≤ 0.05, allowing for the sampling error of the reference too."""
    slack = math.sqrt(reference * (1 - reference) / _REFERENCE_REPLICATES)
    low = rate_bounds(reference - slack, len(pvalues))[0]
    high = rate_bounds(reference + slack, len(pvalues))[1]
    return Check(label, float(np.mean(pvalues <= 0.05)), low, high)


def level_check(label: str, pvalues: Floats, level: float = 0.05) -> Check:
    """At most 1.3 times nominal, or where under 50 rejections are due, within sampling error."""
    few = level * len(pvalues) < 50
    limit = rate_bounds(level, len(pvalues))[1] if few else 1.3 * level
    return Check(label, float(np.mean(pvalues <= level)), high=limit)


def simulate(model: Model, method: str, replicates: int, rng: np.random.Generator) -> Floats:
    def pvalue(trait: Trait, tested: list[Variable], adjust: list[Variable]) -> float:
        if method != "Cox":
            return survival(trait, tested, adjust, method, RESAMPLES, rng).pvalue
        fit = CoxModel(trait.values, trait.event, tested[0].values[:, None])
        return 2 * special.ndtr(-abs(fit.coefficients[0] / fit.standard_errors[0]))

    return np.array([pvalue(*model(rng)) for _ in range(replicates)])


def level_and_power(run: Run) -> Iterator[Check]:
    rng, nulls = run.rng(), {}
    for setting, (model, rates) in REFERENCE.items():
        for method, rate in zip(("kernel", "bdc1", "bdc2", "Cox"), rates, strict=True):
            if rate is None:
                continue
            replicates = run.size(500, 10) if method.startswith("bdc") else run.size(2_000, 40)
            pvalues = simulate(model, method, replicates, rng)
            if method == "kernel" and setting.startswith("null"):
                nulls[setting] = pvalues
            yield rate_check(f"{setting}: {method}", pvalues, rate)
    run.qq_plot(nulls)


def tails(run: Run) -> Iterator[Check]:
    """`kernel` at small levels, where a rare group would make a normal approximation liberal."""
    settings: dict[str, tuple[Model, int]] = {
        "5% allele": (rare_allele, 50_000),
        "a group of 3": (partial(small_levels, [3, N - 3]), 10_000),
        "10 levels of one row": (partial(small_levels, [1] * 10 + [90, 100]), 10_000),
        "dependent censoring": (dependent, 10_000),
    }
    rng, nulls = run.rng(), {}
    for setting, (model, replicates) in settings.items():
        pvalues = nulls[setting] = simulate(model, "kernel", run.size(replicates, 250), rng)
        for level in (0.05, 0.001):
            yield level_check(f"{setting}: p ≤ {level}", pvalues, level)
    run.qq_plot(nulls)


def confounding(run: Run) -> Iterator[Check]:
    """`kernel` where an adjuster's effect is not one of a few splines in a proportional model."""
    rng = run.rng()
    for (setting, model), n in itertools.product(CONFOUNDED.items(), (200, 2000)):
        pvalues = simulate(partial(model, n=n), "kernel", run.size(900, 20), rng)
        yield level_check(f"{setting}, {n} rows", pvalues)


def delayed_entry(run: Run) -> Iterator[Check]:
    """`kernel` with age as the time, where the tested column follows the age at entry."""
    settings: dict[str, Model] = {
        "entry": follows_entry,
        "entry, in whole years": follows_entry_in_years,
        "entry, an allele, 5 strata": partial(allele_by_stratum, 5),
        "entry, an allele, 80 strata": partial(allele_by_stratum, 80),
    }
    rng, nulls = run.rng(), {}
    for setting, model in settings.items():
        pvalues = nulls[setting] = simulate(model, "kernel", run.size(5_000, 60), rng)
        for level in (0.05, 0.001):
            yield level_check(f"{setting}: p ≤ {level}", pvalues, level)
    run.qq_plot(nulls)


def descriptions(run: Run) -> Iterator[Check]:
    """The coverage of a hazard ratio, and false alarms of its two checks, for a straight effect."""
    rng, replicates, found = run.rng(), run.size(2_000, 60), []
    for _ in range(replicates):
        trait, tested, _ = shaped("linear", 1.0, rng)
        model = HazardModel(trait, tested, [])
        (ratio,), (shape,) = model.ratios(), model.shape_tests()
        covers = ratio.ci_lower < math.exp(0.3) < ratio.ci_upper
        found.append((covers, shape.p_proportional, shape.p_curve))
    covered, p_proportional, p_curve = np.array(found).T
    yield Check("coverage of the hazard ratio", covered.mean(), *rate_bounds(0.95, replicates))
    yield level_check("said to change over time", p_proportional)
    yield level_check("said to curve", p_curve)


STUDIES: dict[str, Study] = {
    "survival-rates": level_and_power,
    "survival-tails": tails,
    "survival-confounding": confounding,
    "survival-entry": delayed_entry,
    "survival-descriptions": descriptions,
}
