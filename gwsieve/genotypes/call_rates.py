"""Each sample's share of missing calls. Y and W do not count, as one sex has none."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from gwsieve.arrays import Bools, Floats, Ints
from gwsieve.genotypes.fetch import Source
from gwsieve.genotypes.genome import W_LINKED, Y_LINKED, Genome
from gwsieve.genotypes.packing_kernels import count_missing
from gwsieve.genotypes.places import Places
from gwsieve.genotypes.protocol import Select

FEW_CALLS = 0.1  # A sample with a larger share missing is reported.

_WHOLE_BYTES = 2**22  # Files up to this size are counted whole.
_MOST_PLACES = 64
_VARIANTS_PER_TABLE = 64
_FEWEST_VARIANTS, _MOST_VARIANTS = 64, 1000


@dataclass(frozen=True)
class MissingCounter:
    """Counts the missing calls at the `wanted` variants. `n_samples` is by set of samples."""

    wanted: Select
    genome: Genome
    n_samples: Sequence[int]

    def count(self, source: Source, most: int | None = None) -> tuple[int, Ints]:
        """The number of variants, at `most` so many from each table, and each sample's count."""

        def select(variants: pa.Table) -> Bools:
            one_sex = np.isin(self.genome.kinds(variants), (Y_LINKED, W_LINKED))
            rows = np.flatnonzero(self.wanted(variants) & ~one_sex)
            marked = np.zeros(len(variants), bool)
            marked[rows[:: len(rows) // most + 1 if most else 1]] = True
            return marked

        n_variants, n_samples = 0, self.n_samples[source.sample_set]
        counts = np.zeros(n_samples + 3, np.int64)  # With room for a row's spare bits.
        for batch in source.block.read(select):
            n_variants += len(batch.variants)
            if batch.genotypes.dtype == np.uint8:
                count_missing(batch.genotypes, counts)
            elif np.isnan(batch.genotypes.min()):
                counts[:n_samples] += np.isnan(batch.genotypes).sum(axis=0)
        return n_variants, counts[:n_samples]

    def shares(self, sample_set: int, counted: Iterable[tuple[int, Ints]]) -> Floats:
        n_variants, counts = 0, np.zeros(self.n_samples[sample_set])
        for more, missing in counted:
            n_variants, counts = n_variants + more, counts + missing
        return counts / max(n_variants, 1)

    def estimate(self, sources: Sequence[Source]) -> Floats:
        """The shares in one set of samples: in large files, from variants spread over them."""
        sample_set = sources[0].sample_set
        if sum(source.block.size for source in sources) <= _WHOLE_BYTES:
            return self.shares(sample_set, map(self.count, sources))
        places = Places(sources)
        n_variants, counts = 0, np.zeros(self.n_samples[sample_set])
        for place in _spread(len(places)):
            more, missing = self.count(places[place], _VARIANTS_PER_TABLE)
            n_variants, counts = n_variants + more, counts + missing
            is_clean = n_variants >= _FEWEST_VARIANTS and counts.max() <= FEW_CALLS * n_variants
            if is_clean or n_variants >= _MOST_VARIANTS:
                break
        return counts / max(n_variants, 1)


def _spread(n_places: int) -> list[int]:
    """Up to half the places, in an order that covers them evenly wherever it is cut short."""
    n_visits = min(max(n_places // 2, 1), _MOST_PLACES)
    golden = (5**0.5 - 1) / 2
    return list(dict.fromkeys(int(k * golden % 1 * n_places) for k in range(n_visits)))
