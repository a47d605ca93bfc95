"""Runs of background markers, and what their keeper computes from them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gwsieve.arrays import Bytes, Floats, Ints
from gwsieve.kernels.lanes import zero_rows
from gwsieve.mixed.markers_kernels import (
    SIDE,
    TABLE_ROWS,
    WORDS,
    Keys,
    Layers,
    Totals,
    encode,
    sum_over_markers,
    sum_over_samples,
)

SHARD_MARKERS = 65 * SIDE  # Not a power of two, whose strides would collide in the cache.


class Shard:
    """The markers of X in `span`: the unit of work of a thread or a worker."""

    def __init__(self, span: slice, sample_keys: Keys) -> None:
        assert span.start % SIDE == 0, "A layer of effects must lie in one shard."
        self.span, self._sample_keys = span, sample_keys
        shape = -(-len(sample_keys) // SIDE), -(-(span.stop - span.start) // SIDE)
        self._tiles = zero_rows(shape, WORDS * WORDS).view(np.uint32).reshape(*shape, WORDS, WORDS)

    def write(
        self, places: Ints, calls: Bytes, columns: Ints, frequencies: Floats, keys: Keys
    ) -> None:
        """Take packed calls as the markers `places`. Samples are at `columns` there; -1 if absent.

        A missing call is drawn from the marker's frequency, so that missing calls make no two
        samples alike. The markers' and the samples' keys settle the draw.
        """
        columns = np.where(columns < 0, 4 * calls.shape[1], columns)
        encode(calls, columns, frequencies, keys, self._sample_keys, self._tiles, places)

    def sums(self, columns: Layers, two: int) -> Totals:
        """Xᵀ·columns, two copies counting as `two`."""
        table, totals = _blank(columns, self._tiles.shape[1])
        sum_over_samples(self._tiles, columns, two, table, totals)
        return totals.view(np.int32)[: self.span.stop - self.span.start]

    @staticmethod
    def combination(shards: Sequence[Shard], effects: Layers) -> Totals:
        """The part of X·effects that these shards hold."""
        starts, counts, strides = effects
        table, totals = _blank(effects, len(shards[0]._tiles))
        for shard in shards:
            own = slice(*np.searchsorted(starts, [shard.span.start, shard.span.stop]))
            layers = starts[own] - shard.span.start, counts[own], strides[own]
            sum_over_markers(shard._tiles, layers, table, totals)
        return totals.view(np.int32)[: len(shards[0]._sample_keys)]

    def share_of(self, function: Callable, items: np.ndarray, n_markers: int, *rest: Any) -> Any:
        """``function(some, *rest)``, for the same share of `items` as this has of the markers."""
        start, stop = (end * len(items) // n_markers for end in (self.span.start, self.span.stop))
        return function(items[start:stop], *rest)

    def counts(self, markers: Ints) -> Bytes:
        """The minor allele counts of those of `markers` that are here, a row each."""
        places = markers[(markers >= self.span.start) & (markers < self.span.stop)]
        places = places - self.span.start
        words = self._tiles[:, places // SIDE, places % SIDE // 4].transpose(1, 0, 2)
        codes = (words >> (8 * (places % 4)).astype(np.uint32)[:, None, None]).astype(np.uint8)
        counts = codes[..., None] >> np.arange(0, 8, 2, dtype=np.uint8) & 3
        return counts.reshape(len(places), SIDE * len(self._tiles))[:, : len(self._sample_keys)]


def _blank(columns: Layers, n_tiles: int) -> tuple[np.ndarray, np.ndarray]:
    """A table and totals, as wide as these columns."""
    width = columns[1].itemsize // 4
    return zero_rows((TABLE_ROWS,), width), zero_rows((SIDE * n_tiles, 2), width)


def each_shard(shards: Sequence[Shard], method: Callable, *arguments: Any) -> dict[int, Any]:
    """By its first marker, each one's ``method(shard, *arguments)``."""
    return {shard.span.start: method(shard, *arguments) for shard in shards}
