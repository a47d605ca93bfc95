"""The sizes of effects in an additive model: an interaction, and a column's differences."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gwsieve.arrays import Floats
from gwsieve.table_tests.statistics.additive_fit import AdditiveFit, fit_if_possible
from gwsieve.table_tests.statistics.additive_model import Contrasts
from gwsieve.table_tests.statistics.features import Members
from gwsieve.table_tests.statistics.groups import split_into_groups
from gwsieve.table_tests.statistics.result import Band
from gwsieve.variables import Variable

_ROWS_AVERAGED = 1_000


@dataclass(frozen=True)
class Effect:
    """An estimate with its 95% interval, on the scale of the result that holds it.

    Attributes
    ----------
    reference : str or None
        The level or group that the term's is compared with, if any.
    """

    term: str
    reference: str | None
    estimate: float
    ci_lower: float
    ci_upper: float


def interaction_effects(
    y: Floats, terms: Sequence[Variable], given: Sequence[Members], pair: Members, logistic: bool
) -> list[Effect]:
    """The coefficients of the pair's product, beside smooth main effects and the sets `given`."""
    fit = fit_if_possible(y, terms, logistic, given, product=pair)
    if fit is None:
        return []
    factors = [Contrasts(terms[member]) for member in pair]
    contrasts = np.eye(fit.design.width)[fit.design.spans[-1]]
    band = fit.band(np.arange(float(len(contrasts))), contrasts)
    names = [":".join(parts) for parts in itertools.product(*(f.names for f in factors))]
    reference = ", ".join(f.reference for f in factors if f.reference) or None
    return _effects(names, reference, band, unit=math.prod(f.unit for f in factors))


def group_differences(fit: AdditiveFit, term: int) -> list[Effect]:
    """How far a term's fitted effect, averaged over each of its groups, is from the first's."""
    variable = fit.design.terms[term]
    codes, labels = split_into_groups(variable)
    order, means = np.argsort(variable.values, kind="stable"), []
    for code in range(len(labels)):
        rows = order[codes[order] == code]
        step = math.ceil(len(rows) / _ROWS_AVERAGED)
        means.append(fit.design.at({term: rows[step // 2 :: step]}).mean(axis=0))
    band = fit.band(np.arange(len(labels) - 1.0), np.array(means[1:]) - means[0])
    names = [f"{variable.name}={label}" for label in labels]
    return _effects(names[1:], names[0], band)


def _effects(names: list[str], reference: str | None, band: Band, unit: float = 1) -> list[Effect]:
    figures = np.column_stack(band[1:]) / unit
    return [
        Effect(name, reference, *row.tolist())
        for name, row in zip(names, figures, strict=True)
        if not np.isnan(row).any()
    ]
