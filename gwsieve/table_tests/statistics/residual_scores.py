"""How far a feature covaries with the response, once the adjusters are taken out of both.

Each loses its own prediction from the adjusters. Under the null the two residuals
are uncorrelated if either prediction is good (the generalised covariance measure of Shah and
Peters, 2020).
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import islice

import numpy as np
from scipy.special import stdtr

from gwsieve.arrays import Floats
from gwsieve.association.adjustment import Adjustment
from gwsieve.association.directions import (
    Direction,
    covariate_directions,
    fitted_direction,
    only_adjusts,
)
from gwsieve.association.null_model import MAX_DIRECTIONS, NullModel
from gwsieve.association.strong_effects import strong_log_p, understated
from gwsieve.errors import InputError
from gwsieve.sieve.out_of_sample import out_of_sample_predictions
from gwsieve.stats.pools import score_log_p
from gwsieve.stats.regressions import extend_basis, leaving, on_score_scale, project_off, regress
from gwsieve.stats.tails import normal_score
from gwsieve.table_tests.statistics.adjusting_terms import (
    ROWS_PER_TERM,
    adjusting_terms,
    pick_terms,
)
from gwsieve.table_tests.statistics.misfit import Misfit
from gwsieve.table_tests.statistics.numbered import as_categories
from gwsieve.variables import Trait, Variable, design_matrix

COLLINEAR = 1e-3  # The least share of a feature's variance that the adjusters must leave.
_MAX_FITTED_TERMS = 200
_SIMPLE_ONE_IN = 3  # At most, of the fitted terms, so that the rest can show what is intricate.
_EXACT_FIT = 1e-6  # Of the response's standard deviation.
_HELPS = 2.0  # The z of a prediction beside the terms.


class ResidualScores:
    """Fits the response on the adjusters, as `null`, and scores features against what is left.

    The fit has the adjusters, as many of their products and splines as the rows afford, and then
    whatever else plainly helps: a further term, or the network's prediction. Only that prediction
    depends on the seed.
    """

    def __init__(self, response: Trait, adjust: Sequence[Variable], seed: int) -> None:
        n_rows = len(response.values)
        modelled = [variable for variable in adjust if not only_adjusts(variable)]
        inputs = design_matrix(modelled, n_rows).matrix
        first_half = np.random.default_rng(seed).permutation(n_rows) < n_rows // 2
        self._predict = partial(out_of_sample_predictions, inputs, first_half=first_half, seed=seed)

        basis = linear = Adjustment(as_categories(adjust), response).basis
        self._is_adjusted = bool(inputs.size)
        if self._is_adjusted:
            terms = adjusting_terms(adjust, n_rows)
            count = _affordable_terms(response, len(linear))
            fitted, self._spare = np.split(terms.values, [min(count, terms.n_smooth)])
            basis = extend_basis(linear, fitted)
            basis, self._has_network = self._try_network(basis, response.values)
            simple = fitted[: min(terms.n_products, count // _SIMPLE_ONE_IN)]
            half = Variable.categorical("half", first_half.astype(int), ["second", "first"])

            @cache
            def misfit(has_network: bool) -> Misfit:
                # Each half has a network of its own, so such a fit is smooth only within a half.
                space = [*modelled, half] if has_network else modelled
                return Misfit(response, space, linear, simple, len(basis))

            self._misfit = misfit
        self.null = _null_model(response, modelled, basis)
        self._profile = self.null.variance_profile()

    def scores(self, feature: Floats, directions: Sequence[Direction]) -> Floats:
        """Normal scores of `feature`, and then of its product with each direction."""
        factors = np.array([np.ones(len(feature)), *(each.values for each in directions)])
        basis = self.null.basis
        if not self._is_adjusted:
            rows = project_off(basis, feature) * factors
            return _normal_scores(rows, basis, self.null, self._profile)
        most = (len(feature) - len(basis)) // ROWS_PER_TERM
        basis = pick_terms(basis, self._spare, feature[None], most)
        basis, has_network = self._try_network(basis, feature)
        left, misfit = project_off(basis, feature), self._misfit(has_network or self._has_network)
        z = _normal_scores(left * factors, basis, self.null, self._profile)
        if bias := misfit.largest_bias(feature, basis):
            rows = misfit.extrapolated(left) * factors
            return _discounted(z, _normal_scores(rows, basis, self.null, self._profile), bias)
        return z

    def _try_network(self, basis: Floats, values: Floats) -> tuple[Floats, bool]:
        """Extend the basis by the network's prediction of `values`, if that plainly helps."""
        prediction = self._predict(values)
        left, new = project_off(basis, np.array([values, prediction]))
        z = left @ new / np.sqrt((left @ left) * (new @ new) / (len(left) - len(basis)) + 1e-300)
        return (extend_basis(basis, prediction[None]), True) if z > _HELPS else (basis, False)


def _null_model(response: Trait, modelled: Sequence[Variable], basis: Floats) -> NullModel:
    regression = regress(response, basis)
    if regression.residual.std() <= _EXACT_FIT * response.values.std():
        raise InputError(
            f"The adjusters explain {response.name!r} completely, which leaves nothing to test. "
            "Leave out the one that repeats it."
        )
    directions = list(islice(covariate_directions(modelled), MAX_DIRECTIONS))
    directions += [fitted_direction(regression.fitted)] if directions else []
    # Centred like this, an interaction's score is uncorrelated with the main effect's.
    shares = regression.residual**2 / (regression.residual @ regression.residual)
    centred = (replace(d, values=d.values - np.float32(shares @ d.values)) for d in directions)
    return NullModel(response, basis, regression, tuple(centred), redundant=())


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
    rows, residual = on_score_scale(null.regression, leaving(basis, null.regression.variance)(rows))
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
        for row in np.flatnonzero(understated(null, z, np.full(len(z), len(residual)), log_p)):
            refitted = replace(null, basis=basis, regression=regress(null.trait, basis))
            strong = strong_log_p(refitted, rows[row], 0, own_residuals=True, ratio=1.0)
            log_p[row] = np.fmin(log_p[row], strong)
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
    errors = project_off(basis, residual) - rows * (scores / norms)[:, None]
    # The leverage undoes the fit's shrinking. A row's share of the score counts twice, as in HC3.
    own = norms * np.vecdot(shares, errors**2 / (1 - leverage) / (1 - np.minimum(shares, 0.99)))
    degrees = np.clip(1 / np.vecdot(shares, shares) - 1, 0.5, n_rows - n_columns - 1)
    with np.errstate(divide="ignore"):
        welch = np.log(2 * stdtr(degrees, -np.abs(scores) / np.sqrt(own)))
    z = scores / np.sqrt(np.maximum(pooled, own))
    return np.maximum(welch, score_log_p(z, rows, residual, fitted))
