"""A tail correction for log-rank scores that rest on few events.

One early death in a group that expected 0.01 gives χ² = 98, though it happens once in a hundred
studies. The score's cumulant generating function, which knows that events come whole, gives the
deviance 7.2 instead.
"""

import math

import numpy as np
from scipy import optimize

from gwsieve.arrays import Floats
from gwsieve.regression.cox import RiskSets

_PERIODS = 12
_MAX_EXPONENT = 300.0


class Exposure:
    """Each row's expected events in a few periods that share the events equally.

    Parameters
    ----------
    risk : float array, shape (n_rows,)
    time_weights : float array, shape (n_weights, n_events)
        Both in the order of `risk_sets`.
    """

    def __init__(self, risk_sets: RiskSets, risk: Floats, time_weights: Floats) -> None:
        deaths = risk_sets.event_counts
        progress = (np.cumsum(deaths) - deaths / 2) / deaths.sum()
        period = (progress * _PERIODS).astype(int)[risk_sets.time_index]
        hazard = 1 / risk_sets.totals(risk)
        tied_hazard = hazard * deaths[risk_sets.time_index]
        self._weights, self._expected, chances = [], [], []
        for within in period == np.unique(period)[:, None]:
            at_risk = risk_sets.at_risk[risk_sets.time_index[within]].max()
            self._weights.append(time_weights[:, within].mean(axis=1))
            self._expected.append((risk * risk_sets.exposures(hazard * within))[:at_risk])
            chances.append(risk[:at_risk] * tied_hazard[within].mean())
        # A row's events in a period are binomial: nearly Poisson, unless many times are tied.
        self._chance = np.clip(np.concatenate(chances), 1e-12, 1 - 1e-6)
        self._trials = np.concatenate(self._expected) / self._chance

    def shrinkage(self, jumps: Floats, z: float) -> float:
        """The deviance of a score that lies `z` standard deviations up, over z²; at most 1.

        `jumps`, of shape (n_weights, n_rows), holds what an event in each row adds to the score
        under each time weight.
        """
        centred = []
        for weights, expected in zip(self._weights, self._expected, strict=True):
            jump = weights @ jumps[:, : len(expected)]
            centred.append(jump - jump @ expected / expected.sum())
        jump, chance = np.concatenate(centred), self._chance
        jump /= math.sqrt(self._trials * chance * (1 - chance) @ jump**2)
        scale = self._trials * jump * chance * (1 - chance)

        def excess_mean(tilt: float) -> float:
            growth = np.expm1(tilt * jump)
            return float(scale @ (growth / (1 + chance * growth))) - z

        tilt = min(z, _MAX_EXPONENT / np.abs(jump).max())
        if excess_mean(tilt) > 0:
            tilt = optimize.brentq(excess_mean, 0, tilt, rtol=1e-5)
        cumulant = self._trials @ np.log1p(chance * np.expm1(tilt * jump))
        return min(1.0, 2 * (tilt * z - cumulant) / z**2)
