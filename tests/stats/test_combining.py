import numpy as np
import pytest
from scipy import stats

from gwsieve.stats.combining import combine_log_p


def combined(p, weights):
    return np.exp(combine_log_p(np.log(p), np.array(weights, float)))


def test_absent_parts_are_skipped_and_a_single_part_stands():
    p = np.array([[0.2, np.nan, np.nan], [np.nan, 1e-5, np.nan]])
    np.testing.assert_allclose(combined(p, [3, 1]), [0.2, 1e-5, np.nan])


def test_a_large_part_never_cancels_a_small_one():
    p = np.array([[0.011] * 3, [0.5, 0.976, 1.0]])
    assert np.all(combined(p, [1, 1]) < 0.024)


def test_tiny_parts_give_their_harmonic_mean():
    found = combine_log_p(np.array([[-5000.0], [-5000.0], [-0.1]]), np.array([1.0, 1.0, 2.0]))
    assert found[0] == pytest.approx(-5000 + np.log(2))


@pytest.mark.parametrize("n_parts", [2, 5, 20])
@pytest.mark.parametrize("correlation", [0, 0.5, 0.9, 1])
def test_level_holds_at_any_correlation(n_parts, correlation):
    shared, *own = np.random.default_rng(0).normal(size=(n_parts + 1, 100_000))
    z = np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * np.array(own)
    p = combined(2 * stats.norm.sf(np.abs(z)), np.ones(n_parts))
    for level in (0.05, 0.005):
        assert 0.75 < np.mean(p < level) / level < 1.2
