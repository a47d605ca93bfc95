"""Who is at risk at each event: with censoring, delayed entry, strata and tied times."""

from typing import Literal

import numpy as np

from gwsieve.arrays import Bools, Floats, Ints
from gwsieve.kernels.compiling import kernel
from gwsieve.stats.ranks import midranks

Ties = Literal["efron", "breslow"]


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
        origin = span * (0 if strata is None else np.unique(strata, return_inverse=True)[1])
        exit_key = origin + np.searchsorted(times, time, side="right")
        self.events = np.flatnonzero(event)[np.argsort(exit_key[event], kind="stable")]
        keys, first_event, self.time_index, self.event_counts = np.unique(
            exit_key[self.events], return_index=True, return_inverse=True, return_counts=True
        )
        self.event_times = times[keys % span - 1]
        self._opens_stratum = np.diff(keys // span, prepend=-1) > 0

        def latest_event(key: Ints) -> Ints:
            """Its place in `event_times`, counted from 1; 0 if the stratum has had none."""
            place = np.searchsorted(keys, key, side="right")
            return np.where(np.append(-1, keys)[place] > origin, place, 0)

        self._exit, self._entry = latest_event(exit_key), None
        if entry is not None:
            self._entry = latest_event(origin + np.searchsorted(times, entry, side="right"))
        self.at_risk = self.totals_by_time(np.ones(len(time))).astype(np.int64)

        # Efron's rule: the k-th of d tied events sees each of them with the weight 1 - k/d.
        earlier = np.arange(len(self.events)) - first_event[self.time_index]
        discount = earlier / self.event_counts[self.time_index]
        self._discount = discount if ties == "efron" and earlier.any() else None

    def totals_by_time(self, values: Floats) -> Floats:
        """For each of `event_times`, the sum of the rows' `values` over those at risk."""
        size = len(self.event_times) + 1
        change = np.bincount(self._exit, values, size)
        if self._entry is not None:
            change -= np.bincount(self._entry, values, size)
        closes_stratum = np.roll(self._opens_stratum, -1)
        return _running_sums(change[:0:-1].copy(), closes_stratum[::-1].copy())[::-1]

    def totals(self, values: Floats) -> Floats:
        """For each event, the sum of the rows' `values` over those at risk."""
        totals = self.totals_by_time(values)[self.time_index]
        if self._discount is not None:
            totals -= self._discount * self._sum_over_ties(values[self.events])
        return totals

    def exposures(self, values: Floats) -> Floats:
        """For each row, the sum of the events' `values` over those at which it is at risk."""
        by_time = np.bincount(self.time_index, values)
        running = np.append(0.0, _running_sums(by_time, self._opens_stratum))
        sums = running[self._exit]
        if self._entry is not None:
            sums -= running[self._entry]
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
        return np.bincount(self.time_index, values)[self.time_index]


@kernel()
def _running_sums(values: Floats, restart: Bools) -> Floats:
    """Accumulate in place. Restarting keeps a stratum's rounding out of the next one's sums."""
    for i in range(1, len(values)):
        if not restart[i]:
            values[i] += values[i - 1]
    return values
