"""P-values of weighted sums of residuals that hold far into the tail, in natural logs."""

from collections.abc import Iterable
from itertools import accumulate

import numpy as np
from scipy.special import ndtri_exp

from gwsieve.arrays import Floats, Ints
from gwsieve.stats.tails_kernels import bin_ordered, normal_tails, saddlepoint_tails

NORMAL_UP_TO = 2.0
POWERS = np.arange(2, 8)

_VALUE_STEPS, _RANK_STEPS = 64, 64
_GRID = np.linspace(-1, 1, 257)
# The largest tilt, times the residual at that edge. Further out, a small error in a score would
# be a large one in its p-value.
_REACH = 30.0


class Cumulants:
    """The empirical cumulant generating functions of standardised residual columns.

    Parameters
    ----------
    residuals : iterable of float arrays, each of shape (n_samples,), in any units
    """

    def __init__(self, residuals: Iterable[np.ndarray]) -> None:
        self._bins = np.array([_bin(column) for column in residuals])
        self._tables = _blank_tables(self._bins[:, 0])

    def log_p(
        self,
        z: Floats,
        values: Floats,
        counts: Floats,
        which: Ints | int = 0,
        scores: Floats | None = None,
    ) -> Floats:
        """Two-sided saddlepoint tails of standardised scores Σ weight·residual, for |z| over 2.

        Each tail gets the share of the level that it has at ±z, but at least a quarter: else the
        long tail of a skewed score would hide any effect in the short one.

        Parameters
        ----------
        z : float array, shape (n_tests,)
        values, counts : float arrays, shape (n_tests, n_classes)
            The centred weights, and how many samples have each.
        which : int array that broadcasts to that shape
            The residual column that each class draws from.
        scores : float array, shape (n_tests,), optional
            The sums themselves, where all classes draw from one column. A small p-value is then
            that of a permutation test; otherwise residuals are drawn with replacement.
        """
        log_p = np.empty(len(z))
        which = np.full(np.shape(values), which, np.int64)
        z, values, counts = (np.ascontiguousarray(a, float) for a in (z, values, counts))
        scores = np.zeros(len(z)) if scores is None else np.ascontiguousarray(scores, float)
        saddlepoint_tails(z, scores, values, counts, self._tables, which, self._bins, log_p)
        return log_p


def _bin(residual: np.ndarray) -> Floats:
    """A row of ascending standardised values, and one of their counts.

    Bins are narrow both in value and, towards the ends, in rank. Spare ones are empty.
    """
    bins = np.zeros((2, _VALUE_STEPS + _RANK_STEPS))
    bin_ordered(np.sort(residual).astype(float), _VALUE_STEPS, bins)
    return bins


def _blank_tables(values: Floats) -> Floats:
    """For each column's bins, rows of t, K(t), K'(t) and K''(t), with NaN until they are needed.

    The grid is fine enough at 0 for the largest residual. Common variants never go far from there.
    """
    scale = 2 * np.abs(values).max(axis=1, keepdims=True)
    edges = np.where(_GRID < 0, values[:, :1], values[:, -1:])
    tables = np.full((*edges.shape, 4), np.nan)
    tables[:, :, 0] = np.sinh(_GRID * np.arcsinh(_REACH * scale / np.abs(edges))) / scale
    tables[:, len(_GRID) // 2] = 0, 0, 0, 1
    return tables


def power_sums(weights: Floats) -> Floats:
    """Σ weight**POWERS for each row."""
    powers = accumulate(POWERS, lambda power, _: power * weights, initial=weights)
    return np.column_stack([power.sum(axis=1) for power in powers][1:])


def three_classes(power_sums: Floats) -> tuple[Floats, Floats]:
    """Stand in for any weights with three values and their counts, by Gaussian quadrature.

    `power_sums` has a row of Σ weight**POWERS per test. The classes match all six sums, so
    they are exact for weights that take up to three values besides 0.
    """
    total = power_sums[:, :1]
    m1, m2, m3, m4, m5 = (power_sums[:, 1:] / total).T
    spread = np.sqrt(np.maximum(m2 - m1**2, 1e-8 * m2))
    skew = (m3 - 3 * m1 * m2 + 2 * m1**3) / spread**3
    fourth = (m4 - 4 * m1 * m3 + 6 * m1**2 * m2 - 3 * m1**4) / spread**4
    fifth = (m5 - 5 * m1 * m4 + 10 * m1**2 * m3 - 10 * m1**3 * m2 + 4 * m1**5) / spread**5
    excess = fourth - skew**2 - 1
    has_third = excess > 1e-9 * m4 / spread**4  # Else it is rounding noise.
    excess = np.where(has_third, excess, 1)
    jacobi = np.zeros((len(total), 3, 3))
    jacobi[:, 1, 0], jacobi[:, 1, 1] = 1, skew
    jacobi[:, 2, 1] = has_third * np.sqrt(excess)
    jacobi[:, 2, 2] = has_third * (fifth - 2 * skew * fourth + skew**3) / excess
    nodes, vectors = np.linalg.eigh(jacobi)
    values = m1[:, None] + spread[:, None] * nodes
    values = np.copysign(np.maximum(np.abs(values), 1e-4 * np.sqrt(m2[:, None])), values)
    return values, total * (vectors[:, 0] / values) ** 2


def normal_log_p(z: Floats) -> Floats:
    """Two-sided normal tails."""
    log_p = np.empty(z.shape)
    normal_tails(np.ascontiguousarray(z, float).reshape(-1), log_p.reshape(-1))
    return log_p


def normal_score(log_p: Floats) -> Floats:
    """The |z| that has this two-sided tail."""
    return -ndtri_exp(log_p - np.log(2))


def z_of_t(t: Floats, freedom: Floats | float) -> Floats:
    """The |z| that has the tail of Student's t, however far out."""
    return np.sqrt((freedom - 0.5) * np.log1p(t**2 / freedom))
