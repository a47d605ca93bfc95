"""How the residuals' spread follows the covariates."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtri

from gwsieve.arrays import Floats
from gwsieve.variables import standardise

_LEAST_VARIANCE = 0.1
_NEW = 1e-10  # The share of a shape's variance that the basis must leave.
_CHANCE = 0.01
_QUANTILES = np.linspace(0, 1, 41)


class Smoother:
    """Least squares on an orthogonal basis and further `shapes`, from their products alone."""

    def __init__(self, basis: Floats, shapes: Sequence[np.ndarray]) -> None:
        n_samples = basis.shape[1]
        self._basis, self._shapes = basis, np.array(shapes, float)
        self._shapes -= self._shapes[:, :1].copy()  # Exact for a constant, which the mean is not.
        self._on_basis = np.inner(self._shapes, basis) / n_samples
        products = np.inner(self._shapes, self._shapes) / n_samples
        spreads = np.sqrt((products.diagonal() - self._on_basis[:, 0] ** 2).clip(0))
        scales = 1 / np.where(spreads > 0, spreads, np.inf)
        left = (products - self._on_basis @ self._on_basis.T) * np.outer(scales, scales)
        variances, axes = np.linalg.eigh(left)
        self._mixing = (axes[:, variances > _NEW] / np.sqrt(variances[variances > _NEW])).T * scales

    def __len__(self) -> int:
        return len(self._basis) + len(self._mixing)

    def sums(self, values: Floats) -> Floats:
        """The products of `values` with orthogonal rows of mean square 1 that span all."""
        of_basis, of_shapes = np.inner(self._basis, values), np.inner(self._shapes, values)
        return np.r_[of_basis, self._mixing @ (of_shapes - self._on_basis @ of_basis)]

    def variance_profile(self, residual: Floats) -> Floats:
        """The smoothed squares of the residuals; their average is about 1."""
        squares = residual**2
        of_basis, added = np.split(self.sums(squares) / squares.sum(), [len(self._basis)])
        of_shapes = added @ self._mixing
        fit = (of_basis - of_shapes @ self._on_basis) @ self._basis + of_shapes @ self._shapes
        return np.maximum(fit, _LEAST_VARIANCE)

    def is_even(self, residual: Floats, fitted: Floats) -> bool:
        """Whether the spread shows no trend, along all the rows or along `fitted` alone.

        Spread is the distance from the middle rank, so the test keeps its power under heavy tails.
        """
        order = np.argsort(residual)
        ordered = residual[order]  # Interpolation is many times quicker in order.
        steps = np.interp(_QUANTILES * (len(order) - 1), np.arange(len(order)), ordered)

        def spread(shift: float) -> Floats:
            return np.abs(np.interp(ordered + shift, steps, _QUANTILES) - 0.5)

        # The fit's own error shifts the residuals, which changes this spread if they are skewed.
        shift = residual.std() * np.sqrt(len(self) / len(residual))
        slope = np.mean(spread(shift) - spread(-shift)) / (2 * shift)
        centred = np.empty(len(order))
        centred[order] = spread(0)
        centred -= centred.mean()
        variance = len(residual) * max(np.var(centred - slope * residual), np.var(centred))
        trends = np.sum(self.sums(centred) ** 2), (standardise(fitted) @ centred) ** 2
        return bool(np.all(trends <= variance * chdtri([len(self), 1], _CHANCE / 2)))
