"""Power sums of a genotype coding's residuals, sample by sample."""

import numpy as np

from gwsieve.arrays import Floats, Ints, Singles
from gwsieve.kernels.compiling import kernel

_TILE = 1024  # Samples whose basis stays in cache for all the tests.


@kernel(fastmath=True)
def _add_powers(weights: Singles, sums: Floats) -> None:
    s2 = s3 = s4 = s5 = s6 = s7 = 0.0
    for sample in range(len(weights)):
        weight = np.float64(weights[sample])
        square = weight * weight
        cube = square * weight
        s2 += square
        s3 += cube
        s4 += square * square
        s5 += square * cube
        s6 += cube * cube
        s7 += square * square * cube
    for index, value in enumerate((s2, s3, s4, s5, s6, s7)):
        sums[index] += value


@kernel(fastmath=True)
def _weighted_squares(weights: Singles, profile: Singles) -> np.float32:
    total = np.float32(0)
    for sample in range(len(weights)):
        total += weights[sample] * weights[sample] * profile[sample]
    return total


@kernel(fastmath={"contract"})
def _subtract_fit(weights: Singles, coefficients: Singles, basis: Singles, start: int) -> None:
    """Four rows at a time, as storing the weights is the slow part."""
    stop, last = start + len(weights), len(basis) - 1
    for first in range(0, len(basis), 4):
        a, b, c, d = first, min(first + 1, last), min(first + 2, last), min(first + 3, last)
        k_a, k_b = coefficients[a], coefficients[b] * np.float32(b > a)
        k_c, k_d = coefficients[c] * np.float32(c > b), coefficients[d] * np.float32(d > c)
        r_a, r_b = basis[a, start:stop], basis[b, start:stop]
        r_c, r_d = basis[c, start:stop], basis[d, start:stop]
        for i in range(len(weights)):
            weights[i] -= k_a * r_a[i] + k_b * r_b[i] + k_c * r_c[i] + k_d * r_d[i]


@kernel()
def residual_power_sums(
    dosages: Singles,
    values: Singles,
    coefficients: Singles,
    basis: Singles,
    directions: Singles,
    which: Ints,
    profiles: Singles,
    sums: Floats,
    squares: Floats,
) -> None:
    """Add Σ weight**(2…7) to `sums`, of shape (n_tests, 2, 6).

    The weights are first the coding's residuals and then, unless its direction is number 0, those
    times the test's direction. For the last, add Σ weight²·profile to `squares`.

    Parameters
    ----------
    dosages : shape (n_tests, n_samples)
    values : shape (n_tests, 3)
        The centred coding of 0, 1 and 2 copies.
    coefficients : shape (n_tests, n_columns)
    basis, directions, profiles : each with rows of n_samples
        Zero for samples outside the analysis.
    """
    buffer, one = np.empty(_TILE, np.float32), np.float32(1)
    for start in range(0, basis.shape[1], _TILE):
        stop = min(start + _TILE, basis.shape[1])
        weights, analysed = buffer[: stop - start], basis[0, start:stop]
        for test in range(len(dosages)):
            middle, calls = values[test, 1], dosages[test, start:stop]
            below, above = middle - values[test, 0], values[test, 2] - middle
            for sample in range(len(weights)):
                call = calls[sample]
                coded = middle + (call - one) * (above if call > one else below)
                weights[sample] = coded * analysed[sample]
            _subtract_fit(weights, coefficients[test], basis, start)
            for sample in range(len(weights)):  # A missing call counts for nothing.
                weights[sample] = weights[sample] if calls[sample] == calls[sample] else 0
            _add_powers(weights, sums[test, 0])
            if which[test]:
                row = directions[which[test], start:stop]
                for sample in range(len(weights)):
                    weights[sample] *= row[sample]
                _add_powers(weights, sums[test, 1])
            for index in range(len(profiles)):
                squares[test, index] += _weighted_squares(weights, profiles[index, start:stop])
