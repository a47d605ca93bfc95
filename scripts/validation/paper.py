"""The published test: the paper's simulations, its solver, and the statistic within a scan."""

from collections.abc import Iterator

import numpy as np
from scipy import stats
from statsmodels.stats.diagnostic import normal_ad

from gwsieve.arrays import Floats
from gwsieve.association.split import SplitTest
from gwsieve.sieve.network import fit_network, sieve_bound, sieve_units
from gwsieve.variables import standardise
from validation.study import Check, Run, Study, rate_bounds
from validation.subgradient import STEPS, subgradient_losses

SAMPLE_SIZES = (50, 100, 200, 500, 1500, 3000)
LEVEL_RANGE = (0.02, 0.09)
MIN_NORMALITY_P = 0.002


def simulate(rng: np.random.Generator, n_samples: int, n_covariates: int) -> tuple[Floats, Floats]:
    """The paper's response and covariate, standardised. Further covariates add sine waves."""
    x = rng.normal(size=(n_samples, n_covariates))
    signal = np.sin(np.pi * x / 3).sum(axis=1) + np.cos(np.pi * x[:, 0] / 4 + 1) / 3
    return standardise(signal + rng.normal(size=n_samples)), standardise(x)


def _replicates(run: Run, settings: dict[str, tuple[int, int, dict]]) -> Iterator[Check]:
    """Test a column of noise under each labelled (samples, covariates, network options)."""
    rng, replicates = run.rng(), run.size(500, 200)
    level_range = rate_bounds(0.05, replicates) if run.quick else LEVEL_RANGE
    pvalues = {}
    for label, (n_samples, n_covariates, options) in list(settings.items())[: run.size(99, 3)]:
        statistics = np.empty(replicates)
        for replicate in range(replicates):
            y, x = simulate(rng, n_samples, n_covariates)
            test = SplitTest(y, x, replicate, tested_shape=(1, n_samples), **options)
            tested = standardise(rng.normal(size=(n_samples, 1)))
            statistics[replicate] = test.test_jointly(tested)["statistic"]
        pvalues[label] = stats.norm.sf(statistics)
        yield Check(f"{label}: type I error", np.mean(pvalues[label] < 0.05), *level_range)
        yield Check(f"{label}: Shapiro-Wilk p", stats.shapiro(statistics).pvalue, MIN_NORMALITY_P)
        yield Check(f"{label}: Anderson-Darling p", normal_ad(statistics)[1], MIN_NORMALITY_P)
    run.qq_plot(pvalues)


def tables(run: Run) -> Iterator[Check]:
    """The paper's Tables 1 and 2."""
    return _replicates(run, {f"n = {n}": (n, 1, {}) for n in SAMPLE_SIZES})


def variations(run: Run) -> Iterator[Check]:
    """The same with several covariates, and with other r and V."""
    return _replicates(
        run,
        {
            "n = 500, 3 covariates": (500, 3, {}),
            "n = 500, r = 1": (500, 1, {"units": 1}),
            "n = 500, V = 2": (500, 1, {"bound": 2}),
            "n = 500, V = 10": (500, 1, {"bound": 10}),
            "n = 500, V = 500": (500, 1, {"bound": 500}),
            "n = 1500, r = 5": (1500, 1, {"units": 5}),
            "n = 1500, 6 covariates": (1500, 6, {}),
        },
    )


def solver(run: Run) -> Iterator[Check]:
    """Our loss beside that of the paper's subgradient steps, for null and full fits."""
    rng = run.rng()
    reached, norms = [], []
    for n_samples in SAMPLE_SIZES[: run.size(6, 2)]:
        half = n_samples // 2
        units, bound = sieve_units(half), sieve_bound(half)
        studies = [simulate(rng, half, 1) for _ in range(run.size(min(100, 30_000 // half), 20))]
        y, null = (np.stack(arrays) for arrays in zip(*studies, strict=True))
        full = np.concatenate([null, rng.normal(size=null.shape)], axis=2)
        ratios = []
        for x in (null, full):
            theirs = subgradient_losses(x, y, units, bound, rng, run.size(STEPS, STEPS // 10))
            for inputs, response, loss in zip(x, y, theirs, strict=True):
                network = fit_network(inputs, response, units=units, bound=bound, rng=rng)
                ratios.append(np.mean((network.predict(inputs) - response) ** 2) / loss)
                balls = [network.output_weights, *network.hidden_weights]
                norms.append(max(np.abs(ball).sum() for ball in balls) / bound)
        reached += [ratio <= 1.001 for ratio in ratios]
        yield Check(f"n = {n_samples}: median loss over the paper's solver's", np.median(ratios))
    yield Check(f"share of {len(reached)} fits within 0.1% or better", np.mean(reached), 0.95)
    yield Check("largest L1 norm over its bound", max(norms), high=1 + 1e-12)


def _null_scan(run: Run, y: Floats, x: Floats, n_variants: int) -> dict[str, Floats]:
    rng = run.rng()
    frequencies = rng.uniform(0.05, 0.5, (n_variants, 1))
    dosages = rng.binomial(2, frequencies, (n_variants, len(y))).astype(float)
    return SplitTest(y, x, run.seed).test(dosages, np.arange(n_variants, dtype=np.uint64))


def scan(run: Run) -> Iterator[Check]:
    """T over the null variants of one scan of 780 samples."""
    rng, n_variants = run.rng().spawn(1)[0], run.size(5000, 500)
    y, x = simulate(rng, 780, 6)
    pvalues = {}
    for n_covariates in (0, 2, 6):
        parts = _null_scan(run, y, x[:, :n_covariates], n_variants)
        label, statistics = f"{n_covariates} covariates", parts["statistic"]
        pvalues[label] = np.exp(parts["log_p"])
        yield Check(f"{label}: mean of T", statistics.mean(), -0.25, 0.25)
        yield Check(f"{label}: SD of T", statistics.std(), 0.85, 1.15)
        yield Check(f"{label}: type I error", np.mean(pvalues[label] < 0.05), *LEVEL_RANGE)
    run.qq_plot(pvalues)


def limits(run: Run) -> Iterator[Check]:
    """Scans of 780 samples in which T is not normal, so that p comes from the chi-square tail."""
    rng, n_variants = run.rng().spawn(1)[0], run.size(5000, 200)
    y, x = simulate(rng, 780, 2)
    ranks = stats.rankdata(y) / len(y)
    batches = standardise(np.eye(30)[rng.integers(30, size=len(y)), 1:])
    pvalues = {}
    for label, (trait, covariates) in {
        "half cases": (1.0 * (ranks > 0.5), x[:, :0]),
        "half cases, 2 covariates": (1.0 * (rng.permutation(ranks) > 0.5), x),
        "30% cases": (1.0 * (ranks > 0.7), x[:, :0]),
        "30 batches": (y, batches),
    }.items():
        parts = _null_scan(run, trait, covariates, n_variants)
        pvalues[label] = np.exp(parts["log_p"])
        for level in (0.05, 0.001):
            published = np.mean(parts["statistic"] > stats.norm.isf(level))
            yield Check(f"{label}: rate at {level}, normal tail", published)
            highest = rate_bounds(level, n_variants)[1]
            yield Check(f"{label}: rate at {level}", np.mean(pvalues[label] < level), high=highest)
    run.qq_plot(pvalues)


STUDIES: dict[str, Study] = {
    "split-paper": tables,
    "split-variations": variations,
    "split-solver": solver,
    "split-scan": scan,
    "split-limits": limits,
}
