"""Kaplan-Meier curves with their bands and medians, as R's `survfit` gives them."""

import logging
from dataclasses import dataclass

import numpy as np

from gwsieve.arrays import Floats, Ints
from gwsieve.stats.risk_sets import RiskSets
from gwsieve.table_tests.statistics.groups import split_into_groups
from gwsieve.table_tests.statistics.result import Z_95
from gwsieve.variables import Trait, Variable

logger = logging.getLogger(__name__)

_ROUNDING = 1e-8
_FEW_AT_RISK = 5


@dataclass(frozen=True)
class Group:
    """The rows with one value, or in one quartile, of a tested column.

    Attributes
    ----------
    median, ci_lower, ci_upper : float or None
        The median survival time and its 95% interval. None if follow-up does not reach it.
    """

    column: str
    group: str
    n: int
    n_events: int
    median: float | None
    ci_lower: float | None
    ci_upper: float | None


class KaplanMeier:
    """The share that survives, with delayed entry if there is any. Strata are pooled.

    Attributes
    ----------
    times : float array
        The distinct event times.
    surviving, lower, upper : float arrays
        1, then the share after each time. The 95% band is Greenwood's, on the log scale, and NaN
        where none survive.
    starts_on_few : bool
        With delayed entry, an event among the first few to enter lowers all of the curve.
    """

    def __init__(self, trait: Trait) -> None:
        assert trait.event is not None
        self._trait = trait
        risk_sets = RiskSets(trait.values, trait.event, entry=trait.entry)
        self.times, self.surviving = risk_sets.event_times, risk_sets.kaplan_meier()
        events, at_risk = risk_sets.event_counts, risk_sets.at_risk
        later = np.maximum.accumulate(at_risk[::-1])[::-1]
        self.starts_on_few = bool(np.any((at_risk < _FEW_AT_RISK) & (later > 2 * _FEW_AT_RISK)))
        left = np.where(at_risk > events, at_risk - events, np.nan)
        factor = np.exp(Z_95 * np.sqrt(np.cumsum(np.append(0, events / at_risk / left))))
        self.lower, self.upper = self.surviving / factor, np.minimum(self.surviving * factor, 1)

    def at_risk(self, times: Floats) -> Ints:
        """How many have entered before each time, and not left before it."""
        exits, entry = np.sort(self._trait.values), self._trait.entry
        entered = len(exits) if entry is None else np.searchsorted(np.sort(entry), times)
        return entered - np.searchsorted(exits, times)

    def median(self, curve: Floats) -> float | None:
        """When a curve falls to a half. If it rests there, the middle of that stretch."""
        reached = self.times[curve[1:] <= 0.5 + _ROUNDING]
        passed = self.times[curve[1:] < 0.5 - _ROUNDING]
        if not len(reached):
            return None
        return float(reached[0] + (passed[0] if len(passed) else reached[0])) / 2


def summarise_groups(trait: Trait, variable: Variable) -> list[Group]:
    codes, labels = split_into_groups(variable)
    groups = []
    for code, label in enumerate(labels):
        rows = trait.take(codes == code)
        assert rows.event is not None
        curve = KaplanMeier(rows)
        if curve.starts_on_few:
            logger.warning(
                "%s = %s has an event while under %d have entered, which distorts its Kaplan-Meier "
                "curve and median, but no test or hazard ratio. Start the entry times later.",
                *(variable.name, label, _FEW_AT_RISK),
            )
        medians = map(curve.median, (curve.surviving, curve.lower, curve.upper))
        groups.append(Group(variable.name, label, len(rows.event), int(rows.event.sum()), *medians))
    return groups
