"""How far a feature covaries with the response, once the adjusters are taken out of both.

Each loses its own cross-fitted prediction from the adjusters. Under the null the two residuals
are uncorrelated if either prediction is good (the generalised covariance measure of Shah and
Peters, 2020).
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import stdtr

from gwsieve.arrays import Floats
from gwsieve.association.directions import Direction, only_adjusts
from gwsieve.association.null_model import NullModel, covariate_basis, fit_null_model
from gwsieve.association.strong_effects import strong_log_p, understated
from gwsieve.sieve.out_of_sample import crossfit_predictions
from gwsieve.stats.pools import score_log_p
from gwsieve.stats.regressions import extend_basis, on_score_scale, project_off, regress
from gwsieve.stats.tails import normal_score
from gwsieve.table_tests.statistics.adjusting_terms import (
    ROWS_PER_TERM,
    adjusting_terms,
    pick_terms,
)
from gwsieve.table_tests.statistics.misfit import Misfit
from gwsieve.variables import Trait, Variable, design_matrix

COLLINEAR = 1e-3  # The least share of a feature's variance that the adjusters must leave.
_MAX_FITTED_TERMS = 200


class ResidualScores:
    """Fits the response on the adjusters, as `null`, and scores features against what is left."""

    def __init__(self, response: Trait, adjust: Sequence[Variable], seed: int) -> None:
        n_rows = len(response.values)
        first_half = np.random.default_rng(seed).permutation(n_rows) < n_rows // 2
        null = fit_null_model(response, adjust, first_half, seed)
        # Both networks fit a steep curve or a long tail badly in the same places.
        terms = adjusting_terms(adjust, n_rows)
        count = _affordable_terms(response, len(null.basis))
        fitted, self._spare = np.split(terms.values, [min(count, terms.n_smooth)])
        basis = extend_basis(null.basis, fitted)
        self.null = replace(null, basis=basis, regression=regress(response, basis))
        self._profile = self.null.variance_profile()
        modelled = [variable for variable in adjust if not only_adjusts(variable)]
        inputs = design_matrix(modelled, n_rows).matrix
        self._predict = partial(crossfit_predictions, inputs, first_half=first_half, seed=seed)
        self._misfit = None
        if inputs.size:
            linear = covariate_basis(response, design_matrix(adjust, n_rows))
            simple = fitted[: min(terms.n_products, count // 3)]
            # Each half has a network of its own, so the fits are smooth only within a half.
            half = Variable.categorical("half", first_half.astype(int), ["second", "first"])
            self._misfit = Misfit(response, [*modelled, half], linear, simple, len(basis))

    def scores(self, feature: Floats, directions: Sequence[Direction]) -> Floats:
        """Normal scores of `feature`, and then of its product with each direction."""
        factors = np.array([np.ones(len(feature)), *(each.values for each in directions)])
        basis = self.null.basis
        if self._misfit:
            basis = extend_basis(basis, self._predict(feature)[None])
            most = (len(feature) - len(basis)) // ROWS_PER_TERM
            basis = pick_terms(basis, self._spare, feature[None], most)
        left = project_off(basis, feature)
        z = _normal_scores(left * factors, basis, self.null, self._profile)
        if self._misfit and (bias := self._misfit.largest_bias(feature, basis)):
            rows = self._misfit.extrapolated(left) * factors
            return _discounted(z, _normal_scores(rows, basis, self.null, self._profile), bias)
        return z


def _affordable_terms(response: Trait, n_fitted: int) -> int:
    n_rows, cases = len(response.values), response.values.sum()
    size = min(cases, n_rows - cases) if response.kind == "binary" else n_rows
    return min(int(max(size - n_fitted, 0)) // ROWS_PER_TERM, _MAX_FITTED_TERMS)


def _discounted(z: Floats, extrapolated: Floats, largest_bias: float) -> Floats:
    """Shrink |z| to what the extrapolated score confirms, but by no more than misfit can add."""
    confirmed = np.fmax(extrapolated * np.sign(z), np.abs(z) - largest_bias)
    return np.clip(confirmed, 0, np.abs(z))


def _normal_scores(rows: Floats, basis: Floats, null: NullModel, profile: Floats) -> Floats:
    """Each row's covariance with the residual, as the z that has its tail.

    NaN where `basis` explains the row.
    """
    rows, residual = on_score_scale(null.regression, basis, rows)
    kept = rows.var(axis=1) > COLLINEAR**2 * max(null.regression.variance.mean(), 1e-12)
    rows = rows[kept]
    inflation = len(residual) / (len(residual) - len(basis))
    if null.trait.kind == "binary":
        z = rows @ residual / np.sqrt(np.vecdot(rows, rows) * inflation)
        log_p = score_log_p(z, rows, residual, null.regression.fitted)
    else:
        pooled = rows**2 @ profile * np.mean(residual**2) * inflation
        log_p = _welch_log_p(rows, basis, residual, null.regression.fitted, pooled)
        z = rows @ residual / np.sqrt(np.vecdot(rows, rows) * np.mean(residual**2) * inflation)
        for row in np.flatnonzero(understated(null, z, log_p)):
            refitted = replace(null, basis=basis, regression=regress(null.trait, basis))
            log_p[row] = np.fmin(
                log_p[row], strong_log_p(refitted, rows[row], 0, own_residuals=True)
            )
    scores = np.full(len(kept), np.nan)
    scores[kept] = np.copysign(normal_score(log_p), rows @ residual)
    return scores


def _welch_log_p(
    rows: Floats, basis: Floats, residual: Floats, fitted: Floats, pooled: Floats
) -> Floats:
    """The larger of the saddlepoint tail and Welch's, for noise that varies with a tested column.

    Welch's takes a score's variance from the samples that carry it, with few degrees of freedom
    if they are few. Alone it fails on skewed noise, where the `pooled` variance holds.
    """
    n_columns, n_rows = basis.shape
    scores, norms = rows @ residual, np.vecdot(rows, rows)
    shares = rows**2 / norms[:, None]
    leverage = np.minimum(shares + np.einsum("ki,ki->i", basis, basis) / n_rows, 0.99)
    errors = (project_off(basis, residual) - rows * (scores / norms)[:, None]) / (1 - leverage)
    own = norms * np.vecdot(shares, errors**2)
    degrees = np.clip(1 / np.vecdot(shares, shares) - 1, 0.5, n_rows - n_columns - 1)
    with np.errstate(divide="ignore"):
        welch = np.log(2 * stdtr(degrees, -np.abs(scores) / np.sqrt(own)))
    z = scores / np.sqrt(np.maximum(pooled, own))
    return np.maximum(welch, score_log_p(z, rows, residual, fitted))
