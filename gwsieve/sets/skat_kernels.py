"""SKAT's p-value: the sum of squared scores, against their covariance's eigenvalues."""

import numpy as np

from gwsieve.arrays import Floats, Ints
from gwsieve.kernels.compiling import kernel
from gwsieve.sets.scores_kernels import Model
from gwsieve.sets.sparse import Rows
from gwsieve.stats.quadratic_kernels import log_mixture_tail

MOST_TERMS = 1000  # Eigenvalues cost the cube, so past this, neighbouring rows are summed.


@kernel(fastmath=True)
def _add_products(
    rows: Rows, first: int, terms: Ints, variance: Floats, latest: Ints, covariance: Floats
) -> None:
    """Add Σ variance·x·x' to the lower triangle, by chaining each sample's entries."""
    offset = rows.starts[first]
    size = rows.starts[first + len(terms)] - offset
    previous, term_of = np.empty(size, np.int64), np.empty(size, np.int64)
    for row in range(len(terms)):
        term = terms[row]
        for entry in range(rows.starts[first + row], rows.starts[first + row + 1]):
            sample, other = rows.samples[entry], latest[rows.samples[entry]]
            previous[entry - offset], term_of[entry - offset], latest[sample] = other, term, entry
            weighted = variance[sample] * rows.values[entry]
            covariance[term, term] += weighted * rows.values[entry]
            while other >= 0:
                other_term = term_of[other - offset]
                both_orders = 2 if other_term == term else 1
                covariance[term, other_term] += both_orders * weighted * rows.values[other]
                other = previous[other - offset]
    for entry in range(offset, offset + size):
        latest[rows.samples[entry]] = -1


@kernel(fastmath=True)
def _take_off_fits(fits: Floats, moments: Floats, spreads: Floats, covariance: Floats) -> None:
    for one in range(len(fits)):
        for other in range(one + 1):
            total = 0.0
            for column in range(len(spreads)):
                a, b = fits[one, column], fits[other, column]
                total += a * (spreads[column] * b - moments[other, column])
                total -= b * moments[one, column]
            covariance[one, other] += total
            covariance[other, one] = covariance[one, other]


@kernel()
def skat_tails(
    rows: Rows,
    model: Model,
    fits: Floats,
    moments: Floats,
    scores: Floats,
    firsts: Ints,
    stops: Ints,
    log_p: Floats,
) -> None:
    """Overwrite `log_p` with the test of the rows from each of `firsts` up to its stop."""
    latest, n_columns = np.full(len(model.variance), -1), len(model.spreads)
    for test in range(len(firsts)):
        first, n_rows = firsts[test], stops[test] - firsts[test]
        n_terms = min(n_rows, MOST_TERMS)
        terms, score = np.empty(n_rows, np.int64), np.zeros(n_terms)
        fit, moment = np.zeros((n_terms, n_columns)), np.zeros((n_terms, n_columns))
        for row in range(n_rows):
            term = terms[row] = row * n_terms // n_rows
            score[term] += scores[first + row]
            for column in range(n_columns):
                fit[term, column] += fits[first + row, column]
                moment[term, column] += moments[first + row, column]
        covariance = np.zeros((n_terms, n_terms))
        _add_products(rows, first, terms, model.variance, latest, covariance)
        _take_off_fits(fit, moment, model.spreads, covariance)
        weights, statistic = np.linalg.eigvalsh(covariance), 0.0
        for term in range(n_terms):
            weights[term] = max(weights[term], 0)
            statistic += score[term] ** 2
        log_p[test] = log_mixture_tail(statistic, weights) if weights[-1] > 0 else np.nan
