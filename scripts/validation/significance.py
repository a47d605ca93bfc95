"""The level and power of `gwsieve significance`."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

from gwsieve import additivity_test, significance_test, survival_test
from gwsieve.arrays import Floats
from gwsieve.table_tests.statistics.significance import significance
from gwsieve.variables import Trait, Variable
from validation.study import Check, Run, Study, rate_bounds
from validation.survival import level_check

N = 500
MOST_IN_SMALL_TABLES = 0.09

Table = tuple[Floats, list[Floats], list[Floats]]  # Response, tested and adjusting columns.
Generator = np.random.Generator
Scenario = Callable[[Generator], Table]


def plain(rng: Generator) -> Table:
    x1, x2, noise = rng.normal(size=(3, N))
    return np.sin(x1) + noise, [x2], [x1]


def dependent(rng: Generator) -> Table:
    x1, spread, noise = rng.normal(size=(3, N))
    return x1**2 + noise, [x1**2 + spread], [x1]


def tightly_dependent(rng: Generator) -> Table:
    x1, spread, noise = rng.normal(size=(3, N))
    return np.sin(2 * x1) + x1**2 + 0.2 * noise, [x1**2 + 0.2 * spread], [x1]


def dependent_on_three(rng: Generator, n: int = N) -> Table:
    a, b, c, spread, noise = rng.normal(size=(5, n))
    shared = np.sin(a + b) + np.abs(c) * a
    return shared + noise, [shared + spread], [a, b, c]


def slopes_differ_by_site(rng: Generator, n: int) -> Table:
    (a, b, spread, noise), site = rng.normal(size=(4, n)), rng.integers(0, 4, n)
    shared = a * np.array([1, -1, 0, 1.5])[site] + np.cos(b * site)
    return shared + noise, [shared + spread], [a, b, site]


def step_and_wave(rng: Generator, n: int) -> Table:
    a, b, c, spread, noise = rng.normal(size=(5, n))
    shared = 2.0 * (a > 0) * (b > 0) + np.sin(3 * c)
    return shared + noise, [shared + spread], [a, b, c]


def allele_and_risk_in_a_ring(rng: Generator, n: int) -> Table:
    a, b, c = rng.normal(size=(3, n))
    ring = a**2 + b**2 > 1.5
    return rng.random(n) < 0.2 + 0.4 * ring, [1.0 * rng.binomial(2, 0.1 + 0.4 * ring)], [a, b, c]


def random_function(rng: Generator, n: int, n_adjusters: int = 4) -> Table:
    adjusters = rng.normal(size=(n_adjusters, n))
    angles = rng.standard_t(5, (40, n_adjusters)) @ adjusters / np.sqrt(n_adjusters)
    shared = np.cos(angles + rng.uniform(0, 2 * np.pi, (40, 1))).sum(axis=0)
    y, x = shared / shared.std() + rng.normal(size=(2, n))
    return y, [x], list(adjusters)


def skewed(rng: Generator) -> Table:
    x1, x2, noise = rng.lognormal(size=(3, N))
    return np.log(x1) + noise, [x1 + x2], [x1]


def noise_varies_with_adjuster(rng: Generator) -> Table:
    x1, spread, noise = rng.normal(size=(3, N))
    return x1 + np.exp(x1 / 2) * noise, [np.exp(x1 / 2) * spread], [x1]


def noise_varies_with_tested(rng: Generator) -> Table:
    x1, x2, noise = rng.normal(size=(3, N))
    return x1 + np.exp(x2 / 2) * noise, [x2], [x1]


def rare_variant(rng: Generator) -> Table:
    x1 = rng.normal(size=N)
    return x1 + rng.lognormal(size=N), [1.0 * (np.arange(N) < 6)], [x1]


def rare_noisy_group(rng: Generator) -> Table:
    x1, noise = rng.normal(size=(2, N))
    group = 1.0 * (np.arange(N) < 10)
    return x1 + (1 + 2 * group) * noise, [group], [x1]


def rare_disease(rng: Generator) -> Table:
    x1 = rng.normal(size=N)
    genotype = 1.0 * rng.binomial(2, expit(x1 - 3))
    return rng.random(N) < expit(x1 - 3.3), [genotype], [x1]


def common_disease(rng: Generator) -> Table:
    x1, spread = rng.normal(size=(2, N))
    return rng.random(N) < expit(x1**2 - 2), [x1**2 + spread], [x1]


def several_columns(rng: Generator) -> Table:
    x1, x2, x3, noise = rng.normal(size=(4, N))
    return np.sin(x1) + noise, [x1 + x2, x3, np.digitize(x1 + rng.normal(size=N), [-1, 0, 1])], [x1]


def thirty_rows(rng: Generator) -> Table:
    x1, spread, noise = rng.normal(size=(3, 30))
    return x1**2 + noise, [x1**2 + spread], [x1]


NULLS = (
    plain,
    dependent,
    tightly_dependent,
    dependent_on_three,
    skewed,
    noise_varies_with_adjuster,
    noise_varies_with_tested,
    rare_variant,
    rare_noisy_group,
    rare_disease,
    common_disease,
    several_columns,
    thirty_rows,
)
INTRICATE = (
    dependent_on_three,
    slopes_differ_by_site,
    step_and_wave,
    allele_and_risk_in_a_ring,
    random_function,
)
EFFECTS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "0.2·x2": lambda x1, x2: 0.2 * x2,
    "0.2·x2²": lambda x1, x2: 0.2 * x2**2,
    "0.4·sin(2·x2)": lambda x1, x2: 0.4 * np.sin(2 * x2),
    "0.25·x1·x2": lambda x1, x2: 0.25 * x1 * x2,
}


def _variable(name: str, values: Floats) -> Variable:
    if values.dtype.kind == "i":
        return Variable.categorical(name, values, [str(code) for code in range(values.max() + 1)])
    return Variable(name, values)


def scenario_pvalue(table: Table, method: str, rng: Generator) -> float:
    y, tested, adjust = table
    return significance(
        Trait("y", "binary" if y.dtype == bool else "quantitative", y.astype(float)),
        [_variable(f"tested{index}", values) for index, values in enumerate(tested)],
        [_variable(f"adjust{index}", values) for index, values in enumerate(adjust)],
        method,
        rng,
    ).pvalue


def level(run: Run) -> Iterator[Check]:
    """Rejections by `crossfit` where the response's mean depends on the adjusters alone."""
    rng, replicates = run.rng(), run.size(1000, 10)
    pvalues = {}
    for scenario in NULLS:
        label = scenario.__name__.replace("_", " ")
        found = np.array(
            [scenario_pvalue(scenario(rng), "crossfit", rng) for _ in range(replicates)]
        )
        pvalues[label] = found
        for nominal in (0.05, 0.001):
            lowest = rate_bounds(0.6 * nominal, replicates)[0] if scenario is plain else 0
            highest = rate_bounds(nominal, replicates)[1]
            yield Check(f"{label}: rate at {nominal}", np.mean(found < nominal), lowest, highest)
    run.qq_plot(pvalues)


def intricate(run: Run) -> Iterator[Check]:
    """Rejections at 0.05 where the response and x2 share a function that is hard to fit.

    No test holds its level for every such function: that of 12 adjusters is a stated limit, whose
    bound only catches a change for the worse. The power is for a true effect that a fit of the
    right function would put at z = 5.
    """
    rng = run.rng()

    def rate(scenario: Callable[..., Table], n: int, replicates: int, effect: float = 0) -> float:
        tables = (scenario(rng, n) for _ in range(replicates))
        tables = (
            (y + effect * x[0], x, adjust) if effect else (y, x, adjust) for y, x, adjust in tables
        )
        return float(np.mean([scenario_pvalue(table, "crossfit", rng) < 0.05 for table in tables]))

    sizes = {60: 30, 150: 20} if run.quick else {60: 1000, 150: 600, 500: 300, 2000: 150}
    for scenario, (n, replicates) in itertools.product(INTRICATE, sizes.items()):
        label = f"{scenario.__name__.replace('_', ' ')}, {n} rows"
        highest = max(rate_bounds(0.05, replicates)[1], MOST_IN_SMALL_TABLES if n < N else 0)
        yield Check(label, rate(scenario, n, replicates), high=highest)
    if not run.quick:
        found = rate(partial(random_function, n_adjusters=12), 2000, 100)
        yield Check(
            "random function of 12 adjusters, 2000 rows", found, high=rate_bounds(0.55, 100)[1]
        )
    replicates = run.size(200, 20)
    found = rate(dependent_on_three, N, replicates, 5 / np.sqrt(N))
    yield Check("dependent on three, 500 rows: power", found, rate_bounds(0.5, replicates)[0])


def seeds(run: Run) -> Iterator[Check]:
    """How far the normal score of a modest effect's p-value moves between seeds."""
    rng = run.rng()
    for label, scenario, most in (
        ("plain", plain, 0.1),
        ("dependent on three", dependent_on_three, 0.1),
        ("step and wave", partial(step_and_wave, n=N), 0.25),
    ):
        spreads = []
        for _ in range(run.size(30, 4)):
            y, x, adjust = scenario(rng)
            table = y + 0.15 * x[0], x, adjust
            pvalues = [scenario_pvalue(table, "crossfit", rng) for _ in range(4)]
            spreads.append(np.std(ndtri(np.divide(pvalues, 2)), ddof=1))
        yield Check(f"{label}: SD of z between seeds", float(np.mean(spreads)), high=most)


def numbered_batches(run: Run) -> Iterator[Check]:
    """All three tests where batches 1 to 40 shift both the response and x, in no smooth way."""
    rng, found = run.rng(), []
    for _ in range(run.size(400, 12)):
        batch = rng.integers(1, 41, 1000)
        shifts = rng.normal(size=(2, 41))[:, batch]
        y, x = shifts + rng.normal(size=(2, 1000))
        time = rng.exponential(np.exp(-shifts[0] / 2))
        table = pd.DataFrame({"y": y, "x": x, "batch": batch, "time": time, "dead": 1})
        results = (
            significance_test(table, response="y", test="x", adjust="batch"),
            survival_test(table, time="time", event="dead", test="x", adjust="batch"),
            additivity_test(table, response="y", terms="x,batch"),
        )
        found.append([result.pvalue for result in results])
    for name, pvalues in zip(
        ("significance", "survival", "additivity"), np.transpose(found), strict=True
    ):
        yield level_check(name, pvalues)


def power(run: Run) -> Iterator[Check]:
    """Rejections at 0.05 when an effect is added to the plain scenario."""
    rng, replicates = run.rng(), run.size(200, 15)
    for label, effect in EFFECTS.items():
        tables = [plain(rng) for _ in range(replicates)]
        tables = [(y + effect(*x1, *x2), x2, x1) for y, x2, x1 in tables]
        split, crossfit = (
            np.mean([scenario_pvalue(table, method, rng) < 0.05 for table in tables])
            for method in ("split", "crossfit")
        )
        binary = [(y > 0, tested, adjust) for y, tested, adjust in tables]
        found = np.mean([scenario_pvalue(table, "crossfit", rng) < 0.05 for table in binary])
        yield Check(f"{label}: split", split)
        yield Check(f"{label}: crossfit", crossfit, split + 0.4)
        yield Check(f"{label}: crossfit on the sign of y", found, 0.3)


STUDIES: dict[str, Study] = {
    "significance-level": level,
    "significance-intricate": intricate,
    "significance-power": power,
    "significance-seeds": seeds,
    "tables-numbered-batches": numbered_batches,
}
