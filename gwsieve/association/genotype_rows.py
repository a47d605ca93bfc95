"""A batch's genotypes as dosages, for the few variants that need more than class sums."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gwsieve.arrays import Floats, Ints, Singles
from gwsieve.genotypes.packing import unpack
from gwsieve.genotypes.protocol import Batch

_GENOTYPES_AT_ONCE = 2**21


@dataclass(frozen=True)
class GenotypeRows:
    """The variants `rows` of a batch, whose analysed samples are `columns`."""

    batch: Batch
    rows: Ints
    columns: Ints
    n_samples: int

    def take(self, variants: Ints) -> GenotypeRows:
        return replace(self, rows=self.rows[variants])

    def pieces(self) -> Iterator[tuple[slice, Singles]]:
        """Yield a few variants at a time, with every sample of the file and NaN where missing."""
        step = max(_GENOTYPES_AT_ONCE // self.n_samples, 1)
        for start in range(0, len(self.rows), step):
            piece = slice(start, start + step)
            yield piece, unpack(self.batch.genotypes[self.rows[piece]], self.n_samples)

    def analysed_pieces(self, dtype: type = float) -> Iterator[tuple[slice, np.ndarray]]:
        """The same with the analysed samples alone, in their own order."""
        for piece, dosages in self.pieces():
            yield piece, dosages.take(self.columns, axis=1).astype(dtype, copy=False)


def fill_missing(dosages: np.ndarray) -> Floats:
    """Put each variant's mean where it has no call."""
    dosages = dosages.astype(float)
    missing = np.isnan(dosages)
    if not missing.any():
        return dosages
    return np.where(missing, np.nanmean(dosages, axis=-1, keepdims=True), dosages)
