"""How the residuals' spread follows the covariates."""

import numpy as np
from scipy.special import chdtri

from gwsieve.arrays import Floats
from gwsieve.stats.regressions import project_off
from gwsieve.variables import standardise

_LEAST_VARIANCE = 0.1
_CHANCE = 0.01
_QUANTILES = np.linspace(0, 1, 41)


def variance_profile(residual: Floats, basis: Floats) -> Floats:
    """Smooth the squared residuals on an orthogonal basis; their average is about 1."""
    squares = residual**2 / np.mean(residual**2)
    return np.maximum(squares - project_off(basis, squares), _LEAST_VARIANCE)


def is_even(residual: Floats, basis: Floats, fitted: Floats) -> bool:
    """Whether the spread shows no trend, along an orthogonal basis or along `fitted` alone.

    Spread is the distance from the middle rank, so the test keeps its power under heavy tails.
    """
    steps = np.quantile(residual, _QUANTILES)

    def spread(shift: float) -> Floats:
        return np.abs(np.interp(residual + shift, steps, _QUANTILES) - 0.5)

    # The fit's own error shifts the residuals, which changes this spread if they are skewed.
    shift = residual.std() * np.sqrt(len(basis) / len(residual))
    slope = np.mean(spread(shift) - spread(-shift)) / (2 * shift)
    centred = spread(0) - spread(0).mean()
    variance = len(residual) * max(np.var(centred - slope * residual), np.var(centred))
    overall, by_fitted = np.sum((basis @ centred) ** 2), (standardise(fitted) @ centred) ** 2
    return bool(np.all([overall, by_fitted] <= variance * chdtri([len(basis), 1], _CHANCE / 2)))
