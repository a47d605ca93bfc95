"""The parts and effects against dense regressions, and against R's SKAT."""

import shutil
import subprocess

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from gwsieve.sets.set_test import PARTS
from gwsieve.sets.skat_kernels import MOST_TERMS
from gwsieve.stats.quadratic import chi_square_mixture_tail, spectrum
from gwsieve.variables import Trait, Variable

N = 4000
HAS_SKAT = shutil.which("Rscript") and not (
    subprocess.run(["Rscript", "-e", "find.package('SKAT')"], capture_output=True).returncode
)


def study(seed, n_genes=6, n_variants=25):
    """Genes in which a third of the variants lie on the haplotypes of the one before."""
    rng, genes = np.random.default_rng(seed), []
    for _ in range(n_genes):
        frequencies = np.exp(rng.uniform(np.log(1e-4), np.log(0.007), (n_variants, 1, 1)))
        alleles = rng.random((n_variants, N, 2)) < frequencies
        alleles[1::3] = alleles[:-1:3] & (rng.random((1, N, 2)) < 0.7)
        genes.append(alleles.sum(axis=2).astype(float))
    age, sex = rng.normal(size=N), rng.integers(2, size=N) * 1.0
    liability = 0.4 * age + 0.3 * sex + rng.normal(size=N)
    return rng, genes, [Variable("age", age), Variable("sex", sex)], liability


def burden(gene):
    weighted = stats.beta.pdf(gene.mean(axis=1) / 2, 1, 25) @ gene
    return weighted * gene.sum() / weighted.sum()


def quantitative(values):
    return Trait("y", "quantitative", values)


@pytest.mark.skipif(not HAS_SKAT, reason="needs R's SKAT")
def test_burden_and_skat_match_r(run_sets, tmp_path):
    rng, genes, covariates, y = study(0, n_genes=10)
    for number, gene in enumerate(genes[:6]):
        y += 0.25 * rng.normal(number % 2, 1, len(gene)) @ gene
    null, found = run_sets(quantitative(y), covariates, genes)
    np.vstack([*genes, y, null.basis[1:]]).tofile(path := tmp_path / "columns")
    code = f"""suppressMessages(library(SKAT)); m <- matrix(readBin("{path}", "double", 1e7), {N})
        null <- SKAT_Null_Model(m[, 251] ~ m[, -(1:251)])
        for (z in 0:9) for (rho in 1:0)
            cat(SKAT(m[, 25 * z + 1:25], null, r.corr = rho)$p.value, "")"""
    printed = subprocess.run(["Rscript", "-e", code], capture_output=True, text=True, check=True)
    ours = np.column_stack([found["log_p_burden"], found["log_p_skat"]]).ravel()
    theirs = np.log(np.array(printed.stdout.split(), float))
    exact = theirs > np.log(1e-9)  # Further out, R's own tail is a rough one.
    assert exact.sum() >= 16
    assert ours[exact] == pytest.approx(theirs[exact], rel=0.02)


def test_burden_of_a_normal_trait_is_least_squares(run_sets):
    _, genes, covariates, y = study(1)
    y += 0.3 * genes[0].sum(axis=0)
    null, found = run_sets(quantitative(y), covariates, genes)
    for number, gene in enumerate(genes):
        fit = sm.OLS(y, np.column_stack([burden(gene), null.basis.T])).fit()
        ours = [found[name][number] for name in ("beta", "ci_lower", "ci_upper")]
        assert ours == pytest.approx([fit.params[0], *fit.conf_int()[0]], abs=1e-4)
        assert found["log_p_burden"][number] == pytest.approx(np.log(fit.pvalues[0]), rel=0.02)
        assert found["n_carriers"][number] == gene.any(axis=0).sum()


@pytest.mark.parametrize("kind", ["binary", "survival"])
@pytest.mark.parametrize("n_variants", [4, 25])
def test_ratios_are_within_a_tenth_of_a_standard_error_of_a_full_fit(run_sets, kind, n_variants):
    rng, genes, covariates, y = study(2, n_genes=12, n_variants=n_variants)
    y += sum(effect * gene.sum(axis=0) for effect, gene in zip([1, 0.3, -0.4], genes, strict=False))
    cases = y > np.quantile(y, 0.96)
    times = np.where(cases, rng.random(N), 1)
    trait = Trait("y", kind, cases * 1.0) if kind == "binary" else Trait("y", kind, times, cases)
    null, found = run_sets(trait, covariates, genes)
    for number, gene in enumerate(genes):
        beta, error = null.regression.effect(burden(gene))
        assert found["beta"][number] == pytest.approx(beta, abs=0.1 * error)
        assert found["ci_upper"][number] == pytest.approx(beta + 1.96 * error, abs=0.2 * error)
        assert found["n_case_carriers"][number] == cases[gene.any(axis=0)].sum()


@pytest.mark.parametrize("part", PARTS)
def test_each_kind_of_effect_is_found_by_its_part(run_sets, part):
    _, (gene,), covariates, y = study(3, n_genes=1, n_variants=91)
    gene[1::3], counts = 0, gene.sum(axis=1)
    gene[1, :30] = 2
    y += {
        "burden": 0.4 * gene.sum(axis=0),
        "skat": 0.9 * (-1) ** np.arange(len(gene)) @ gene,
        "rarest": 0.9 * (counts <= 10) @ gene,
        "single": 2.2 * gene[np.argmin(np.abs(gene.sum(axis=1) - 16))],
        "two_hits": 1.5 * (gene.sum(axis=0) > 1) - 0.25 * gene.sum(axis=0),
        "by_covariate": gene.sum(axis=0) * (covariates[1].values - 0.5),
    }[part]
    _, found = run_sets(quantitative(y), covariates, [gene])
    assert found[f"log_p_{part}"][0] < np.log(1e-7)
    assert found["log_p"][0] < np.log(2.5e-6)
    if part != "rarest":  # Its collapsed term is a single one too.
        assert list(PARTS)[int(found["best_part"][0])] == part
    np.testing.assert_equal(found["best_covariate"][0], 1 if part == "by_covariate" else np.nan)


def test_a_set_does_not_depend_on_its_neighbours_order_or_alleles(run_sets):
    _, genes, covariates, y = study(4, n_genes=3)
    _, together = run_sets(quantitative(y), covariates, genes)
    _, alone = run_sets(quantitative(y), covariates, [2 - genes[1][::-1]])
    for name, values in alone.items():
        assert values[0] == pytest.approx(together[name][1], rel=1e-4, nan_ok=True), name


@pytest.mark.parametrize("n_variants", [20, 60, 200])
def test_calls_missing_in_cases_of_a_population_with_more_variants_are_no_hit(run_sets, n_variants):
    rng = np.random.default_rng(5)
    group = np.arange(N) % 4 == 0
    cases = rng.random(N) < np.where(group, 0.5, 0.1)
    gene = rng.binomial(2, np.where(group, 0.02, 0.001), (n_variants, N)).astype(float)
    gene[(rng.random(gene.shape) < 0.3) & cases] = np.nan
    _, found = run_sets(Trait("y", "binary", cases * 1.0), [Variable("group", group * 1.0)], [gene])
    assert found["log_p"][0] > np.log(0.01)


def test_a_set_that_is_a_covariate_has_no_p_value(run_sets):
    _, (gene,), _, y = study(6, n_genes=1, n_variants=1)
    gene[0, :20] = 1
    _, found = run_sets(quantitative(y), [Variable("known", gene[0])], [gene])
    assert np.isnan([found["log_p"], found["beta"]]).all()


def test_skat_of_more_terms_than_it_keeps_sums_neighbours(run_sets):
    rng = np.random.default_rng(7)
    gene = np.zeros((2 * MOST_TERMS, N))
    for row in gene:
        row[rng.choice(N, 6, replace=False)] = 1
    y = rng.normal(size=N)
    _, found = run_sets(quantitative(y), [], [gene])
    terms = (gene - gene.mean(axis=1, keepdims=True)).reshape(MOST_TERMS, 2, N).sum(axis=1)
    statistic = np.sum((terms @ y) ** 2) / y.var(ddof=1)
    expected = chi_square_mixture_tail(statistic, spectrum(terms @ terms.T))
    assert np.exp(found["log_p_skat"][0]) == pytest.approx(expected, rel=0.01)
