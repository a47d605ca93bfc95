"""Ranks as shares of the rows, and as normal quantiles. Ties share their mean rank."""

import numpy as np

from gwsieve.arrays import Floats


def midranks(values: Floats) -> Floats:
    """Each value's (rank − ½) / n."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ((np.cumsum(counts) - counts / 2) / len(values))[codes]


def normal_scores(values: Floats) -> Floats:
    """The rank-based inverse normal transform."""
    from scipy.special import ndtri  # Slow to import, and most scans never rank.

    return ndtri(midranks(values))
