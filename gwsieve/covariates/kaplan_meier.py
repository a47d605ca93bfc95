"""The Kaplan-Meier estimate of survival."""

import numpy as np

from gwsieve.arrays import Bools, Floats
from gwsieve.regression.cox import RiskSets


def kaplan_meier(time: Floats, event: Bools) -> tuple[Floats, Floats]:
    """The distinct event times, and the share that survives each."""
    risk_sets = RiskSets(time, event)
    return risk_sets.event_times, np.cumprod(1 - risk_sets.event_counts / risk_sets.at_risk)
