"""A genotype coding after adjustment for the covariates, from class sums alone."""

from dataclasses import dataclass

import numpy as np

from gwsieve.arrays import Bools, Floats, Ints
from gwsieve.sums.class_sums import ClassSums, Coding

_LEAST_SHARE = 1e-3


@dataclass(frozen=True)
class Adjusted:
    """The centred coding x of each variant, regressed on the basis.

    Attributes
    ----------
    coefficients, squares : float arrays, shape (n_columns, n_variants)
        The fit of x, and Σ x²·column.
    left : float array, shape (n_variants,)
        The sum of squares that the fit leaves.
    """

    coefficients: Floats
    squares: Floats
    left: Floats

    @property
    def collinear(self) -> Bools:
        return self.left <= _LEAST_SHARE * np.abs(self.squares[0])

    @property
    def predicted(self) -> Floats:
        """The share of the coding's variance that the basis explains."""
        return np.maximum(1 - self.left / self.squares[0], 0)

    def fitted_squares(self, cross_products: Floats) -> Floats:
        """Σ weight·fit², given the basis's cross-products under those weights."""
        return np.einsum("jv,jv->v", cross_products @ self.coefficients, self.coefficients)

    def take(self, variants: Ints) -> Adjusted:
        return Adjusted(
            *(a.take(variants, -1) for a in (self.coefficients, self.squares, self.left))
        )


def adjust(sums: ClassSums, coding: Coding, n_columns: int) -> Adjusted:
    """Regress a coding on the first `n_columns` features, which are the basis."""
    n_samples, basis = sums.totals[0], slice(n_columns)
    coefficients = sums.centred(coding, basis) / n_samples
    squares = sums.centred_squares(coding, basis)
    explained = n_samples * np.einsum("jv,jv->v", coefficients, coefficients)
    return Adjusted(coefficients, squares, squares[0] - explained)
