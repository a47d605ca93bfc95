"""A logistic or Poisson fit of one column and an intercept, to samples gathered in cells.

A cell's samples share a value of the column and a null probability; its weight is the sum of
their null variances. Probability 0 gives the Poisson model, which stands in for Cox's.
"""

import math

import numpy as np

from gwsieve.arrays import Floats, Ints, Singles
from gwsieve.kernels.compiling import kernel

NONE, FIRTH, LOG_F = range(3)
VALUE_BINS = 32
_MAX_STEPS = 40
_DIVERGED = 10.0


@kernel(error_model="numpy")
def fit_cells(
    values: Floats, weights: Floats, probabilities: Floats, scores: Floats, penalties: Ints
) -> Floats:
    """Give each variant's estimate and standard error; NaN where the fit fails.

    The cells have shape (n_variants, n_cells), and `scores` has the null scores of the intercept
    and the column. Each variant's penalty is NONE, FIRTH or LOG_F.
    """
    found = np.empty((2, len(values)))
    for v in range(len(values)):
        cells = values[v], weights[v], probabilities[v]
        found[0, v], found[1, v] = _fit(*cells, scores[v, 0], scores[v, 1], penalties[v])
    return found


@kernel(error_model="numpy")
def _fit(
    values: Floats, weights: Floats, probabilities: Floats, u0: float, u1: float, penalty: int
) -> tuple[float, float]:
    intercept = beta = last_step = 0.0
    damping = 1.0
    for _ in range(_MAX_STEPS):
        g0, g1 = u0, u1
        i0 = i1 = i2 = s0 = s1 = s2 = s3 = widest = 0.0  # Moments of variance, and of skewness.
        previous, ratio = math.nan, 1.0
        for cell in range(len(values)):
            x, weight, null = values[cell], weights[cell], probabilities[cell]
            if weight <= 0:
                continue
            if x != previous:
                previous, ratio, widest = x, math.exp(intercept + beta * x), max(widest, abs(x))
            shrink = 1 / (1 + null * (ratio - 1))
            gained, variance = weight * (ratio - 1) * shrink, weight * ratio * shrink * shrink
            skew = variance * (0.5 - null * ratio * shrink)
            g0, g1 = g0 - gained, g1 - gained * x
            i0, i1, i2 = i0 + variance, i1 + variance * x, i2 + variance * x * x
            s0, s1, s2, s3 = s0 + skew, s1 + skew * x, s2 + skew * x * x, s3 + skew * x * x * x
        centre = i1 / i0
        information = i2 - centre * i1
        g1 -= centre * g0
        if penalty == FIRTH:  # The intercept's own share of it is already in the null fit.
            g0 += (s2 - 2 * centre * s1 + centre**2 * s0) / information
            g1 += (s3 - 3 * centre * s2 + 3 * centre**2 * s1 - centre**3 * s0) / information
        elif penalty == LOG_F:
            g1 -= math.tanh(beta / 2) / 2
            information += 0.25 / math.cosh(beta / 2) ** 2
        step = g1 / information
        if step * g1 < 1e-4 and abs(step) * widest < 0.02 and g0 * g0 < 1e-3 * i0:
            return beta + step, 1 / math.sqrt(information)
        if step * last_step < 0 and abs(step) > abs(last_step) / 2:  # It swings to and fro.
            damping /= 2
        length, last_step = min(damping, 1.5 / (abs(step) * widest)), step
        intercept += length * (g0 / i0 - centre * step)
        beta += length * step
        if abs(beta) * widest > _DIVERGED:
            break
    return math.nan, math.nan


@kernel(error_model="numpy")
def gather_cells(
    columns: Singles, nodes: np.ndarray, n_nodes: int, weights: Singles, probabilities: Singles
) -> Floats:
    """The values, weights and probabilities of cells, from each row of `columns`; NaN is missing.

    Samples are binned by value and by `nodes`, and each cell has its samples' weighted means.
    """
    cells = np.zeros((len(columns), VALUE_BINS * n_nodes, 3))
    for v in range(len(columns)):
        low = high = np.float32(0)
        for x in columns[v]:
            low, high = (x if x < low else low), (x if x > high else high)
        scale = np.float32((VALUE_BINS - 0.01) / (high - low))
        for sample, x in enumerate(columns[v]):
            if x == x:
                cell = np.uint64(int((x - low) * scale) * n_nodes + nodes[sample])
                cells[v, cell, 0] += weights[sample] * x
                cells[v, cell, 1] += weights[sample]
                cells[v, cell, 2] += weights[sample] * probabilities[sample]
    total = np.maximum(cells[:, :, 1], 1e-300)
    return np.stack((cells[:, :, 0] / total, cells[:, :, 1].copy(), cells[:, :, 2] / total))
