import numpy as np
import pytest
from scipy import integrate, stats

from gwsieve.stats.quadratic_kernels import log_mixture_tail


@pytest.mark.parametrize("freedom", [1, 2, 10, 1000])
def test_equal_weights_give_the_chi_square_tail(freedom):
    for p in 1 - 1e-6, 0.9, 0.5, 0.3, 1e-3, 1e-300:
        found = log_mixture_tail(3 * stats.chi2.isf(p, freedom), np.full(freedom, 3.0))
        assert found == pytest.approx(np.log(p), abs=1e-5)


@pytest.mark.parametrize(("count", "small"), [(999, 1e-3), (999, 0.1), (50, 0.1), (5, 1e-9)])
def test_one_large_weight_among_small_ones_matches_integration(count, small):
    weights, rest = np.r_[1, np.full(count, small)], stats.chi2(count)
    x = np.linspace(rest.ppf(1e-14), rest.isf(1e-40), 4001)
    for statistic in weights.sum() + np.sqrt(2 * weights @ weights) * np.array([0, 2, 20]):
        exact = integrate.simpson(rest.pdf(x) * stats.chi2.sf(statistic - small * x, 1), x=x)
        assert log_mixture_tail(statistic, weights) == pytest.approx(np.log(exact), abs=1e-3)
