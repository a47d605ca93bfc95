"""The independent signals of one locus, by stepwise conditioning.

The scan's own test decides every step. Least squares on the linkage, which costs next to nothing,
only proposes the variants that are worth that test.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gwsieve.arrays import Bools, Floats, Ints
from gwsieve.signals.conditional import Locus
from gwsieve.signals.credible import chi_square, posterior
from gwsieve.signals.tangles import LEAST_LEFT, untangled
from gwsieve.stats.tails import normal_log_p

MAX_SIGNALS = 20
_SLACK = np.log(30)  # Least squares may give a p-value this much larger than the test's.
_MOST_TRIED, _MOST_INTERACTING, _AT_THE_JOIN = 50, 200, 5
_HOPELESS = 20  # A chi-square this far under the best has 1/20,000 of its probability.
_RIVAL_R2 = 0.2
_MOST_ROUNDS = 4


@dataclass(frozen=True)
class Signal:
    """A variant, its p-value given the other signals, and each variant's chance to be the cause."""

    variant: int
    log_p: float
    probabilities: Floats


def find_signals(locus: Locus, log_threshold: float) -> list[Signal]:
    """The signals of a locus whose best variant is significant, strongest first.

    After signals are added, each is chosen again given the others, and one that is then no longer
    significant goes.
    """
    search, chosen = _Search(locus, log_threshold), [int(np.argmin(locus.log_p))]
    seen = {frozenset(chosen)}
    for _ in range(_MOST_ROUNDS):
        chosen = untangled(locus.linkage, chosen, log_threshold)
        chosen = search.without_needless(search.chosen_again(search.extended(chosen)))
        if frozenset(chosen) in seen:
            break
        seen.add(frozenset(chosen))
    signals = []
    for variant in chosen:
        log_p = search.rivals(variant, chosen)
        signals.append(Signal(variant, float(log_p[variant]), posterior(log_p)))
    return sorted(signals, key=lambda signal: signal.log_p)


class _Search:
    def __init__(self, locus: Locus, log_threshold: float) -> None:
        self._locus, self._linkage, self._log_threshold = locus, locus.linkage, log_threshold

    def extended(self, chosen: Sequence[int]) -> list[int]:
        """Add the best variant given the chosen ones, for as long as it is significant."""
        chosen = list(chosen)
        while len(chosen) < MAX_SIGNALS and len(rows := self._promising(chosen)):
            log_p = np.nan_to_num(self._locus.log_p_given(chosen, rows))
            if log_p.min() >= self._log_threshold:
                break
            chosen.append(int(rows[log_p.argmin()]))
        return chosen

    def chosen_again(self, chosen: Sequence[int]) -> list[int]:
        chosen = list(chosen)
        for place, variant in enumerate(chosen):
            log_p = np.nan_to_num(self.rivals(variant, chosen))
            if log_p.min() < log_p[variant] - 1e-3:  # An identical variant is no better.
                chosen[place] = int(log_p.argmin())
        return chosen

    def without_needless(self, chosen: Sequence[int]) -> list[int]:
        chosen = list(chosen)
        while len(chosen) > 1:
            log_p = np.nan_to_num([self.rivals(variant, chosen)[variant] for variant in chosen])
            if log_p.max() < self._log_threshold:
                return chosen
            del chosen[log_p.argmax()]
        return [int(np.argmin(self._locus.log_p))]

    def rivals(self, variant: int, chosen: Sequence[int]) -> Floats:
        """Each variant's log p in the place of this signal; NaN if it has no chance there."""
        others = [each for each in chosen if each != variant]
        if not others:
            return self._locus.log_p
        statistics = self._linkage.screen(others)[0]
        statistics[others] = -np.inf
        order = np.argsort(-statistics, kind="stable")
        hopeful = order[statistics[order] >= statistics[variant] - _HOPELESS]
        best, rest = np.split(hopeful, [_MOST_TRIED])
        tested = np.union1d(best, [variant, *self._by_interaction(variant, others)])
        log_p = np.full(len(statistics), np.nan)
        log_p[tested] = self._locus.log_p_given(others, tested)
        # A locus may have thousands of near copies. Least squares carries on where the test stops.
        known = best[~np.isnan(log_p[best]) & (statistics[best] > 0)][-_AT_THE_JOIN:]
        if len(rest := np.setdiff1d(rest, tested)) and len(known):
            scale = np.median(chi_square(log_p[known]) / statistics[known])
            log_p[rest] = normal_log_p(np.sqrt(scale * statistics[rest])).clip(np.nanmin(log_p))
        return log_p

    def _by_interaction(self, variant: int, others: Sequence[int]) -> Ints:
        """The rivals of a signal that interacts, which least squares cannot rank."""
        log_p = self._locus.log_p_interaction
        if not log_p[variant] < self._log_threshold + _SLACK:
            return np.empty(0, np.int64)
        linked = np.setdiff1d(np.flatnonzero(self._linkage.r2(variant) >= _RIVAL_R2), others)
        return linked[np.argsort(log_p[linked])[:_MOST_INTERACTING]]

    def _promising(self, chosen: Sequence[int]) -> Ints:
        statistics, left = self._linkage.screen(chosen)
        limit = self._log_threshold + _SLACK
        free: Bools = left >= LEAST_LEFT
        # Least squares does not see interactions, so the scan's p-values stand in for those.
        evidence = [statistics, chi_square(np.nan_to_num(self._locus.log_p_interaction))]
        best = [np.argsort(-np.where(free, each, 0))[:_MOST_TRIED] for each in evidence]
        least = chi_square(np.array(min(limit, 0.0)))
        found = [
            rows[free[rows] & (each[rows] > least)]
            for each, rows in zip(evidence, best, strict=True)
        ]
        return np.union1d(*found)
