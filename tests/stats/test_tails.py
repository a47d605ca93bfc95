"""Tail probabilities against SciPy, exact sums and a saddlepoint solved without tables."""

from itertools import combinations

import numpy as np
import pytest
from scipy import optimize, special, stats

from gwsieve.stats.pools import score_log_p
from gwsieve.stats.tails import (
    POWERS,
    Cumulants,
    normal_log_p,
    three_classes,
)


def plain_saddlepoint(z, values, counts, residual):
    residual = (residual - residual.mean()) / residual.std()

    def cgf(t):
        exponents = t * values[:, None] * residual
        tilted = special.softmax(exponents, axis=1)
        mean = tilted @ residual
        return (
            counts @ (special.logsumexp(exponents, axis=1) - np.log(len(residual))),
            counts @ (values * mean),
            counts @ (values**2 * (tilted @ residual**2 - mean**2)),
        )

    def tail(total):
        if abs(cgf(np.copysign(50 / abs(values).max(), total))[1]) < abs(total):
            return -np.inf
        t = optimize.brentq(lambda t: cgf(t)[1] - total, -100, 100, xtol=1e-14)
        value, _, curvature = cgf(t)
        w, v = np.sqrt(2 * (t * total - value)), abs(t) * np.sqrt(curvature)
        return stats.norm.logsf(w + np.log(v / w) / w)

    total = z * np.sqrt(counts @ values**2)
    near, far = tail(total), tail(-total)
    return near - np.log(np.clip(special.expit(near - far), 0.25, 0.75))


@pytest.mark.parametrize("noise", ["normal", "lognormal", "standard_cauchy"])
@pytest.mark.parametrize("counts", [(1990, 10, 0), (1700, 280, 20), (500, 1000, 500)])
@pytest.mark.parametrize("z", [2.1, -4.0, 6.5])
def test_saddlepoint_matches_one_solved_without_tables(noise, counts, z):
    residual, counts = getattr(np.random.default_rng(1), noise)(size=2000), np.array(counts)
    values = np.arange(3) - counts @ np.arange(3) / 2000
    found = Cumulants([residual]).log_p(np.array([z]), values[None], counts[None])[0]
    expected = plain_saddlepoint(z, values, counts, residual)
    if np.isfinite(expected):
        assert found == pytest.approx(expected, rel=2e-3)
    else:  # No ten residuals sum to that.
        assert found < -100


def test_a_tail_does_not_depend_on_the_tests_before_it():
    rng = np.random.default_rng(2)
    residual, carriers = rng.lognormal(size=2000), rng.integers(3, 900, 40)
    counts = np.column_stack([2000 - carriers, carriers])
    values, z = np.arange(2) - carriers[:, None] / 2000, rng.uniform(2, 7, 40) * (-1) ** carriers
    alone = [Cumulants([residual]).log_p(z[[k]], values[[k]], counts[[k]])[0] for k in range(40)]
    assert Cumulants([residual]).log_p(z, values, counts).tolist() == alone


@pytest.mark.parametrize("noise", ["normal", "lognormal", "exponential"])
def test_small_tails_are_those_of_all_permutations(noise):
    residual = getattr(np.random.default_rng(3), noise)(size=40)
    residual = (residual - residual.mean()) / residual.std()
    every = np.sort(residual[np.array(list(combinations(range(40), 5)))].sum(axis=1))[::-1]
    ranks = np.array([600, 200, 60, 1])
    scores, values, counts = every[ranks - 1], np.tile([-1 / 8, 7 / 8], (4, 1)), [[35, 5]] * 4
    z = scores / np.sqrt(5 * 7 / 8)
    found = np.exp(Cumulants([residual]).log_p(z, values, counts, 0, scores))
    one_sided = ranks / len(every)
    assert np.all(found > one_sided)
    assert np.all(found[:-1] < 4 * one_sided[:-1])


def test_tail_of_carriers_who_are_cases_is_near_the_binomial_one():
    cases, carriers, hits = np.arange(50_000) < 1_000, 200, 18
    weights = (np.arange(50_000) < carriers) - carriers / 50_000
    z = (hits - carriers * 0.02) / np.sqrt(carriers * 0.02 * 0.98)
    found = np.exp(score_log_p(np.array([z]), weights[None], cases - 0.02, np.zeros(50_000))[0])
    assert stats.binom.sf(hits, carriers, 0.02) < found < stats.binom.sf(hits - 1, carriers, 0.02)
    assert found > 1e4 * 2 * stats.norm.sf(z)


def test_tails_stay_finite_and_ordered_past_the_edge_of_the_residuals():
    z = np.linspace(2.01, 80, 500)
    residual = np.random.default_rng(2).normal(size=500)
    log_p = Cumulants([residual]).log_p(z, np.tile([-0.02, 0.98], (500, 1)), [[490, 10]] * 500)
    assert np.isfinite(log_p).all()
    assert (np.diff(log_p) < 0).all()


def test_normal_tail_matches_scipy_in_the_centre_to_rounding():
    z = np.r_[np.linspace(-4, 4, 801), np.nan]
    np.testing.assert_allclose(normal_log_p(z), np.log(2 * stats.norm.sf(abs(z))), 0, 1e-13)


def test_normal_tail_matches_scipy_far_out():
    z = np.array([0, -1, 5, 29.9, 30.1, -200])
    np.testing.assert_allclose(normal_log_p(z), np.log(2) + stats.norm.logsf(abs(z)), atol=1e-7)


@pytest.mark.parametrize("counts", [(99_990, 10, 0), (600, 350, 50), (40, 0, 60), (25, 50, 25)])
def test_three_classes_match_the_power_sums_of_genotypes(counts):
    weights = np.repeat(np.arange(3.0), counts)
    sums = ((weights - weights.mean()) ** POWERS[:, None]).sum(axis=1)
    values, sizes = three_classes(sums[None])
    np.testing.assert_allclose(values[0] ** POWERS[:, None] @ sizes[0], sums, rtol=1e-6, atol=1e-5)
