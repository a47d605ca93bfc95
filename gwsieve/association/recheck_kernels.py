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
            for column in range(len(basis)):
                coefficient, row = coefficients[test, column], basis[column, start:stop]
                for sample in range(len(weights)):
                    weights[sample] -= coefficient * row[sample]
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
