"""How much of a survival trait's baseline hazard a sample is due, by its entry and its stratum.

With age as the time, those who enter old meet far more hazard than those who enter young, though
no coefficient shows it. Their residuals are larger, and so are the scores of their alleles.
"""

import numpy as np

from gwsieve.arrays import Floats
from gwsieve.stats.ranks import midranks
from gwsieve.variables import Trait

_ENTRY_GROUPS = 20
_LEAST_FACTOR = 0.05  # For a group without events, whose logarithm must be finite.


def mean_by_entry(entry: Floats, totals: Floats, weights: Floats) -> Floats:
    """Σ totals / Σ weights among those who entered at about each sample's time."""
    groups = (midranks(entry) * _ENTRY_GROUPS).astype(int)
    sizes = np.bincount(groups, weights)
    used = sizes > 0
    centres, means = (np.bincount(groups, v)[used] / sizes[used] for v in (weights * entry, totals))
    return np.interp(entry, centres, means)


def log_baseline(trait: Trait, expected: Floats, risk: Floats) -> Floats:
    """The log of a factor for each stratum times a curve in the entry; 0 without either.

    `expected` has each sample's expected events in a Cox fit, and `risk` its relative risk.
    """
    factor, risk = np.ones(len(risk)), risk * expected.sum() / risk.sum()
    if trait.strata is not None:
        events, due = (np.bincount(trait.strata, v)[trait.strata] for v in (expected, risk))
        factor *= np.maximum(events / due, _LEAST_FACTOR)
    if trait.entry is not None:
        factor *= np.maximum(mean_by_entry(trait.entry, expected, risk * factor), _LEAST_FACTOR)
    return np.log(factor)
