"""Cox's proportional hazards model, with Efron's or Breslow's treatment of tied times."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from gwsieve.arrays import Bools, Floats

Ties = Literal["efron", "breslow"]

_MAX_STEPS = 100
_MAX_HALVINGS = 50
_CONVERGED_GAIN = 1e-10  # Twice the log likelihood that one more Newton step would gain.
_CONVERGED_STEP = 3e-6
_MAX_RISK = 1e100
_DIVERGED = 10.0  # A log hazard ratio that only a monotone likelihood reaches.


class RiskSets:
    """Sums over the rows at risk at each event, in linear time.

    Attributes
    ----------
    order : int array
        The rows from the last to leave to the first. The methods work in this order.
    event_times, event_counts, at_risk : arrays
        The distinct event times, ascending, with the events and the rows at risk at each.
    events, time_index : int arrays
        For each event, its place in `order` and in `event_times`.
    """

    def __init__(self, time: Floats, event: Bools, ties: Ties = "breslow") -> None:
        self.order = np.lexsort((event, -time))
        self.events = np.flatnonzero(event[self.order])
        self.event_times, self.time_index, self.event_counts = np.unique(
            time[self.order[self.events]], return_inverse=True, return_counts=True
        )
        self.at_risk = np.searchsorted(-time[self.order], -self.event_times, side="right")
        # Each risk set is a prefix that ends in its tied events, which Efron discounts in turn.
        tied = self.event_counts[self.time_index]
        self._with_tied = self.at_risk[self.time_index]
        self._without_tied = self._with_tied - tied
        self._discount = (self._with_tied - 1 - self.events) / tied * (ties == "efron")

    def totals(self, values: Floats) -> Floats:
        """For each event, the sum of `values` over the rows at risk."""
        running = np.zeros(len(values) + 1)
        np.cumsum(values, out=running[1:])
        whole = running[self._with_tied]
        return whole + self._discount * (running[self._without_tied] - whole)

    def exposures(self, values: Floats) -> Floats:
        """For each row, the sum of `values` over the events at which it is at risk."""
        discounted = values * self._discount
        ends = np.zeros(len(self.order) + 1)
        np.add.at(ends, self._with_tied, values - discounted)
        np.add.at(ends, self._without_tied, discounted)
        return np.cumsum(ends[:0:-1])[::-1]

    def kaplan_meier(self) -> Floats:
        """The share that survives: 1 at the start, then after each distinct event time."""
        return np.cumprod(np.append(1.0, 1 - self.event_counts / self.at_risk))

    def in_input_order(self, values: Floats) -> Floats:
        restored = np.empty_like(values)
        restored[self.order] = values
        return restored


class _Fit(NamedTuple):
    """The model at one value of the linear predictor, in the order of its risk sets."""

    predictor: Floats
    risk: Floats
    totals: Floats
    log_likelihood: float


class CoxModel:
    """A fit by Newton's method. It never changes afterwards, so threads may share it.

    A coefficient with no finite estimate, as for a level without events, grows until the fitted
    values stop changing. That counts as converged.

    Parameters
    ----------
    x : float array, shape (n_samples, n_columns)
        Without an intercept; it may have no columns. There must be at least one event.
    """

    def __init__(self, time: Floats, event: Bools, x: Floats, ties: Ties = "efron") -> None:
        self.risk_sets = RiskSets(time, event, ties)
        self._columns = np.take(x.T, self.risk_sets.order, axis=1).astype(float, copy=False)
        self._columns -= self._columns.mean(axis=1, keepdims=True)
        scale = np.sqrt(np.einsum("ji,ji->j", self._columns, self._columns) / len(time))
        scale[scale == 0] = 1.0
        self._columns /= scale[:, None]

        self._fit = self._evaluate(np.zeros(len(time)))
        coefficients = np.zeros(len(scale))
        for _ in range(_MAX_STEPS):
            self._residuals = self._martingale(self._fit)
            self._score = self._columns @ self._residuals
            self._covariance = _invert(self._information())
            step = self._covariance @ self._score
            self.converged = bool(step @ self._score < _CONVERGED_GAIN)
            if self.converged:
                break
            self._fit, length = self._climb(self._fit, step @ self._columns)
            if length == 0:
                break
            coefficients += length * step
        self.coefficients: Floats = coefficients / scale
        self.standard_errors: Floats = np.sqrt(self._covariance.diagonal()) / scale

    @property
    def event_counts(self) -> Floats:
        """The number of events at each distinct event time, ascending."""
        return self.risk_sets.event_counts.astype(float)

    @property
    def relative_risk(self) -> Floats:
        """Each sample's hazard, up to a common factor."""
        return self.risk_sets.in_input_order(self._fit.risk)

    def martingale_residuals(self, weight: Floats | None = None) -> Floats:
        """Observed minus expected events, each weighted by `weight` at its distinct event time."""
        by_event = 1.0 if weight is None else weight[self.risk_sets.time_index]
        return self.risk_sets.in_input_order(self._martingale(self._fit, by_event))

    def refit_with(self, column: Floats) -> float:
        """The log hazard ratio of one more column, with the other coefficients refitted.

        Where the likelihood has no maximum, as when no carrier has an event, a log-F(1, 1) prior
        (Greenland and Mansournia 2015) adds half an event, much as Firth's penalty does.
        NaN if the model's columns already contain this one.
        """
        column = column[self.risk_sets.order].astype(float, copy=False)
        column -= column.mean()
        estimate = self._refit(column, prior=0.0)
        return self._refit(column, prior=1.0) if abs(estimate) > _DIVERGED else estimate

    def _refit(self, column: Floats, prior: float) -> float:
        """BFGS from this fit's information, bordered with the column: no step needs a Hessian."""
        curved = self._curvature(column, self._expected())
        border = self._columns @ curved
        direction = np.append(-self._covariance @ border, 1.0)
        unexplained = column @ curved + direction[:-1] @ border
        if not unexplained > 1e-10 * (column @ curved):
            return math.nan
        inverse = np.outer(direction, direction / unexplained)
        inverse[:-1, :-1] += self._covariance

        fit, estimate = self._fit, 0.0
        score = np.append(self._score, column @ self._residuals)
        for _ in range(_MAX_STEPS):
            step = inverse @ score
            diverged = abs(estimate) > _DIVERGED and not prior
            if diverged or max(abs(step[-1]), step @ score) < _CONVERGED_STEP:
                return estimate + step[-1]
            step /= max(1.0, abs(step[-1]) / 2)  # Newton overshoots badly for a rare group.

            def prior_gain(length: float, old: float = estimate, move: float = step[-1]) -> float:
                return prior * math.log(math.cosh(old / 2) / math.cosh((old + length * move) / 2))

            fit, length = self._climb(
                fit, step[:-1] @ self._columns + step[-1] * column, prior_gain
            )
            step *= length
            estimate += step[-1]
            residuals = self._martingale(fit)
            slope = column @ residuals - prior * math.tanh(estimate / 2) / 2
            previous, score = score, np.append(self._columns @ residuals, slope)
            if not (bend := step @ (previous - score)) > 0:
                break
            shear = np.eye(len(step)) - np.outer(step, previous - score) / bend
            inverse = shear @ inverse @ shear.T + np.outer(step, step) / bend
        return estimate

    def _evaluate(self, predictor: Floats) -> _Fit:
        with np.errstate(all="ignore"):  # A step too long gives NaN or infinity, and is halved.
            risk = np.exp(predictor)
            totals = self.risk_sets.totals(risk)
            value = predictor[self.risk_sets.events].sum() - np.log(totals).sum()
        representable = totals.min() > 1 / _MAX_RISK and risk.max() < _MAX_RISK
        return _Fit(predictor, risk, totals, value if representable else math.nan)

    def _climb(
        self, fit: _Fit, move: Floats, bonus: Callable[[float], float] = lambda length: 0.0
    ) -> tuple[_Fit, float]:
        """Take as much of a move of the predictor as does not lower the likelihood."""
        floor = fit.log_likelihood - 1e-12 * (1 + abs(fit.log_likelihood))
        for halvings in range(_MAX_HALVINGS):
            trial = self._evaluate(fit.predictor + move)
            if trial.log_likelihood + bonus(0.5**halvings) >= floor:
                return trial, 0.5**halvings
            move = move / 2
        return fit, 0.0

    def _martingale(self, fit: _Fit, weight: Floats | float = 1.0) -> Floats:
        residuals = fit.risk * self.risk_sets.exposures(-weight / fit.totals)
        residuals[self.risk_sets.events] += weight
        return residuals

    def _expected(self) -> Floats:
        expected = -self._residuals
        expected[self.risk_sets.events] += 1
        return expected

    def _curvature(self, column: Floats, expected: Floats) -> Floats:
        """The information about the linear predictor, an n by n matrix, times a column."""
        risk, totals = self._fit.risk, self._fit.totals
        means = self.risk_sets.totals(risk * column) / totals
        return expected * column - risk * self.risk_sets.exposures(means / totals)

    def _information(self) -> Floats:
        expected = self._expected()
        information = np.empty((len(self._columns),) * 2)
        for start in range(0, len(information), 32):
            curved = [self._curvature(c, expected) for c in self._columns[start : start + 32]]
            information[start : start + 32] = np.array(curved) @ self._columns.T
        return information


def _invert(information: Floats) -> Floats:
    """The inverse, kept finite along directions in which the likelihood is flat."""
    values, vectors = np.linalg.eigh(information)
    return vectors / np.maximum(values, 1e-12 * values.max(initial=1.0)) @ vectors.T
