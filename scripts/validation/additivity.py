"""Level and power of the additivity tests. Examples I and II are Teran Hidalgo et al.'s (2014)."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy import special
from statsmodels.discrete.discrete_model import Logit

from gwsieve.arrays import Floats
from gwsieve.table_tests.statistics.additivity import METHODS, additivity
from gwsieve.table_tests.statistics.effects import interaction_effects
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
        response = Trait("y", "binary" if y.dtype == bool else "quantitative", 1.0 * y)
        return additivity(response, terms, allowed, method, RESAMPLES, rng).pvalue

    return np.array([pvalue(*model(rng, n)) for _ in range(replicates)])


def level_and_power(run: Run) -> Iterator[Check]:
    rng, nulls = run.rng(), {}
    for setting, (model, n, rates) in REFERENCE.items():
        for method, rate in zip(METHODS, rates, strict=True):
            replicates = run.size(400, 10) if method == "hsic" else run.size(2_000, 40)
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
    sizes = (500,) if run.quick else (200, 300, 400, 500)
    for example, n in itertools.product(("Example I", "Example II"), sizes):
        null = REFERENCE[f"{example}, null"][0]
        alternative, _, powers = REFERENCE[f"{example}, power"]
        for method, power in zip(METHODS, powers, strict=True):
            if run.quick and method == "hsic":  # Too slow for enough studies to bound its power.
                continue
            replicates = 100 if method == "hsic" else run.size(500, 30)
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


def odds(rng: np.random.Generator, n: int, intercept: float = -2.5, product: float = 0) -> Data:
    g, age = rng.binomial(2, 0.3, n), rng.normal(size=n)
    return rng.logistic(size=n) + intercept + g + 0.8 * age + product * g * age > 0, np.array(
        [g, age]
    )


def curved_odds(rng: np.random.Generator, n: int) -> Data:
    x = rng.normal(size=(4, n)).cumsum(axis=0) / np.sqrt(np.arange(1, 5))[:, None]
    return rng.logistic(size=n) + 2 * np.sin(x[0]) + x[1] ** 2 - x[3] - 2 > 0, x


def odds_in_small_groups(rng: np.random.Generator, n: int) -> Data:
    x = small_groups(rng, n)
    return rng.logistic(size=n) - 3 + x[1] > 0, x


def log_odds(run: Run) -> Iterator[Check]:
    """A binary response whose log odds add up, and one where they do not."""
    settings: dict[str, tuple[Model, int]] = {
        "genotype and age, 2,000 rows": (odds, 2000),
        "genotype and age, 100 rows": (odds, 100),
        "about 30 cases in 2,000 rows": (partial(odds, intercept=-5.3), 2000),
        "four correlated curves, 150 rows": (curved_odds, 150),
        "four correlated curves, 1,000 rows": (curved_odds, 1000),
        "20 of 4,000 rows in both groups": (odds_in_small_groups, 4000),
    }
    rng, nulls = run.rng(), {}
    for setting, (model, n) in settings.items():
        nulls[setting] = simulate(model, n, "interaction", run.size(1_000, 20), rng)
        yield level_check(setting, nulls[setting])
    found = []
    for _ in range(run.size(400, 30)):
        y, (g, age) = data = odds(rng, 2000, product=0.3)
        true_model = Logit(y, np.column_stack([np.ones(len(y)), g, age, g * age])).fit(disp=False)
        (pvalue,) = simulate(lambda *_, data=data: data, len(y), "interaction", 1, rng)
        found.append((pvalue, true_model.pvalues[-1]))
    ours, best = np.mean(np.array(found) <= 0.05, axis=0)
    yield Check("power for 0.3·genotype·age: Wald's test in the true model", best)
    yield Check("the same: interaction", ours, rate_bounds(0.75 * best, len(found))[0])
    run.qq_plot(nulls)


def blame(run: Run) -> Iterator[Check]:
    """y = 0.3·a·b + noise that grows with a, where c correlates 0.9 with a."""
    rng, replicates, found = run.rng(), run.size(1_000, 40), []
    for _ in range(replicates):
        a, b, spread, noise = rng.normal(size=(4, 500))
        y = np.sin(a) + 0.3 * a * b + np.exp(a / 4) * noise
        terms = [Variable("a", a), Variable("b", b), Variable("c", a + spread / 2)]
        result = additivity(Trait("y", "quantitative", y), terms)
        pvalues = dict(zip(result.pairs, result.pair_pvalues, strict=True))
        (effect,) = interaction_effects(y, terms, [], (0, 1), logistic=False)
        covers = effect.ci_lower < 0.3 < effect.ci_upper
        found.append((pvalues["b", "c"], result.pairs[0] == ("a", "b"), pvalues["a", "b"], covers))
    borrowed, first, true_pair, covered = np.array(found).T
    yield level_check("b:c is blamed", borrowed)
    yield Check("a:b is the strongest", first.mean(), rate_bounds(0.75, replicates)[0])
    yield Check("a:b is blamed", np.mean(true_pair <= 0.05), rate_bounds(0.25, replicates)[0])
    yield Check("coverage of a:b's interval", covered.mean(), *rate_bounds(0.95, replicates))


STUDIES: dict[str, Study] = {
    "additivity-rates": level_and_power,
    "additivity-sizes": larger_samples,
    "additivity-lopsided": lopsided_responses,
    "additivity-odds": log_odds,
    "additivity-blame": blame,
}
