"""The background markers' allele counts X, and their products with columns of numbers."""

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np

from gwsieve.arrays import Bytes, Floats, Ints, Singles
from gwsieve.genotypes.packing import unpack
from gwsieve.kernels.lanes import LANES, row_values, zero_rows
from gwsieve.mixed.markers_kernels import (
    SIDE,
    TABLE_ROWS,
    WORDS,
    Keys,
    Layers,
    Totals,
    encode,
    round_to_layers,
    step_of,
    sum_over_markers,
    sum_over_samples,
)

type Vectors = Sequence[np.ndarray] | np.ndarray

PASS_VECTORS = 2 * LANES  # A pass for LANES or fewer takes two thirds of the time.
SHARD_MARKERS = 65 * SIDE  # Not a power of two, whose strides would collide in the cache.


class Shard:
    """The markers of X in `span`: the unit of work of a thread or a worker."""

    def __init__(self, span: slice, sample_keys: Keys) -> None:
        assert span.start % SIDE == 0, "A layer of effects must lie in one shard."
        n_markers = span.stop - span.start
        self._span, self._n_markers, self._sample_keys = span, n_markers, sample_keys
        shape = -(-len(sample_keys) // SIDE), -(-n_markers // SIDE)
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
        return totals.view(np.int32)[: self._n_markers]

    def combination(self, effects: Layers) -> Totals:
        """X·effects, whose rows cover every shard."""
        starts, counts, strides = effects
        own = slice(*np.searchsorted(starts, [self._span.start, self._span.stop]))
        layers = starts[own] - self._span.start, counts[own], strides[own]
        table, totals = _blank(effects, len(self._tiles))
        sum_over_markers(self._tiles, layers, table, totals)
        return totals.view(np.int32)[: len(self._sample_keys)]

    def share_of(self, function: Callable, items: np.ndarray, n_markers: int, *rest: Any) -> Any:
        """``function(some, *rest)``, for the same share of `items` as this has of the markers."""
        start, stop = (end * len(items) // n_markers for end in (self._span.start, self._span.stop))
        return function(items[start:stop], *rest)

    def counts(self, markers: Ints) -> Bytes:
        """The minor allele counts of those of `markers` that are here, a row each."""
        places = markers[(markers >= self._span.start) & (markers < self._span.stop)]
        places = places - self._span.start
        words = self._tiles[:, places // SIDE, places % SIDE // 4].transpose(1, 0, 2)
        codes = (words >> (8 * (places % 4)).astype(np.uint32)[:, None, None]).astype(np.uint8)
        counts = codes[..., None] >> np.arange(0, 8, 2, dtype=np.uint8) & 3
        return counts.reshape(len(places), SIDE * len(self._tiles))[:, : len(self._sample_keys)]


def _blank(columns: Layers, n_tiles: int) -> tuple[np.ndarray, np.ndarray]:
    """A table and totals, as wide as these columns."""
    width = columns[1].itemsize // 4
    return zero_rows((TABLE_ROWS,), width), zero_rows((SIDE * n_tiles, 2), width)


# Yields method(shard, *arguments) for each shard in turn, wherever that is kept.
type EachShard = Callable[..., Iterable[Any]]


@dataclass(frozen=True)
class Markers:
    """X, in the order of the genome. Its methods take and give a row for each vector.

    Attributes
    ----------
    chromosomes : int array
        Each marker's chromosome, numbered from 0.
    on_pass : function
        Told of every pass over the markers.
    """

    each_shard: EachShard
    n_samples: int
    chromosomes: Ints
    on_pass: Callable[[], None] = field(default=lambda: None)

    @classmethod
    def of_calls(cls, calls: Bytes, n_samples: int, chromosomes: Ints) -> Markers:
        """Keep packed calls in this thread."""
        keys = np.random.default_rng(0).integers(2**64, size=max(n_samples, len(calls)), dtype="u8")
        shard = Shard(slice(0, len(calls)), keys[:n_samples])
        frequencies = np.nanmean(unpack(calls, n_samples), axis=1, dtype=float) / 2
        shard.write(np.arange(len(calls)), calls, np.arange(n_samples), frequencies, ~keys)
        return cls(lambda method, *arguments: [method(shard, *arguments)], n_samples, chromosomes)

    def __len__(self) -> int:
        return len(self.chromosomes)

    def sums(self, vectors: Vectors, two: int = 2) -> Singles:
        """Xᵀ·vector for each one."""

        def totals(columns: Layers) -> Totals:
            return np.vstack(list(self.each_shard(Shard.sums, columns, two)))

        return self._in_passes(totals, vectors, two, len(self))

    def combinations(self, effects: Vectors) -> Singles:
        """X·effect for each one."""

        def totals(columns: Layers) -> Totals:
            pieces = iter(self.each_shard(Shard.combination, columns))
            return reduce(operator.iadd, pieces, next(pieces).copy())

        return self._in_passes(totals, effects, 2, self.n_samples)

    def products(self, vectors: Singles, variances: Singles) -> Singles:
        """X·diag(variances)·Xᵀ·vector for each one."""
        return self.combinations(variances * self.sums(vectors))

    def share_out(self, function: Callable, items: np.ndarray, *rest: Any) -> list:
        """``function(some, *rest)`` for each run of `items`, by those who keep the markers."""
        return list(self.each_shard(Shard.share_of, function, items, len(self), *rest))

    def counts(self, markers: Ints) -> Bytes:
        """The minor allele counts of some markers, given in ascending order."""
        return np.vstack(list(self.each_shard(Shard.counts, markers)))

    def _in_passes(
        self, totals: Callable[[Layers], Totals], vectors: Vectors, two: int, size: int
    ) -> Singles:
        found = np.empty((len(vectors), size), np.float32)
        for start in range(0, len(vectors), PASS_VECTORS):
            some = np.ascontiguousarray(vectors[start : start + PASS_VECTORS], np.float32)
            steps = np.array([step_of(vector, two) for vector in some])
            own = found[start : start + PASS_VECTORS]
            np.multiply(totals(_layers(some, steps, two)).T[: len(some)], steps[:, None], out=own)
            self.on_pass()
        return found


def _layers(vectors: Singles, steps: Floats, two: int) -> Layers:
    most, width = 2 * -(-vectors.shape[1] // SIDE), LANES if len(vectors) > LANES else LANES // 2
    starts = np.empty(most, np.int64)
    counts, strides = zero_rows((most, SIDE), width), zero_rows((most, 2), width)
    shorts = (row_values(rows).view(np.int16) for rows in (counts, strides))
    used = round_to_layers(vectors, steps, two, starts, *shorts)
    return starts[:used], counts[:used], strides[:used]
