"""Effects and their intervals, and p-values of true effects, beside full regressions."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import statsmodels.api as sm
from scipy import stats

from gwsieve.arrays import Floats
from gwsieve.genotypes.packing import pack, unpack
from gwsieve.variables import Trait, TraitKind, Variable, standardise
from validation import cohorts
from validation.cohorts import Rng
from validation.scans import OneTrait, Scenario
from validation.study import Check, Run, Study, rate_bounds

LOG_10 = np.log(10)


def trait_from(rng: Rng, kind: TraitKind, predictor: Floats, share: float = 0.2) -> Trait:
    """A trait that follows its kind's model, with about `share` cases or events."""
    n = len(predictor)
    if kind == "quantitative":
        return Trait("y", kind, predictor + rng.normal(size=n))
    if kind == "binary":
        liability = predictor + rng.logistic(size=n)
        return Trait("y", kind, 1.0 * (liability > np.quantile(liability, 1 - share)))
    failure, censoring = rng.exponential(np.exp(-predictor)), rng.exponential(size=n)
    censoring *= np.quantile(failure / censoring, share)
    return Trait("y", kind, np.minimum(failure, censoring), failure <= censoring)


def carriers(rng: Rng, n: int, count: int) -> Floats:
    return 1.0 * (rng.permutation(n) < count)


def common(rng: Rng, n: int) -> Floats:
    return 1.0 * rng.binomial(2, rng.uniform(0.1, 0.5), n)


def scan_one(rng: Rng, trait: Trait, covariates: list[Variable], x: Floats) -> dict[str, float]:
    columns = OneTrait(trait, covariates, rng).test(pack(x[None])).columns
    return {name: values[0] for name, values in columns.items()}


def _many_sites(rng: Rng) -> Scenario:
    """With 5% cases, there are only two for each column."""
    plain = cohorts.plain(rng, n=4_400)
    sites = Variable.categorical("site", rng.integers(110, size=4_400), [*map(str, range(110))])
    return replace(plain, covariates=[*plain.covariates, sites])


def full_fits(kind: TraitKind, run: Run) -> Iterator[Check]:
    """Every variant's beta beside its full fit, in cohorts where a twentieth have real effects."""
    rng, errors, ratios = run.rng(), [], []
    makers: list[Callable[[Rng], Scenario]] = [
        partial(cohorts.stratified, spreads=(0, 0, 0)),
        partial(cohorts.plain, n=300),
        partial(cohorts.informative_missing, kind="quantitative", by="both", n=1_500),
        cohorts.dosages,
        cohorts.batches,
        cohorts.components,
        _many_sites,
    ]
    for make in makers[: run.size(7, 3)]:
        for share in (0.05, 0.5, 0.95)[: run.size(3, 1)]:
            scenario = make(rng)
            genotypes = scenario.draw(run.size(400, 60))
            dosages = unpack(genotypes, len(scenario.trait.values)).astype(float)
            causal = np.nan_to_num(dosages[::20])
            sizes = np.minimum(0.3 / (causal.std(axis=1) + 1e-9), 2)
            predictor = scenario.trait.values.clip(-3, 3) + rng.normal(0, sizes) @ causal
            trait = trait_from(rng, kind, predictor, share)
            scanner = OneTrait(trait, scenario.covariates, rng)
            found = scanner.test(genotypes).columns
            # With no event among its carriers, a variant has no full fit to compare with.
            minor = np.where(np.nanmean(dosages, axis=1, keepdims=True) > 1, 2 - dosages, dosages)
            events = np.inf if trait.event is None else np.nansum(minor[:, trait.event], axis=1)
            for variant in np.flatnonzero(~np.isnan(found["beta"]) & (events > 0.5)):
                beta, error = scanner.method.null.regression.effect(dosages[variant])
                errors.append(abs(found["beta"][variant] - beta) / error)
                ratios.append(found["standard_error"][variant] / error)
    yield Check("variants", len(errors))
    yield Check("largest error of beta, in standard errors", max(errors), 0, 0.1)
    yield Check("least standard_error over the full fit's", min(ratios), 0.85)


# The kind of trait, the samples, how the variant is drawn, and its effect.
COVERAGE: dict[str, tuple[TraitKind, int, Callable[[Rng, int], Floats], float]] = {
    "strong": ("quantitative", 350, common, 2.0),
    "carriers": ("quantitative", 1_000, partial(carriers, count=20), 1.0),
    "odds-15": ("binary", 1_000, common, np.log(15)),
    "odds-15-carriers": ("binary", 2_000, partial(carriers, count=20), np.log(15)),
    "odds-1-carriers": ("binary", 2_000, partial(carriers, count=20), 0.0),
    "hazard": ("survival", 1_000, common, np.log(3)),
    "hazard-carriers": ("survival", 2_000, partial(carriers, count=20), np.log(8)),
}


def coverage(case: str, run: Run) -> Iterator[Check]:
    (kind, n, draw, effect), rng, covered = COVERAGE[case], run.rng(), []
    for _ in range(replicates := run.size(600, 40)):
        x, sex = draw(rng, n), carriers(rng, n, n // 2)
        trait = trait_from(rng, kind, 0.5 * sex + effect * x)
        found = scan_one(rng, trait, [Variable("sex", sex)], x)
        covered.append(found["ci_lower"] < effect < found["ci_upper"])
    low, high = rate_bounds(0.93, replicates)[0], rate_bounds(0.98, replicates)[1]
    yield Check("share of intervals that cover the truth", np.mean(covered), low, high)


def missing_effect(kind: TraitKind, run: Run) -> Iterator[Check]:
    """An effect of 1, where ancestry predicts the genotype and a high trait loses 30% of calls."""
    rng, n, betas = run.rng(), 4_000, []
    for _ in range(replicates := run.size(100, 8)):
        group = carriers(rng, n, n // 2)
        x = 1.0 * rng.binomial(2, 0.15 + 0.6 * group)
        trait = trait_from(rng, kind, 0.3 * group + x, 0.25)
        # Least squares and Cox are themselves biased by losses that follow the trait.
        lost = rng.random(n) < 0.3 * trait.values if kind == "binary" else rng.random(n) < 0.07
        covariates = [Variable("group", group)]
        betas.append(scan_one(rng, trait, covariates, np.where(lost, np.nan, x))["beta"])
    margin = 0.01 + 3 * np.std(betas) / np.sqrt(replicates)
    yield Check("mean beta", np.mean(betas), 1 - margin, 1 + margin)


def strong_effect(run: Run) -> Iterator[Check]:
    """Normal noise, and a variant that explains 10% to 99.99% of the variance."""
    rng, n, log_p_ratios, error_ratios = run.rng(), 350, [], []
    student = stats.make_distribution(stats.t)
    for explained in np.resize([0.1, 0.3, 0.5, 0.9, 0.99, 0.9999], run.size(300, 12)):
        x = common(rng, n) if rng.random() < 0.7 or explained < 0.3 else carriers(rng, n, 20)
        age, effect = rng.normal(size=n), np.sqrt(explained / (1 - explained)) * standardise(x)
        trait = trait_from(rng, "quantitative", 0.4 * age + effect)
        x[rng.random(n) < rng.choice([0, 0.05])] = np.nan
        found = scan_one(rng, trait, [Variable("age", age)], x)
        fit = sm.OLS(trait.values, sm.add_constant(np.c_[age, x]), missing="drop").fit()
        with np.errstate(divide="ignore"):  # SciPy tries the plain tail first.
            log_p = np.log(2) + student(df=fit.df_resid).logccdf(fit.tvalues[-1])
        log_p_ratios.append(found["log_p_additive"] / log_p)
        error_ratios.append(found["standard_error"] / fit.bse[-1])
    for name, ratios in ("log p", log_p_ratios), ("standard error", error_ratios):
        for label, value in zip(("1%", "99%"), np.quantile(ratios, [0.01, 0.99]), strict=True):
            yield Check(f"{name} over least squares', {label} point", value, 0.9, 1.1)


def short_tail(case: str, run: Run) -> Iterator[Check]:
    """Effects towards the short tail of a skewed residual, beside the right model's own test."""
    rng, n, ratios = run.rng(), 3_000, []
    for _ in range(run.size(60, 5)):
        x = carriers(rng, n, 300 if case == "protective" else 30)
        if case == "protective":
            trait = trait_from(rng, "binary", -3 * x, 0.08)
            table = stats.contingency.crosstab(x, trait.values).count
            peer = np.log(2 * stats.fisher_exact(table, "less").pvalue)
        else:
            times = rng.exponential(5.0**-x)
            trait = Trait("y", "quantitative", times)
            if case == "hazard":
                trait = Trait("y", "survival", times, np.ones(n, bool))
            gain = -sum(
                np.sum(x == k) * np.log(times[x == k].mean() / times.mean()) for k in (0, 1)
            )
            peer = stats.chi2.logsf(2 * gain, 1)  # The likelihood ratio of exponential times.
        ratios.append(scan_one(rng, trait, [], x)["log_p_additive"] / peer)
    yield Check("log p over that test's, median", np.median(ratios), 0.8, 1.2)
    yield Check("the same, least", min(ratios), 0.8, 1.2)


def single_outlier(run: Run) -> Iterator[Check]:
    """A non-carrier lies 20 SD out, against the effect. The peer is least squares."""
    rng, n, ratios = run.rng(), 800, []
    for _ in range(run.size(200, 10)):
        x = carriers(rng, n, rng.choice([20, 60, 300]))
        trait = trait_from(rng, "quantitative", 0.3 * standardise(x))
        trait.values[np.argmin(x)] -= 20
        peer = np.log(stats.linregress(x, trait.values).pvalue)
        ratios.append(scan_one(rng, trait, [], x)["log_p_additive"] / peer)
    yield Check("log p over least squares', median", np.median(ratios), 0.8)
    yield Check("the same, 10% point", np.quantile(ratios, 0.1), 0.8)


def seeds(run: Run) -> Iterator[Check]:
    """A small case/control study whose variant interacts with age, under eight seeds."""
    rng, n, spreads = run.rng(), 350, []
    for _ in range(run.size(50, 3)):
        x, age, sex = common(rng, n), rng.normal(size=n), carriers(rng, n, n // 2)
        trait = trait_from(rng, "binary", 0.4 * age + 0.6 * x + 0.4 * standardise(x) * age, 0.4)
        covariates = [Variable("age", age), Variable("sex", sex)]
        found = [scan_one(rng, trait, covariates, x) for _ in range(8)]
        spreads.append([np.std([f[p] for f in found]) for p in ("log_p", "log_p_interaction")])
    for name, spread in zip(("p_value", "p_interaction"), np.mean(spreads, axis=0), strict=True):
        yield Check(f"{name}: SD of log10 p over seeds", spread / LOG_10, 0, 0.1)


STUDIES: dict[str, Study] = {
    **{f"estimates-{kind}": partial(full_fits, kind) for kind in ("binary", "survival")},
    **{f"coverage-{case}": partial(coverage, case) for case in COVERAGE},
    **{
        f"missing-effect-{kind}": partial(missing_effect, kind)
        for kind in ("quantitative", "binary", "survival")
    },
    "strong-effect": strong_effect,
    **{f"short-tail-{c}": partial(short_tail, c) for c in ("hazard", "protective", "skewed")},
    "single-outlier": single_outlier,
    "seeds": seeds,
}
