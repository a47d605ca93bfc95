"""A tail correction for log-rank scores that rest on few events.

One early death in a group that expected 0.01 gives χ² = 98, though it happens once in a hundred
studies. The score's cumulant generating function, which knows that events come whole, gives the
deviance 7.2 instead.
"""

import math

import numpy as np
from scipy import optimize

from gwsieve.arrays import Floats
from gwsieve.stats.risk_sets import RiskSets

_PERIODS = 12
_MAX_EXPONENT = 30.0


class Exposure:
    """Each row's rate of events in a few periods that share the events equally.

    Without ties a row's count is Poisson. Where many fail at once, it is surviving that is rare,
    so the count is a difference of two Poissons with the binomial's variance and skewness.

    Parameters
    ----------
    risk : float array, shape (n_rows,)
    time_weights : float array, shape (n_weights, n_events)
    """

    def __init__(self, risk_sets: RiskSets, risk: Floats, time_weights: Floats) -> None:
        period = (risk_sets.event_share()[risk_sets.time_index] * _PERIODS).astype(int)
        hazard = 1 / risk_sets.totals(risk)
        tied_hazard = hazard * (risk_sets.event_counts - 1)[risk_sets.time_index]
        self._weights, self._rows, self._expected, chances = [], [], [], []
        for within in period == np.unique(period)[:, None]:
            at_risk = np.flatnonzero(risk_sets.exposures(within.astype(float)))
            self._rows.append(at_risk)
            self._weights.append(time_weights[:, within].mean(axis=1))
            self._expected.append((risk * risk_sets.exposures(hazard * within))[at_risk])
            chances.append(risk[at_risk] * tied_hazard[within].mean())
        chance = np.minimum(np.concatenate(chances), 0.999)
        variance = np.concatenate(self._expected) * (1 - chance)
        # The two Poissons' rates: their sum is the variance, and their difference the third moment.
        self._up, self._down = variance * (1 - chance), variance * chance
        self._starts = np.cumsum([0, *map(len, chances[:-1])])
        self._events = np.array([expected.sum() for expected in self._expected])

    def shrinkage(self, jumps: Floats, z: float) -> float:
        """The deviance of a score that lies `z` standard deviations up, over z²; at most 1.

        `jumps`, of shape (n_weights, n_rows), holds what an event in each row adds to the score
        under each time weight.
        """
        centred = []
        for weights, rows, expected in zip(self._weights, self._rows, self._expected, strict=True):
            jump = (weights @ jumps)[rows]
            centred.append(jump - jump @ expected / expected.sum())
        jump, up, down = np.concatenate(centred), self._up, self._down
        jump /= math.sqrt((up + down) @ jump**2)

        def overshoot(tilt: float) -> float:
            growth = np.expm1(tilt * jump)
            return math.log1p(jump @ (growth * (up + down / (1 + growth)))) - math.log1p(z)

        tilt = min(z, _MAX_EXPONENT / np.abs(jump).max())
        if overshoot(tilt) > 0:
            tilt = optimize.brentq(overshoot, 0, tilt, rtol=1e-5)
        jump *= tilt
        by_row = up * (np.expm1(jump) - jump) + down * (np.expm1(-jump) + jump)
        # Each period's number of events is given, which makes its counts multinomial.
        cumulant = self._events @ np.log1p(np.add.reduceat(by_row, self._starts) / self._events)
        return min(1.0, 2 * (tilt * z - cumulant) / z**2)
