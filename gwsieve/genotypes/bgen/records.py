"""Walking from one variant's record to the next, without touching its genotypes."""

from collections.abc import Iterator
from dataclasses import dataclass
from io import BufferedReader

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gwsieve.arrays import Bytes, Ints
from gwsieve.errors import InputError
from gwsieve.genotypes.bgen.header import UNCOMPRESSED, BgenHeader
from gwsieve.genotypes.blocks import CUT_SHORT, open_binary, read_into
from gwsieve.genotypes.fields import strings_at
from gwsieve.genotypes.protocol import VARIANT_SCHEMA
from gwsieve.genotypes.regions import MAX_POSITION
from gwsieve.genotypes.variants import fill_missing_ids, rows_of_sites
from gwsieve.kernels.compiling import kernel

MAX_NAME_BYTES = 2**26
# The columns of `Records.numbers`. The genotypes lie from DATA to END, and inflate to SIZE bytes.
POSITION, N_ALLELES, DATA, END, SIZE = range(5)
# A record's strings, in order. The other alleles follow the first.
_SNP_ID, _RSID, _CHROMOSOME, _ALLELE = range(4)
_NARROW_WINDOW, _WIDE_WINDOW, _LONG_RECORD = 2**9, 2**18, 2**15
_RECORDS_AT_A_TIME = 2**14


@dataclass(frozen=True)
class Records:
    """Consecutive records from the byte `start` on: a row of `numbers` each, and all `strings`.

    `chromosomes` is `BgenHeader.chromosomes`.
    """

    start: int
    numbers: Ints
    strings: pa.Array
    chromosomes: tuple[tuple[int, str], ...]

    @property
    def offsets(self) -> Ints:
        """Where each record starts, then where the last one ends."""
        return np.r_[self.start, self.numbers[:, END]]

    def places(self) -> pa.Table:
        """Each record's chromosome and position."""
        chromosomes = self.strings.take(self._first_strings + _CHROMOSOME)
        if self.chromosomes:
            starts, names = zip(*self.chromosomes, strict=True)
            chromosomes = pa.array(names).take(
                np.searchsorted(starts[1:], self.offsets[:-1], "right")
            )
        positions = self.numbers[:, POSITION].astype(np.int32)
        return pa.table({"chromosome": chromosomes, "position": positions})

    def variants(self, reference_last: bool) -> tuple[pa.Table, Ints, Ints]:
        """A row per allele but the reference; each row's record; and that allele's number."""
        records, effect = rows_of_sites(np.maximum(self.numbers[:, N_ALLELES] - 1, 1))
        n_alleles, first = self.numbers[records, N_ALLELES], self._first_strings[records]
        other = n_alleles - 1 if reference_last else 0
        effect += effect >= other
        alts = self.strings.take(pa.array(first + _ALLELE + effect, mask=n_alleles == 1))
        rsids = self.strings.take(first + _RSID)
        unnamed = pc.is_in(rsids, pa.array(["", "."]))
        columns = [
            *self.places().take(records).columns,
            pc.if_else(unnamed, self.strings.take(first + _SNP_ID), rsids),
            alts.fill_null("."),
            self.strings.take(first + _ALLELE + other),
        ]
        return fill_missing_ids(pa.table(columns, schema=VARIANT_SCHEMA)), records, effect

    @property
    def _first_strings(self) -> Ints:
        counts = _ALLELE + self.numbers[:, N_ALLELES]
        return np.cumsum(counts) - counts


def walk(file: BufferedReader, header: BgenHeader, start: int, stop: int) -> Iterator[Records]:
    """The records that fill the bytes `start` to `stop`, a bounded number at a time."""
    windows = _scan_windows(file, header, start, stop)
    while start < stop:
        found, n_records, n_bytes = [], 0, 0
        for window in windows:
            found.append(window)
            n_records, n_bytes = n_records + len(window[0]), n_bytes + len(window[2])
            if n_records >= _RECORDS_AT_A_TIME or n_bytes >= MAX_NAME_BYTES:
                break
        numbers, lengths, text = map(np.concatenate, zip(*found, strict=True))
        ends = np.cumsum(lengths)
        strings = strings_at(text, ends - lengths, ends, header.path)
        records = Records(start, numbers, strings, header.chromosomes)
        for row in np.flatnonzero(numbers[:, POSITION] > MAX_POSITION)[:1]:
            raise InputError(
                f"{header.path}: the variant at byte {records.offsets[row]:,} has the position "
                f"{numbers[row, POSITION]:,}, past the limit of {MAX_POSITION:,}."
            )
        yield records
        start = int(numbers[-1, END])


def first_chromosome(header: BgenHeader) -> str | None:
    with open_binary(header.path) as file:
        for _, lengths, text in _scan_windows(file, header, header.start, header.stop):
            name = text[lengths[:_CHROMOSOME].sum() :][: lengths[_CHROMOSOME]]
            return name.tobytes().decode(errors="replace")
    return None


def _scan_windows(
    file: BufferedReader, header: BgenHeader, at: int, stop: int
) -> Iterator[tuple[Ints, Ints, Bytes]]:
    """Read short records many at a time, and of long ones just the beginning."""
    buffer, width = np.empty(_WIDE_WINDOW, np.uint8), _NARROW_WINDOW
    form = header.layout, header.compression != UNCOMPRESSED, header.n_samples
    while at < stop:
        if width > len(buffer):
            buffer = np.empty(width, np.uint8)
        found = _scan(read_into(file, buffer[: min(width, stop - at)], at), at, stop, *form)
        if n_records := len(found[0]):
            yield found
            before, at = at, int(found[0][-1, END])
            width = _NARROW_WINDOW if at - before > n_records * _LONG_RECORD else _WIDE_WINDOW
        elif width < min(stop - at, MAX_NAME_BYTES):
            width = min(16 * width, MAX_NAME_BYTES)
        else:
            raise InputError(
                f"{header.path} is truncated or damaged: no whole variant starts at byte {at:,}, "
                f"or its alleles pass the limit of {MAX_NAME_BYTES >> 20} MB. {CUT_SHORT}"
            )


@kernel()
def _integer(raw: Bytes, at: int, width: int) -> int:
    """A little-endian integer, of the bytes that lie inside `raw`."""
    value = 0
    for k in range(min(width, len(raw) - at) - 1, -1, -1):
        value = value << 8 | raw[at + k]
    return value


@kernel()
def _scan(
    raw: Bytes, start: int, stop: int, layout: int, compressed: bool, n_samples: int
) -> tuple[Ints, Ints, Bytes]:
    """Parse the sound records that end by the file's byte `stop`. `raw` holds it from `start` on.

    Returns their numbers, the lengths of their strings, and the strings end to end. A record's
    genotypes may lie past the end of `raw`.
    """
    # A record takes at least 16 bytes, and a string 2.
    numbers = np.empty((len(raw) // 16 + 1, 5), np.int64)
    lengths = np.empty(len(raw) // 2 + 1, np.int64)
    text = np.empty(len(raw), np.uint8)
    at = n_records = n_strings = n_bytes = 0
    while at < len(raw):
        if layout == 1:
            if _integer(raw, at, 4) != n_samples:
                break
            at += 4
        string, used, position, n_alleles = 0, n_bytes, 0, 2
        while string < _ALLELE + n_alleles:
            width = 2 if string < _ALLELE else 4
            length = _integer(raw, at, width)
            at += width + length
            if at > len(raw):
                break
            for k in range(length):
                text[used + k] = raw[at - length + k]
            lengths[n_strings + string] = length
            string, used = string + 1, used + length
            if string == _ALLELE:
                position = _integer(raw, at, 4)
                at += 4
                if layout == 2:
                    n_alleles = _integer(raw, at, 2)
                    at += 2
        stored = size = 6 * n_samples
        if layout == 2 or compressed:
            stored = _integer(raw, at, 4)
            at += 4
        end = at + stored
        if layout == 2:
            size = _integer(raw, at, 4) if compressed else stored
            at += 4 * compressed
        if at > min(len(raw), end) or start + end > stop or n_alleles == 0:
            break
        row = numbers[n_records]
        row[POSITION], row[N_ALLELES], row[SIZE] = position, n_alleles, size
        row[DATA], row[END] = start + at, start + end
        at, n_records, n_strings, n_bytes = end, n_records + 1, n_strings + string, used
    return numbers[:n_records].copy(), lengths[:n_strings].copy(), text[:n_bytes].copy()
