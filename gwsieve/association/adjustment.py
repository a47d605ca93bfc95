"""What the covariates give every trait that has the same samples."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from gwsieve.arrays import Floats
from gwsieve.association.directions import Direction, covariate_directions, only_adjusts
from gwsieve.errors import InputError
from gwsieve.stats.regressions import extend_basis
from gwsieve.variables import Trait, Variable, design_matrix

SPARE_SAMPLES = 5


class Adjustment:
    """The covariates of some samples, once sure that these are enough to test `trait`.

    Attributes
    ----------
    basis : float array, shape (n_columns, n_samples)
        Orthogonal rows of mean square 1 that span the constant (first) and the `design`.
    useful : dict
        By number, the covariates that feed the network and have directions.
    """

    def __init__(self, covariates: Sequence[Variable], trait: Trait) -> None:
        covariates, n_samples = list(covariates), len(trait.values)
        self.design = design = design_matrix(covariates, n_samples)
        n_columns = len(design.owners)
        if n_columns and n_samples < n_columns + 1 + SPARE_SAMPLES:
            raise InputError(
                f"{trait.name!r} has {n_samples} samples, too few for {n_columns} covariate "
                f"columns. It needs at least {n_columns + 1 + SPARE_SAMPLES}."
            )
        self.basis = extend_basis(np.ones((1, n_samples)), design.matrix.T)
        self.useful = {
            number: covariate
            for number, covariate in enumerate(covariates)
            if number in design.owners and not only_adjusts(covariate)
        }

    @cached_property
    def directions(self) -> list[Direction]:
        return list(covariate_directions(list(self.useful.values())))

    @cached_property
    def inputs(self) -> Floats:
        """The network's."""
        return self.design.matrix[:, np.isin(self.design.owners, list(self.useful))]
