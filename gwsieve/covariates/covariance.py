"""The crossfit test of significance: covariances of residuals, joined by the Cauchy combination.

The response, and each feature of the tested columns, loses its own cross-fitted prediction from
the adjusters. Under the null the two residuals are uncorrelated if either prediction is good
(the generalised covariance measure of Shah and Peters, 2020).
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtri, stdtr

from gwsieve.arrays import Floats
from gwsieve.association.directions import SMALLEST_GROUP, only_adjusts
from gwsieve.association.null_model import NullModel, extend_basis, fit_null_model
from gwsieve.association.pools import score_log_p
from gwsieve.association.regressions import project_off, project_off_weighted, regress
from gwsieve.association.tails import cauchy_log_p
from gwsieve.covariates.checks import check_width
from gwsieve.covariates.features import Ranks
from gwsieve.errors import InputError
from gwsieve.sieve.crossfit import crossfit_predictions
from gwsieve.variables import Trait, Variable, design_matrix, standardise

_MAX_FEATURES = 500
_MAX_PAIRED = 12
_MAX_SPLINES = 200
_MAX_SPLINE_VALUES = 25_000_000
_ROWS_PER_SPLINE = 5
_KNOTS = (0.5, 0.2, 0.8, 0.03, 0.97)
_COLLINEAR = 1e-3  # The least share of a feature's variance that the adjusters must leave.
_INTERACTION_WEIGHT = 0.75  # Of a main feature's own.


class Feature(NamedTuple):
    """A standardised function of the tested columns. A main one is tried in interactions too."""

    column: str
    form: str
    weight: float
    values: Floats
    main: bool = False


def covariance_test(
    response: Trait, tested: Sequence[Variable], adjust: Sequence[Variable], seed: int
) -> tuple[float, str, str]:
    """Return the log p-value, and the column and form of effect that weigh most in it."""
    n_rows = len(response.values)
    check_width(sum(len(v.levels or "1234") for v in tested), _MAX_FEATURES, tested)
    first_half = np.random.default_rng(seed).permutation(n_rows) < n_rows // 2
    null = fit_null_model(response, adjust, first_half, seed)
    basis = extend_basis(null.basis, _splines(response, adjust, len(null.basis)))
    null = replace(null, basis=basis, regression=regress(response, basis))
    profile = null.variance_profile()
    inputs = design_matrix([v for v in adjust if not only_adjusts(v)], n_rows).matrix

    labels, weights, log_p = [], [], []
    for feature in _features(tested, basis):
        own_basis = basis
        if inputs.size:
            prediction = crossfit_predictions(inputs, feature.values, first_half, seed)
            own_basis = extend_basis(basis, prediction[None])
        left = project_off(own_basis, feature.values)
        directions = null.directions if feature.main else ()
        total = sum(direction.weight for direction in directions)
        labels.append((feature.column, feature.form))
        weights.append(feature.weight)
        for direction in directions:
            labels.append((feature.column, f"interaction with {direction.covariate or 'the fit'}"))
            weights.append(feature.weight * _INTERACTION_WEIGHT * direction.weight / total)
        rows = np.array([left, *(left * direction.values for direction in directions)])
        log_p.append(_log_p(rows, own_basis, null, profile))

    parts = np.concatenate([[], *log_p])
    if np.isnan(parts).all():
        names = ", ".join(repr(variable.name) for variable in tested)
        raise InputError(
            f"Nothing is left to test in {names}: the adjusting columns determine it or "
            f"{response.name!r}, or no category has {SMALLEST_GROUP} rows. Adjust for fewer "
            "columns, or merge categories."
        )
    combined = cauchy_log_p(parts[:, None], np.array(weights))[0]
    return float(combined), *labels[np.nanargmin(parts - np.log(weights))]


def _splines(response: Trait, adjust: Sequence[Variable], n_fitted: int) -> Floats:
    """Powers, products and splines of the adjusters, simplest first, as many as the rows bear.

    Both networks fit a steep curve or a long tail badly in the same places, and their errors
    alone would then correlate.
    """
    n_rows, cases = len(response.values), response.values.sum()
    size = min(cases, n_rows - cases) if response.kind == "binary" else n_rows
    scores = [standardise(v.values) for v in adjust if v.levels is None or len(v.levels) == 2]
    curved = [z for z in scores if len(np.unique(z)) > 2]
    centres = np.linspace(0, n_rows - 1, min(4 * 3 ** len(curved), _MAX_SPLINES), dtype=int)
    terms = itertools.chain(
        (z**power for power in (2, 3) for z in curved),
        (a * b for a, b in itertools.combinations(scores, 2)),
        (np.abs(z - np.quantile(z, knot)) ** 3 for knot in _KNOTS for z in curved),
        (sum((z - z[row]) ** 2 for z in curved) ** 1.5 for row in centres if curved),
    )
    affordable = int(max(size - n_fitted, 0)) // _ROWS_PER_SPLINE
    count = min(affordable, _MAX_SPLINES, _MAX_SPLINE_VALUES // n_rows)
    return np.reshape([*itertools.islice(terms, count)], (-1, n_rows))


def _features(tested: Sequence[Variable], basis: Floats) -> list[Feature]:
    """Each column's shapes and the columns' products, less those that `basis` explains."""

    def is_free(values: Floats) -> bool:
        return bool(project_off(basis, values).var() > _COLLINEAR)

    free = [v for v in tested if v.levels or is_free(standardise(v.values))]
    features = [feature for variable in free for feature in _shapes(variable)]
    mains = [feature for feature in features if feature.main]
    if len(mains) <= _MAX_PAIRED:
        pairs = [(a, b) for a, b in itertools.combinations(mains, 2) if a.column != b.column]
        for a, b in pairs:
            product = standardise(a.values.clip(-4, 4) * b.values.clip(-4, 4))
            weight = 0.2 * len(free) / len(pairs)
            features.append(Feature(a.column, f"interaction with {b.column}", weight, product))
    return [feature for feature in features if is_free(feature.values)]


def _shapes(variable: Variable) -> Iterator[Feature]:
    name, ranks = variable.name, Ranks(variable)
    n_values, z = len(ranks.shares), standardise(variable.values)
    if n_values == 2 or not variable.levels:
        yield Feature(name, "linear" if n_values > 2 else "difference", 0.4, z, main=True)
    if n_values == 2:
        return
    if variable.levels or n_values <= 4:
        labels = variable.levels or [f"{value:g}" for value in np.unique(variable.values)]
        main = bool(variable.levels) and not only_adjusts(variable)
        for code, label in enumerate(labels):
            if (group := ranks.codes == code).sum() >= SMALLEST_GROUP:
                weight = (0.4 if main else 0.3) / n_values
                yield Feature(name, f"level {label}", weight, standardise(1.0 * group), main)
        return
    u = ndtri(ranks.midranks)[ranks.codes]
    basis = np.array([np.ones(len(z)), z])
    for form, weight, shape in (
        ("curve", 0.15, expit(u) * expit(-u)),
        ("step or wave", 0.1, expit(4 * u)),
        ("peak or wave", 0.05, expit(4 * u) * expit(-4 * u)),
    ):
        known, basis = len(basis), extend_basis(basis, shape[None])
        yield from (Feature(name, form, weight, values) for values in basis[known:])


def _log_p(rows: Floats, basis: Floats, null: NullModel, profile: Floats) -> Floats:
    """Test each row's covariance with the residual; NaN where `basis` explains the row."""
    variance = np.maximum(null.regression.variance, 1e-12)
    # On this scale a sample that a logistic fit is sure of counts for nothing, as it should.
    residual = null.residual / np.sqrt(variance)
    rows = project_off_weighted(basis, rows, variance) * np.sqrt(variance)
    kept = rows.var(axis=1) > _COLLINEAR**2 * variance.mean()
    rows = rows[kept]
    inflation = len(residual) / (len(residual) - len(basis))
    log_p = np.full(len(kept), np.nan)
    if null.trait.kind == "binary":
        z = rows @ residual / np.sqrt(np.vecdot(rows, rows) * inflation)
        log_p[kept] = score_log_p(z, rows, residual, null.regression.fitted)
    else:
        pooled = rows**2 @ profile * np.mean(residual**2) * inflation
        log_p[kept] = _welch_log_p(rows, basis, residual, null.regression.fitted, pooled)
    return log_p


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
