"""Level and power of the additivity tests. Examples I and II are Teran Hidalgo et al.'s (2014)."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy import special

from gwsieve.arrays import Floats
from gwsieve.table_tests.statistics.additivity import METHODS, additivity
from gwsieve.variables import Trait, Variable
from validation.study import Check, Run, Study, rate_bounds
from validation.survival import RESAMPLES, level_check, rate_check

Data = tuple[Floats, Floats]  # The response, and a row for each term.
Model = Callable[[np.random.Generator, int], Data]


def base(x: Floats) -> Floats:
    return 5 * np.sin(np.pi * x[0]) + 2 * x[1] ** 2


def example_one(rng: np.random.Generator, n: int, interact: bool = False) -> Data:
    x = rng.random((2, n))
    return base(x) + interact * 0.75 * np.cos(np.pi * (x[0] - x[1])) + rng.normal(size=n), x


def example_two(rng: np.random.Generator, n: int, interact: bool = False) -> Data:
    x = rng.random((4, n))
    pairs = 0.5 * np.cos(np.pi * (x[::2] - x[1::2])).sum(axis=0)
    additive = base(x) + 2 * np.sin(np.pi * x[2]) + x[3] ** 2
    return additive + interact * pairs + rng.normal(size=n), x


def unequal_variance(rng: np.random.Generator, n: int) -> Data:
    x = rng.random((2, n))
    return base(x) + rng.normal(scale=0.25 + 1.5 * x[0]), x


def correlated(rng: np.random.Generator, n: int) -> Data:
    x = special.ndtr(rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], n).T)
    return base(x) + rng.normal(size=n), x


def skewed(rng: np.random.Generator, n: int) -> Data:
    logs = rng.normal(size=(2, n)).cumsum(axis=0)
    return 3 * logs[0] + logs[1] + rng.normal(size=n), np.exp(logs)


def small_groups(rng: np.random.Generator, n: int) -> Floats:
    return 1.0 * (rng.random((2, n)) < [[0.05], [0.1]])


def few_cases(rng: np.random.Generator, n: int) -> Data:
    x = small_groups(rng, n)
    return 1.0 * (rng.random(n) < 0.05 + 0.05 * x[1]), x


def low_counts(rng: np.random.Generator, n: int) -> Data:
    x = small_groups(rng, n)
    return 1.0 * rng.poisson(0.15 + 0.1 * x[0]), x


def skewed_noise(rng: np.random.Generator, n: int) -> Data:
    x = small_groups(rng, n)
    return x.sum(axis=0) + rng.lognormal(sigma=1.5, size=n), x


LOPSIDED = (few_cases, low_counts, skewed_noise)


def three_way(rng: np.random.Generator, n: int, interact: bool = False) -> Data:
    y, x = example_one(rng, n, interact=True)
    x = np.vstack([x, rng.random(n)])
    return y + 2 * x[1] * x[2] + interact * 1.5 * np.prod(2 * x - 1, axis=0), x


# Rows, and rejection rates at 0.05 from an independent implementation: interaction, hsic.
REFERENCE: dict[str, tuple[Model, int, tuple[float, float]]] = {
    "Example I, null": (example_one, 100, (0.052, 0.039)),
    "Example I, power": (partial(example_one, interact=True), 100, (0.91, 0.43)),
    "Example II, null": (example_two, 100, (0.037, 0.034)),
    "Example II, power": (partial(example_two, interact=True), 100, (0.45, 0.14)),
    "unequal variance, null": (unequal_variance, 100, (0.061, 0.94)),
    "correlated terms, null": (correlated, 100, (0.038, 0.048)),
    "three-way, null": (three_way, 200, (0.039, 0.045)),
    "three-way, power": (partial(three_way, interact=True), 200, (0.77, 0.12)),
}


def simulate(
    model: Model, n: int, method: str, replicates: int, rng: np.random.Generator
) -> Floats:
    def pvalue(y: Floats, x: Floats) -> float:
        terms = [Variable(name, values) for name, values in zip("abcd", x, strict=False)]
        allowed = list(itertools.combinations("abc", 2)) if len(x) == 3 else []
        response = Trait("y", "quantitative", y)
        return additivity(response, terms, allowed, method, RESAMPLES, rng).pvalue

    return np.array([pvalue(*model(rng, n)) for _ in range(replicates)])


def level_and_power(run: Run) -> Iterator[Check]:
    rng, nulls = run.rng(), {}
    for setting, (model, n, rates) in REFERENCE.items():
        for method, rate in zip(METHODS, rates, strict=True):
            replicates = run.size(400, 4) if method == "hsic" else run.size(2_000, 40)
            pvalues = simulate(model, n, method, replicates, rng)
            if method == "interaction" and setting.endswith("null"):
                nulls[setting] = pvalues
            yield rate_check(f"{setting}: {method}", pvalues, rate)
    nulls["skewed terms"] = simulate(skewed, 200, "interaction", run.size(2_000, 40), rng)
    yield level_check("skewed terms with log effects, null: interaction", nulls["skewed terms"])
    far = simulate(unequal_variance, 100, "interaction", run.size(10_000, 100), rng)
    yield level_check("unequal variance, null: interaction, p ≤ 0.001", far, 0.001)
    run.qq_plot(nulls)


def larger_samples(run: Run) -> Iterator[Check]:
    """The level must hold, and the power be no less than at 100 rows."""
    rng = run.rng()
    for example, n in itertools.product(("Example I", "Example II"), (200, 300, 400, 500)):
        null = REFERENCE[f"{example}, null"][0]
        alternative, _, powers = REFERENCE[f"{example}, power"]
        for method, power in zip(METHODS, powers, strict=True):
            replicates = run.size(100, 1) if method == "hsic" else run.size(500, 10)
            label = f"{example}, n = {n}: {method}"
            yield level_check(f"{label}, null", simulate(null, n, method, replicates, rng))
            rejected = float(np.mean(simulate(alternative, n, method, replicates, rng) <= 0.05))
            yield Check(f"{label}, power", rejected, low=rate_bounds(power, replicates)[0])


def lopsided_responses(run: Run) -> Iterator[Check]:
    """The level where some 20 rows are in both groups, and may have no large residual."""
    rng = run.rng()
    for model in LOPSIDED:
        pvalues = simulate(model, 4000, "interaction", run.size(10_000, 150), rng)
        for nominal in (0.05, 0.001):
            yield level_check(
                f"{model.__name__.replace('_', ' ')}: p ≤ {nominal}", pvalues, nominal
            )


STUDIES: dict[str, Study] = {
    "additivity-rates": level_and_power,
    "additivity-sizes": larger_samples,
    "additivity-lopsided": lopsided_responses,
}
