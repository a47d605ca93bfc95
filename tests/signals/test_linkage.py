import numpy as np
import pytest
import statsmodels.api as sm
from signals.planted import proxy

from gwsieve.genotypes.packing import pack
from gwsieve.signals.credible import credible_set, posterior
from gwsieve.signals.linkage import measure_linkage
from gwsieve.signals.loci import find_loci
from gwsieve.simulate.genotypes import linked_calls
from gwsieve.stats.regressions import extend_basis


def linkage_of(calls, y, covariates=(), columns=None, packed=True):
    columns = np.arange(calls.shape[1]) if columns is None else columns
    basis = np.ones((1, len(columns)))
    basis = extend_basis(basis, np.array(covariates)) if len(covariates) else basis
    genotypes = pack(calls) if packed else calls.astype(np.float32)
    return measure_linkage(genotypes, basis, y, columns, calls.shape[1])


def filled(values):
    return np.where(np.isnan(values), np.nanmean(values), values)


@pytest.mark.parametrize("form", ["calls", "dosages"])
@pytest.mark.parametrize("n_samples", [257, 320, 403])
def test_sums_give_what_least_squares_gives(form, n_samples):
    rng = np.random.default_rng(n_samples)
    calls = linked_calls(rng, rng.uniform(0.2, 0.8, 8), np.arange(8), n_samples, reach=6)
    if form == "dosages":
        calls = (calls + rng.normal(0, 0.2, calls.shape)).clip(0, 2)
    calls[1:][rng.uniform(size=calls[1:].shape) < 0.05] = np.nan
    columns = rng.permutation(n_samples)[:250]
    g = calls[:, columns].astype(float)
    additive, het = np.array([[*map(filled, g)], [*map(filled, 1 - np.abs(g - 1))]])
    age = rng.normal(size=250) + additive[4]
    y = rng.normal(size=250) + het[3] + age
    linkage = linkage_of(calls, y, [age], columns, form == "calls")

    adjusted = [sm.OLS(row, sm.add_constant(age)).fit().resid for row in additive]
    np.testing.assert_allclose(linkage.r2(3), np.corrcoef(adjusted)[3] ** 2, atol=1e-4)
    design = sm.add_constant(np.column_stack([age, *additive[[0, 3]], *het[[0, 3]]]))
    null = sm.OLS(y, design).fit()
    for row in (1, 2, 5):
        codings = [additive[row], het[row], additive[row] + het[row], additive[row] - het[row]]
        least = min(sm.OLS(y, np.column_stack([design, x])).fit().ssr for x in codings)
        assert linkage.screen([0, 3])[0][row] == pytest.approx(250 * (1 - least / null.ssr), 1e-3)


def test_a_copy_or_a_column_that_repeats_another_adds_nothing_to_what_is_given():
    rng = np.random.default_rng(0)
    calls = rng.binomial(2, 0.3, (5, 3_000)).astype(float)
    calls[0] = calls[0] > 1  # It has no homozygote, so its two columns are one.
    calls[1] = 2 - calls[2]
    y = rng.normal(size=3_000) + calls[:3].T @ [0.3, 0, 0.2]
    linkage = linkage_of(calls, y)
    fit = sm.OLS(y, sm.add_constant(np.column_stack([*calls[:2], calls[1] == 1]))).fit()
    assert linkage.deviance([0, 1, 2]) == pytest.approx(-3_000 * np.log(1 - fit.rsquared), 1e-5)
    np.testing.assert_allclose(linkage.screen([2, 0, 1]), linkage.screen([0, 1]), atol=1e-5)


def loci_of(calls, positions, chi_squares, covariates=(), models=None):
    linkage = linkage_of(calls, np.arange(calls.shape[1], dtype=float), covariates)
    models = models or ["additive"] * len(calls)
    return find_loci(
        linkage, np.array(positions), np.array(chi_squares, float), models, 20
    ).tolist()


def test_loci_follow_linkage_and_not_distance():
    rng = np.random.default_rng(0)
    lead, other, neighbour = rng.binomial(2, 0.3, (3, 5_000))
    calls = np.array([lead, other, proxy(rng, lead, 0.6), neighbour])
    positions = [10_000_000, 9_700_000, 18_000_000, 9_650_000]
    assert loci_of(calls, positions, [60, 50, 40, 35]) == [0, 1, 0, 1]


@pytest.mark.parametrize(("strength", "expected"), [(40, [0, 1]), (1_000, [0, 0])])
def test_a_strong_lead_claims_what_it_is_weakly_linked_to(strength, expected):
    rng = np.random.default_rng(0)
    lead = rng.binomial(2, 0.3, 5_000)
    assert loci_of(np.array([lead, proxy(rng, lead, 0.15)]), [1, 10**7], [strength, 35]) == expected


def test_ancestry_that_the_covariates_hold_links_nothing():
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=2_000).astype(float)
    calls = rng.binomial(2, 0.1 + 0.7 * group, (2, 2_000))
    assert loci_of(calls, [1, 10**7], [60, 50]) == [0, 0]
    assert loci_of(calls, [1, 10**7], [60, 50], [group]) == [0, 1]


def test_a_crowd_of_unlinked_hits_stays_apart_and_a_crowd_of_linked_ones_together():
    rng = np.random.default_rng(0)
    calls = rng.binomial(2, 0.3, (300, 2_000))
    positions, chi_squares = rng.permutation(300) * 1_000, np.linspace(40, 30, 300)
    assert loci_of(calls, positions, chi_squares) == list(range(300))
    linked = np.array([proxy(rng, calls[0], 0.8) for _ in calls])
    assert set(loci_of(linked, positions * 1_000, chi_squares)) == {0}


def test_a_credible_set_never_splits_identical_variants():
    probabilities = posterior(np.array([-3, np.nan, *[-40.0] * 30]))
    assert probabilities.sum() == pytest.approx(1) and probabilities[1] == 0
    assert credible_set(probabilities).tolist() == list(range(2, 32))
    assert credible_set(posterior(np.array([-2_010.0, -2_000.0]))).tolist() == [0]
