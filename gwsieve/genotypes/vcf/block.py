"""A share of a file's records, decoded into batches."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from gwsieve.arrays import Bytes
from gwsieve.errors import InputError
from gwsieve.genotypes.blocks import rows_per_batch
from gwsieve.genotypes.packing import packed_width
from gwsieve.genotypes.protocol import MISSING, Batch, Select
from gwsieve.genotypes.vcf import sites as site_kernels
from gwsieve.genotypes.vcf.header import read_header
from gwsieve.genotypes.vcf.phase_kernels import read_bcf_phases, read_text_phases
from gwsieve.genotypes.vcf.records import WINDOW_BYTES, Records, Window
from gwsieve.genotypes.vcf.sites import (
    ABSENT,
    BAD_ALLELE,
    BAD_COLUMNS,
    BAD_COUNT,
    BAD_DS,
    BAD_GP,
    BAD_GT,
    DS,
    FIRST_FAULT,
    GT,
    HAPLOID,
    POLYPLOID,
)
from gwsieve.genotypes.vcf.streams import Gzip

_BATCH_ROWS = 2**15
_CALL_BYTES = 2**19  # Calls take a byte each until they are packed, so a few rows go at a time.
_CAUSES = {
    BAD_GT: "has a GT that is not a genotype such as 0/1, 1|1, ./. or 0",
    BAD_ALLELE: "has a GT that names an allele that REF and ALT do not list",
    POLYPLOID: "has a ploidy above 2, which cannot be tested",
    BAD_DS: "has a DS that is not a number from 0 to 2 (0 to 1 if haploid, and in HDS)",
    BAD_GP: "has GP values that are not probabilities that sum to 1; they may be phred-scaled",
    BAD_COUNT: "has a number of DS, HDS or GP values that fits neither ploidy 1 nor 2",
}


@dataclass(frozen=True)
class VcfBlock:
    """Part number `part` of the `n_parts` into which the records from `start` to `stop` are cut.

    A block finds its own ends when it is read, by the same search as its neighbours. It covers
    `n_joined` parts.
    """

    records: Records
    start: int
    stop: int
    part: int
    n_parts: int
    size: int
    n_slices: int = 1
    n_joined: int = 1
    with_phases: bool = False

    @property
    def path(self) -> Path:
        return self.records.stream.path

    def slice(self, number: int, count: int = 1) -> VcfBlock:
        if count == self.n_slices:
            return self
        if isinstance(self.records.stream, Gzip):  # Its start, and all the rest.
            cut = self.records.next_record(self.start + WINDOW_BYTES, self.stop)
            return replace(self, start=cut) if number else replace(self, stop=cut)
        part, n_parts = self.part * self.n_slices + number, self.n_parts * self.n_slices
        return replace(self, part=part, n_parts=n_parts, n_slices=1, n_joined=count)

    def read(self, select: Select) -> Iterator[Batch]:
        start, stop = self._cut(self.part), self._cut(self.part + self.n_joined)
        batch = _Batcher(self.records, False, self.with_phases)
        for window in self.records.windows(start, stop, WINDOW_BYTES):
            variants, sites = self.records.variants(window), window.sites
            if not (wanted := select(variants)).all():
                variants, sites = variants.filter(wanted), sites[wanted]
            has_dosages = bool((sites["field"] != GT).any())
            while len(sites):
                if batch.has_dosages != has_dosages:
                    yield from batch.flush()
                    batch = _Batcher(self.records, has_dosages, self.with_phases)
                count = batch.add(Window(window.data, sites), variants)
                variants, sites = variants.slice(count), sites[count:]
                if batch.is_full:
                    yield from batch.flush()
        yield from batch.flush()

    def _cut(self, part: int) -> int:
        stream = self.records.stream
        if part in (0, self.n_parts) or isinstance(stream, Gzip):
            return self.stop if part else self.start
        low, high = stream.offset_of(self.start), stream.offset_of(self.stop)
        near = stream.position_at(low + (high - low) * part / self.n_parts)
        return self.records.next_record(min(max(near, self.start), self.stop), self.stop)


class _Batcher:
    """Decodes the sites of several windows into one batch."""

    def __init__(self, records: Records, has_dosages: bool, with_phases: bool) -> None:
        self.records, self.has_dosages = records, has_dosages
        n_samples = records.layout.n_samples
        width = packed_width(n_samples)
        row: np.dtype = np.dtype(
            (np.float32, (n_samples,)) if has_dosages else (np.uint8, (width,))
        )
        self._genotypes = np.empty(min(rows_per_batch(row.itemsize), _BATCH_ROWS), row)
        self._calls = np.zeros((max(1, _CALL_BYTES // (4 * width)), 4 * width), np.uint8)
        self._haploid: Bytes | None = None
        self._with_phases = with_phases and not records.phase_sets
        self._phases: Bytes | None = None
        self._tables: list[pa.Table] = []
        self._n_rows, self._lacks_ploidy = 0, False

    @property
    def is_full(self) -> bool:
        return self._n_rows == len(self._genotypes)

    def add(self, window: Window, variants: pa.Table) -> int:
        """Decode as many sites as there is room for, and return their number."""
        kernels, layout = self.records.kernels, self.records.layout
        rows = self._genotypes[self._n_rows :][: len(variants)]
        for first in range(0, len(rows), len(self._calls)):
            step = slice(first, min(first + len(self._calls), len(rows)))
            sites, calls = window.sites[step], self._calls[: step.stop - first]
            if self.has_dosages:
                kernels.read_dosages(window.data, sites, layout, calls, rows[step])
                site_kernels.finish_dosages(sites, calls, rows[step])
            else:
                kernels.read_calls(window.data, sites, layout, calls)
                site_kernels.pack_calls(calls.ravel().view(np.uint32), rows[step].ravel())
            if (highest := calls.max()) >= FIRST_FAULT:
                row, sample = divmod(int(np.argmax(calls >= FIRST_FAULT)), calls.shape[1])
                raise self._refusal(variants.slice(first + row), sample, calls[row, sample])
            if highest >= HAPLOID:
                self._mark_haploid(self._n_rows + first, calls)
            if self._with_phases:
                self._mark_phases(self._n_rows + first, Window(window.data, sites), calls)
        self._tables.append(variants.slice(0, len(rows)))
        added = window.sites[: len(rows)]
        self._lacks_ploidy |= bool(((added["field"] == DS) & (added["gt"] == ABSENT)).any())
        self._n_rows += len(rows)
        return len(rows)

    def flush(self) -> Iterator[Batch]:
        if self._n_rows:
            variants = pa.concat_tables(self._tables).combine_chunks()
            marks = self._haploid, self._phases, self._lacks_ploidy
            yield Batch(variants, self._genotypes, *marks)[: self._n_rows]
            self._tables, self._n_rows = [], 0
            self._haploid, self._phases, self._lacks_ploidy = None, None, False

    def _mark_haploid(self, row: int, calls: Bytes) -> None:
        marks = calls >= HAPLOID
        if not self.has_dosages:
            marks &= calls != MISSING | HAPLOID
        self._haploid = self._with_marks(self._haploid, row, marks)

    def _mark_phases(self, row: int, window: Window, calls: Bytes) -> None:
        read = read_text_phases if self.records.contigs is None else read_bcf_phases
        read(window.data, window.sites, self.records.layout, calls, marks := np.zeros_like(calls))
        self._phases = self._with_marks(self._phases, row, marks)

    def _with_marks(self, packed: Bytes | None, row: int, marks: np.ndarray) -> Bytes | None:
        """Pack `marks` from `row` on. The array is made only once there is one."""
        if marks.any():
            if packed is None:
                packed = np.zeros((len(self._genotypes), marks.shape[1] // 4), np.uint8)
            rows = packed[row : row + len(marks)]
            site_kernels.pack_calls(marks.ravel().view(np.uint32), rows.ravel())
        return packed

    def _refusal(self, variants: pa.Table, sample: int, fault: int) -> InputError:
        chromosome, position, name = (variants[column][0].as_py() for column in range(3))
        place = f"{self.records.stream.path}, at {chromosome}:{position} ({name:.80})"
        if fault == BAD_COLUMNS:
            return InputError(
                f"{place}: the line does not have a column for each of the header's "
                f"{self.records.layout.n_samples:,} samples. Correct it, or export the file again."
            )
        other_field = " use --dosage GT," if fault in (BAD_DS, BAD_GP, BAD_COUNT) else ""
        return InputError(
            f"{place}: sample {read_header(self.records.stream).samples[sample]!r} "
            f"{_CAUSES[fault]}. Correct it,{other_field} or leave the variant out with --exclude."
        )
