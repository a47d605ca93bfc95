"""P-values of weighted sums of residuals that hold far into the tail, in natural logs."""

from collections.abc import Sequence

import numpy as np

from gwsieve.arrays import Floats, Ints
from gwsieve.stats.tails_kernels import normal_tails, saddlepoint_tails

NORMAL_UP_TO = 2.0
POWERS = np.arange(2, 8)

_BINS = 256
_GRID = np.linspace(-1, 1, 257)
_REACH = 10.0  # Further out, a small error in a score would be a large one in its p-value.


class Cumulants:
    """The empirical cumulant generating functions of standardised residual columns.

    Parameters
    ----------
    residuals : sequence of float arrays, each of shape (n_samples,), in any units
    """

    def __init__(self, residuals: Sequence[np.ndarray]) -> None:
        self._tables = np.array([_tabulate(column.astype(float)) for column in residuals])

    def log_p(self, z: Floats, values: Floats, counts: Floats, which: Ints | int = 0) -> Floats:
        """Two-sided saddlepoint tails of standardised scores Σ weight·residual, for |z| over 2.

        Parameters
        ----------
        z : float array, shape (n_tests,)
        values, counts : float arrays, shape (n_tests, n_classes)
            The centred weights, and how many samples have each.
        which : int array that broadcasts to that shape
            The residual column that each class draws from.
        """
        log_p = np.empty(len(z))
        which = np.full(np.shape(values), which, np.int64)
        z, values, counts = (np.ascontiguousarray(a, float) for a in (z, values, counts))
        saddlepoint_tails(z, values, counts, self._tables, which, log_p)
        return log_p


def _tabulate(residual: Floats) -> Floats:
    """Rows of t, K(t), K'(t) and K''(t), on a grid fine enough at 0 for the largest residual."""
    root = np.copysign(np.sqrt(np.abs(residual)), residual)
    bins = ((root - root.min()) * (_BINS / np.ptp(root))).astype(np.intp)
    counts, sums = np.bincount(bins), np.bincount(bins, residual)
    values, shares = sums[counts > 0] / counts[counts > 0], counts[counts > 0] / len(residual)
    values -= shares @ values
    values /= np.sqrt(shares @ values**2)
    scale = 2 * np.abs(values).max()
    t = np.sinh(_GRID * np.arcsinh(_REACH * scale)) / scale
    edge = np.where(t > 0, values.max(), values.min() * (t < 0))[:, None]
    tilted = shares * np.exp(t[:, None] * (values - edge))
    total = tilted.sum(axis=1)
    mean = tilted @ values / total
    variance = np.einsum("tv,tv->t", tilted, (values - mean[:, None]) ** 2) / total
    table = np.column_stack([t, np.log(total) + t * edge[:, 0], mean, variance])
    table[len(t) // 2] = 0, 0, 0, 1
    return table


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
