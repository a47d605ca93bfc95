"""Whole-number columns that are really labels, such as batches numbered 1 to 20."""

from collections.abc import Sequence

import numpy as np

from gwsieve.association.numbered_groups import groups_that_matter
from gwsieve.stats.regressions import extend_basis, regress
from gwsieve.table_tests.statistics.splines import KNOT_QUANTILES, spline_bends
from gwsieve.variables import Trait, Variable, design_matrix


class Numbered(Variable):
    """A number whose values each have their own main effect. Otherwise it is still a number."""

    def as_category(self) -> Variable:
        values, codes = np.unique(self.values, return_inverse=True)
        return Variable.categorical(self.name, codes, [f"{value:.0f}" for value in values])


def mark_numbered(trait: Trait, variables: Sequence[Variable]) -> tuple[Variable, ...]:
    """The variables, as `Numbered` where their values plainly matter beyond a spline."""
    numbers = [variable for variable in variables if variable.levels is None]
    whole = [variable for variable in numbers if not np.any(variable.values % 1)]
    candidates = [v for v in whole if len(np.unique(v.values)) > len(KNOT_QUANTILES)]
    if not candidates:
        return tuple(variables)
    n_rows = len(trait.values)
    columns = [design_matrix(variables, n_rows).matrix, *(spline_bends(v.values) for v in numbers)]
    basis = extend_basis(np.ones((1, n_rows)), np.hstack(columns).T)
    if 2 * len(basis) > n_rows:  # The residuals would show nothing.
        return tuple(variables)
    found = {v.name for v, _ in groups_that_matter(candidates, basis, regress(trait, basis))}
    return tuple(Numbered(v.name, v.values) if v.name in found else v for v in variables)


def as_categories(variables: Sequence[Variable]) -> list[Variable]:
    return [v.as_category() if isinstance(v, Numbered) else v for v in variables]
