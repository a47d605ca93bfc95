"""Whole-number covariates that are really labels, such as batches numbered 1 to 20."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy.special import chdtri

from gwsieve.arrays import Floats
from gwsieve.stats.regressions import Regression
from gwsieve.variables import MAX_DESIGN_COLUMNS, Variable

_CHANCE = 0.01
_SAMPLES_PER_GROUP = 4  # On average. With fewer, the numbers are a measurement or an ID.
_MOST_GROUPS = 1_000


def groups_that_matter(
    covariates: Iterable[Variable], basis: Floats, regression: Regression
) -> Iterator[tuple[Variable, Floats]]:
    """Yield each covariate whose values differ plainly in mean residual, and their 0/1 rows."""
    residual, n_samples = regression.residual, basis.shape[1]
    room = min(n_samples // _SAMPLES_PER_GROUP, MAX_DESIGN_COLUMNS - len(basis))
    scale = residual @ residual / regression.variance.sum() * n_samples / (n_samples - len(basis))
    for covariate in covariates:
        if covariate.levels or np.any(covariate.values != covariate.values.round()):
            continue
        values, groups = np.unique(covariate.values, return_inverse=True)
        if not 2 < len(values) <= min(room, _MOST_GROUPS):
            continue
        totals, variances = np.bincount(groups, residual), np.bincount(groups, regression.variance)
        chi_square = np.sum(totals**2 / (variances + 1e-9))
        if chi_square > scale * chdtri(len(values) - 2, _CHANCE):  # Two went to the line.
            room -= len(values)
            yield covariate, 1.0 * (groups == np.arange(len(values))[:, None])
