"""Exact order statistics of more p-values than fit in memory.

One pass counts the scores (−log10 p) in narrow bins. The counts show which few bins can hold an
answer, and a second pass collects only those.
"""

import math
from collections.abc import Callable, Iterator
from statistics import NormalDist

import numpy as np

from gwsieve.arrays import Bools, Floats, Ints

_DECADES = 12  # Smaller p-values share the best bin.
_NORMAL = NormalDist()


class Ranking:
    """The scores that `read()` yields, ranked from 1 for the highest. NaN is not ranked."""

    def __init__(self, read: Callable[[], Iterator[Floats]], n_rows: int) -> None:
        self._read = read
        # Sorted null p-values stray from a line by 1/sqrt(n), and the bins must resolve that.
        self._bins_per_decade = 10 * math.isqrt(n_rows) + 1_000
        self._counts = np.zeros(_DECADES * self._bins_per_decade, np.int64)
        for scores in read():
            np.add.at(self._counts, self._bins(scores[~np.isnan(scores)]), 1)
        self._last_ranks = np.cumsum(self._counts)
        self.n = int(self._last_ranks[-1])

    def scores_at(self, ranks: Ints) -> Floats:
        wanted = np.zeros(len(self._counts), bool)
        wanted[np.searchsorted(self._last_ranks, ranks)] = True
        _, scores, found = self._collect(wanted)
        return scores[np.searchsorted(found, ranks)]

    def lambda_gc(self) -> float | None:
        """The median of the p-values' chi-square statistics, over its null value."""
        if not self.n:
            return None
        middle = self.scores_at(np.array([(self.n + 1) // 2, self.n // 2 + 1]))
        observed = [_chi_square(10 ** -min(score, 300)) for score in middle]
        return float(np.mean(observed)) / _chi_square(0.5)

    def best(self, at_least: int, down_to: float) -> tuple[Ints, Floats]:
        """Rows and Benjamini-Hochberg q-values of the best scores, best first, ties in row order.

        They are all scores above `down_to`, and no fewer than `at_least` where there are so many.
        """
        last_bin = max(
            self._bins(np.array([down_to]))[0],
            np.searchsorted(self._last_ranks, min(at_least, self.n)),
        )
        wanted = np.arange(len(self._counts)) <= last_bin
        # A q-value is the least p·n/rank from its own rank on. A later bin can hold that least
        # value only if its lower limit is under every later bin's upper limit.
        later = np.flatnonzero(~wanted & (self._counts > 0))
        upper = 10 ** ((later + 1) / self._bins_per_decade - _DECADES) / self._last_ranks[later]
        lower = upper * 10 ** (-1 / self._bins_per_decade)
        wanted[later[lower <= upper.min(initial=np.inf)]] = True

        rows, scores, ranks = self._collect(wanted)
        ratios = np.maximum(10**-scores * self.n / ranks, np.finfo(float).tiny)
        q_values = np.minimum.accumulate(ratios[::-1])[::-1]
        count = max(at_least, int(np.sum(scores > down_to)))
        return rows[:count], np.minimum(q_values[:count], 1)

    def _bins(self, scores: Floats) -> Ints:
        """Bin 0 holds the best scores."""
        last = len(self._counts) - 1
        return last - np.clip(scores * self._bins_per_decade, 0, last).astype(np.int64)

    def _collect(self, wanted: Bools) -> tuple[Ints, Floats, Ints]:
        """The rows, scores and ranks in the wanted bins, best first."""
        found_rows, found_scores, offset = [], [], 0
        for scores in self._read():
            rows = np.flatnonzero(~np.isnan(scores))
            rows = rows[wanted[self._bins(scores[rows])]]
            found_rows.append(rows + offset)
            found_scores.append(scores[rows])
            offset += len(scores)
        rows, scores = np.concatenate(found_rows), np.concatenate(found_scores)
        order = np.argsort(-scores, kind="stable")
        skipped = np.cumsum(np.where(wanted, 0, self._counts))[self._bins(scores[order])]
        return rows[order], scores[order], np.arange(1, len(order) + 1) + skipped


def _chi_square(p: float) -> float:
    return _NORMAL.inv_cdf(p / 2) ** 2
