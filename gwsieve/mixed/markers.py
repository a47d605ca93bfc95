"""The background markers' allele counts X, and their products with columns of numbers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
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
    encode,
    sum_over_markers,
    sum_over_samples,
)

SHARD_MARKERS = 65 * SIDE  # Not a power of two, whose strides would collide in the cache.


class Shard:
    """The markers of X in `span`: the unit of work of a thread or a worker."""

    def __init__(self, span: slice, sample_keys: Keys) -> None:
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

    def sums(self, columns: Singles, two: float = 2.0) -> Singles:
        """Xᵀ·columns, two copies counting as `two`. Both have LANES columns."""
        rows = _as_rows(columns, SIDE * len(self._tiles))
        sums = zero_rows((SIDE * self._tiles.shape[1],), LANES)
        sum_over_samples(self._tiles, rows, two, zero_rows((TABLE_ROWS,), LANES), sums)
        return row_values(sums)[: self._n_markers]

    def combination(self, effects: Singles) -> Singles:
        """X·effects, whose rows cover every shard."""
        rows = _as_rows(effects[self._span], SIDE * self._tiles.shape[1])
        sums = zero_rows((SIDE * len(self._tiles),), LANES)
        sum_over_markers(self._tiles, rows, zero_rows((TABLE_ROWS,), LANES), sums)
        return row_values(sums)[: len(self._sample_keys)]

    def counts(self, markers: Ints) -> Bytes:
        """The minor allele counts of those of `markers` that are here, a row each."""
        places = markers[(markers >= self._span.start) & (markers < self._span.stop)]
        places = places - self._span.start
        words = self._tiles[:, places // SIDE, places % SIDE // 4].transpose(1, 0, 2)
        codes = (words >> (8 * (places % 4)).astype(np.uint32)[:, None, None]).astype(np.uint8)
        counts = codes[..., None] >> np.arange(0, 8, 2, dtype=np.uint8) & 3
        return counts.reshape(len(places), SIDE * len(self._tiles))[:, : len(self._sample_keys)]


def _as_rows(values: Singles, length: int) -> np.ndarray:
    if len(values) < length:
        values = np.vstack([values, np.zeros((length - len(values), LANES), np.float32)])
    return np.ascontiguousarray(values, np.float32).view(f"S{4 * LANES}")[:, 0]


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

    def sums(self, vectors: Sequence[np.ndarray] | np.ndarray, two: float = 2.0) -> Singles:
        """Xᵀ·vector for each one."""
        found = np.empty((len(vectors), len(self)), np.float32)
        for lanes, columns in _panels(vectors, SIDE):
            pieces = self.each_shard(Shard.sums, columns, two)
            found[lanes] = np.vstack(list(pieces)).T[: len(found[lanes])]
            self.on_pass()
        return found

    def combinations(self, effects: Sequence[np.ndarray] | np.ndarray) -> Singles:
        """X·effect for each one."""
        found = np.empty((len(effects), self.n_samples), np.float32)
        for lanes, columns in _panels(effects):
            total = np.zeros((self.n_samples, LANES), np.float32)
            for piece in self.each_shard(Shard.combination, columns):
                total += piece
            found[lanes] = total.T[: len(found[lanes])]
            self.on_pass()
        return found

    def products(self, vectors: Singles, variances: Singles) -> Singles:
        """X·diag(variances)·Xᵀ·vector for each one."""
        return self.combinations(variances * self.sums(vectors))

    def counts(self, markers: Ints) -> Bytes:
        """The minor allele counts of some markers, given in ascending order."""
        return np.vstack(list(self.each_shard(Shard.counts, markers)))


def _panels(
    vectors: Sequence[np.ndarray] | np.ndarray, multiple: int = 1
) -> Iterator[tuple[slice, Singles]]:
    """Yield LANES vectors at a time as columns, padded to a `multiple` of rows."""
    for start in range(0, len(vectors), LANES):
        some = np.asarray(vectors[start : start + LANES])
        columns = np.zeros((-(-some.shape[1] // multiple) * multiple, LANES), np.float32)
        columns[: some.shape[1], : len(some)] = some.T
        yield slice(start, start + LANES), columns
