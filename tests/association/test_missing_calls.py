"""A variant with missing calls is tested as if those samples were not in the study."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from validation.effects import trait_from
from validation.scans import OneTrait

from gwsieve.association.adjusted import adjust
from gwsieve.association.alleles import Filters
from gwsieve.association.beyond_additive import beyond_additive_log_p
from gwsieve.association.scores import CODINGS
from gwsieve.genotypes.packing import pack
from gwsieve.stats.regressions import extend_basis
from gwsieve.sums.feature_rows import FeatureRows
from gwsieve.sums.missing_calls import MissingCalls
from gwsieve.variables import Variable


@given(st.integers(0, 2**32), st.sampled_from([2, 5, 20]), st.booleans())
def test_filled_sums_are_those_of_least_squares_on_the_called_samples(seed, n_columns, packed):
    rng = np.random.default_rng(seed)
    n_samples = int(rng.integers(600, 900))
    columns = rng.permutation(n_samples)[:500]
    group = rng.random(n_samples) < 0.4
    dosages = rng.binomial(2, np.where(group, 0.8, 0.3), (4, n_samples)).astype(np.float32)
    dosages[rng.random(dosages.shape) < 0.4 * group] = np.nan
    covariates = np.vstack([group[columns], rng.normal(size=(n_columns - 2, 500))])
    basis, other = extend_basis(np.ones((1, 500)), covariates), rng.normal(size=500)
    other -= basis @ other / 500 @ basis
    features, genotypes = [*basis, other], pack(dosages) if packed else dosages
    sums = FeatureRows(features, columns, n_samples).class_sums(genotypes)
    filling = MissingCalls(lambda: features, n_columns, columns, n_samples)
    sums = filling.fill(sums, genotypes, np.ones(4, bool))
    for variant, row in enumerate(dosages[:, columns]):
        called, minor = ~np.isnan(row), 2 - row if sums.flipped[variant] else row
        for coding in CODINGS:
            x = np.interp(minor[called], [0, 1, 2], [0, *coding])
            left = sm.OLS(x, basis.T[called]).fit().resid
            assert adjust(sums, coding, n_columns).left[variant] == pytest.approx(left @ left, 1e-3)
            expected = pytest.approx(left @ other[called], abs=0.01 * np.linalg.norm(left))
            assert sums.centred(coding, n_columns)[variant] == expected


@pytest.mark.parametrize("kind", ["quantitative", "binary", "survival"])
def test_a_missing_call_is_no_heterozygote(kind):
    rng = np.random.default_rng(0)
    x, lost = 2.0 * rng.binomial(1, 0.4, 400), rng.random(400) < 0.08
    null = OneTrait(trait_from(rng, kind, 0.6 * x + 2 * lost, 0.4), [], rng).method.null
    assert np.isnan(beyond_additive_log_p(null, np.where(lost, np.nan, x), "additive", None))


def test_a_covariate_with_missing_calls_is_still_collinear():
    rng = np.random.default_rng(0)
    group = 1.0 * (rng.random(2000) < 0.5)
    trait = trait_from(rng, "binary", group)
    x = np.where(rng.random(2000) < 0.5 * trait.values, np.nan, group)
    scanner = OneTrait(trait, [Variable("group", group)], rng, filters=Filters(geno=1))
    assert scanner.test(pack(x[None])).failures["collinear"].all()
