"""Opening a BGEN and planning its blocks."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from io import BufferedReader
from pathlib import Path

import numpy as np

from gwsieve.arrays import Ints
from gwsieve.errors import InputError
from gwsieve.genotypes.bgen.block import BgenBlock
from gwsieve.genotypes.bgen.header import BgenHeader, read_header, read_samples
from gwsieve.genotypes.bgen.index import (
    chromosome_starts,
    indexed_chromosomes,
    look_up,
    stale_index,
)
from gwsieve.genotypes.bgen.records import POSITION, first_chromosome, walk
from gwsieve.genotypes.blocks import (
    CUT_SHORT,
    Span,
    cut_spans,
    join_spans,
    open_binary,
    variants_per_block,
)
from gwsieve.genotypes.protocol import Declared, Samples
from gwsieve.genotypes.regions import Region, in_regions

logger = logging.getLogger(__name__)

_GENOTYPE_SECONDS = 3e-9
_WIDE_GAP_BYTES = 2**20


@dataclass(frozen=True)
class BgenFile:
    header: BgenHeader
    samples: Samples
    reference_last: bool
    index: Path | None
    declared: Declared = field(default_factory=Declared)

    @property
    def paths(self) -> list[Path]:
        index = [self.index] if self.index and self.header.chromosomes else []
        return list(dict.fromkeys([self.header.path, Path(self.samples.source), *index]))

    def chromosomes(self) -> list[str]:
        if self.index:
            return indexed_chromosomes(self.index)
        with open_binary(self.header.path) as file:
            runs = walk(file, self.header, self.header.start, self.header.stop)
            found = (records.places()["chromosome"].unique().to_pylist() for records in runs)
            return list(dict.fromkeys(name for names in found for name in names))

    def plan(self, regions: Sequence[Region], block_size: int | None = None) -> list[BgenBlock]:
        size = block_size or variants_per_block(self.header.n_samples, _GENOTYPE_SECONDS)
        with open_binary(self.header.path) as file:
            if regions and self.index:
                spans = list(self._indexed_spans(file, self.index, regions, size))
            else:
                spans = join_spans(self._walked_spans(file, regions, size), size)
        return [BgenBlock(self.header, self.reference_last, s.start, s.stop) for s in spans]

    def _walked_spans(
        self, file: BufferedReader, regions: Sequence[Region], block_size: int
    ) -> Iterator[Span]:
        header, n_found = self.header, 0
        if regions:
            logger.info("%s has no .bgi index, so all its variants are looked at", header.path.name)
        for records in walk(file, header, header.start, header.stop):
            wanted = in_regions(records.places(), regions)
            yield from cut_spans(n_found, records.offsets, wanted, block_size)
            n_found += len(wanted)
        if n_found != header.n_variants:
            raise InputError(
                f"{header.path} is truncated or damaged: it holds {n_found:,} variants, but its "
                f"header counts {header.n_variants:,}. {CUT_SHORT}"
            )

    def _indexed_spans(
        self, file: BufferedReader, index: Path, regions: Sequence[Region], block_size: int
    ) -> Iterator[Span]:
        listed = look_up(index, self.header, regions)
        gaps = np.flatnonzero(listed[1:, 0] - listed[:-1, 1] > _WIDE_GAP_BYTES) + 1
        for run in np.split(listed, gaps):
            for first in range(0, len(run), block_size):
                rows = run[first : first + block_size]
                if not self._agrees(file, rows, regions):
                    raise stale_index(index, self.header)
                yield Span(first, len(rows), int(rows[0, 0]), int(rows[-1, 1]))

    def _agrees(self, file: BufferedReader, listed: Ints, regions: Sequence[Region]) -> bool:
        """Whether the file has just the records that these rows of the index list."""
        found = [np.empty((0, 3), np.int64)]
        try:
            for records in walk(file, self.header, int(listed[0, 0]), int(listed[-1, 1])):
                offsets, positions = records.offsets, records.numbers[:, POSITION]
                rows = np.column_stack([offsets[:-1], offsets[1:], positions])
                found.append(rows[in_regions(records.places(), regions)])
        except InputError:
            return False
        return np.array_equal(np.concatenate(found), listed)


def open_bgen(path: Path, sample: Path | None, reference_last: bool) -> BgenFile:
    header, index = read_header(path), Path(f"{path}.bgi")
    samples = read_samples(header, sample)
    if index.exists() and first_chromosome(header) in ("", "NA", "0", "00"):
        header = replace(header, chromosomes=chromosome_starts(index, header))
    return BgenFile(header, samples, reference_last, index if index.exists() else None)
