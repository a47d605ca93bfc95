from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from gwsieve.errors import InputError
from gwsieve.stats.cox import CoxModel
from gwsieve.stats.quadratic import chi_square_mixture_tail
from gwsieve.table_tests.statistics.bdc import impute_failures
from gwsieve.table_tests.statistics.checks import MAX_RESAMPLED_ROWS
from gwsieve.table_tests.statistics.rare_groups import Exposure
from gwsieve.table_tests.statistics.survival import METHODS, survival
from gwsieve.variables import Trait, Variable


def uncensored(time):
    return Trait("time", "survival", time, np.ones(len(time), bool))


@pytest.mark.parametrize("statistic", [0.5, 6.0, 6.001, 30, 400])
def test_mixture_tail_is_close_to_an_exact_one(statistic):
    # Each pair of equal weights makes an exponential variable.
    exact = 2 * np.exp(-statistic / 4) - np.exp(-statistic / 2)
    tail = chi_square_mixture_tail(statistic, np.array([1.0, 1, 2, 2]))
    assert tail == pytest.approx(exact, rel=0.07, abs=0)


@pytest.mark.parametrize(("times", "expected"), [("days", 0.769229646), ("years", 0.759361563)])
def test_uncorrected_linear_part_equals_survdiff(trial, monkeypatch, times, expected):
    monkeypatch.setattr(Exposure, "shrinkage", lambda *_: 1.0)
    assert survival(getattr(trial, times), [trial.site]).p_linear == pytest.approx(expected)


def test_kernel_statistic_equals_a_sum_over_risk_sets(trial):
    time, event = trial.years.values, trial.years.event
    k = np.arange(1, 9)
    ranks = (stats.rankdata(trial.age.values) - 0.5) / len(time)
    features = stats.zscore(np.cos(np.pi * np.outer(ranks, k))) / np.sqrt(k)
    scores = np.zeros((4, 8))
    for row in np.flatnonzero(event):
        share = np.mean(time[event] < time[row]) + np.mean(time[event] == time[row]) / 2
        weights = np.r_[1, np.sqrt(2) * np.cos(np.pi * k[:3] * share) / k[1:4]]
        scores += np.outer(weights, features[row] - features[time >= time[row]].mean(axis=0))
    assert survival(trial.years, [trial.age]).statistic == pytest.approx(np.sum(scores**2))


def test_distance_covariance_equals_energy_dcov(trial):
    for time, tested, dcov in [
        (trial.life, [trial.age], 0.423775454951),
        (trial.life, [trial.age, trial.dose], 0.453795791272),
        (trial.years.values, [trial.age, trial.site], 0.270248851795),
    ]:
        result = survival(uncensored(time), tested, method="bdc1", resamples=1)
        assert result.statistic == pytest.approx(dcov**2, rel=1e-8)


def test_imputed_failures_follow_the_curve_beyond_the_censored_time(rng):
    time = np.r_[1.0, 2, 3, 4, np.full(6_000, 1.5)]
    event = np.arange(len(time)) < 3
    failure, hazard = impute_failures(time, event, rng)
    assert failure[:3].tolist() == [1, 2, 3]
    assert [np.mean(failure[4:] == t) for t in (2, 3, 4)] == pytest.approx([1 / 3] * 3, abs=0.025)
    assert len(np.unique(hazard)) == 3  # Those who outlive the last event share its hazard.


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (365.25, 1e6), (-1, 0)])
def test_units_do_not_change_the_pvalue(trial, method, scale, shift):
    def pvalue(trait, age, life):
        adjust = [Variable("life", life)] if method == "kernel" else []
        return survival(trait, [Variable("age", age), trial.site], adjust, method, 199).pvalue

    age, other = np.roll(trial.age.values, 7), np.roll(trial.life, 50)
    rescaled = replace(trial.years, values=trial.years.values * abs(scale))
    assert pvalue(rescaled, age * scale + shift, other * scale + shift) == pytest.approx(
        pvalue(trial.years, age, other), rel=1e-5
    )


def test_row_order_does_not_change_the_kernel_pvalue(trial, rng):
    def pvalue(rows):
        tested = [trial.site.take(rows), trial.dose.take(rows)]
        return survival(trial.years.take(rows), tested, [trial.age.take(rows)]).pvalue

    assert pvalue(rng.permutation(120)) == pytest.approx(pvalue(np.arange(120)), rel=1e-5)


def test_kernel_finds_a_wave_that_has_no_trend(rng):
    z = rng.random(200)
    mirrored = uncensored(np.tile(rng.exponential(np.exp(np.cos(np.pi * z))), 2))
    result = survival(mirrored, [Variable("z", np.r_[z, -z])])
    assert result.pvalue < 1e-10
    assert result.p_linear == pytest.approx(1)


def test_adjusting_removes_a_curved_confounder(rng):
    w = rng.normal(size=1_000)
    trait = uncensored(rng.exponential(np.exp(w**2 / 2)))
    z = Variable("z", w + rng.normal(size=1_000) / 2)
    assert survival(trait, [z]).pvalue < 1e-10
    assert survival(trait, [z], [Variable("w", w)]).pvalue > 0.01


@pytest.mark.parametrize("n", [200, 5_000])
def test_one_carrier_who_dies_first_gets_about_its_true_chance(n):
    carrier = Variable("snp", (np.arange(n) == 0).astype(float))
    assert 0.4 / n < survival(uncensored(np.arange(1.0, n + 1)), [carrier]).pvalue < 3 / n


def test_one_carrier_who_outlives_a_mass_failure_gets_about_its_true_chance():
    trait = Trait("time", "survival", np.ones(1_000), np.arange(1_000) >= 10)
    carrier = Variable("snp", (np.arange(1_000) == 0).astype(float))
    assert 0.002 < survival(trait, [carrier]).pvalue < 0.03


def test_overwhelming_evidence_gives_a_positive_pvalue():
    time = np.arange(1.0, 3_001)
    assert 0 < survival(uncensored(time), [Variable("z", time)]).pvalue < 1e-290


@pytest.mark.parametrize("method", METHODS[1:])
def test_resampling_is_seeded_reports_progress_and_never_gives_zero(trial, method):
    calls = []
    related = [Variable("life", trial.life)]
    result = survival(trial.days, related, (), method, 99, 5, lambda *call: calls.append(call))
    assert result.pvalue == 0.01
    assert calls == [(done, 99) for done in range(1, 100)]
    assert result == survival(trial.days, related, (), method, 99, 5)
    assert result != survival(trial.days, related, (), method, 99, 6)


def test_bad_input_is_named(trial):
    days, age, few = trial.days, trial.age, np.arange(6)
    months = Variable("months", age.values * 12)
    first_censored = Trait("time", "survival", np.arange(120.0), np.arange(120) > 0)
    for message, *arguments in [
        ("no events", replace(days, event=np.zeros(120, bool)), [age]),
        ("'time' has 1 negative", replace(days, values=np.r_[-1, days.values[1:]]), [age]),
        ("'one' is constant", days, [Variable("one", np.ones(120))]),
        ("Too few rows: 6", days.take(few), [age.take(few)]),
        ("'age' is named 2 times", days, [age], [age]),
        ("'age' follows from the adjusting", days, [age], [months]),
        ("does not converge", days, [age], [Variable("copy", days.values)]),
        ("nothing to test", first_censored, [Variable("z", first_censored.event * 1.0)]),
        ("cannot take adjusters", days, [age], [trial.dose], "bdc1"),
        ("delayed entry", trial.staggered, [age], [], "bdc2"),
        ("same time", uncensored(np.ones(120)), [age], [], "bdc1"),
        ("at least 1", days, [age], [], "bdc2", 0),
        ("Unknown method", days, [age], [], "cox"),
    ]:
        with pytest.raises(InputError, match=message):
            survival(*arguments)


def test_table_too_large_to_resample_names_the_method_that_takes_it():
    time = np.arange(MAX_RESAMPLED_ROWS + 1.0)
    with pytest.raises(InputError, match="the kernel method"):
        survival(uncensored(time), [Variable("z", time)], method="bdc1")


def test_id_like_column_is_refused_by_name():
    names = Variable.categorical("name", np.arange(50_000), [str(i) for i in range(50_000)])
    with pytest.raises(InputError, match="'name' has 50,000 levels"):
        survival(uncensored(np.arange(50_000.0)), [names])


def test_splitting_follow_up_at_a_later_entry_changes_nothing(trial):
    whole = trial.years
    cut = np.floor(whole.values / 2) + 0.25
    late = np.flatnonzero(cut < whole.values)
    split = Trait(
        "time",
        "survival",
        np.r_[np.minimum(cut, whole.values), whole.values[late]],
        np.r_[whole.event & (cut >= whole.values), whole.event[late]],
        entry=np.r_[np.zeros(120), cut[late]],
    )
    site = trial.site.take(np.r_[np.arange(120), late])
    expected = survival(whole, [trial.site]).p_linear
    assert survival(split, [site]).p_linear == pytest.approx(expected, rel=1e-3)


def test_strata_remove_what_differs_between_them(rng):
    centre = rng.integers(20, size=600)
    trait = uncensored(rng.exponential(1.0 + centre))
    z = Variable("z", centre + rng.normal(size=600))
    assert survival(trait, [z]).pvalue < 1e-10
    assert survival(replace(trait, strata=centre), [z]).pvalue > 0.05


def test_high_hazard_in_30_carriers_is_as_clear_as_by_the_likelihood_ratio(rng):
    carrier = 1.0 * (np.arange(5_000) < 30)
    trait = uncensored(rng.exponential(5.0**-carrier))
    ratio = CoxModel(trait.values, trait.event, np.empty((5_000, 0))).refit_with(carrier)
    found = np.log(survival(trait, [Variable("snp", carrier)]).pvalue)
    assert found == pytest.approx(stats.chi2.logsf(ratio.likelihood_ratio, 1), rel=0.2)
