"""Logistic regression, by maximum likelihood or with Firth's penalty."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gwsieve.arrays import Floats
from gwsieve.stats.newton import Stepper, best_step, sample_slices, weighted_products

_MAX_STEPS = 200
_LONGEST_STEP = 5.0  # In log odds.


@dataclass(frozen=True)
class LogisticFit:
    """Coefficients, and each sample's log odds. All else is computed when it is first needed."""

    columns: Floats
    coefficients: Floats
    log_odds: Floats

    @cached_property
    def _odds_of_rarer(self) -> Floats:
        return np.exp(-np.abs(self.log_odds))

    @cached_property
    def probability(self) -> Floats:
        return np.where(self.log_odds > 0, 1, self._odds_of_rarer) / (1 + self._odds_of_rarer)

    @cached_property
    def variance(self) -> Floats:
        return self._odds_of_rarer / (1 + self._odds_of_rarer) ** 2

    @cached_property
    def information(self) -> Floats:
        information = weighted_products(self.columns, self.variance)
        return information + 1e-13 * (1 + information.trace()) * np.eye(len(information))

    @cached_property
    def leverage(self) -> Floats:
        whiten = np.linalg.inv(np.linalg.cholesky(self.information))
        pieces = (whiten @ self.columns[:, some] for some in sample_slices(len(self.log_odds)))
        return np.concatenate([np.einsum("ji,ji->i", a, a) for a in pieces]) * self.variance

    def objective(self, y: Floats, firth: bool) -> float:
        fit = y @ self.log_odds - self.log_odds.clip(0).sum() - np.log1p(self._odds_of_rarer).sum()
        return fit + np.linalg.slogdet(self.information)[1] / 2 if firth else fit


def fit_logistic(
    columns: Floats,
    y: Floats,
    *,
    firth: bool = False,
    start: Floats | None = None,
    offset: Floats | float = 0.0,
    tolerance: float = 1e-10,
) -> LogisticFit:
    """Fit by Newton steps. `columns` (n_columns, n_samples) include the intercept.

    Without Firth's penalty, a separated group's probabilities end up next to 0 or 1.
    `tolerance` is on twice the log likelihood that a Newton step could still gain.
    """

    coefficients = np.zeros(len(columns)) if start is None else start
    fit = LogisticFit(columns, coefficients, offset + coefficients @ columns)
    stepper = Stepper(tolerance)

    def inverse() -> Floats:
        if firth and fit.leverage.max() > 0.05:  # The penalty's own curvature then matters.
            return np.linalg.inv(weighted_products(columns, fit.variance * (1 + fit.leverage)))
        return np.linalg.inv(fit.information)

    for _ in range(_MAX_STEPS):
        residual = y - fit.probability
        if firth:
            residual += fit.leverage * (0.5 - fit.probability)
        step, slope = stepper.step(columns @ residual, inverse)
        if slope < tolerance or not (better := _along(fit, step, slope, y, firth)):
            break
        fit = better
    return fit


def _along(
    fit: LogisticFit, step: Floats, slope: float, y: Floats, firth: bool
) -> LogisticFit | None:
    change, before = step @ fit.columns, fit.objective(y, firth)
    length = min(1, _LONGEST_STEP / np.abs(change).max())

    def attempt(share: float) -> tuple[float, LogisticFit]:
        moved = fit.coefficients + share * length * step, fit.log_odds + share * length * change
        trial = LogisticFit(fit.columns, *moved)
        return trial.objective(y, firth) - before, trial

    return best_step(attempt, np.inf if firth else slope)
