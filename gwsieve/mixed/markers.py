"""The background markers' allele counts X, and their products with columns of numbers."""

import operator
from collections import ChainMap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np

from gwsieve.arrays import Bytes, Floats, Ints, Singles
from gwsieve.genotypes.packing import unpack
from gwsieve.kernels.lanes import LANES, row_values, zero_rows
from gwsieve.mixed.markers_kernels import SIDE, Layers, Totals, round_to_layers, step_of
from gwsieve.mixed.shards import Shard, each_shard

type Vectors = Sequence[np.ndarray] | np.ndarray

PASS_VECTORS = 2 * LANES  # A pass for LANES or fewer takes two thirds of the time.

# Yields function(shards, *arguments) for sets of shards that make up X, wherever they are kept.
type OverShards = Callable[..., Iterable[Any]]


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

    over_shards: OverShards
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
        return cls(lambda function, *rest: [function([shard], *rest)], n_samples, chromosomes)

    def __len__(self) -> int:
        return len(self.chromosomes)

    def sums(self, vectors: Vectors, two: int = 2) -> Singles:
        """Xᵀ·vector for each one."""

        def totals(columns: Layers) -> Totals:
            return np.vstack(self._in_order(Shard.sums, columns, two))

        return self._in_passes(totals, vectors, two, len(self))

    def combinations(self, effects: Vectors) -> Singles:
        """X·effect for each one."""

        def totals(columns: Layers) -> Totals:
            pieces = iter(self.over_shards(Shard.combination, columns))
            return reduce(operator.iadd, pieces, next(pieces).copy())

        return self._in_passes(totals, effects, 2, self.n_samples)

    def products(self, vectors: Singles, variances: Singles) -> Singles:
        """X·diag(variances)·Xᵀ·vector for each one."""
        return self.combinations(variances * self.sums(vectors))

    def share_out(self, function: Callable, items: np.ndarray, *rest: Any) -> list:
        """``function(some, *rest)`` for each run of `items`, by those who keep the markers."""
        return self._in_order(Shard.share_of, function, items, len(self), *rest)

    def counts(self, markers: Ints) -> Bytes:
        """The minor allele counts of some markers, given in ascending order."""
        return np.vstack(self._in_order(Shard.counts, markers))

    def _in_order(self, method: Callable, *arguments: Any) -> list:
        found = ChainMap(*self.over_shards(each_shard, method, *arguments))
        return [found[start] for start in sorted(found)]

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
