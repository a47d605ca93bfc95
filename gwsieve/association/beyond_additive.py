"""Does a hit's best model add anything to an additive effect?"""

import numpy as np

from gwsieve.arrays import Floats
from gwsieve.association.crossfit import TIME
from gwsieve.association.null_model import NullModel, extend_basis, variance_profile
from gwsieve.association.regressions import Cox, project_off, project_off_weighted, regress
from gwsieve.association.tails import cauchy_log_p, score_log_p

_NOISE = 1e-8


def beyond_additive_log_p(
    null: NullModel, dosage: Floats, model: str, covariate: str | None
) -> float:
    """Refit with the additive term, and test what `model` adds: NaN if it can add nothing.

    Dominant, recessive and heterozygote all add the same one term. An interaction adds the
    directions of `covariate`. Where the best model is additive, any of these would be news, so
    all are combined.
    """
    basis = extend_basis(null.basis, dosage[None])
    fit, adjusted = regress(null.trait, basis), project_off(null.basis, dosage)
    if fit.residual.std() <= _NOISE * null.residual.std():
        return np.nan
    heterozygous = 1 - np.abs(dosage - 1)
    directions = [
        direction
        for direction in null.directions
        if model == "additive" or (model == "interaction" and direction.covariate == covariate)
    ]
    terms = [adjusted * direction.values for direction in directions]
    weights = [direction.weight for direction in directions]
    if model != "interaction":
        terms.append(heterozygous)
        weights.append(sum(weights) or 1)
    added = np.reshape(terms, (-1, len(dosage)))
    size = added.std(axis=1)
    # On this scale a sample that the fit is sure of counts for nothing, as it should.
    spread = np.sqrt(np.maximum(fit.variance, 1e-12))
    added = project_off_weighted(basis, added, fit.variance) * spread
    new = added.std(axis=1) > 1e-4 * size * spread.mean()
    added, weights = added[new], list(np.array(weights)[new])
    shapes = [heterozygous, *(direction.values**2 for direction in directions[:2])]
    if null.trait.kind == "quantitative":
        log_p = _smoothed_log_p(added, fit.residual, extend_basis(basis, np.array(shapes)))
    else:
        z = added @ (fit.residual / spread) / np.linalg.norm(added, axis=1)
        log_p = score_log_p(z, added, fit.residual / spread)

    timed = fit.timed_residual() if isinstance(fit, Cox) else None
    if timed is not None and (model == "additive" or covariate == TIME):
        timed -= (
            fit.residual * (adjusted**2 * timed @ fit.residual) / (adjusted**2 @ fit.residual**2)
        )
        smoother = extend_basis(basis, np.array([*shapes, fit.variance]))
        log_p = np.append(log_p, _smoothed_log_p(adjusted[None], timed, smoother))
        weights.append(sum(weights) / 2 or 1)
    return cauchy_log_p(log_p[:, None], np.array(weights))[0]


def _smoothed_log_p(terms: Floats, residual: Floats, smoother: Floats) -> Floats:
    """Score each row of `terms`, with a residual variance that follows the basis `smoother`."""
    n_columns, n_samples = smoother.shape
    squares = terms**2
    variance = np.maximum(squares @ variance_profile(residual, smoother), squares.sum(axis=1) / 2)
    variance *= residual @ residual / max(n_samples - n_columns, 1)
    return score_log_p(terms @ residual / np.sqrt(variance), terms, residual)
