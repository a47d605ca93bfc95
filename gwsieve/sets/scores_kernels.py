"""Scores of sparse rows against a null model, their variances, and the sums for their tails.

A row x is tested as x − x̂, where x̂ is its fit on the basis. That is exact for the carriers. The
other samples have only −x̂, whose sum of squares follows from the coefficients.
"""

from typing import NamedTuple

import numpy as np

from gwsieve.arrays import Floats, Ints, Singles
from gwsieve.kernels.compiling import kernel
from gwsieve.sets.sparse import Rows

_FILL_ROUNDS = 3  # Each shrinks a fill's error by about the share of missing calls.


class Model(NamedTuple):
    """The null model with a row per sample, so that a carrier costs a few cache lines.

    Attributes
    ----------
    basis : shape (n_samples, n_columns)
        Orthonormal under `weight`, and orthogonal under `variance`.
    spreads : shape (n_columns,)
        Σ variance·column².
    directions : shape (n_samples, n_directions)
        The first is 1, for the main effect.
    mean_squares : shape (n_directions,)
        Of the directions, weighted by `variance`.
    leaks : shape (n_directions, n_columns)
        Σ residual·direction·column, which a row's fit takes off its score.
    """

    basis: Singles
    weight: Floats
    variance: Floats
    residual: Floats
    spreads: Floats
    directions: Singles
    mean_squares: Floats
    leaks: Floats


@kernel(fastmath=True, inline="always")
def _fitted(basis: Singles, sample: int, coefficients: Floats) -> float:
    total = 0.0
    for column in range(len(coefficients)):
        total += basis[sample, column] * coefficients[column]
    return total


@kernel(fastmath=True, inline="always")
def _add(table: Singles, sample: int, factor: float, sums: Floats) -> None:
    for column in range(len(sums)):
        sums[column] += factor * table[sample, column]


@kernel(fastmath=True, error_model="numpy", _nrt=False)
def score_rows(
    rows: Rows,
    model: Model,
    fits: Floats,
    moments: Floats,
    scores: Floats,
    variances: Floats,
    squares: Floats,
) -> None:
    """Add to arrays of zeros that have a row for each of `rows`.

    Parameters
    ----------
    fits, moments : shape (n_rows, n_columns)
        The coefficients of x̂, and Σ variance·x·column.
    scores, variances : shape (n_rows, as many directions as are wanted)
    squares : shape (n_rows, 3)
        Σ weight·x², Σ variance·x² and Σ residual²·x².
    """
    for row in range(len(fits)):
        fit, moment, score, variance = fits[row], moments[row], scores[row], variances[row]
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            sample, x = rows.samples[entry], np.float64(rows.values[entry])
            _add(model.basis, sample, x * model.weight[sample], fit)
            _add(model.basis, sample, x * model.variance[sample], moment)
            _add(model.directions, sample, x * model.residual[sample], score)
            squares[row, 0] += x * x * model.weight[sample]
            squares[row, 1] += x * x * model.variance[sample]
            squares[row, 2] += (x * model.residual[sample]) ** 2
        whole, fitted_squares = squares[row, 1], 0.0
        for column in range(len(fit)):
            fitted_squares += model.spreads[column] * fit[column] ** 2
            whole -= 2 * fit[column] * moment[column]
            for direction in range(len(score)):
                score[direction] -= model.leaks[direction, column] * fit[column]
        if len(score) > 1:
            _add_direction_variances(rows, row, model, fit, fitted_squares, variance)
        variance[0] = whole + fitted_squares


@kernel(fastmath=True, error_model="numpy", _nrt=False)
def _add_direction_variances(
    rows: Rows, row: int, model: Model, fit: Floats, fitted_squares: float, variance: Floats
) -> None:
    """The other samples count with the directions of the carriers, who are found where x̂ is.

    No variance is less than what they would give with average directions.
    """
    others, stand_ins = fitted_squares, 1e-300
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        sample = rows.samples[entry]
        fitted = _fitted(model.basis, sample, fit)
        others -= model.variance[sample] * fitted**2
        stand_ins += model.variance[sample] * abs(fitted)
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        sample = rows.samples[entry]
        fitted = _fitted(model.basis, sample, fit)
        square = (rows.values[entry] - fitted) ** 2 + max(others, 0) * abs(fitted) / stand_ins
        square *= model.variance[sample]
        for direction in range(len(variance)):
            variance[direction] += square * model.directions[sample, direction] ** 2
    for direction in range(len(variance)):
        variance[direction] = max(variance[direction], others * model.mean_squares[direction])


@kernel(fastmath=True, _nrt=False)
def tail_sums(
    rows: Rows,
    model: Model,
    fits: Floats,
    tests: Ints,
    directions: Ints,
    pool_of: Ints,
    powers: Floats,
    variances: Floats,
) -> None:
    """For rows `tests`, add up over the carriers their weights u = (x − x̂)·direction.

    `powers` gets each pool's Σ u², Σ u³ and so on, and `variances` Σ variance·u².
    """
    for test in range(len(tests)):
        row = tests[test]
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            sample = rows.samples[entry]
            u = rows.values[entry] - _fitted(model.basis, sample, fits[row])
            u *= model.directions[sample, directions[test]]
            power = u * u
            variances[test] += model.variance[sample] * power
            for order in range(powers.shape[2]):
                powers[test, pool_of[sample], order] += power
                power *= u


@kernel(fastmath=True, error_model="numpy")
def fill_missing(carriers: Rows, missing: Rows, model: Model, shifts: Floats, lost: Floats) -> None:
    """Give each missing call the variant's fit on the basis, as the called samples tell it.

    `shifts` (n_variants, n_directions) gets what those calls add to the scores, and `lost`
    (n_variants, 2) their Σ residual² and Σ variance.
    """
    n_columns = len(model.spreads)
    called, fit, filled = np.empty(n_columns), np.empty(n_columns), np.empty(n_columns)
    for row in range(len(shifts)):
        first, stop, shift = missing.starts[row], missing.starts[row + 1], shifts[row]
        if first == stop:
            continue
        called[:] = filled[:] = 0
        for entry in range(carriers.starts[row], carriers.starts[row + 1]):
            sample = carriers.samples[entry]
            _add(model.basis, sample, carriers.values[entry] * model.weight[sample], called)
        for rounds_left in range(_FILL_ROUNDS - 1, -1, -1):
            for column in range(n_columns):
                fit[column], filled[column] = called[column] + filled[column], 0
            for entry in range(first, stop):
                sample = missing.samples[entry]
                fill = _fitted(model.basis, sample, fit)
                _add(model.basis, sample, fill * model.weight[sample], filled)
                if rounds_left == 0:
                    _add(model.directions, sample, fill * model.residual[sample], shift)
                    lost[row, 0] += model.residual[sample] ** 2
                    lost[row, 1] += model.variance[sample]
        for direction in range(len(shift)):
            for column in range(n_columns):
                shift[direction] -= model.leaks[direction, column] * filled[column]
