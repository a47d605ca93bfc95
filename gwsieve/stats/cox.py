"""Cox's proportional hazards model, with ties, delayed entry, strata and an offset."""

import math
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from gwsieve.arrays import Bools, Floats, Ints
from gwsieve.stats.newton import Stepper, best_step, weighted_products
from gwsieve.stats.risk_sets import RiskSets, Ties

_MAX_STEPS = 100
_CONVERGED = 1e-10  # Twice the log likelihood that one more Newton step would gain.
_REFITTED = 1e-4  # The same for the other coefficients in a refit: 0.01 standard errors.
_MAX_RISK = 1e100
_DIVERGED = 10.0  # A log hazard ratio that only a likelihood with no maximum reaches.
_SHORT_STEP, _LONGEST_STEP = 0.1, 2.0  # Of an added column's coefficient.
_BARELY = 0.04  # The square of what the other coefficients could gain, per event.
_STEEPEST_RISE = 5.0  # Of a sample's log hazard in one step, over most samples'.
_CHI_SQUARE_95 = 3.841458820694124


class _Point:
    """The partial likelihood and its derivatives at one value of the linear predictor."""

    def __init__(self, risk_sets: RiskSets, predictor: Floats) -> None:
        self.risk_sets, self.predictor = risk_sets, predictor
        with np.errstate(all="ignore"):  # A step too long gives NaN or infinity, and is halved.
            self.risk = np.exp(predictor)
            self.totals = risk_sets.totals(self.risk)
            value = float(predictor[risk_sets.events].sum() - np.log(self.totals).sum())
        representable = self.totals.min() > 1 / _MAX_RISK and self.risk.max() < _MAX_RISK
        self.log_likelihood = value if representable else -math.inf

    def moved(self, change: Floats) -> _Point:
        return _Point(self.risk_sets, self.predictor + change)

    @cached_property
    def expected(self) -> Floats:
        return np.maximum(self.risk * self.risk_sets.exposures(1 / self.totals), 0)

    @cached_property
    def residuals(self) -> Floats:
        residuals = -self.expected
        residuals[self.risk_sets.events] += 1
        return residuals

    def means(self, column: Floats) -> Floats:
        """For each event, the column's mean over the rows at risk, weighted by their risk."""
        return self.risk_sets.totals(self.risk * column) / self.totals

    def curvature(self, column: Floats, weight: Floats | None = None) -> Floats:
        hazard = (1 if weight is None else weight[self.risk_sets.time_index]) / self.totals
        expected = self.expected if weight is None else self.risk * self.risk_sets.exposures(hazard)
        return expected * column - self.risk * self.risk_sets.exposures(self.means(column) * hazard)

    def information(self, columns: Floats) -> Floats:
        means = np.array([self.means(column) for column in columns])
        means = means.reshape(len(columns), len(self.totals))
        return weighted_products(columns, self.expected) - means @ means.T


class _Maximum(NamedTuple):
    point: _Point
    coefficients: Floats
    covariance: Floats
    converged: bool


class Refit:
    """One more column in a Cox model, with the other coefficients refitted.

    Attributes
    ----------
    estimate, standard_error : float
        Its log hazard ratio. Like all else, NaN if the model already contains the column.
    likelihood_ratio : float
        Twice the log likelihood that the column gains: chi-square with one degree of freedom.
    penalised : bool
        The likelihood has no maximum, as when no carrier has an event. A log-F(1, 1) prior
        (Greenland and Mansournia 2015) then adds half an event, much as Firth's penalty does, to
        all but `likelihood_ratio`.
    """

    def __init__(self, model: CoxModel, column: Floats) -> None:
        null = model._point
        column = column - column.mean()
        curved = null.curvature(column)
        border = model._columns @ curved
        explained = model._covariance @ border
        self.estimate = self.standard_error = self.likelihood_ratio = math.nan
        self.penalised = False
        if not column @ curved - border @ explained > 1e-10 * (column**2 @ null.expected):
            return
        adjusted = column - explained @ model._columns
        self._fit(model, adjusted)
        self.likelihood_ratio = max(2 * (self._point.log_likelihood - null.log_likelihood), 0.0)
        if abs(self.estimate) > _DIVERGED:
            self.penalised = True
            self._fit(model, adjusted)

    def deviance(self, coefficient: float) -> float:
        """Twice the fall of the profile log likelihood from the estimate to `coefficient`.

        The other coefficients follow the profile's tangent, so the cost is that of one column.
        """
        if math.isnan(self.estimate):
            return math.nan
        moved = self._point.moved((coefficient - self.estimate) * self._tangent)
        prior = _log_prior(self.estimate) - _log_prior(coefficient) if self.penalised else 0.0
        return 2 * (self._point.log_likelihood - moved.log_likelihood + prior)

    def interval(self) -> tuple[float, float]:
        """The coefficients that the profile likelihood does not reject at 5%."""
        from scipy.optimize import brentq

        def end(reach: float) -> float:
            def excess(share: float) -> float:
                return min(self.deviance(self.estimate + share * reach), 1e6) - _CHI_SQUARE_95

            while excess(1) < 0:
                reach *= 2
            return self.estimate + reach * brentq(excess, 0, 1, xtol=1e-5)

        return end(-2 * self.standard_error), end(2 * self.standard_error)

    def _fit(self, model: CoxModel, adjusted: Floats) -> None:
        """Maximise over a few directions, so that no step needs the Hessian of a wide model.

        The adjusted column alone is usually enough. Where the other coefficients could still
        raise the likelihood, or explain more of the column, those directions join it.
        """
        directions, point, estimate = adjusted[None], model._point, 0.0
        for _ in range(_MAX_STEPS):
            fit = _maximise(point, directions, added=estimate, penalised=self.penalised)
            point, variance = fit.point, fit.covariance[0, 0]
            estimate += fit.coefficients[0]
            tangent = fit.covariance[0] / variance @ directions
            wanted = [point.residuals]
            if abs(estimate) < _DIVERGED or self.penalised:
                wanted.append(point.curvature(tangent) * math.sqrt(variance))
            scores = np.array(wanted) @ model._columns.T
            steps = scores @ model._covariance
            gains = np.sum(steps * scores, axis=1)
            useful = gains > _REFITTED
            if not useful.any() or len(directions) > 2 * len(model._columns):
                break
            new = (steps[useful] / np.sqrt(gains[useful, None])) @ model._columns
            directions = np.vstack([directions, new])
        self.estimate, self.standard_error = float(estimate), math.sqrt(variance)
        self._point, self._tangent = point, tangent


class CoxModel:
    """A fit by Newton's method. It never changes afterwards, so threads may share it.

    A coefficient with no finite estimate, as for a level without events, grows until the fitted
    values stop changing. That counts as converged. A column that the strata explain is harmless.

    Parameters
    ----------
    x : float array, shape (n_samples, n_columns)
        Without an intercept; it may have no columns. There must be at least one event.
    entry, strata : arrays, optional
        The time after which each row is at risk, and a code for its baseline hazard.
    offset : float array, optional
        A known part of the log hazard.
    start : float array, optional
        A guess at the coefficients.
    """

    def __init__(
        self,
        time: Floats,
        event: Bools,
        x: Floats,
        ties: Ties = "efron",
        entry: Floats | None = None,
        strata: Ints | None = None,
        offset: Floats | None = None,
        start: Floats | None = None,
    ) -> None:
        self.risk_sets = RiskSets(time, event, ties, entry, strata)
        self._columns = np.array(x.T, dtype=float, order="C")
        self._columns -= self._columns.mean(axis=1, keepdims=True)
        scale = np.sqrt(np.einsum("ji,ji->j", self._columns, self._columns) / len(time))
        scale[scale == 0] = 1.0
        self._columns /= scale[:, None]

        guess = np.zeros(len(scale)) if start is None else start * scale
        predictor = guess @ self._columns + (0 if offset is None else offset - offset.mean())
        fit = _maximise(_Point(self.risk_sets, predictor), self._columns)
        self._point, self._covariance, self.converged = fit.point, fit.covariance, fit.converged
        self.log_likelihood: float = fit.point.log_likelihood
        self.coefficients: Floats = (guess + fit.coefficients) / scale
        self.covariance: Floats = fit.covariance / np.outer(scale, scale)
        self.standard_errors: Floats = np.sqrt(self.covariance.diagonal())

    @property
    def event_counts(self) -> Floats:
        """The number of events at each of `risk_sets.event_times`."""
        return self.risk_sets.event_counts.astype(float)

    @property
    def relative_risk(self) -> Floats:
        """Each sample's hazard, up to a factor that its stratum shares."""
        return self._point.risk

    def martingale_residuals(self, weight: Floats | None = None) -> Floats:
        """Observed minus expected events, under a `weight` for each of `risk_sets.event_times`."""
        if weight is None:
            return self._point.residuals.copy()
        by_event = weight[self.risk_sets.time_index]
        residuals = self._point.risk * self.risk_sets.exposures(-by_event / self._point.totals)
        residuals[self.risk_sets.events] += by_event
        return residuals

    def curvature(self, column: Floats, weight: Floats | None = None) -> Floats:
        """The information about the linear predictor, an n by n matrix, times a column.

        Each event's part in it may have a `weight`, as in `martingale_residuals`.
        """
        return self._point.curvature(column, weight)

    def refit_with(self, column: Floats) -> Refit:
        """The fit with one more column, in a few passes over the model's own."""
        return Refit(self, column)

    def polish(self, column: Floats, guess: float) -> tuple[float, float] | None:
        """That column's coefficient and error by one Newton step, if `guess` was close enough."""
        column = column - column.mean()
        column -= (self._explaining @ column) @ self._columns
        point = self._point.moved(guess * column)
        if point.log_likelihood == -math.inf:
            return None
        curved = point.curvature(column)
        scores, border = np.array([point.residuals, curved]) @ self._columns.T
        steps, explained = np.array([scores, border]) @ self._covariance
        if not (information := column @ curved - border @ explained) > 0:
            return None
        step, error = (column @ point.residuals - border @ steps) / information, information**-0.5
        # The others' curvature is still the null fit's, which serves while they barely move.
        others_stay = (scores @ steps) ** 2 < _BARELY * len(point.totals)
        is_close = abs(step) < min(error, _SHORT_STEP) and abs(border @ steps) * error < _SHORT_STEP
        if not (is_close and others_stay):
            return None
        # The likelihood's third derivative, as if each row were a Poisson count.
        tangent = column - explained @ self._columns
        change = step * tangent + steps @ self._columns
        step -= (point.expected * tangent) @ change**2 / (2 * information)
        return guess + float(step), float(error)

    @cached_property
    def _explaining(self) -> Floats:
        """Times a column, its coefficients on the model's own."""
        curved = np.array([self.curvature(column) for column in self._columns])
        return self._covariance @ curved.reshape(self._columns.shape)


def _maximise(
    point: _Point, columns: Floats, added: float | None = None, penalised: bool = False
) -> _Maximum:
    """Newton's method from `point`.

    In a refit the first column is the added one, and `added` is its coefficient at `point`.
    """
    coefficients, stepper = np.zeros(len(columns)), Stepper(_CONVERGED)

    def inverse() -> Floats:
        information = point.information(columns)
        if penalised:
            information[0, 0] += (1 - math.tanh(first / 2) ** 2) / 4
        return _invert(information, len(point.totals) if added is None else 1.0)

    for _ in range(_MAX_STEPS):
        score, first = columns @ point.residuals, 0.0 if added is None else added + coefficients[0]
        if penalised:
            score[0] -= math.tanh(first / 2) / 2
        step, slope = stepper.step(score, inverse)
        if slope < _CONVERGED:
            return _Maximum(point, coefficients, stepper.inverse, True)
        change = np.dot(step, columns)
        # Newton overshoots badly for a rare group, to where the likelihood is too flat to return.
        rise = change.max() - np.median(change[:: len(change) // 100 + 1])
        excess = rise / _STEEPEST_RISE if added is None else abs(step[0]) / _LONGEST_STEP
        if excess > 1 or added is not None:
            step, change, slope = step / max(excess, 1), change / max(excess, 1), math.inf
        attempt = partial(_attempt, point, step, change, first if penalised else None)
        if (better := best_step(attempt, slope)) is None:
            break
        point, coefficients = better[0], coefficients + better[1]
    return _Maximum(point, coefficients, stepper.inverse, False)


def _attempt(
    point: _Point, step: Floats, change: Floats, penalised: float | None, share: float
) -> tuple[float, tuple[_Point, Floats]]:
    """`penalised` is the first coefficient, if that has the prior."""
    trial = point.moved(share * change)
    gain = trial.log_likelihood - point.log_likelihood + 1e-12 * (1 + abs(point.log_likelihood))
    if penalised is not None:
        gain += _log_prior(penalised + share * step[0]) - _log_prior(penalised)
    return gain, (trial, share * step)


def _log_prior(coefficient: float) -> float:
    """The log density of log-F(1, 1), up to a constant."""
    return -float(np.logaddexp(coefficient / 2, -coefficient / 2))


def _invert(information: Floats, typical: float) -> Floats:
    """The inverse, kept finite along directions in which the likelihood is flat."""
    values, vectors = np.linalg.eigh(information)
    return vectors / np.maximum(values, 1e-12 * values.max(initial=typical)) @ vectors.T
