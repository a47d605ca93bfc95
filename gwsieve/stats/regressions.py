"""A trait's regression on an orthogonal basis: linear, logistic or Cox."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple, Protocol

import numpy as np

from gwsieve.arrays import Bools, Floats
from gwsieve.stats.baseline import log_baseline, mean_by_entry
from gwsieve.stats.cox import CoxModel
from gwsieve.stats.logistic import LogisticFit, fit_logistic
from gwsieve.stats.newton import weighted_products
from gwsieve.variables import Trait, standardise

_CLOSE = 1e-5  # The square of an error, in standard errors, for each column.
_SURE = 1e-6  # A fitted variance that only separation reaches.
_USUAL_RANGE = 1.5  # Of log odds: Firth's fit of a separated group starts within it.


class Effect(NamedTuple):
    estimate: float
    standard_error: float


class Regression(Protocol):
    """A fit on a basis of orthogonal rows of mean square 1, the first constant.

    Attributes
    ----------
    residual : float array
        Observed minus fitted; for survival, the martingale residual.
    variance : float array
        The variance that the model gives each residual, up to a factor.
    fitted : float array
        The mean, the probability, or the log relative risk given the covariates, entry and stratum.
    predictor : float array
        The part that is linear in the basis.
    """

    residual: Floats
    fitted: Floats
    variance: Floats
    predictor: Floats

    def leave(self, columns: Floats) -> Floats:
        """What least squares on the basis, weighted by `variance`, leaves of each row."""

    def effect(self, column: Floats, guess: float = 0.0) -> Effect:
        """The coefficient of one more column, refitting all on the samples where it is not NaN."""


def regress(trait: Trait, basis: Floats, near: Floats | None = None) -> Regression:
    """`near` is the `predictor` of a like fit, to start from."""
    if trait.kind == "quantitative":
        return Linear(trait, basis)
    start = None if near is None else basis @ near / len(near)
    return (Logistic if trait.kind == "binary" else Cox)(trait, basis, start)


def project_off(basis: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """What an orthogonal basis leaves of a column, or of each row of `columns`."""
    # Where the result is small, `@` holds the GIL throughout, and `inner` does not.
    fit = (np.inner(columns, basis) / basis.shape[1]) @ basis
    return np.subtract(columns, fit, out=fit)


def extend_basis(basis: Floats, columns: Floats) -> Floats:
    """Add orthogonal rows of mean square 1, so that the basis spans the rows of `columns` too."""
    added = standardise(columns.T).T
    for _ in range(2):
        added = project_off(basis, added)
        variances, axes = np.linalg.eigh(np.inner(added, added) / basis.shape[1])
        kept = variances > 1e-10
        added = (axes[:, kept] / np.sqrt(variances[kept])).T @ added
        if np.all(variances[kept] > 0.1):  # Else the scaling has magnified the rounding.
            break
    return np.vstack([basis, added])


def leaving(basis: Floats, weights: Floats) -> Callable[[Floats], Floats]:
    """Gives what weighted least squares on `basis` leaves of a column, or of each row."""
    if weights.min() == weights.max():
        return partial(project_off, basis)
    weights = weights.clip(0) + 1e-9 * weights.mean()
    products = weighted_products(basis, weights)
    return lambda rows: rows - np.linalg.solve(products, np.inner(basis, rows * weights)).T @ basis


def on_score_scale(fit: Regression, added: Floats) -> tuple[Floats, Floats]:
    """Terms that weighted least squares has left, and the residual to score them against."""
    if not isinstance(fit, Logistic):
        return added, fit.residual
    # On Pearson's scale a sample that the fit is sure of counts for nothing, as it should.
    spread = np.sqrt(np.maximum(fit.variance, 1e-12))
    return added * spread, fit.residual / spread


def restrict_basis(basis: Floats, rows: Bools) -> Floats:
    """An orthogonal basis of the same columns in some of the samples."""
    return basis if rows.all() else extend_basis(basis[:1, rows], basis[1:, rows])


class _Fit:
    _basis: Floats
    variance: Floats

    def leave(self, columns: Floats) -> Floats:
        return self._leaving(columns)

    @cached_property
    def _leaving(self) -> Callable[[Floats], Floats]:
        return leaving(self._basis, self.variance)


class Linear(_Fit):
    def __init__(self, trait: Trait, basis: Floats) -> None:
        self._basis = basis
        centred = trait.values - trait.values.mean()
        self.fitted = self.predictor = (np.inner(basis[1:], centred) / len(centred)) @ basis[1:]
        self.residual = centred - self.fitted
        self.variance = np.ones(len(self.residual))

    def effect(self, column: Floats, guess: float = 0.0) -> Effect:
        known = ~np.isnan(column)
        basis = restrict_basis(self._basis, known)
        column, residual = project_off(basis, np.array([column[known], self.residual[known]]))
        slope, freedom = column @ residual / (column @ column), len(column) - len(basis) - 1
        error = np.linalg.norm(residual - slope * column) / np.linalg.norm(column)
        return Effect(float(slope), float(error / np.sqrt(max(freedom, 1))))


class Logistic(_Fit):
    def __init__(self, trait: Trait, basis: Floats, start: Floats | None = None) -> None:
        self._basis, self._y = basis, trait.values
        self._usual = np.log(self._y.mean() / (1 - self._y.mean()))
        if start is None:
            start = np.append(self._usual, np.zeros(len(basis) - 1))
        self._fit = fit_logistic(basis, self._y, start=start)
        self.predictor = self._fit.log_odds
        self.fitted, self.residual = self._fit.probability, self._y - self._fit.probability
        self.variance = self._fit.variance

    @cached_property
    def firth(self) -> LogisticFit:
        """The fit under Firth's penalty, from which effects are measured."""
        near = self.predictor
        if self.variance.min() < _SURE:
            near = near.clip(self._usual - _USUAL_RANGE, self._usual + _USUAL_RANGE)
        start, tolerance = self._basis @ near / len(near), _CLOSE * len(self._basis) / 10
        return fit_logistic(self._basis, self._y, firth=True, start=start, tolerance=tolerance)

    def effect(self, column: Floats, guess: float = 0.0) -> Effect:
        """Firth's estimate."""
        null, known = self.firth, ~np.isnan(column)
        basis = restrict_basis(self._basis, known)
        columns = np.vstack([basis, leaving(basis, null.variance[known])(column[known])])
        start, offset = np.append(np.zeros(len(basis)), guess), null.log_odds[known]
        y, tolerance = self._y[known], _CLOSE * len(columns)
        fit = fit_logistic(columns, y, firth=True, start=start, offset=offset, tolerance=tolerance)
        return Effect(fit.coefficients[-1], math.sqrt(np.linalg.inv(fit.information)[-1, -1]))


class Cox(_Fit):
    def __init__(self, trait: Trait, basis: Floats, start: Floats | None = None) -> None:
        assert trait.event is not None
        self._trait, self._basis = trait, basis
        start = None if start is None else start[1:]
        self._model = CoxModel(
            trait.values, trait.event, basis[1:].T, "efron", trait.entry, trait.strata, start=start
        )
        self.residual = self._model.martingale_residuals()
        self.variance = trait.event - self.residual
        self.predictor = self._model.coefficients @ basis[1:]
        self.fitted = self.predictor + log_baseline(trait, self.variance, self._model.relative_risk)

    def squared_risk_shares(self) -> Floats:
        """Summed over the events: the part of `variance` that goes to fitting the baseline."""
        risk, risk_sets = self._model.relative_risk, self._model.risk_sets
        return risk**2 * risk_sets.exposures(risk_sets.totals(risk) ** -2.0)

    def timed_residual(self) -> Floats:
        """The martingale residual, weighted by the share of events so far less a half."""
        return self._model.martingale_residuals(self._model.risk_sets.event_share() - 0.5)

    def usual_time_weight(self) -> Floats:
        """The size and sign of `timed_residual`'s weight that each sample's entry foretells."""
        if self._trait.entry is None:
            return np.ones(len(self.residual))
        risk, risk_sets = self._model.relative_risk, self._model.risk_sets
        weight = risk_sets.event_share()[risk_sets.time_index] - 0.5
        sums = (risk * risk_sets.exposures(weight**k / risk_sets.totals(risk)) for k in (1, 2))
        mean, square = (mean_by_entry(self._trait.entry, v, self.variance.clip(0)) for v in sums)
        return np.copysign(np.sqrt(np.maximum(square, 1e-12)), mean)

    def effect(self, column: Floats, guess: float = 0.0) -> Effect:
        if (known := ~np.isnan(column)).all():
            if guess and (polished := self._model.polish(column, guess)):
                return Effect(*polished)
            refit = self._model.refit_with(column)
            return Effect(refit.estimate, refit.standard_error)
        trait = self._trait.take(known)
        if trait.event is None or not trait.event.any():
            return Effect(math.nan, math.nan)
        fit = regress(trait, restrict_basis(self._basis, known), self.predictor[known])
        return fit.effect(column[known], guess)
