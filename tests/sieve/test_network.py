import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit

from gwsieve.sieve.network import Network, fit_network, sieve_units
from gwsieve.sieve.out_of_sample import out_of_sample_predictions


def plain_predict(weights, units, x):
    hidden = weights[units + 1 :].reshape(units, -1)
    return weights[0] + expit(hidden[:, 0] + x @ hidden[:, 1:].T) @ weights[1 : units + 1]


@pytest.mark.parametrize(("n", "units"), [(1, 1), (63, 1), (64, 2), (4095, 3), (4096, 4)])
def test_units_are_exact_at_sixth_powers(n, units):
    assert sieve_units(n) == units


@pytest.mark.parametrize("scale", [1, 30])
@pytest.mark.parametrize("shape", [(1, 1), (513, 3), (1100, 0)])
def test_predictions_match_plain_numpy(shape, scale):
    rng = np.random.default_rng(0)
    x = rng.normal(size=shape).astype(np.float32).astype(float)
    weights = scale * rng.normal(size=3 * (shape[1] + 2) + 1)
    expected = plain_predict(weights, 3, x)
    np.testing.assert_allclose(Network(weights, 3).predict(x), expected, atol=1e-11 * scale)


@pytest.mark.parametrize(("bound", "decay"), [(0.5, 0), (2, 0), (5, 0), (50, 0.5)])
def test_fit_is_a_constrained_minimum_that_slsqp_cannot_improve(bound, decay):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(600, 3))
    y = np.sin(x[:, 0]) + 0.3 * x[:, 1] + 0.5 * rng.normal(size=600)
    network = fit_network(x, y, units=2, bound=bound, decay=decay, rng=rng)
    norms = [np.abs(ball).sum() for ball in (network.output_weights, *network.hidden_weights)]
    assert max(norms) <= bound * (1 + 1e-12)

    def loss(parts):
        weights = parts[:11] - parts[11:]
        return (np.sum((plain_predict(weights, 2, x) - y) ** 2) + decay * weights @ weights) / 600

    balls = np.tile(np.repeat(np.eye(3), [3, 4, 4], axis=1), 2)
    start = np.r_[network.weights, -network.weights].clip(0)
    within = {"type": "ineq", "fun": lambda parts: bound - balls @ parts}
    best = minimize(loss, start, bounds=[(0, None)] * 22, constraints=within, tol=1e-12)
    assert loss(start) <= 1.001 * best.fun


@pytest.fixture
def study():
    rng = np.random.default_rng(2)
    x = rng.normal(size=(4000, 6))
    x[:, 1] = rng.integers(2, size=4000)
    background = 0.8 * np.sin(2 * x[:, 0]) + 0.4 * x[:, 1] * x[:, 0]
    return x, background, background + rng.normal(size=4000), rng.random(4000) < 0.5


def test_crossfit_captures_a_nonlinear_background(study):
    x, background, y, half = study
    assert (
        np.mean((out_of_sample_predictions(x, y, half, 0) - background) ** 2)
        < 0.15 * background.var()
    )


def test_crossfit_withstands_outliers_skew_and_rare_indicators(study):
    x, background, y, half = study
    x[:, 2] = np.exp(2 * x[:, 2])
    x[:, 3] = np.arange(4000) < 3
    x[:, 4] = 7.0
    x[10:14, 0] = 1e6
    y[20:24] = 1e6
    assert (
        np.mean((out_of_sample_predictions(x, y, half, 0) - background) ** 2)
        < 0.2 * background.var()
    )


def test_crossfit_follows_the_risk_of_a_rare_disease(study):
    x, _, _, half = study
    risk = expit(x[:, 0] ** 2 - 6)
    cases = 1.0 * (np.random.default_rng(3).random(4000) < risk)
    assert np.corrcoef(out_of_sample_predictions(x, cases, half, 0), risk)[0, 1] > 0.7


def test_a_prediction_never_sees_its_own_half(study):
    x, _, y, half = study
    before = out_of_sample_predictions(x, y, half, 0)
    after = out_of_sample_predictions(x, np.where(half, -y, y), half, 0)
    np.testing.assert_array_equal(after[half], before[half])
    assert not np.allclose(after[~half], before[~half])


def test_crossfit_does_not_depend_on_units(study):
    x, _, y, half = study
    rescaled = out_of_sample_predictions(12 * x + 60, 1000 * y + 5, half, 0)
    np.testing.assert_allclose(
        rescaled, 1000 * out_of_sample_predictions(x, y, half, 0) + 5, atol=1e-6
    )


@pytest.mark.parametrize("half", [[1, 0, 0], [0, 0, 0], [1, 1, 0, 0, 0]])
def test_crossfit_is_finite_on_a_handful_of_samples(half):
    x = np.arange(len(half), dtype=float)
    assert np.isfinite(out_of_sample_predictions(x[:, None], x, np.array(half, bool), 0)).all()
