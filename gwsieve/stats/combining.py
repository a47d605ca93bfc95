"""One p-value from several tests of the same null hypothesis, which may be correlated."""

import numpy as np

from gwsieve.arrays import Floats


def combine_log_p(log_p: Floats, weights: Floats) -> Floats:
    """Join the rows of `log_p` (parts, tests) by their weighted harmonic mean; NaN is absent.

    In the tail that mean is a p-value as it stands, and a large part never cancels a small one.
    Near 0.05 it is a little too small for independent parts. So the next term of their sum's tail
    is added, in a form that stays under 1 and leaves a single part as it is.
    """
    present = ~np.isnan(log_p)
    total = np.where(present.any(axis=0), weights @ present, np.nan)
    least = np.fmin.reduce(log_p, axis=0, initial=0)
    log_mean = least - np.log(weights @ np.exp(np.fmax(least - log_p, -np.inf)) / total)
    mean, one_over_parts = np.exp(log_mean), weights**2 @ present / total**2
    excess = (1 - one_over_parts) * (np.log(mean + (1 - mean) / one_over_parts) - log_mean)
    return np.minimum(log_mean + np.log((1 + mean * excess) / (1 + mean**2 * excess)), 0)
