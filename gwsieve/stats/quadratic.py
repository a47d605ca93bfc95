"""Quadratic forms in normal variables: their ranks, inverses and tails."""

import math

import numpy as np
from scipy import optimize, special

from gwsieve.arrays import Floats

SMALLEST_P = 1e-300
NEGLIGIBLE = 1e-10  # Of the largest eigenvalue, or of a variance before it was explained.


def spectrum(covariance: Floats) -> Floats:
    """The eigenvalues that are more than rounding error."""
    values = np.linalg.eigvalsh(covariance)
    return values[values > NEGLIGIBLE * values.max(initial=0.0)]


def whitener(covariance: Floats) -> Floats:
    """A matrix T with one column per unit of rank, such that T Tᵀ is the pseudo-inverse."""
    values, vectors = np.linalg.eigh(covariance)
    kept = values > NEGLIGIBLE * values.max(initial=0.0)
    return vectors[:, kept] / np.sqrt(values[kept])


def chi_square_mixture_tail(statistic: float, weights: Floats) -> float:
    """P(Σ weight·χ²₁ > statistic): exact for equal weights, else a saddlepoint (Kuonen 1999)."""
    if statistic <= 1e-12 * weights.max():
        return 1.0
    statistic, weights = statistic / weights.max(), weights / weights.max()
    if weights.min() > 1 - 1e-6:
        return max(float(special.chdtrc(len(weights), statistic)), SMALLEST_P)

    variance = 2 * weights @ weights
    if abs(statistic - weights.sum()) < 1e-3 * math.sqrt(variance):  # The formula is 0/0 here.
        return float(special.ndtr(-8 * np.sum(weights**3) / (6 * variance**1.5)))
    t = optimize.brentq(
        lambda t: np.sum(weights / (1 - 2 * t * weights)) - statistic,
        -len(weights) / statistic,
        0.5 - 0.25 / statistic,
        xtol=1e-15,
    )
    w = math.copysign(math.sqrt(2 * t * statistic + np.log1p(-2 * t * weights).sum()), t)
    v = t * math.sqrt(2 * np.sum((weights / (1 - 2 * t * weights)) ** 2))
    return max(float(special.ndtr(-w - math.log(v / w) / w)), SMALLEST_P)
