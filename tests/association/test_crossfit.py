"""The crossfit test on arrays, against plain NumPy, statsmodels and a general optimiser."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, special, stats
from validation.scans import OneTrait

from gwsieve.association.alleles import Filters
from gwsieve.association.beyond_additive import beyond_additive_log_p
from gwsieve.errors import InputError
from gwsieve.genetic_models import MODELS
from gwsieve.genotypes.packing import pack
from gwsieve.stats.logistic import fit_logistic
from gwsieve.stats.regressions import extend_basis, regress
from gwsieve.variables import Trait, Variable

N = 603


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def covariates(rng):
    return [Variable("age", rng.normal(size=N)), Variable("sex", rng.integers(2, size=N) * 1.0)]


def genotypes(rng, n_variants, missing=0.0):
    dosages = rng.binomial(2, rng.uniform(0.15, 0.85, (n_variants, 1)), (n_variants, N)) * 1.0
    return np.where(rng.random(dosages.shape) < missing, np.nan, dosages)


def trait_of(kind, rng, effect):
    n = len(effect)
    if kind == "quantitative":
        return Trait("y", kind, effect + rng.normal(size=n))
    if kind == "binary":
        return Trait("y", kind, 1.0 * (rng.random(n) < special.expit(effect - effect.mean())))
    return Trait("y", kind, rng.exponential(np.exp(-effect)).round(2), rng.random(n) < 0.8)


@pytest.mark.parametrize("kind", ["quantitative", "binary", "survival"])
def test_a_curve_in_ancestry_that_the_network_misses_is_no_heterozygote_effect(kind, rng):
    n = 20_000
    ancestry, others = rng.random(n), rng.normal(size=(11, n))
    effect = 2 * (ancestry - 0.5) ** 2 + np.abs(others[:8]).sum(axis=0)
    covariates = [Variable(f"PC{k}", values) for k, values in enumerate([ancestry, *others])]
    markers = rng.binomial(2, 0.05 + 0.9 * ancestry, (300, n))
    found = OneTrait(trait_of(kind, rng, effect), covariates, rng).test(pack(markers)).columns
    assert np.mean(found["log_p_heterozygote"] < np.log(0.01)) < 0.05


@pytest.mark.parametrize("kind", ["quantitative", "binary", "survival"])
def test_scores_match_plain_numpy(kind, rng, covariates):
    scanner = OneTrait(trait_of(kind, rng, covariates[0].values), covariates, rng)
    dosages = genotypes(rng, 60)
    found = scanner.test(pack(dosages)).columns
    q = np.linalg.qr(scanner.method.null.basis.T)[0]
    w = scanner.method.null.residual - q @ (q.T @ scanner.method.null.residual)
    smoothed = np.full(N, np.mean(w**2)) if scanner.method.null.even else q @ (q.T @ w**2)
    for model, values in zip(MODELS, [(0, 1, 2), (0, 1, 1), (0, 0, 1), (0, 1, 0)], strict=False):
        x = np.interp(dosages, [0, 1, 2], values)
        x = np.nan_to_num(x - np.nanmean(x, axis=1, keepdims=True))
        fitted = x @ q @ q.T
        floor = ((x - fitted) ** 2).sum(axis=1) * np.mean(w**2) / 2
        z = x @ w / np.sqrt(np.maximum((x**2 - fitted**2) @ smoothed, floor) * N / (N - q.shape[1]))
        central = abs(z) < 2
        assert central.sum() > 40
        expected = 2 * stats.norm.sf(abs(z[central]))
        np.testing.assert_allclose(np.exp(found[f"log_p_{model}"][central]), expected, rtol=1e-4)


def test_beta_and_its_interval_are_those_of_least_squares(rng, covariates):
    dosages = genotypes(rng, 20)
    trait = trait_of("quantitative", rng, covariates[0].values + 0.5 * dosages[0])
    scanner = OneTrait(trait, covariates, rng)
    found, basis = scanner.test(pack(dosages)).columns, scanner.method.null.basis
    fits = [sm.OLS(trait.values, np.vstack([basis, x]).T).fit() for x in dosages]
    np.testing.assert_allclose(found["beta"], [fit.params[-1] for fit in fits], atol=1e-6)
    np.testing.assert_allclose(found["standard_error"], [fit.bse[-1] for fit in fits], rtol=0.02)
    intervals = np.column_stack([found["ci_lower"], found["ci_upper"]])
    np.testing.assert_allclose(intervals, [fit.conf_int()[-1] for fit in fits], atol=1e-5)


def test_hazard_ratio_of_a_hit_is_efrons(rng, covariates):
    dosages = genotypes(rng, 1)
    trait = trait_of("survival", rng, 0.5 * covariates[0].values + 0.6 * dosages[0])
    scanner = OneTrait(trait, covariates, rng)
    columns = np.vstack([scanner.method.null.basis[1:], dosages]).T
    expected = sm.PHReg(trait.values, columns, trait.event, ties="efron").fit().params[-1]
    assert scanner.test(pack(dosages)).columns["beta"][0] == pytest.approx(expected, rel=1e-4)


def test_logistic_fit_matches_statsmodels(rng):
    columns = np.vstack([np.ones(N), rng.normal(size=(3, N))])
    y = trait_of("binary", rng, columns[1]).values
    expected = sm.Logit(y, columns.T).fit(disp=0).params
    np.testing.assert_allclose(fit_logistic(columns, y).coefficients, expected, atol=1e-5)


def test_log_odds_of_a_separating_hit_maximise_firths_likelihood(rng, covariates):
    x = 1.0 * (np.arange(N) < 25)
    y = np.maximum(x, rng.random(N) < 0.1)
    scanner = OneTrait(Trait("y", "binary", y), covariates, rng)
    design = np.vstack([scanner.method.null.basis, x]).T

    def loss(coefficients):
        p = special.expit(design @ coefficients)
        information = design.T * p * (1 - p) @ design
        return -stats.bernoulli.logpmf(y, p).sum() - np.linalg.slogdet(information)[1] / 2

    expected = optimize.minimize(loss, np.zeros(design.shape[1]), tol=1e-8).x[-1]
    assert scanner.test(pack(x[None])).columns["beta"][0] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("kind", ["quantitative", "binary", "survival"])
def test_whole_dosages_and_swapped_alleles_give_the_same_test(kind, rng, covariates):
    dosages = genotypes(rng, 300, missing=0.02)
    dosages[0] = rng.binomial(2, 0.3 + 0.3 * covariates[1].values)
    scanner = OneTrait(trait_of(kind, rng, 1.0 * (dosages[0] == 2)), covariates, rng)
    calls = scanner.test(pack(dosages)).columns
    for name, values in scanner.test(dosages.astype(np.float32)).columns.items():
        np.testing.assert_allclose(values, calls[name], rtol=1e-4, atol=1e-5, err_msg=name)
    swapped = scanner.test(pack(2 - dosages)).columns
    for name, other in ("log_p", "log_p"), ("log_p_dominant", "log_p_recessive"):
        np.testing.assert_allclose(swapped[name], calls[other], rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(swapped["beta"], -calls["beta"], rtol=1e-4, atol=1e-6)


def test_each_filter_gives_its_status(rng, covariates):
    common = genotypes(rng, 1)[0]
    expected = {
        "high_missing": np.where(np.arange(N) < 61, np.nan, common),
        "monomorphic": np.ones(N),
        "low_count": 2.0 - (np.arange(N) < 4),
        "low_info": 0.5 + 0.1 * common,
        "collinear": covariates[1].values,
    }
    trait = trait_of("quantitative", rng, np.zeros(N))
    scanner = OneTrait(trait, covariates, rng, filters=Filters(min_info=0.3))
    passing = [np.where(np.arange(N) < 60, np.nan, common), 1.0 * (np.arange(N) < 5)]
    tested = scanner.test(np.array([*expected.values(), *passing], np.float32))
    statuses = [next((s for s, at in tested.failures.items() if at[i]), "ok") for i in range(7)]
    assert statuses == [*expected, "ok", "ok"]
    assert np.isnan(tested.columns["log_p"]).tolist() == [True] * 5 + [False] * 2


def test_frequencies_count_a_haploid_sample_once(rng):
    male, case = np.arange(N) < 200, np.arange(N) % 3 == 0
    x = np.where(male, 2 * rng.binomial(1, 0.9, N), rng.binomial(2, 0.6, N)) * 1.0
    found = OneTrait(Trait("y", "binary", case * 1.0), [], rng, male).test(pack(x[None])).columns
    copies, ploidy = np.where(male, x / 2, x), 2 - male
    for name, group in ("effect_allele", slice(None)), ("case", case), ("control", ~case):
        assert found[f"{name}_frequency"] == pytest.approx(
            copies[group].sum() / ploidy[group].sum()
        )


def test_an_allele_of_an_outlying_group_gives_no_false_interactions(rng):
    """Its carriers all have extreme values of a component, which class sums cannot show."""
    group = np.arange(N) % 20
    component = (group == 0) - 1.0 * (group == 1) + rng.normal(0, 0.02, N)
    log_p = []
    for _ in range(20):
        trait = trait_of("quantitative", rng, np.zeros(N))
        calls = pack(rng.binomial(2, 0.3 * (group == 0), (500, N)))
        scanner = OneTrait(trait, [Variable("PC1", component)], rng)
        log_p.append(scanner.test(calls).columns["log_p_interaction"])
    assert np.mean(np.array(log_p) < np.log(1e-3)) < 1.2e-3


@pytest.mark.parametrize(("carriers", "ill"), [(8, 7), (1, 1)])
def test_an_allele_of_a_low_risk_group_is_judged_by_that_groups_risk(rng, carriers, ill):
    n, low_risk = 20_000, np.arange(20_000) < 4_000
    cases = np.where(low_risk, np.arange(n) < 480, np.arange(n) % 2 == 0)
    trait, group = Trait("y", "binary", cases * 1.0), Variable("group", low_risk * 1.0)
    scanner = OneTrait(trait, [group], rng, filters=Filters(mac=1))
    x = np.isin(np.arange(n), [*range(ill), *range(3_000, 3_000 + carriers - ill)])
    found = np.exp(scanner.test(pack(x[None])).columns["log_p_additive"][0])
    exact = stats.binom.sf(ill - 1, carriers, 0.12)
    assert exact / 3 < found < 3 * exact


def test_a_variant_that_differs_from_a_covariate_in_three_people_is_judged_by_those_three(rng):
    sex, y = 1.0 * (np.arange(N) < 300), rng.lognormal(size=N)
    x = sex.copy()
    x[300 + np.argsort(y[300:])[-3:]] = 1
    scanner = OneTrait(Trait("y", "quantitative", y), [Variable("sex", sex)], rng)
    # No permutation p-value can be under the chance of drawing those three.
    assert scanner.test(pack(x[None])).columns["log_p_additive"][0] > -np.log(special.comb(N, 3))


@pytest.mark.parametrize("kind", ["quantitative", "binary", "survival"])
def test_only_a_departure_from_additivity_is_called_one(kind, rng, covariates):
    x, age = rng.binomial(2, 0.5, N) * 1.0, covariates[0].values

    def p_beyond(effect, model):
        scanner = OneTrait(trait_of(kind, rng, effect), covariates, rng)
        return np.exp(beyond_additive_log_p(scanner.method.null, x, model, "age"))

    assert p_beyond(3 * (x == 2), "recessive") < 1e-4
    assert p_beyond(1.5 * (x - 1) * age, "interaction") < 1e-4
    assert min(p_beyond(1.5 * x, model) for model in ("recessive", "interaction")) > 1e-3


def test_a_departure_shows_although_a_covariate_nearly_separates_the_cases(rng):
    x, risk = rng.binomial(2, 0.5, N) * 1.0, rng.normal(size=N) ** 3
    trait = trait_of("binary", rng, 3 * risk + 2.5 * (x == 1))
    null = OneTrait(trait, [Variable("risk", risk)], rng).method.null
    assert beyond_additive_log_p(null, x, "heterozygote", None) < np.log(1e-6)


def test_interaction_names_its_covariate(rng, covariates):
    x = rng.binomial(2, 0.5, N) * 1.0
    trait = trait_of("quantitative", rng, 2 * (x - 1) * (covariates[1].values - 0.5))
    scanner = OneTrait(trait, covariates, rng)
    found = scanner.test(pack(x[None])).columns
    assert MODELS[int(found["best_model"][0])] == "interaction"
    assert scanner.method.covariates[int(found["best_covariate"][0])] == "sex"


def test_a_trait_that_the_covariates_explain_is_refused(rng, covariates):
    with pytest.raises(InputError, match="explain 'y' completely"):
        OneTrait(Trait("y", "quantitative", 3 * covariates[0].values + 1), covariates, rng)
    with pytest.raises(InputError, match="explain 'y' completely"):
        OneTrait(Trait("y", "binary", 1 - covariates[1].values), covariates, rng)


def test_firths_effect_beside_a_hundred_sites_is_the_full_fits():
    rng = np.random.default_rng(3)
    x, sites = rng.binomial(2, 0.3, 3_000) * 1.0, rng.integers(110, size=3_000)
    y = 1.0 * (rng.logistic(size=3_000) + 0.9 * x > 3.5)
    design = 1.0 * (sites == np.arange(110)[:, None])
    fit = regress(Trait("y", "binary", y), extend_basis(np.ones((1, 3_000)), design))
    full = fit_logistic(np.vstack([design, x]), y, firth=True).coefficients[-1]
    assert fit.effect(x).estimate == pytest.approx(full, rel=0.003)
