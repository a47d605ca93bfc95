"""Does a hit's best model add anything to an additive effect?"""

import numpy as np

from gwsieve.arrays import Floats
from gwsieve.association.null_model import NullModel
from gwsieve.association.spread import variance_profile
from gwsieve.stats.combining import combine_log_p
from gwsieve.stats.pools import score_log_p
from gwsieve.stats.regressions import Cox, extend_basis, on_score_scale, project_off, regress

_NOISE = 1e-8


def beyond_additive_log_p(
    null: NullModel, dosage: np.ndarray, model: str, covariate: str | None
) -> float:
    """Refit with the additive term, and test what `model` adds: NaN if it can add nothing.

    An interaction adds the directions of `covariate`. Dominant, recessive and heterozygote all
    add the same one term, and an additive hit is tested for that too. Samples whose dosage is NaN
    are left out.
    """
    called = ~np.isnan(dosage)
    null, dosage = null.take(called), dosage[called].astype(float)
    basis = extend_basis(null.basis, dosage[None])
    fit, adjusted = regress(null.trait, basis), project_off(null.basis, dosage)
    if fit.residual.std() <= _NOISE * null.residual.std():
        return np.nan
    heterozygous = 1 - np.abs(dosage - 1)
    directions = [d for d in null.directions if model == "interaction" and d.covariate == covariate]
    shapes = [heterozygous, fit.fitted**2, *(direction.values**2 for direction in directions)]
    smoother = extend_basis(basis, np.array(shapes))
    if model == "interaction" and not directions:  # With time, which is no covariate.
        assert isinstance(fit, Cox)
        timed = fit.timed_residual()
        overlap = (adjusted**2 * timed) @ fit.residual / (adjusted**2 @ fit.residual**2)
        return _smoothed_log_p(
            adjusted[None], timed - overlap * fit.residual, fit.fitted, smoother
        )[0]

    terms = np.array([adjusted * direction.values for direction in directions] or [heterozygous])
    weights = np.array([direction.weight for direction in directions] or [1])
    binary = null.trait.kind == "binary"
    added, residual = on_score_scale(fit, basis, terms)
    spread = np.sqrt(fit.variance).mean() if binary else 1
    new = added.std(axis=1) > 1e-4 * terms.std(axis=1) * spread
    added = added[new]
    if binary:
        z = added @ residual / np.linalg.norm(added, axis=1)
        log_p = score_log_p(z, added, residual, fit.fitted)
    else:
        log_p = _smoothed_log_p(added, residual, fit.fitted, smoother)
    return combine_log_p(log_p[:, None], weights[new])[0]


def _smoothed_log_p(terms: Floats, residual: Floats, fitted: Floats, smoother: Floats) -> Floats:
    """Score each row of `terms`, with a residual variance that follows the basis `smoother`."""
    n_columns, n_samples = smoother.shape
    squares = terms**2
    variance = np.maximum(squares @ variance_profile(residual, smoother), squares.sum(axis=1) / 2)
    variance *= residual @ residual / max(n_samples - n_columns, 1)
    return score_log_p(terms @ residual / np.sqrt(variance), terms, residual, fitted)
