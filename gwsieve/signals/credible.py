"""Which variant causes a signal: posterior probabilities, and the credible set."""

import numpy as np
from scipy.special import ndtri_exp, softmax

from gwsieve.arrays import Floats, Ints

COVERAGE = 0.95
_TIED = 1e-3  # Identical genotypes differ by rounding alone.


def chi_square(log_p: Floats) -> Floats:
    """The statistic of one degree of freedom that has this p-value."""
    return ndtri_exp(log_p - np.log(2)) ** 2


def posterior(log_p: Floats) -> Floats:
    """Each variant's probability of being the one cause, if all were equally likely before.

    These are Wakefield's Bayes factors, with the prior variance that makes the best one largest.
    A variant whose `log_p` is NaN gets none.
    """
    statistics = chi_square(log_p)
    shrinkage = 1 - 1 / max(np.nanmax(statistics), 1)
    return softmax(np.nan_to_num(shrinkage * statistics / 2, nan=-np.inf))


def credible_set(probabilities: Floats) -> Ints:
    """The fewest variants that hold COVERAGE, likeliest first, and any that tie with the last."""
    order = np.argsort(-probabilities, kind="stable")
    last = order[np.searchsorted(probabilities[order].cumsum(), COVERAGE)]
    return order[probabilities[order] >= probabilities[last] * (1 - _TIED)]
