"""A trait's regression on an orthogonal basis: linear, logistic or Cox."""

from functools import cached_property
from typing import Protocol

import numpy as np

from gwsieve.arrays import Floats
from gwsieve.stats.cox import CoxModel
from gwsieve.stats.logistic import LogisticFit, fit_logistic
from gwsieve.variables import Trait, standardise

_WIDEST_FULL_REFIT = 100


class Regression(Protocol):
    """A fit on a basis of orthogonal rows of mean square 1, the first constant.

    Attributes
    ----------
    residual : float array
        Observed minus fitted; for survival, the martingale residual.
    variance : float array
        The variance that the model gives each residual, up to a factor.
    fitted : float array
        The mean, the probability or the log relative risk.
    """

    residual: Floats
    fitted: Floats
    variance: Floats

    def effect(self, column: Floats) -> float:
        """The coefficient of one more column, with the others refitted."""


def regress(trait: Trait, basis: Floats) -> Regression:
    if trait.kind == "survival":
        return Cox(trait, basis)
    return Logistic(trait, basis) if trait.kind == "binary" else Linear(trait, basis)


def project_off(basis: Floats, columns: Floats) -> Floats:
    """What an orthogonal basis leaves of a column, or of each row of `columns`."""
    return columns - (columns @ basis.T / basis.shape[1]) @ basis


def extend_basis(basis: Floats, columns: Floats) -> Floats:
    """Add orthogonal rows of mean square 1, so that the basis spans the rows of `columns` too."""
    added = standardise(columns.T).T
    for _ in range(2):  # The second pass removes the first one's rounding.
        added = project_off(basis, added)
        variances, axes = np.linalg.eigh(added @ added.T / basis.shape[1])
        kept = variances > 1e-10
        added = (axes[:, kept] / np.sqrt(variances[kept])).T @ added
    return np.vstack([basis, added])


def project_off_weighted(basis: Floats, columns: Floats, weights: Floats) -> Floats:
    """What weighted least squares on `basis` leaves of a column, or of each row of `columns`."""
    if weights.min() == weights.max():
        return project_off(basis, columns)
    weighted = basis * (weights + 1e-9 * weights.mean())
    return columns - np.linalg.solve(weighted @ basis.T, weighted @ columns.T).T @ basis


def on_score_scale(fit: Regression, basis: Floats, terms: Floats) -> tuple[Floats, Floats]:
    """What the fit's weighted `basis` leaves of each row of `terms`, and the residual to score."""
    added = project_off_weighted(basis, terms, fit.variance)
    if not isinstance(fit, Logistic):
        return added, fit.residual
    # On Pearson's scale a sample that the fit is sure of counts for nothing, as it should.
    spread = np.sqrt(np.maximum(fit.variance, 1e-12))
    return added * spread, fit.residual / spread


class Linear:
    def __init__(self, trait: Trait, basis: Floats) -> None:
        self._basis = basis
        centred = trait.values - trait.values.mean()
        self.fitted = (basis[1:] @ centred / len(centred)) @ basis[1:]
        self.residual = centred - self.fitted
        self.variance = np.ones(len(self.residual))

    def effect(self, column: Floats) -> float:
        column = project_off(self._basis, column)
        return float(column @ self.residual / (column @ column))


class Logistic:
    def __init__(self, trait: Trait, basis: Floats) -> None:
        self._basis, self._y = basis, trait.values
        self._start = np.zeros(len(basis))
        self._start[0] = np.log(self._y.mean() / (1 - self._y.mean()))
        fit = fit_logistic(basis, self._y, start=self._start)
        self.fitted, self.residual = fit.probability, self._y - fit.probability
        self.variance = fit.variance

    @cached_property
    def _firth(self) -> LogisticFit:
        return fit_logistic(self._basis, self._y, firth=True, start=self._start)

    def effect(self, column: Floats) -> float:
        """Firth's estimate. With very many covariates, their effects stay at the null fit's."""
        null = self._firth
        column = project_off_weighted(self._basis, column, null.variance)
        if len(self._basis) > _WIDEST_FULL_REFIT:
            fit = fit_logistic(column[None], self._y, firth=True, offset=null.log_odds)
        else:
            start = np.append(null.coefficients, 0)
            fit = fit_logistic(np.vstack([self._basis, column]), self._y, firth=True, start=start)
        return fit.coefficients[-1]


class Cox:
    def __init__(self, trait: Trait, basis: Floats) -> None:
        assert trait.event is not None
        self._model = CoxModel(trait.values, trait.event, basis[1:].T, ties="efron")
        self.residual = self._model.martingale_residuals()
        self.variance = trait.event - self.residual
        self.fitted = self._model.coefficients @ basis[1:]

    def timed_residual(self) -> Floats:
        """The martingale residual, weighted by the share of events so far less a half."""
        events = self._model.event_counts
        return self._model.martingale_residuals((events.cumsum() - events / 2) / events.sum() - 0.5)

    def effect(self, column: Floats) -> float:
        return self._model.refit_with(column).estimate
