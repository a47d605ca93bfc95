"""Logistic regression, by maximum likelihood or with Firth's penalty."""

from dataclasses import dataclass

import numpy as np

from gwsieve.arrays import Floats
from gwsieve.keeping import lazy

_MAX_STEPS = 200


@dataclass(frozen=True)
class LogisticFit:
    """Coefficients and their information, and each sample's log odds and fitted probability."""

    columns: Floats
    coefficients: Floats
    information: Floats
    log_odds: Floats
    probability: Floats

    @property
    def variance(self) -> Floats:
        return self.probability * (1 - self.probability)

    @lazy
    def leverage(self) -> Floats:
        whitened = np.linalg.inv(np.linalg.cholesky(self.information)) @ self.columns
        return np.einsum("ji,ji->i", whitened, whitened) * self.variance


def fit_logistic(
    columns: Floats,
    y: Floats,
    *,
    firth: bool = False,
    start: Floats | None = None,
    offset: Floats | float = 0.0,
    tolerance: float = 1e-10,
) -> LogisticFit:
    """Fit by Newton steps with halving. `columns` (n_columns, n_samples) include the intercept.

    Without Firth's penalty, a separated group's probabilities end up next to 0 or 1.
    `tolerance` is on twice the log likelihood that a Newton step could still gain.
    """

    def evaluate(coefficients: Floats) -> tuple[LogisticFit, float]:
        log_odds = offset + coefficients @ columns
        small = np.exp(-np.abs(log_odds))
        probability = np.where(log_odds > 0, 1, small) / (1 + small)
        weighted = columns * (np.sqrt(small) / (1 + small))
        information = weighted @ weighted.T
        information += 1e-13 * (1 + information.trace()) * np.eye(len(columns))
        objective = y @ log_odds - np.maximum(log_odds, 0).sum() - np.log1p(small).sum()
        if firth:
            objective += np.linalg.slogdet(information)[1] / 2
        return LogisticFit(columns, coefficients, information, log_odds, probability), objective

    fit, objective = evaluate(np.zeros(len(columns)) if start is None else start)
    for _ in range(_MAX_STEPS):
        residual, information = y - fit.probability, fit.information
        if firth:
            residual += fit.leverage * (0.5 - fit.probability)
            if fit.leverage.max() > 0.05:  # The penalty's own curvature then matters.
                information = (columns * (fit.variance * (1 + fit.leverage))) @ columns.T
        gradient = columns @ residual
        step = np.linalg.solve(information, gradient)
        if step @ gradient < tolerance:
            break
        step *= min(1, 5 / np.abs(step @ columns).max())
        for halvings in range(20):
            trial = evaluate(fit.coefficients + step / 2**halvings)
            if trial[1] >= objective:
                break
        else:
            break
        fit, objective = trial
    return fit
