"""What every genotype reader gives: samples, a plan of blocks, and each block's batches."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, runtime_checkable

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gwsieve.arrays import Bools, Bytes, Singles
from gwsieve.genotypes.regions import Region

MAX_SAMPLES = 10_000_000
UNKNOWN_SEX, MALE, FEMALE = 0, 1, 2

# PLINK's 2-bit codes. Sample i is bits 2*(i % 4) and up of byte i // 4.
HOM_EFFECT, MISSING, HET, HOM_OTHER = 0, 1, 2, 3
UNPHASED, FIRST, SECOND = 0, 1, 2  # A heterozygote's haplotype with the effect allele.

VARIANT_SCHEMA = pa.schema(
    [
        ("chromosome", pa.string()),
        ("position", pa.int32()),
        ("variant_id", pa.string()),
        ("effect_allele", pa.string()),
        ("other_allele", pa.string()),
    ]
)

type Select = Callable[[pa.Table], Bools]


@dataclass(frozen=True)
class Samples:
    """A genotype file's samples, in its order.

    Attributes
    ----------
    source : str
        The file that names them, for messages.
    sex : int8 array or None
        MALE, FEMALE or UNKNOWN_SEX, where the format records it.
    traits : dict
        The trait columns of a .fam or .psam, as text.
    """

    source: str
    iid: list[str]
    fid: list[str] | None = None
    sex: NDArray[np.int8] | None = None
    traits: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Batch:
    """Consecutive variants, one row per ALT allele, with every sample of the file.

    Attributes
    ----------
    variants : table of VARIANT_SCHEMA
        Spelled as in the file; a missing ID is already ``chrom:pos:ref:alt``.
    genotypes : C-contiguous array with a row per variant
        Either uint8, ``ceil(n_samples / 4)`` wide: packed calls, whose spare bits may hold
        anything. Or float32, ``n_samples`` wide: dosages of the effect allele from 0 to 2,
        NaN where missing. Haploid genotypes are doubled in both.
    haploid : uint8 array or None
        Packed as calls are, with the code 1 where the file says that a genotype is haploid, and
        else 0. None if it says so of none.
    phases : uint8 array or None
        Packed likewise: FIRST or SECOND for a phased heterozygote. Only a VCF's block gives them,
        and only if asked.
    lacks_ploidy : bool
        Whether some records are dosages without GT. A haploid one among them is as written.
    """

    variants: pa.Table
    genotypes: Bytes | Singles
    haploid: Bytes | None = None
    phases: Bytes | None = None
    lacks_ploidy: bool = False

    def __getitem__(self, rows: slice) -> Batch:
        haploid, phases = (
            None if each is None else each[rows] for each in (self.haploid, self.phases)
        )
        return Batch(self.variants[rows], self.genotypes[rows], haploid, phases, self.lacks_ploidy)


class Block(Protocol):
    """A small, picklable description of a run of variants, with absolute paths."""

    @property
    def path(self) -> Path: ...

    @property
    def size(self) -> int:
        """Bytes of the file that the block covers, roughly: its share of the progress bar."""

    def read(self, select: Select) -> Iterator[Batch]:
        """Yield the selected variants in file order, in non-empty batches of bounded size.

        `select` sees every variant of the block exactly once, in order, in one or more tables.
        Only the rows that it marks are decoded. A batch's genotypes may be overwritten by the next.
        """


@runtime_checkable
class Divisible(Protocol):
    """A block that takes long to read even if nothing is selected, but has thin slices."""

    @property
    def n_slices(self) -> int: ...

    def slice(self, number: int, count: int = 1) -> Block: ...


@dataclass(frozen=True)
class Declared:
    """What a file's header says about the genome.

    Attributes
    ----------
    build : ``GRCh37``, ``GRCh38`` or None
    n_autosomes : int or None
        As for --chr-set: negative in a haploid species.
    knows_reference : bool
        Whether the other allele is the reference genome's, and not a provisional one.
    """

    build: str | None = None
    n_autosomes: int | None = None
    knows_reference: bool = False


class GenotypeFile(Protocol):
    """An opened genotype file. It holds no handle."""

    @property
    def samples(self) -> Samples: ...

    @property
    def paths(self) -> Sequence[Path]:
        """Every file that the results depend on, the genotypes first."""

    @property
    def declared(self) -> Declared: ...

    def chromosomes(self) -> list[str]:
        """The chromosomes that have variants. May be slow: it may read the whole file."""

    def plan(self, regions: Sequence[Region], block_size: int | None = None) -> Sequence[Block]:
        """Disjoint blocks in file order that cover `regions` (none: everything), and maybe more.

        `block_size` is the rough number of variants in a block; by default the reader picks it.
        The plan depends on the file and the arguments alone.
        """
