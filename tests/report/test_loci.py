from dataclasses import replace
from itertools import product

import msgspec
import numpy as np
import pytest
import statsmodels.api as sm
from report.fake_runs import make_cohort
from scipy import stats

from gwsieve.stages.locus_summary import summarise_locus
from gwsieve.variables import Variable

KINDS = ["quantitative", "binary", "survival"]


def test_means_by_genotype_leave_out_missing_calls():
    cohort, dosages = make_cohort()
    dosages[:30] = np.nan
    for copies, mean in enumerate(summarise_locus(cohort, dosages, None).means):
        y = cohort.trait.values[dosages == copies]
        assert (mean.label, mean.n, mean.value) == (str(copies), len(y), pytest.approx(y.mean()))
        interval = stats.ttest_1samp(y, 0).confidence_interval()
        assert (mean.low, mean.high) == pytest.approx(tuple(interval))


def test_the_share_of_cases_has_wilsons_interval():
    cohort, dosages = make_cohort("binary")
    share, y = summarise_locus(cohort, dosages, None).means[2], cohort.trait.values[dosages == 2]
    interval = stats.binomtest(int(y.sum()), len(y)).proportion_ci(method="wilson")
    assert (share.low, share.high) == pytest.approx(tuple(interval))


def test_curves_are_kaplan_meier_at_round_times_five_events_apart():
    cohort, dosages = make_cohort("survival")
    for copies, curve in enumerate(summarise_locus(cohort, dosages, None).curves):
        group = cohort.trait.take(dosages == copies)
        fitted = stats.ecdf(stats.CensoredData.right_censored(group.values, ~group.event))
        np.testing.assert_allclose(curve.survival, fitted.sf.evaluate(curve.times), atol=5e-4)
        assert all(time % 0.5 == 0 for time in curve.times)
        events, _ = np.histogram(group.values[group.event], curve.times)
        assert len(events) > 3 and events.min() >= 5


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ((380, 19, 1), {"0": 380, "1–2": 20}),
        ((2, 18, 380), {"0–1": 20, "2": 380}),
        ((395, 3, 2), {"0": 395, "1–2": 5}),
        ((397, 3, 0), {"0–1": 400}),
        ((390, 0, 10), {"0": 390, "2": 10}),
        ((2, 1, 1), {}),
    ],
)
@pytest.mark.parametrize("kind", KINDS)
def test_a_genotype_group_of_under_five_is_merged(kind, sizes, expected):
    dosages = np.repeat([0, 1, 2, np.nan], [*sizes, 400 - sum(sizes)])
    summary = summarise_locus(make_cohort(kind)[0], dosages, "age")
    assert {group.label: group.n for group in summary.means + summary.curves} == expected


@pytest.mark.parametrize(
    ("kind", "covariate"), [*product(KINDS, ["age", "site"]), ("survival", "time")]
)
def test_summaries_hold_no_id_and_nobodys_value(kind, covariate):
    cohort, dosages = make_cohort(kind, n=205)
    text = msgspec.json.encode(summary := summarise_locus(cohort, dosages, covariate)).decode()
    assert summary.across is not None
    assert "person" not in text
    values = np.append(cohort.trait.values, cohort.covariates[0].values)
    assert not any(repr(value)[:9] in text for value in values[values % 1 != 0].tolist())


def test_a_level_with_few_samples_is_not_shown():
    cohort, dosages = make_cohort()
    site = Variable.categorical("site", np.repeat([0, 1, 2], [200, 196, 4]), ["a", "b", "tiny"])
    across = summarise_locus(replace(cohort, covariates=(site,)), dosages, "site").across
    assert [effect.label for effect in across.effects] == ["a", "b"]


@pytest.mark.parametrize("kind", KINDS)
def test_effects_in_strata_match_statsmodels(kind):
    cohort, dosages = make_cohort(kind, n=3_000)
    site = cohort.covariates[1]
    across = summarise_locus(replace(cohort, covariates=(site,)), dosages, "site").across
    assert [effect.label for effect in across.effects] == list(site.levels)
    for level, effect in enumerate(across.effects):
        trait, x = cohort.trait.take(site.values == level), dosages[site.values == level]
        if kind == "survival":
            fit = sm.PHReg(trait.values, x[:, None], trait.event, ties="efron").fit()
        else:
            model = sm.Logit if kind == "binary" else sm.OLS
            fit = model(trait.values, sm.add_constant(x)).fit(disp=0)
        assert effect.value == pytest.approx(fit.params[-1], rel=0.01)
        assert effect.high - effect.low == pytest.approx(3.92 * fit.bse[-1], rel=0.01)


@pytest.mark.parametrize("kind", KINDS)
def test_the_effect_across_a_covariate_follows_the_true_one(kind):
    across = summarise_locus(*make_cohort(kind, n=10_000), "age").across
    truth = 0.3 + (np.array(across.centres) - 60) / 16
    np.testing.assert_allclose([effect.value for effect in across.effects], truth, atol=0.25)


def test_the_effect_across_a_covariate_is_adjusted_for_a_confounder():
    cohort, dosages = make_cohort(n=4_000)
    rng = np.random.default_rng(1)
    ancestry = Variable("ancestry", dosages + rng.normal(size=4_000))
    trait = replace(cohort.trait, values=3 * ancestry.values + rng.normal(size=4_000))
    cohort = replace(cohort, trait=trait, covariates=(*cohort.covariates, ancestry))
    assert all(abs(e.value) < 0.25 for e in summarise_locus(cohort, dosages, "age").across.effects)


def test_an_effect_that_fades_is_seen_over_time():
    cohort, dosages = make_cohort("survival", n=4_000)
    rng = np.random.default_rng(1)
    early = rng.exponential(4 * np.exp(-dosages))
    times = np.where(early < 1, early, 1 + rng.exponential(4, 4_000))
    cohort = replace(cohort, trait=replace(cohort.trait, values=times, event=times > 0))
    effects = summarise_locus(cohort, dosages, "time").across.effects
    assert (effects[0].value, effects[-1].value) == pytest.approx((1, 0), abs=0.2)
