"""Reading, inflating and decoding a block of a BGEN."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path

import deflate
import numpy as np
import pyarrow as pa

from gwsieve.arrays import Bytes, Ints, Singles
from gwsieve.errors import InputError
from gwsieve.genotypes.bgen import dosage_kernels as kernels
from gwsieve.genotypes.bgen.header import UNCOMPRESSED, ZLIB, ZSTD, BgenHeader
from gwsieve.genotypes.bgen.records import DATA, END, N_ALLELES, SIZE, walk
from gwsieve.genotypes.blocks import CACHE_BYTES, CUT_SHORT, LEAVE_OUT, batch_buffer, open_binary
from gwsieve.genotypes.packing import packed_width
from gwsieve.genotypes.packing_kernels import pack_counts, whole_counts
from gwsieve.genotypes.protocol import Batch, Select

MAX_RECORD_BYTES = 2**29
_INFLATE: dict[int, Callable[[bytes, int], bytes | bytearray]] = {
    UNCOMPRESSED: lambda stored, size: stored,
    ZLIB: deflate.zlib_decompress,
    ZSTD: pa.Codec("zstd").decompress,
}
_FAULTS = {
    kernels.DAMAGED: f"is damaged. {CUT_SHORT}",
    kernels.POLYPLOID: f"has ploidy above 2, which cannot be tested. {LEAVE_OUT}",
    kernels.PAST_ONE: f"has probabilities that add up to more than 1. {LEAVE_OUT}",
}


@dataclass(frozen=True)
class BgenBlock:
    header: BgenHeader
    reference_last: bool
    start: int
    stop: int

    @property
    def path(self) -> Path:
        return self.header.path

    @property
    def size(self) -> int:
        return self.stop - self.start

    def read(self, select: Select) -> Iterator[Batch]:
        with open_binary(self.header.path) as file:
            for records in walk(file, self.header, self.start, self.stop):
                variants, sites, alleles = records.variants(self.reference_last)
                rows = np.flatnonzero(select(variants))
                numbers = records.numbers[sites[rows]]
                decoder = _Decoder(file, self.header, variants.take(rows), numbers, alleles[rows])
                yield from decoder.batches()


class _Decoder:
    """The genotypes of some variants, given each one's row of `Records.numbers` and its allele."""

    def __init__(
        self,
        file: BufferedReader,
        header: BgenHeader,
        variants: pa.Table,
        numbers: Ints,
        alleles: Ints,
    ) -> None:
        self.file, self.header, self.variants, self.alleles = file, header, variants, alleles
        self.sizes, self.n_alleles = numbers[:, SIZE].copy(), numbers[:, N_ALLELES].copy()
        self.places = numbers[:, [DATA, END, SIZE]].tolist()
        self.kernel = kernels.decode_layout_1 if header.layout == 1 else kernels.decode_layout_2
        largest = np.maximum(self.sizes, numbers[:, END] - numbers[:, DATA])
        for row in np.flatnonzero(largest > MAX_RECORD_BYTES)[:1]:
            raise self._error(row, f"passes the limit of {MAX_RECORD_BYTES >> 20} MB. {LEAVE_OUT}")

    def batches(self) -> Iterator[Batch]:
        """Packed calls for as long as every dosage is whole, and dosages from there on."""
        n_rows, n_samples, done = len(self.variants), self.header.n_samples, 0
        calls = batch_buffer(n_rows, packed_width(n_samples), np.uint8)
        while done < n_rows:
            room = calls[: n_rows - done]
            haploid = np.zeros(room.shape, np.uint8)
            if n_whole := self._fill_calls(done, room, haploid):
                yield self._batch(done, room[:n_whole], haploid[:n_whole])
            done += n_whole
            if n_whole < len(room):
                break
        dosages = batch_buffer(n_rows - done, n_samples, np.float32)
        for first in range(done, n_rows, len(dosages)):
            room = dosages[: n_rows - first]
            haploid = np.zeros((len(room), calls.shape[1]), np.uint8)
            self._fill_dosages(first, room, haploid)
            yield self._batch(first, room, haploid)

    def _batch(self, first: int, genotypes: np.ndarray, haploid: Bytes) -> Batch:
        variants = self.variants.slice(first, len(genotypes))
        return Batch(variants, genotypes, haploid if haploid.max() else None)

    def _fill_calls(self, first: int, calls: Bytes, haploid: Bytes) -> int:
        """Pack the rows from `first` on, until a dosage is a fraction. Returns how many."""
        step = min(len(calls), max(1, CACHE_BYTES // (4 * self.header.n_samples)))
        dosages = np.empty((step, self.header.n_samples), np.float32)
        counts = np.zeros((step, calls.shape[1]), np.uint32)
        for done in range(0, len(calls), step):
            some = dosages[: len(calls) - done]
            self._fill_dosages(first + done, some, haploid[done:])
            if not whole_counts(some, counts.view(np.int8)):
                return done
            pack_counts(counts, calls[done : done + step])
        return len(calls)

    def _fill_dosages(self, first: int, dosages: Singles, haploid: Bytes) -> None:
        """Decode the rows from `first` on, while their inflated bytes are still in the cache."""
        row, stop = first, first + len(dosages)
        while row < stop:
            start, data = row, bytearray()
            while row < stop and len(data) < CACHE_BYTES // 4:
                data += self._inflate(row)
                row += 1
            faulty, fault = self.kernel(
                np.frombuffer(data, np.uint8),
                self.sizes[start:row],
                self.n_alleles[start:row],
                self.alleles[start:row],
                dosages[start - first : row - first],
                haploid[start - first : row - first],
            )
            if fault:
                raise self._error(start + faulty, _FAULTS[fault])

    def _inflate(self, row: int) -> bytes | bytearray:
        start, stop, size = self.places[row]
        self.file.seek(start)
        stored = self.file.read(stop - start)
        try:
            data = _INFLATE[self.header.compression](stored, size)
        except (deflate.DeflateError, OSError, ValueError) as error:
            raise self._error(row, _FAULTS[kernels.DAMAGED]) from error
        if len(data) != size:
            raise self._error(row, _FAULTS[kernels.DAMAGED])
        return data

    def _error(self, row: int, fault: str) -> InputError:
        place = "variant {variant_id} at {chromosome}:{position}"
        variant = self.variants.slice(row, 1).to_pylist()[0]
        return InputError(f"{self.header.path}: {place.format(**variant)} {fault}")
