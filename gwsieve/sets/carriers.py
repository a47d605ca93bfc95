"""The carriers of rare variants among the analysed samples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gwsieve.arrays import Bools, Bytes, Floats, Ints, Singles
from gwsieve.genotypes.protocol import FIRST, SECOND, UNPHASED
from gwsieve.sets.carriers_kernels import find_carriers
from gwsieve.sets.sparse import Rows, stack_rows

_ROUNDING = 1e-6  # A variant exactly on a limit passes it.
_ENTRIES_AT_ONCE = 2**20


@dataclass(frozen=True)
class RareVariants:
    """Variants as their minor alleles. One that fails a filter has no carriers and a count of 0.

    Attributes
    ----------
    carriers : Rows
        Copies of the minor allele; a haploid carrier has two.
    haplotypes : int8 array
        For each entry of `carriers`: FIRST or SECOND for a phased heterozygote, else UNPHASED.
    count, frequency : float arrays
        Of the minor allele, with a haploid carrier counted once.
    flipped : bool array
        Where the minor allele is the file's other allele.
    """

    carriers: Rows
    haplotypes: NDArray[np.int8]
    count: Floats
    frequency: Floats
    flipped: Bools

    @classmethod
    def stack(cls, pieces: Sequence[RareVariants]) -> RareVariants:
        fields = zip(*(vars(piece).values() for piece in pieces), strict=True)
        return cls(*(stack_rows(f) if isinstance(f[0], Rows) else np.hstack(f) for f in fields))  # type: ignore[arg-type]


class CarrierFinder:
    """`columns` places the analysed samples among the genotype file's `n_samples`.

    Variants pass with a frequency up to `max_maf`, a share of missing calls up to `geno`, and
    for dosages an imputation r² from `min_info` on.
    """

    def __init__(
        self,
        columns: Ints,
        n_samples: int,
        haploid: Bools,
        max_maf: float,
        geno: float = 0.1,
        min_info: float = 0.0,
    ) -> None:
        self._columns, self._ploidy = columns, 2.0 - haploid
        self.samples = columns.tobytes() + haploid.tobytes()  # Equal where the carriers are.
        self._places = np.full(n_samples + -n_samples % 32, -1, np.int32)
        self._places[columns] = np.arange(len(columns))
        self._max_maf, self._geno, self._min_info = max_maf * (1 + _ROUNDING), geno, min_info

    def find(
        self, genotypes: Bytes | Singles, phases: Bytes | None = None
    ) -> tuple[RareVariants, Rows]:
        """Read rows of packed calls or dosages, and their phases as a batch holds them.

        Also give the samples without a call.
        """
        pieces, done = [], 0
        while done < len(genotypes):
            pieces.append(
                self._find_some(genotypes[done:], phases[done:] if phases is not None else None)
            )
            done += len(pieces[-1][0].count)
        variants, missing = zip(*pieces, strict=True)
        return RareVariants.stack(variants), stack_rows(missing)

    def _find_some(
        self, genotypes: Bytes | Singles, phases: Bytes | None
    ) -> tuple[RareVariants, Rows]:
        n_rows, room = len(genotypes), _ENTRIES_AT_ONCE + len(self._columns)
        found = Rows(np.zeros(n_rows + 1, int), np.empty(room, np.int32), np.empty(room, "f4"))
        flipped, counts = np.zeros(n_rows, int), np.zeros((n_rows, 2))
        packed = genotypes.dtype == np.uint8
        n_rows = find_carriers(
            genotypes if packed else np.empty((0, 0), np.uint8),
            np.empty((0, 0), np.float32) if packed else genotypes,
            self._places,
            self._ploidy,
            self._ploidy.sum(),
            self._max_maf,
            found,
            flipped,
            counts,
        )
        end = found.starts[n_rows]
        found = Rows(found.starts[: n_rows + 1], found.samples[:end], found.values[:end])
        (count, called), flipped = counts[:n_rows].T, flipped[:n_rows] == 1
        frequency, absent = count / np.maximum(called, 1), np.isnan(found.values)
        passed = (count > 0) & (found.totals(absent) <= self._geno * len(self._columns) + _ROUNDING)
        if self._min_info and not packed:
            passed &= ~(self._info(found, frequency) < self._min_info)
        kept = passed.repeat(found.lengths)
        carriers = found.where(kept & ~absent)
        haplotypes = self._haplotypes(carriers, flipped, phases)
        missing = found.where(kept & absent)
        return RareVariants(carriers, haplotypes, count * passed, frequency, flipped), missing

    def _info(self, found: Rows, frequency: Floats) -> Floats:
        """The dosages' variance over that of true genotypes; NaN where all are whole."""
        copies, absent = np.nan_to_num(found.values), np.isnan(found.values)
        called, scales = len(self._columns) - found.totals(absent), 2 / self._ploidy
        squares = found.totals(copies**2) - found.totals(copies) ** 2 / np.maximum(called, 1)
        spread = scales.sum() - found.totals(absent * scales[found.samples])
        expected = 2 * frequency * (1 - frequency) * spread
        return squares / np.where((found.totals(copies % 1) > 0) & (expected > 0), expected, np.nan)

    def _haplotypes(self, carriers: Rows, flipped: Bools, phases: Bytes | None) -> NDArray[np.int8]:
        if phases is None:
            return np.full(len(carriers.values), UNPHASED, np.int8)
        rows = np.arange(len(flipped)).repeat(carriers.lengths)
        columns = self._columns[carriers.samples]
        of_effect = phases[rows, columns // 4] >> 2 * (columns % 4) & 3
        swapped = np.array([UNPHASED, SECOND, FIRST])[of_effect]
        return np.where(flipped[rows], swapped, of_effect).astype(np.int8)
