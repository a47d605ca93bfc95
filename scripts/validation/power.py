"""What `crossfit`, `split` and a linear scan find at 5e-8, and what `crossfit` calls it."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import statsmodels.api as sm
from scipy.special import expit

from gwsieve.arrays import Floats
from gwsieve.association.beyond_additive import beyond_additive_log_p
from gwsieve.genotypes.packing import pack
from gwsieve.variables import Trait, TraitKind, Variable, standardise
from validation.scans import OneTrait, least_squares
from validation.study import Check, Run, Study, rate_bounds

Term = Callable[[Floats, Floats, Floats], Floats]

N, LEVEL = 4_000, 5e-8
REFERENCE_REPLICATES = 200

# The term of (genotype, age, sex), the allele frequency, and the power to reach.
EFFECTS: dict[str, tuple[Term, float, float]] = {
    "additive": (lambda g, age, sex: g, 0.2, 0.73),
    "recessive": (lambda g, age, sex: 1.0 * (g == 2), 0.2, 0.66),
    "overdominant": (lambda g, age, sex: 1.0 * (g == 1), 0.5, 0.64),
    "by-sex": (lambda g, age, sex: (g - g.mean()) * (sex - 0.5), 0.2, 0.62),
    "by-age": (lambda g, age, sex: (g - g.mean()) * age, 0.2, 0.55),
    "by-age-squared": (lambda g, age, sex: (g - g.mean()) * (age**2 - 1), 0.2, 0.34),
    "curved-background": (lambda g, age, sex: g, 0.2, 0.73),
}


def cohort(rng: np.random.Generator, n: int) -> tuple[Floats, Floats, list[Variable]]:
    age, sex = rng.normal(size=n), rng.integers(2, size=n) * 1.0
    others = [Variable(f"z{index}", rng.normal(size=n)) for index in range(4)]
    return age, sex, [Variable("age", age), Variable("sex", sex), *others]


def power(effect: str, run: Run) -> Iterator[Check]:
    (term, frequency, goal), rng = EFFECTS[effect], run.rng()
    found: dict[str, list[float]] = defaultdict(list)
    for replicate in range(run.size(500, 60 if goal < 0.5 else 20)):
        age, sex, covariates = cohort(rng, N)
        g = rng.binomial(2, frequency, N) * 1.0
        y = 0.4 * age + 0.3 * sex + 0.1 * standardise(term(g, age, sex)) + rng.normal(size=N)
        if effect == "curved-background":
            y += 0.8 * np.sin(2 * age) + 0.4 * sex * age
        trait, calls = Trait("y", "quantitative", y), pack(g[None])
        found["linear scan"].extend(least_squares(trait, covariates)(calls))
        for method in ("crossfit", "split")[: run.size(2, 1)]:
            tested = OneTrait(trait, covariates, rng, method=method).test(calls, replicate)
            found[method].extend(np.exp(tested.columns["log_p"]))
    pvalues = {method: np.array(values) for method, values in found.items()}
    run.qq_plot({method: values.clip(1e-300) for method, values in pvalues.items()})
    # The goal is itself an estimate, so both sampling errors count.
    error = np.sqrt(goal * (1 - goal) * (1 / len(found["crossfit"]) + 1 / REFERENCE_REPLICATES))
    for method, values in pvalues.items():
        least = goal - 3 * error if method == "crossfit" else -np.inf
        yield Check(method, np.mean(values < LEVEL), least)
    if "split" in pvalues:
        yield Check("split at 0.05", np.mean(pvalues["split"] < 0.05))


def small_study(n_covariates: int, run: Run) -> Iterator[Check]:
    """A heterozygote effect in 358 samples, beside the plain F-test with two degrees of freedom."""
    rng, n, found = run.rng(), 358, []
    for _ in range(replicates := run.size(500, 25)):
        covariates, g = rng.normal(size=(n_covariates, n)), rng.binomial(2, 0.4, n)
        y = 0.4 * covariates[0] + 0.7 * (g == 1) + rng.normal(size=n)
        null, full = np.c_[np.ones(n), covariates.T], np.c_[np.ones(n), covariates.T, g, g == 1]
        plain = sm.OLS(y, full).fit().compare_f_test(sm.OLS(y, null).fit())[1]
        named = [Variable(f"z{index}", values) for index, values in enumerate(covariates)]
        tested = OneTrait(Trait("y", "quantitative", y), named, rng).test(pack(g[None]))
        found.append([np.exp(tested.columns["log_p"][0]) < LEVEL, plain < LEVEL])
    ours, plain = np.mean(found, axis=0)
    yield Check("2-df test", plain)
    yield Check("crossfit", ours, plain - rate_bounds(0.08, replicates)[1])


def additive_trait(rng: np.random.Generator, kind: TraitKind, effect: Floats) -> Trait:
    if kind == "binary":
        return Trait("y", kind, 1.0 * (rng.random(len(effect)) < expit(effect - 2.5)))
    if kind == "survival":
        failure, censoring = rng.exponential(np.exp(-effect)), rng.exponential(0.3, len(effect))
        return Trait("y", kind, np.minimum(failure, censoring), failure <= censoring)
    return Trait("y", kind, effect + rng.lognormal(0, 0.6, len(effect)))


def beyond_additive(kind: TraitKind, run: Run) -> Iterator[Check]:
    """A strong, purely additive variant: every model's `p_beyond_additive` must be uniform.

    In half of the cohorts, 30% of the cases or of one sex have no call.
    """
    rng, n = run.rng(), 2_000
    models = [("recessive", None), ("interaction", "age")]
    models += [("interaction", "time")] * (kind == "survival")
    found: dict[str, list[float]] = defaultdict(list)
    for _ in range(replicates := run.size(1_000, 30)):
        age, sex, covariates = cohort(rng, n)
        g = rng.binomial(2, rng.uniform(0.1, 0.5), n) * 1.0
        trait = additive_trait(rng, kind, 0.4 * age + 0.3 * sex + 0.8 * g)
        null = OneTrait(trait, covariates[:3], rng).method.null
        losing = trait.values if kind == "binary" else sex
        g[rng.random(n) < rng.choice([0, 0.3]) * losing] = np.nan
        for model, covariate in models:
            found[covariate or model].append(
                np.exp(beyond_additive_log_p(null, g, model, covariate))
            )
    run.qq_plot({model: np.array(values) for model, values in found.items()})
    for model, values in found.items():
        for level in (0.05, 0.005):
            low = rate_bounds(0.6 * level, replicates)[0]
            high = rate_bounds(1.2 * level, replicates)[1]
            yield Check(f"{model}, rate at {level}", np.mean(np.less(values, level)), low, high)


STUDIES: dict[str, Study] = {
    **{f"power-{effect}": partial(power, effect) for effect in EFFECTS},
    **{f"power-small-{count}-covariates": partial(small_study, count) for count in (2, 50)},
    **{
        f"beyond-{kind}": partial(beyond_additive, kind)
        for kind in ("quantitative", "binary", "survival")
    },
}
