"""Quadratic forms in normal variables: their ranks, inverses and tails."""

import math

import numpy as np

from gwsieve.arrays import Floats
from gwsieve.stats.quadratic_kernels import log_mixture_tail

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
    """P(Σ weight·χ²₁ > statistic), to five digits."""
    log_p = log_mixture_tail(float(statistic), np.ascontiguousarray(weights, float))
    return max(math.exp(log_p), SMALLEST_P)
