"""The tail of a score when the residuals are dealt out among classes, each just once.

Drawing with replacement would let several carriers hold the same outlier, which makes tails far
too heavy for skewed traits and small samples. Here each residual picks a class at random, and a
double saddlepoint conditions on the classes' sizes.
"""

import math

import numpy as np

from gwsieve.arrays import Floats
from gwsieve.kernels.compiling import kernel

_EMPTY = 1e-3  # A class with fewer samples is left out.
_MAX_STEPS = 100


@kernel(error_model="numpy")
def permutation_tail(
    total: float, tilt: float, reach: float, values: Floats, counts: Floats, bins: Floats
) -> tuple[float, float]:
    """The |z| with the tail beyond `total`, and Chernoff's bound on the log of that tail.

    A total that takes a larger tilt than `reach` counts as the one that takes just that.
    `bins` has a row of residuals and one of their counts. Samples in no class have weight 0.
    `tilt` is a first guess.
    """
    n_samples = max(bins[1].sum(), counts.sum())
    weights, sizes = np.append(values, 0.0), np.append(counts, n_samples - counts.sum())
    # The largest class is the reference, and the others' weights are relative to it.
    largest = np.argmax(sizes)
    others = (sizes > _EMPTY) & (np.arange(len(sizes)) != largest)
    weights, sizes, reference = weights[others] - weights[largest], sizes[others], sizes[largest]
    masses = bins[1] * (n_samples / bins[1].sum())
    targets = np.append(sizes, total)  # Of the classes' log odds, then of the tilt.

    point = np.append(np.log(sizes / reference), tilt)
    null_rate = (sizes * point[:-1]).sum() + n_samples * math.log(reference / n_samples)
    for c in range(len(sizes)):
        exponents = tilt * weights[c] * bins[0]
        top = exponents.max()
        point[c] -= top + math.log((masses * np.exp(exponents - top)).sum() / n_samples)
    step, curvature = np.zeros(len(point)), np.empty((len(point), len(point)))
    best = -np.inf
    for _ in range(_MAX_STEPS):
        gradient = targets.copy()
        rate = (point * targets).sum() - _cgf(point, weights, bins[0], masses, gradient, curvature)
        if not rate >= best:
            step /= 2
            point -= step
            continue
        at_reach = abs(point[-1]) >= reach and gradient[-1] * point[-1] > 0
        best, step = rate, gradient.copy()
        _solve(curvature, step, len(sizes) if at_reach else len(point))
        if (step * gradient).sum() < 1e-7:
            # The variances of the sizes, one given the others, before and after the tilt.
            before, after = sizes.prod() * reference / n_samples, np.diag(curvature)[:-1]
            gain = rate - null_rate - point[-1] * gradient[-1]
            spread = len(sizes) * math.log(2 * math.pi) + math.log(before)
            spread -= np.log(np.maximum(2 * math.pi * after, 1)).sum()
            w = math.sqrt(2 * gain)
            u = abs(point[-1]) * math.sqrt(after.prod() * curvature[-1, -1] / before)
            return 0.0 if at_reach else w + math.log(u / w) / w, spread / 2 - gain
        step /= max(1.0, np.abs(step[:-1]).max() / 5, 2 * abs(step[-1] / point[-1]))
        point += step
    return math.nan, math.nan


@kernel(error_model="numpy")
def _cgf(
    point: Floats,
    weights: Floats,
    residuals: Floats,
    masses: Floats,
    gradient: Floats,
    curvature: Floats,
) -> float:
    """The joint CGF of sizes and score. Subtracts its slopes, and overwrites `curvature`."""
    last, cgf = len(weights), 0.0
    chances = np.empty(last)
    curvature[:] = 0
    for b in range(len(residuals)):
        mass, residual, top = masses[b], residuals[b], 0.0
        if mass == 0:
            break
        for c in range(last):
            chances[c] = point[c] + point[last] * weights[c] * residual
            top = max(top, chances[c])
        norm, mean, square = math.exp(-top), 0.0, 0.0
        for c in range(last):
            chances[c] = math.exp(chances[c] - top)
            norm += chances[c]
        for c in range(last):
            chances[c] /= norm
            mean += chances[c] * weights[c] * residual
            square += chances[c] * (weights[c] * residual) ** 2
        cgf += mass * (top + math.log(norm))
        for c in range(last):
            gradient[c] -= mass * chances[c]
            curvature[last, c] += mass * chances[c] * (weights[c] * residual - mean)
            for d in range(c + 1):
                curvature[c, d] += mass * chances[c] * ((c == d) - chances[d])
        gradient[last] -= mass * mean
        curvature[last, last] += mass * (square - mean * mean)
    return cgf


@kernel(error_model="numpy")
def _solve(lower: Floats, vector: Floats, size: int) -> None:
    """Solve in place for the first `size` unknowns, given a symmetric matrix's lower triangle.

    The other unknowns are 0. The pivots are left on the diagonal.
    """
    vector[size:] = 0
    for pivot in range(size):
        for row in range(pivot + 1, size):
            factor = lower[row, pivot] / lower[pivot, pivot]
            vector[row] -= factor * vector[pivot]
            for column in range(pivot + 1, row + 1):
                lower[row, column] -= factor * lower[column, pivot]
    for pivot in range(size - 1, -1, -1):
        for row in range(pivot + 1, size):
            vector[pivot] -= lower[row, pivot] * vector[row]
        vector[pivot] /= lower[pivot, pivot]
