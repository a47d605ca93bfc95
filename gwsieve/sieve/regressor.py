"""The network as an estimator in the style of scikit-learn."""

import math
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gwsieve.arrays import Floats
from gwsieve.errors import InputError
from gwsieve.sieve.network import fit_network, sieve_bound, sieve_units

_MAX_UNITS = 1_000


@dataclass(eq=False)
class SieveRegressor:
    """Least-squares regression on a network of logistic units with L1-bounded weights.

    Inputs and response are standardised before the fit, so their units do not matter.

    Parameters
    ----------
    units : int, optional
        The number r of hidden units. The default is ⌊n^(1/6)⌋ for n samples.
    bound : float, optional
        The bound V on the L1 norm of the output weights, and of each unit's weights. The
        default is 20·n^(1/6).
    decay : float
        The multiple of the sum of squared weights that is added to the sum of squared errors.
    random_state : int, Generator or None
        Seeds the starting weights.

    Attributes
    ----------
    network_ : Network
        The fit on the standardised scale, with `output_weights` and `hidden_weights`.
    n_features_in_ : int

    Examples
    --------
    >>> x = np.linspace(-2, 2, 200)[:, None]
    >>> SieveRegressor().fit(x, x[:, 0] ** 2).score(x, x[:, 0] ** 2) > 0.99
    True
    """

    units: int | None = None
    bound: float | None = None
    decay: float = 0.0
    random_state: int | np.random.Generator | None = 0

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to `X`, shape (n_samples, n_features), and `y`, shape (n_samples,)."""
        self._check_parameters()
        inputs = _numbers(X, "X", 2)
        response = _response(y, len(inputs))
        self.n_features_in_ = inputs.shape[1]
        self._names = _column_names(X)
        self._x_mean, self._y_mean = inputs.mean(axis=0), response.mean()
        self._x_spread = np.where(np.ptp(inputs, axis=0) > 0, inputs.std(axis=0), np.inf)
        self._y_spread = response.std()
        self.network_ = fit_network(
            (inputs - self._x_mean) / self._x_spread,
            (response - self._y_mean) / (self._y_spread or 1.0),
            units=self.units or sieve_units(len(inputs)),
            bound=self.bound or sieve_bound(len(inputs)),
            decay=self.decay,
            rng=np.random.default_rng(self.random_state),
            starts=8,
            steps=500,
        )
        return self

    def predict(self, X: ArrayLike) -> Floats:
        if not hasattr(self, "network_"):
            raise InputError("This SieveRegressor is not fitted yet. Call fit first.")
        inputs, names = _numbers(X, "X", 2), _column_names(X)
        if inputs.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {inputs.shape[1]} columns, but the fit had {self.n_features_in_}."
            )
        if names and self._names and names != self._names:
            raise InputError(f"X has the columns {names}, but the fit had {self._names}.")
        scores = self.network_.predict((inputs - self._x_mean) / self._x_spread)
        return self._y_mean + self._y_spread * scores

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """The share of the variance of `y` that the predictions explain (R²)."""
        predictions = self.predict(X)
        response = _response(y, len(predictions))
        return float(1 - np.mean((response - predictions) ** 2) / response.var())

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **params: Any) -> Self:
        if unknown := sorted(params.keys() - self.get_params().keys()):
            raise InputError(f"Unknown parameters {unknown}; use {list(self.get_params())}.")
        vars(self).update(params)
        return self

    def __sklearn_tags__(self) -> Any:
        """Only scikit-learn calls this, so it need not be installed."""
        from sklearn.utils import RegressorTags, Tags, TargetTags

        return Tags("regressor", TargetTags(required=True), regressor_tags=RegressorTags())

    def _check_parameters(self) -> None:
        units, bound, decay = self.units, self.bound, self.decay
        if not (units is None or (isinstance(units, Integral) and 1 <= units <= _MAX_UNITS)):
            raise InputError(f"units is {units!r}; give a whole number from 1 to {_MAX_UNITS:,}.")
        if not (bound is None or (isinstance(bound, Real) and bound > 0)):
            raise InputError(f"bound is {bound!r}; give a positive number.")
        if not (isinstance(decay, Real) and 0 <= decay < math.inf):
            raise InputError(f"decay is {decay!r}; give a finite number, 0 or more.")


def _numbers(values: ArrayLike, name: str, dimensions: int) -> Floats:
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold only numbers: {error}.") from error
    if array.ndim != dimensions or array.size == 0:
        wanted = "(n_samples, n_features)" if dimensions == 2 else "(n_samples,)"
        raise InputError(f"{name} has shape {array.shape}; it must be {wanted} and not empty.")
    if not np.isfinite(array).all():
        row = np.argwhere(~np.isfinite(array))[0, 0]
        raise InputError(f"{name} has a missing or infinite value in row {row}. Drop or fill it.")
    return array


def _response(y: ArrayLike, n_samples: int) -> Floats:
    response = _numbers(y, "y", 1)
    if len(response) != n_samples:
        raise InputError(f"X has {n_samples} rows, but y has {len(response)}.")
    return response


def _column_names(table: ArrayLike) -> list[str]:
    return [str(name) for name in getattr(table, "columns", ())]
