"""PLINK 1 genotypes: .bed, with .bim and .fam."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from io import BufferedReader
from pathlib import Path

import numpy as np

from gwsieve.arrays import Bytes, Ints
from gwsieve.errors import InputError
from gwsieve.genotypes.blocks import (
    SAME_EXPORT,
    batch_buffer,
    open_binary,
    read_into,
    read_ranges,
    rows_per_batch,
    variants_per_block,
)
from gwsieve.genotypes.packing import pack_codes, packed_width
from gwsieve.genotypes.protocol import Batch, Declared, Samples, Select
from gwsieve.genotypes.regions import Region
from gwsieve.genotypes.sample_files import read_plink_samples
from gwsieve.genotypes.variant_files import Lines, VariantFile, open_variant_file
from gwsieve.genotypes.variants import fill_missing_ids

VARIANT_MAJOR, SAMPLE_MAJOR = b"\x6c\x1b\x01", b"\x6c\x1b\x00"
_START = len(VARIANT_MAJOR)


@dataclass(frozen=True)
class BedBlock:
    path: Path
    lines: Lines
    n_samples: int
    n_variants: int
    sample_major: bool

    @property
    def size(self) -> int:
        return self.lines.span.count * packed_width(self.n_samples)

    def read(self, select: Select) -> Iterator[Batch]:
        variants = fill_missing_ids(self.lines.read())
        rows = np.flatnonzero(select(variants))
        buffer = batch_buffer(len(rows), packed_width(self.n_samples), np.uint8)
        fill = self._read_columns if self.sample_major else self._read_rows
        with open_binary(self.path) as file:
            for done in range(0, len(rows), len(buffer)):
                taken = rows[done : done + len(buffer)]
                fill(file, self.lines.span.first + taken, buffer[: len(taken)])
                yield Batch(variants.take(taken), buffer[: len(taken)])

    def _read_rows(self, file: BufferedReader, indices: Ints, calls: Bytes) -> None:
        starts = _START + indices * calls.shape[1]
        read_ranges(file, calls.reshape(-1), starts, starts + calls.shape[1])

    def _read_columns(self, file: BufferedReader, indices: Ints, calls: Bytes) -> None:
        """Transpose a sample-major file's variants, some samples at a time."""
        low, high = indices[0] // 4, indices[-1] // 4 + 1
        shifts = (2 * (indices % 4)).astype(np.uint8)
        step = 4 * rows_per_batch(16 * (high - low))
        for first in range(0, self.n_samples, step):
            samples = np.arange(first, min(first + step, self.n_samples))
            starts = _START + samples * packed_width(self.n_variants)
            raw = np.empty((len(samples), high - low), np.uint8)
            read_ranges(file, raw.reshape(-1), starts + low, starts + high)
            codes = (raw[:, indices // 4 - low] >> shifts) & 3
            calls[:, first // 4 : (first + step) // 4] = pack_codes(codes.T)


@dataclass(frozen=True)
class BedFile:
    paths: tuple[Path, Path, Path]
    samples: Samples
    variants: VariantFile
    sample_major: bool
    declared: Declared = field(default_factory=Declared)

    def chromosomes(self) -> list[str]:
        return self.variants.chromosomes()

    def plan(self, regions: Sequence[Region], block_size: int | None = None) -> list[BedBlock]:
        n_samples = len(self.samples.iid)
        parts, n_variants = self.variants.plan(regions, block_size or variants_per_block(n_samples))
        self._check_size(n_samples, n_variants)
        if n_samples % 4 and not self.sample_major:
            self._check_spare_bits(n_samples, n_variants)
        path = self.paths[0]
        return [BedBlock(path, lines, n_samples, n_variants, self.sample_major) for lines in parts]

    def _check_size(self, n_samples: int, n_variants: int) -> None:
        bed, bim, fam = self.paths
        rows, columns = (n_samples, n_variants) if self.sample_major else (n_variants, n_samples)
        found, expected = bed.stat().st_size, _START + rows * packed_width(columns)
        if found != expected:
            raise InputError(
                f"{bed} has {found:,} bytes, but {n_samples:,} samples ({fam.name}) and "
                f"{n_variants:,} variants ({bim.name}) need {expected:,}. {SAME_EXPORT}"
            )

    def _check_spare_bits(self, n_samples: int, n_variants: int) -> None:
        """A .fam that lost a line may still fit the size. The padding then varies like a sample."""
        bed, _, fam = self.paths
        last_bytes = np.empty((min(n_variants, 256), 1), np.uint8)
        rows = np.linspace(1, n_variants, len(last_bytes), dtype=np.int64)
        with open_binary(bed) as file:
            for byte, row in zip(last_bytes, rows.tolist(), strict=True):
                read_into(file, byte, _START + row * packed_width(n_samples) - 1)
        if np.ptp((last_bytes >> 2 * (n_samples % 4)) & 3):
            raise InputError(
                f"{bed} holds genotypes past the {n_samples:,} samples of {fam.name}, which seems "
                "to have lost a line. Restore it; if it is right, rewrite the files with "
                "plink2 --make-bed."
            )


def open_bed(bed: Path, bim: Path, fam: Path) -> BedFile:
    with open_binary(bed) as file:
        magic = file.read(_START)
    if magic not in (VARIANT_MAJOR, SAMPLE_MAJOR):
        found = f"starts with the bytes {magic.hex(' ')}" if magic else "is empty"
        raise InputError(
            f"{bed} is not a PLINK 1 .bed file: it {found}, but one starts with "
            f"{VARIANT_MAJOR.hex(' ')}. Export it again with plink2 --make-bed."
        )
    variants, _ = open_variant_file(bim)
    return BedFile((bed, bim, fam), read_plink_samples(fam), variants, magic == SAMPLE_MAJOR)
