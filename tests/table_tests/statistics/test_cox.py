import pickle

import numpy as np
import pytest

from gwsieve.stats.cox import CoxModel
from gwsieve.stats.regressions import regress
from gwsieve.stats.risk_sets import RiskSets
from gwsieve.variables import Trait

# R's coxph: coefficients, standard errors, and the first three martingale residuals.
COXPH = {
    ("days", "efron"): (
        [0.0346359523847, 0.311802619138],
        [0.00967468737963, 0.140149017847],
        [-0.335034061117, 0.144066141828, 0.631118086589],
    ),
    ("years", "efron"): (
        [0.0321615757479, 0.304101737714],
        [0.00962300410647, 0.14004044381],
        [-0.342806660603, -0.00333364736437, 0.728728359177],
    ),
    ("years", "breslow"): (
        [0.0285613398603, 0.26538633904],
        [0.0096082665109, 0.139866713427],
        [-0.308256940428, 0.0193328813717, 0.654568537675],
    ),
}
# The same for `staggered_study`, then the log likelihoods without the last column, with it, and
# with its coefficient held at 1.
STAGGERED = {
    "efron": (
        [0.75707775832, 0.2554079717, 1.8090761961],
        [0.13166029812, 0.11248204637, 0.3792472372],
        [-1.0146818106, -0.17752689723, -0.024812219189],
        [-553.61078314, -545.71470959, -547.65050033],
    ),
    "breslow": (
        [0.70285182834, 0.24683857578, 1.6020870006],
        [0.13130958887, 0.11230302957, 0.37691029914],
        [-0.93434039092, -0.18679065404, -0.11970796941],
        [-571.30944689, -564.81211673, -565.94132212],
    ),
}


@pytest.fixture
def cohort(rng):
    x = rng.normal(size=(2_000, 3))
    return rng.exponential(np.exp(-x[:, 0] / 2)), rng.random(2_000) < 0.3, x


@pytest.mark.parametrize(("times", "ties"), COXPH)
def test_fit_and_refit_equal_coxph(trial, times, ties):
    trait = getattr(trial, times)
    coefficients, errors, residuals = COXPH[times, ties]
    model = CoxModel(trait.values, trait.event, trial.x, ties)
    assert model.converged
    assert model.coefficients == pytest.approx(coefficients, rel=1e-5)
    assert model.standard_errors == pytest.approx(errors, rel=1e-5)
    assert model.martingale_residuals()[:3] == pytest.approx(residuals, abs=1e-5)
    without_dose = CoxModel(trait.values, trait.event, trial.x[:, :1], ties)
    assert without_dose.refit_with(trial.dose.values).estimate == pytest.approx(
        coefficients[1], abs=1e-4
    )


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ("days", [0.734902136225, 0.393762430291, 0.166905510035]),
        ("years", [0.739710144928, 0.402800676043, 0.182139598834]),
    ],
)
def test_kaplan_meier_equals_survfit(trial, times, expected):
    trait = getattr(trial, times)
    risk_sets = RiskSets(trait.values, trait.event)
    steps = np.searchsorted(risk_sets.event_times, [1, 3, 6], side="right")
    assert risk_sets.kaplan_meier()[steps] == pytest.approx(expected, rel=1e-10)


def test_weighted_residuals_sum_observed_minus_expected_over_times(trial, rng):
    time, event = trial.years.values, trial.years.event
    model = CoxModel(time, event, trial.x, "breslow")
    times = np.unique(time[event])[:, None]
    weight = rng.normal(size=len(times))
    observed, risk = (time == times) & event, (time >= times) * model.relative_risk
    expected = risk * (observed.sum(axis=1) / risk.sum(axis=1))[:, None]
    assert model.event_counts.tolist() == observed.sum(axis=1).tolist()
    assert model.martingale_residuals(weight) == pytest.approx(weight @ (observed - expected))


def test_level_without_events_acts_as_if_its_rows_were_absent(cohort, rng):
    time, event, x = cohort
    level = ~event & (rng.random(len(time)) < 0.05)
    dosage = rng.binomial(2, 0.2, len(time)).astype(float)
    model = CoxModel(time, event, np.column_stack([x, level]))
    rest = CoxModel(time[~level], event[~level], x[~level])
    assert model.converged
    assert model.martingale_residuals()[~level] == pytest.approx(
        rest.martingale_residuals(), abs=1e-5
    )
    assert model.refit_with(dosage).estimate == pytest.approx(
        rest.refit_with(dosage[~level]).estimate, abs=1e-5
    )


def test_fit_converges_with_a_level_that_holds_only_the_first_event(cohort):
    time, event, x = cohort
    model = CoxModel(time, event, np.column_stack([x, time == time[event].min()]))
    assert model.converged
    assert np.abs(x.T @ model.martingale_residuals()).max() < 1e-3


def test_refit_finds_a_strong_effect_of_a_rare_variant(cohort):
    time, event, x = cohort
    dosage = np.zeros(len(time))
    dosage[np.flatnonzero(event)[np.argsort(time[event])[3:30:6]]] = 1
    exact = CoxModel(time, event, np.column_stack([x, dosage])).coefficients[-1]
    assert exact > 4
    assert CoxModel(time, event, x).refit_with(dosage).estimate == pytest.approx(exact, abs=1e-4)


def test_refit_adds_half_an_event_when_no_carrier_has_one(cohort, rng):
    time, event, x = cohort
    carriers = (~event & (rng.random(len(time)) < 0.02)).astype(float)
    model = CoxModel(time, event, x)
    expected_events = -model.martingale_residuals() @ carriers
    estimate = model.refit_with(carriers).estimate
    assert estimate == pytest.approx(np.log(0.5 / (expected_events + 1)), abs=0.1)
    assert model.refit_with(2 - carriers).estimate == pytest.approx(-estimate)


def test_refit_with_a_covariate_already_there_is_nan(cohort):
    time, event, x = cohort
    assert np.isnan(CoxModel(time, event, x).refit_with(x[:, 0] - x[:, 1]).estimate)


def test_pickled_model_without_covariates_refits(cohort):
    time, event, x = cohort
    model = pickle.loads(pickle.dumps(CoxModel(time, event, x[:, :0])))
    exact = CoxModel(time, event, x[:, :1]).coefficients[0]
    assert model.refit_with(x[:, 0]).estimate == pytest.approx(exact, abs=1e-6)


def staggered_study():
    """Tied times, delayed entry, a stratum without events, and a rare group with a high hazard."""
    row = np.arange(300)
    x = np.column_stack([np.sin(row), row % 7 / 3, (row % 23 == 0) + np.sin(row) / 9])
    entry = row * 17 % 11.0
    time = entry + np.ceil((row * 37 % 101 + 1) / 9 * np.exp(-x @ [0.5, 0.2, 1.6]))
    strata = np.where(row < 5, 9, row % 4 * 2)
    options = {"entry": entry, "strata": strata, "offset": np.cos(row) / 2}
    return time, (row % 3 > 0) & (row >= 5), x, options


@pytest.mark.parametrize("ties", STAGGERED)
def test_entry_strata_and_offset_equal_coxph(ties):
    time, event, x, options = staggered_study()
    coefficients, errors, residuals, (without, log_likelihood, at_one) = STAGGERED[ties]
    model = CoxModel(time, event, x, ties, **options)
    assert model.coefficients == pytest.approx(coefficients, rel=1e-5)
    assert model.standard_errors == pytest.approx(errors, rel=1e-5)
    assert model.martingale_residuals()[5:8] == pytest.approx(residuals, abs=1e-5)
    assert model.log_likelihood == pytest.approx(log_likelihood, abs=1e-6)

    refit = CoxModel(time, event, x[:, :2], ties, **options).refit_with(x[:, 2])
    assert refit.estimate == pytest.approx(coefficients[2], abs=1e-4)
    assert refit.standard_error == pytest.approx(errors[2], rel=1e-3)
    assert refit.likelihood_ratio == pytest.approx(2 * (log_likelihood - without), abs=1e-3)
    assert refit.deviance(1.0) == pytest.approx(2 * (log_likelihood - at_one), rel=5e-3)


@pytest.mark.parametrize("n_others", [0, 2])
def test_column_that_is_constant_within_strata_changes_nothing(cohort, rng, n_others):
    time, event, x = cohort
    sex = rng.integers(2, size=len(time))
    others = x[:, 1 : 1 + n_others]
    model = CoxModel(time, event, np.column_stack([others + sex[:, None], sex]), strata=sex)
    without = CoxModel(time, event, others, strata=sex)
    assert model.converged
    assert model.martingale_residuals() == pytest.approx(without.martingale_residuals(), abs=1e-6)
    assert model.refit_with(x[:, 0]).estimate == pytest.approx(without.refit_with(x[:, 0]).estimate)
    assert np.isnan(without.refit_with(sex).estimate)


def test_tiny_risk_is_not_lost_beside_those_who_enter_later():
    time, entry = np.array([1.0, 3, 4, 5]), np.array([0.0, 2, 2, 0])
    risk_sets = RiskSets(time, np.ones(4, bool), entry=entry, strata=np.array([0, 0, 0, 1]))
    totals = risk_sets.totals(np.array([1e-20, 0.1, 0.7, 3.3]))
    assert totals == pytest.approx([1e-20, 0.8, 0.7, 3.3], rel=1e-9, abs=0)
    assert risk_sets.exposures(1 / totals)[1:] == pytest.approx([1.25, 1.25 + 1 / 0.7, 1 / 3.3])


def test_fitted_risk_follows_the_hazard_that_entry_and_stratum_foretell(rng):
    entry, stratum = rng.uniform(0, 2, 20_000), rng.integers(2, size=20_000)
    rate = 0.02 * np.exp(entry + stratum)
    wait = np.log1p(rng.exponential(size=20_000) / rate)
    trait = Trait("age", "survival", entry + np.minimum(wait, 1), wait < 1, entry, stratum)
    fitted = regress(trait, np.ones((1, 20_000))).fitted
    assert np.corrcoef(fitted, np.log(rate))[0, 1] > 0.98


@pytest.mark.parametrize("place", [1, 2, 3, 5, 8, 12, 20])
def test_a_lone_early_event_in_its_own_group_does_not_stall_the_fit(place):
    rng = np.random.default_rng(place)
    x = rng.normal(size=800)
    time = rng.exponential(np.exp(-x))
    alone = np.eye(800)[:, np.argsort(time)[[0, place, 799]]]
    model = CoxModel(time, np.ones(800, bool), np.column_stack([x, alone]))
    assert model.converged
    assert x @ model.martingale_residuals() == pytest.approx(0, abs=1e-3)


def test_a_polished_guess_is_the_full_refit_or_is_declined():
    rng, n_polished = np.random.default_rng(11), 0
    for _ in range(60):
        n, beta = rng.choice([200, 3_000]), rng.normal(0, 0.7)
        x = rng.normal(size=(n, 3))
        dosage = 1.0 * rng.binomial(2, rng.uniform(0.02, 0.4) * (1 + 0.5 * (x[:, 0] > 0)))
        time = rng.exponential(np.exp(-beta * dosage - x @ rng.normal(0, 0.6, 3)))
        model = CoxModel(time, rng.random(n) < 0.7, x)
        full = model.refit_with(dosage)
        if found := model.polish(dosage, full.estimate + rng.normal(0, 0.4) * full.standard_error):
            n_polished += 1
            assert found[0] == pytest.approx(full.estimate, abs=0.05 * full.standard_error)
            assert found[1] == pytest.approx(full.standard_error, rel=0.05)
    assert 10 < n_polished < 60
