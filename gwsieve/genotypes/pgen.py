"""PLINK 2 genotypes: .pgen, with .pvar and .psam. pgenlib decodes the records."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pgenlib
import pyarrow as pa
import pyarrow.compute as pc

from gwsieve.arrays import Bytes, Ints, Singles
from gwsieve.errors import InputError
from gwsieve.genotypes.blocks import (
    BLOCK_SECONDS,
    CACHE_BYTES,
    CUT_SHORT,
    LEAVE_OUT,
    SAME_EXPORT,
    batch_buffer,
    variants_per_block,
)
from gwsieve.genotypes.builds import declared_in_header
from gwsieve.genotypes.packing import packed_width
from gwsieve.genotypes.packing_kernels import mark_missing, pack_counts
from gwsieve.genotypes.pgen_header import DOSAGES, MULTI_ALLELIC, PgenHeader, read_header
from gwsieve.genotypes.protocol import Batch, Declared, Samples, Select
from gwsieve.genotypes.regions import Region
from gwsieve.genotypes.sample_files import read_plink_samples
from gwsieve.genotypes.variant_files import Lines, VariantFile, open_variant_file
from gwsieve.genotypes.variants import fill_missing_ids, rows_of_sites

MAX_ALLELES = 255  # The format's own limit.


@dataclass(frozen=True)
class PgenBlock:
    header: PgenHeader
    lines: Lines
    file_is_multi_allelic: bool

    @property
    def path(self) -> Path:
        return self.header.path

    @property
    def size(self) -> int:
        return self.lines.span.count * packed_width(self.header.n_samples)

    def read(self, select: Select) -> Iterator[Batch]:
        variants, n_alts = _split_alts(self.lines.read())
        rows = np.flatnonzero(select(variants))
        if not len(rows):
            return
        variants, span = variants.take(rows), self.lines.span
        sites, alts = (numbers[rows] for numbers in rows_of_sites(n_alts))
        types = self.header.record_types(span.first, span.count)[sites]
        self._check_alleles(variants, types, n_alts[sites])
        n_samples, records = self.header.n_samples, (span.first + sites).astype(np.uint32)
        if (types & DOSAGES).any():
            buffer = batch_buffer(len(rows), n_samples, np.float32)
        else:
            buffer = batch_buffer(len(rows), packed_width(n_samples), np.uint8)
        fill, step = _fill_calls if buffer.dtype == np.uint8 else _fill_dosages, len(buffer)
        with _open_reader(self.header, self._allele_offsets(n_alts)) as reader:
            for done in range(0, len(rows), step):
                taken, genotypes = slice(done, done + step), buffer[: len(rows) - done]
                fill(reader, records[taken], alts[taken], genotypes)
                yield Batch(variants[taken], genotypes)

    def _check_alleles(self, variants: pa.Table, types: Bytes, n_alts: Ints) -> None:
        """Stop where pgenlib would pool alleles or end the process."""
        multi_allelic, pvar = n_alts > 1, self.lines.file.path.name
        faults = {
            f"has more than {MAX_ALLELES} alleles. {LEAVE_OUT}": n_alts >= MAX_ALLELES,
            f"is multi-allelic and has dosages, which cannot be read. {LEAVE_OUT}": (
                multi_allelic & (types & DOSAGES > 0)
            ),
            f"has more alleles than {pvar} lists. {SAME_EXPORT}": (
                ~multi_allelic & (types & MULTI_ALLELIC > 0)
            ),
        }
        for fault, marked in faults.items():
            if marked.any():
                name = variants["variant_id"][marked.argmax()]
                raise InputError(f"{self.header.path}: variant {name} {fault}")

    def _allele_offsets(self, n_alts: Ints) -> np.ndarray | None:
        """pgenlib wants every variant's alleles counted, but uses only those that it reads."""
        if not self.file_is_multi_allelic and n_alts.max() == 1:
            return None
        counts = np.full(self.header.n_variants + 1, 2, np.uintp)
        counts[0] = 0
        counts[1 + self.lines.span.first :][: len(n_alts)] = np.minimum(n_alts + 1, MAX_ALLELES)
        return np.cumsum(counts, out=counts)


@dataclass(frozen=True)
class PgenFile:
    paths: tuple[Path, Path, Path]
    samples: Samples
    variants: VariantFile
    header: PgenHeader
    declared: Declared

    def chromosomes(self) -> list[str]:
        return self.variants.chromosomes()

    def plan(self, regions: Sequence[Region], block_size: int | None = None) -> list[PgenBlock]:
        header = self.header
        types = np.bitwise_or.reduce(header.record_types(0, header.n_variants))
        # Each block loads the whole file's index, so a file of many variants gets longer blocks.
        seconds = max(BLOCK_SECONDS, 1e-7 * header.n_variants)
        default = variants_per_block(header.n_samples, 2e-9 if types & DOSAGES else 5e-10, seconds)
        parts, n_listed = self.variants.plan(regions, block_size or default)
        if n_listed != header.n_variants:
            raise InputError(
                f"{header.path} has {header.n_variants:,} variants, but {self.paths[1].name} "
                f"lists {n_listed:,}. {SAME_EXPORT}"
            )
        return [PgenBlock(header, lines, bool(types & MULTI_ALLELIC)) for lines in parts]


def open_pgen(pgen: Path, pvar: Path, psam: Path) -> PgenFile:
    header, samples = read_header(pgen), read_plink_samples(psam)
    if header.n_samples != len(samples.iid):
        raise InputError(
            f"{pgen} has {header.n_samples:,} samples, but {psam.name} lists "
            f"{len(samples.iid):,}. {SAME_EXPORT}"
        )
    header.check_size()
    variants, comments = open_variant_file(pvar)
    declared = declared_in_header(comments)
    if header.has_provisional_references or variants.n_fields:  # A .bim names no reference.
        declared = replace(declared, knows_reference=False)
    return PgenFile((pgen, pvar, psam), samples, variants, header, declared)


def _split_alts(sites: pa.Table) -> tuple[pa.Table, Ints]:
    """A row per ALT allele, and each site's number of them."""
    alts = pc.split_pattern(sites["effect_allele"], ",")
    variants = sites.take(pc.list_parent_indices(alts))
    column = variants.schema.get_field_index("effect_allele")
    variants = variants.set_column(column, "effect_allele", pc.list_flatten(alts))
    return fill_missing_ids(variants), pc.list_value_length(alts).to_numpy().astype(np.int64)


@contextmanager
def _open_reader(header: PgenHeader, offsets: np.ndarray | None) -> Iterator[pgenlib.PgenReader]:
    try:
        with pgenlib.PgenReader(os.fsencode(header.path), allele_idx_offsets=offsets) as reader:
            yield reader
    except RuntimeError as error:
        raise InputError(f"{header.path} is damaged (pgenlib: {error}). {CUT_SHORT}") from error


def _runs(alts: Ints, step: int) -> Iterator[tuple[slice, int]]:
    """Runs of at most `step` rows that count the same allele, and that allele's number."""
    for start, stop in pairwise([0, *(np.flatnonzero(np.diff(alts)) + 1).tolist(), len(alts)]):
        for first in range(start, stop, step):
            yield slice(first, min(first + step, stop)), int(alts[start]) + 1


def _fill_calls(reader: pgenlib.PgenReader, records: np.ndarray, alts: Ints, out: Bytes) -> None:
    counts = np.zeros((max(1, CACHE_BYTES // (4 * out.shape[1])), 4 * out.shape[1]), np.int8)
    for rows, allele in _runs(alts, len(counts)):
        reader.read_list(records[rows], counts, allele)
        pack_counts(counts.view(np.uint32), out[rows])


def _fill_dosages(
    reader: pgenlib.PgenReader, records: np.ndarray, alts: Ints, out: Singles
) -> None:
    for rows, allele in _runs(alts, max(1, CACHE_BYTES // out[0].nbytes)):
        reader.read_dosages_list(records[rows], out[rows], allele)
        mark_missing(out[rows].reshape(-1))
