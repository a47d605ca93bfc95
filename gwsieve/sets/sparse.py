"""Rows of per-sample values that are nearly all zero."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gwsieve.arrays import Bools, Floats, Ints, Singles
from gwsieve.kernels.compiling import kernel

type SampleNumbers = NDArray[np.int32]


class Rows(NamedTuple):
    """Row r has `values` at `samples`, both from ``starts[r]`` to ``starts[r + 1]``."""

    starts: Ints
    samples: SampleNumbers
    values: Singles

    @property
    def lengths(self) -> Ints:
        return np.diff(self.starts)

    def totals(self, entries: np.ndarray) -> Floats:
        """Each row's sum of `entries`, which has an item for every value."""
        totals, filled = np.zeros(len(self.starts) - 1), self.lengths > 0
        totals[filled] = np.add.reduceat(entries, self.starts[:-1][filled], dtype=float)
        return totals

    def dense(self, row: int, n_samples: int) -> Floats:
        values, entries = np.zeros(n_samples), slice(*self.starts[row : row + 2])
        values[self.samples[entries]] = self.values[entries]
        return values

    def where(self, kept: Bools) -> Rows:
        """The same rows, with only some of their values."""
        starts = np.searchsorted(np.flatnonzero(kept), self.starts)
        return Rows(starts, self.samples[kept], self.values[kept])


def starts_of(lengths: np.ndarray) -> Ints:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def ranges(firsts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Put ranges of whole numbers end to end. Give where each starts there, and the numbers."""
    starts = starts_of(stops - firsts)
    return starts, np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], stops - firsts)


def stack_rows(pieces: Sequence[Rows]) -> Rows:
    return Rows(
        starts_of(np.concatenate([piece.lengths for piece in pieces])),
        np.concatenate([piece.samples for piece in pieces]),
        np.concatenate([piece.values for piece in pieces]),
    )


def sum_rows(rows: Rows, starts: Ints, members: Ints, weights: Floats, n_samples: int) -> Rows:
    """Row g of the result sums the rows ``members[starts[g]:starts[g + 1]]``, with `weights`."""
    room = int(rows.lengths[members].sum())
    sums = Rows(np.zeros_like(starts), np.empty(room, np.int32), np.empty(room, np.float32))
    _sum_rows(rows, starts, members, weights, np.full(n_samples, -1), sums)
    return Rows(sums.starts, sums.samples[: sums.starts[-1]], sums.values[: sums.starts[-1]])


@kernel()
def _sum_rows(
    rows: Rows, starts: Ints, members: Ints, weights: Floats, last_place: Ints, sums: Rows
) -> None:
    end = 0
    for group in range(len(starts) - 1):
        first = end
        for member in range(starts[group], starts[group + 1]):
            row = members[member]
            for entry in range(rows.starts[row], rows.starts[row + 1]):
                sample = rows.samples[entry]
                if last_place[sample] < first:
                    last_place[sample] = end
                    sums.samples[end], sums.values[end] = sample, 0
                    end += 1
                sums.values[last_place[sample]] += weights[member] * rows.values[entry]
        sums.starts[group + 1] = end
