"""Who is at risk at each event: with censoring, delayed entry, strata and tied times."""

from typing import Literal

import numpy as np

from gwsieve.arrays import Bools, Floats, Ints
from gwsieve.kernels.compiling import kernel
from gwsieve.stats.ranks import midranks

type Ties = Literal["efron", "breslow"]


class RiskSets:
    """Sums over the rows at risk at each event, in linear time.

    A row is at risk at the events of its stratum that come after its `entry`, up to and including
    its `time`. Every entry must be before its time.

    Attributes
    ----------
    event_times, event_counts, at_risk : arrays
        Each stratum's distinct event times, ascending, with the events and rows at risk at each.
    events, time_index : int arrays
        For each event, its row and its place in `event_times`.
    """

    def __init__(
        self,
        time: Floats,
        event: Bools,
        ties: Ties = "breslow",
        entry: Floats | None = None,
        strata: Ints | None = None,
    ) -> None:
        # A key orders times by stratum first, so each row is at risk over one run of event keys.
        times = np.unique(time[event])
        span = len(times) + 1
        codes = np.zeros(len(time), int) if strata is None else strata
        origin = span * np.unique(codes, return_inverse=True)[1]
        exit_key = origin + np.searchsorted(times, time, side="right")
        self.events = np.flatnonzero(event)[np.argsort(exit_key[event], kind="stable")]
        keys, first_event, self.time_index, self.event_counts = np.unique(
            exit_key[self.events], return_index=True, return_inverse=True, return_counts=True
        )
        self.event_times = times[keys % span - 1]
        entry_key = origin + (0 if entry is None else np.searchsorted(times, entry, side="right"))
        self._first, self._stop = (np.searchsorted(keys, k, "right") for k in (entry_key, exit_key))
        self.at_risk = self.totals_by_time(np.ones(len(time))).astype(np.int64)

        # Efron's rule: the k-th of d tied events sees each of them with the weight 1 - k/d.
        earlier = np.arange(len(self.events)) - first_event[self.time_index]
        discount = earlier / self.event_counts[self.time_index]
        self._discount = discount if ties == "efron" and earlier.any() else None

    def totals_by_time(self, values: Floats) -> Floats:
        """For each of `event_times`, the sum of the rows' `values` over those at risk."""
        values = np.require(values, float, ["C", "W"])  # One compiled form serves all callers.
        return _totals(values, self._first, self._stop, len(self.event_times))

    def totals(self, values: Floats) -> Floats:
        """For each event, the sum of the rows' `values` over those at risk."""
        totals = self.totals_by_time(values)[self.time_index]
        if self._discount is not None:
            totals -= self._discount * self._sum_over_ties(values[self.events])
        return totals

    def exposures(self, values: Floats) -> Floats:
        """For each row, the sum of the events' `values` over those at which it is at risk."""
        sums = _exposures(
            np.bincount(self.time_index, values).astype(float), self._first, self._stop
        )
        if self._discount is not None:
            sums[self.events] -= self._sum_over_ties(values * self._discount)
        return sums

    def event_share(self) -> Floats:
        """For each of `event_times`, the share of all events before it, with ties as half.

        It measures time on a scale from 0 to 1 that is the same for every stratum.
        """
        shares = midranks(self.event_times[self.time_index])
        return shares[np.cumsum(self.event_counts, dtype=np.int64) - 1]

    def kaplan_meier(self) -> Floats:
        """The share that survives, without strata: 1, then after each of `event_times`."""
        return np.append(1.0, np.cumprod(1 - self.event_counts / self.at_risk))

    def _sum_over_ties(self, values: Floats) -> Floats:
        return np.bincount(self.time_index, values).astype(float)[self.time_index]


# Both kernels take one running sum from another. Risks can differ by e^40 where a coefficient has
# no finite estimate, so each sum carries its rounding error along, which doubles its digits.


@kernel(inline="always")
def _add(total: float, error: float, value: float) -> tuple[float, float]:
    """Knuth's two-sum."""
    rounded = total + value
    taken = rounded - total
    return rounded, error + ((total - (rounded - taken)) + (value - taken))


@kernel()
def _totals(values: Floats, first: Ints, stop: Ints, n_times: int) -> Floats:
    """At each time, the sum of the `values` of the rows with first <= time < stop."""
    change = np.zeros((n_times + 1, 2))
    for row, value in enumerate(values):
        low, high = first[row], stop[row]
        if low < high:
            change[high, 0], change[high, 1] = _add(change[high, 0], change[high, 1], value)
            if low:
                change[low, 0], change[low, 1] = _add(change[low, 0], change[low, 1], -value)
    totals, total, error = np.empty(n_times), 0.0, 0.0
    for time in range(n_times, 0, -1):
        total, error = _add(total, error + change[time, 1], change[time, 0])
        totals[time - 1] = total + error
    return totals


@kernel()
def _exposures(values: Floats, first: Ints, stop: Ints) -> Floats:
    """For each row, the sum of values[first:stop]."""
    running = np.zeros((len(values) + 1, 2))
    for time, value in enumerate(values):
        running[time + 1, 0], running[time + 1, 1] = _add(running[time, 0], running[time, 1], value)
    sums = np.empty(len(first))
    for row in range(len(sums)):
        low, high = first[row], stop[row]
        sums[row] = (running[high, 0] - running[low, 0]) + (running[high, 1] - running[low, 1])
    return sums
