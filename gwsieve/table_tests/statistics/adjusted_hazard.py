"""The null model of the `kernel` survival test: a Cox model of the adjusters."""

import math
from collections.abc import Sequence

import numpy as np

from gwsieve.arrays import Floats
from gwsieve.association.directions import only_adjusts
from gwsieve.errors import InputError
from gwsieve.stats.cox import CoxModel
from gwsieve.stats.quadratic import whitener
from gwsieve.table_tests.statistics.adjusting_terms import adjusting_terms, pick_terms
from gwsieve.table_tests.statistics.numbered import as_categories
from gwsieve.table_tests.statistics.splines import spline_bends
from gwsieve.variables import Trait, Variable, design_matrix

_EVENTS_PER_TERM = 10
_MAX_TIMED = 50
_EVENTS_PER_TIMED = 3 * _EVENTS_PER_TERM  # It has a term under each further weight of time.
_MAX_DISCRETE = 10  # A number with more values is continuous.


def fit_adjusters(
    trait: Trait,
    tested: Sequence[Variable],
    trends: Floats,
    adjust: Sequence[Variable],
) -> tuple[Floats, CoxModel]:
    """The adjusters' orthonormal columns and their fit, with any term that it or `trends` need."""
    n_rows = len(trait.values)
    adjusters = _adjuster_basis(adjust, n_rows)
    model = _fit(trait, tested, adjusters)
    basis = np.vstack([np.ones(n_rows), adjusters.T * math.sqrt(n_rows)])
    terms = adjusting_terms(adjust, n_rows).values
    targets = np.vstack([model.martingale_residuals(), trends.T])
    extended = pick_terms(basis, terms, targets, int(model.event_counts.sum()) // _EVENTS_PER_TERM)
    if len(extended) == len(basis):
        return adjusters, model
    adjusters = extended[1:].T / math.sqrt(n_rows)
    return adjusters, _fit(trait, tested, adjusters)


def timed_adjusters(adjust: Sequence[Variable], model: CoxModel) -> Floats:
    """Columns whose effects may change over time: the fit, then as many adjusters as events bear.

    Else an adjuster's hazards that cross would pass for an effect of what is related to it.
    """
    fitted = Variable("", np.log(model.relative_risk + 1e-300))
    variables = [fitted, *(variable for variable in adjust if not only_adjusts(variable))]
    count = min(int(model.event_counts.sum()) // _EVENTS_PER_TIMED, _MAX_TIMED)
    return design_matrix(variables, len(fitted.values)).matrix[:, : count if adjust else 0]


def _adjuster_basis(adjust: Sequence[Variable], n_rows: int) -> Floats:
    """Orthonormal columns for the adjusters, with a natural spline for each continuous one."""
    expanded = as_categories(adjust)
    for variable in tuple(expanded):
        if variable.levels is None and len(np.unique(variable.values)) > _MAX_DISCRETE:
            expanded += [Variable(variable.name, b) for b in spline_bends(variable.values).T]
    matrix = design_matrix(expanded, n_rows).matrix
    return matrix @ whitener(matrix.T @ matrix)


def _check_not_explained(variable: Variable, adjusters: Floats) -> None:
    own = design_matrix([variable], len(adjusters)).matrix
    if np.sum((adjusters.T @ own) ** 2) > (1 - 1e-8) * own.size:
        raise InputError(
            f"Column {variable.name!r} follows from the adjusting columns, so it has no "
            "effect of its own to test. Leave out the ones that repeat it."
        )


def _fit(trait: Trait, tested: Sequence[Variable], adjusters: Floats) -> CoxModel:
    for variable in tested:
        _check_not_explained(variable, adjusters)
    assert trait.event is not None
    model = CoxModel(trait.values, trait.event, adjusters, "breslow", trait.entry, trait.strata)
    if not model.converged:
        raise InputError(
            f"The Cox model of the adjusting columns ({adjusters.shape[1]} terms for "
            f"{trait.event.sum():,} events) does not converge. Adjust for fewer columns, and for "
            "none that is derived from the time."
        )
    return model
