"""Hazard ratios, their checks and Kaplan-Meier summaries. Frozen values are from R's survival."""

from dataclasses import replace

import numpy as np
import pytest

from gwsieve.table_tests.statistics.hazards import HazardModel
from gwsieve.table_tests.statistics.kaplan_meier import KaplanMeier, summarise_groups
from gwsieve.variables import Trait, Variable


def uncensored(time):
    return Trait("time", "survival", time, np.ones(len(time), bool))


def test_ratios_and_proportional_hazards_equal_coxph_with_ties_entry_and_strata(trial):
    model = HazardModel(trial.staggered, [trial.site, trial.dose], [trial.age])
    ratios = {e.term: (e.hazard_ratio, e.ci_lower, e.ci_upper) for e in model.ratios()}
    assert ratios == {
        "site=B": pytest.approx((0.73900499, 0.43784358, 1.2473139), rel=1e-5),
        "site=C": pytest.approx((0.90783963, 0.54589486, 1.5097647), rel=1e-5),
        "dose": pytest.approx((1.20996458, 0.91008718, 1.6086528), rel=1e-5),
    }
    found = [shape.p_proportional for shape in model.shape_tests()]
    assert found == pytest.approx([0.94258186, 0.90762576], rel=1e-4)


def test_medians_bands_and_numbers_at_risk_equal_survfit(trial):
    groups = summarise_groups(trial.staggered, trial.site)
    assert [(g.group, g.n_events, g.median, g.ci_lower, g.ci_upper) for g in groups] == [
        ("A", 31, 2, pytest.approx(1.4704442), pytest.approx(3.2480017)),
        ("B", 27, 3, 2, 5),
        ("C", 29, 2, 1, 3),
    ]
    curve = KaplanMeier(trial.staggered.take(trial.site.values == trial.site.levels.index("A")))
    steps = np.searchsorted(curve.times, [1, 3, 6], side="right")
    assert curve.at_risk([1, 3, 6]).tolist() == [30, 15, 4]
    assert curve.lower[steps] == pytest.approx([0.51762959, 0.19015345, 0.044370779])
    assert curve.upper[steps] == pytest.approx([0.85861483, 0.50901062, 0.300053541])


def test_median_is_midway_where_the_curve_rests_on_a_half_and_none_if_not_reached():
    trait = Trait("t", "survival", np.array([1.0, 2, 5, 9, 4, 4]), np.arange(6) < 4)
    groups = summarise_groups(trait, Variable("arm", np.array([0.0, 0, 0, 0, 1, 1])))
    assert [group.median for group in groups] == [3.5, None]


def test_event_among_the_first_to_enter_is_warned_of(trial, caplog):
    early = np.arange(120) == np.argmax(trial.days.event)
    trait = replace(trial.days, values=trial.days.values + 50 * ~early, entry=50.0 * ~early)
    summarise_groups(trait, trial.dose)
    assert "distorts its Kaplan-Meier curve" in caplog.text


def test_level_without_events_is_not_the_reference_and_has_a_finite_interval(trial):
    codes = np.where(trial.days.event | (np.arange(120) % 2 == 0), 1 + np.arange(120) % 3 // 2, 0)
    arm = Variable.categorical("arm", codes, ["2", "10", "11"])
    none, other = HazardModel(trial.days, [arm], []).ratios()
    assert (none.term, none.reference, none.penalised, other.penalised) == (
        "arm=2",
        "10",
        True,
        False,
    )
    assert 0 < none.ci_lower < none.hazard_ratio < none.ci_upper < 1


def test_curve_is_found_and_its_band_follows_the_truth(rng):
    z = Variable("z", rng.uniform(-2, 2, 3_000))
    model = HazardModel(uncensored(rng.exponential(np.exp(-(z.values**2) / 2))), [z], [])
    assert next(model.shape_tests()).p_curve < 1e-50
    median, band = model.curve(z)
    truth = (band.x**2 - median**2) / 2
    assert np.abs(band.estimate - truth).max() < 0.25
    assert np.mean((band.lower <= truth) & (truth <= band.upper)) > 0.7


def test_change_over_time_is_found_and_drawn(rng):
    arm = Variable("arm", 1.0 * rng.integers(2, size=3_000))
    model = HazardModel(uncensored(rng.weibull(1 + 0.3 * arm.values)), [arm], [])
    shape = next(model.shape_tests())
    assert (shape.p_proportional < 1e-10, shape.p_curve) == (True, None)
    band = model.over_time(arm)[2]
    truth = np.log(1.3 * band.x**0.3)
    assert np.abs(band.estimate - truth)[20:].max() < 0.25


def test_wild_value_in_a_censored_row_is_not_taken_for_a_flat_likelihood(trial):
    row = np.argmin(trial.days.event)
    youth = Variable("youth", np.where(np.arange(120) == row, 99_999, -trial.age.values))
    (found,) = HazardModel(trial.days, [youth], []).ratios()
    others = np.arange(120) != row
    (expected,) = HazardModel(trial.days.take(others), [youth.take(others)], []).ratios()
    assert not found.penalised
    assert found.hazard_ratio == pytest.approx(expected.hazard_ratio, rel=1e-4)
