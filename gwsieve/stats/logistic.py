"""Logistic regression, by maximum likelihood or with Firth's penalty."""

from dataclasses import dataclass

import numpy as np

from gwsieve.arrays import Floats

_MAX_STEPS = 200
_TOLERANCE = 1e-10  # On twice the log likelihood that a Newton step could still gain.


@dataclass(frozen=True)
class LogisticFit:
    """Coefficients, and each sample's log odds and fitted probability."""

    coefficients: Floats
    log_odds: Floats
    probability: Floats

    @property
    def variance(self) -> Floats:
        return self.probability * (1 - self.probability)


def fit_logistic(
    columns: Floats,
    y: Floats,
    *,
    firth: bool = False,
    start: Floats | None = None,
    offset: Floats | float = 0.0,
) -> LogisticFit:
    """Fit by Newton steps with halving. `columns` (n_columns, n_samples) include the intercept.

    Without Firth's penalty, a separated group's probabilities end up next to 0 or 1.
    """

    def evaluate(coefficients: Floats) -> tuple[LogisticFit, Floats, float]:
        log_odds = offset + coefficients @ columns
        small = np.exp(-np.abs(log_odds))
        fit = LogisticFit(coefficients, log_odds, np.where(log_odds > 0, 1, small) / (1 + small))
        weighted = columns * (np.sqrt(small) / (1 + small))
        information = weighted @ weighted.T
        information += 1e-13 * (1 + information.trace()) * np.eye(len(columns))
        objective = y @ log_odds - np.maximum(log_odds, 0).sum() - np.log1p(small).sum()
        if firth:
            objective += np.linalg.slogdet(information)[1] / 2
        return fit, information, objective

    fit, information, objective = evaluate(np.zeros(len(columns)) if start is None else start)
    for _ in range(_MAX_STEPS):
        residual = y - fit.probability
        if firth:
            whitened = np.linalg.inv(np.linalg.cholesky(information)) @ columns
            leverage = np.einsum("ji,ji->i", whitened, whitened) * fit.variance
            residual += leverage * (0.5 - fit.probability)
            if leverage.max() > 0.05:  # The penalty's own curvature then matters.
                information = (columns * (fit.variance * (1 + leverage))) @ columns.T
        gradient = columns @ residual
        step = np.linalg.solve(information, gradient)
        if step @ gradient < _TOLERANCE:
            break
        step *= min(1, 5 / np.abs(step @ columns).max())
        for halvings in range(20):
            trial = evaluate(fit.coefficients + step / 2**halvings)
            if trial[2] >= objective:
                break
        else:
            break
        fit, information, objective = trial
    return fit
