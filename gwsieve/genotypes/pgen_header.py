"""What pgenlib does not tell about a .pgen: the kinds of its records, and where they end."""

import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gwsieve.arrays import Bytes
from gwsieve.errors import InputError
from gwsieve.genotypes.blocks import CUT_SHORT, open_binary, read_range
from gwsieve.genotypes.packing import packed_width

# Bits of a record's type.
MULTI_ALLELIC, DOSAGES = 0x08, 0x60

_LEAD = struct.Struct("<2sBIIB")
_DOSAGE_BYTES = {0x02: 0, 0x03: 2, 0x04: 4}  # Per sample, in the modes of fixed width.
_INDEXED_MODES = (0x10, 0x11)
_GROUP = 2**16  # The index describes this many records at a time.


@dataclass(frozen=True)
class PgenHeader:
    path: Path
    mode: int
    n_variants: int
    n_samples: int
    control: int

    def record_types(self, first: int, count: int) -> Bytes:
        """The type of each of these records."""
        if not self._lists_types:
            return np.full(count, DOSAGES if _DOSAGE_BYTES.get(self.mode) else 0, np.uint8)
        groups = range(first // _GROUP, (first + count - 1) // _GROUP + 1)
        return np.concatenate([self._group(k)[0] for k in groups])[first % _GROUP :][:count]

    @property
    def has_provisional_references(self) -> bool:
        return self.control >> 7 == 1

    def check_size(self) -> None:
        """Stop unless the file reaches the end of its last record."""
        if self._lists_types:
            last = (self.n_variants - 1) // _GROUP
            with open_binary(self.path) as file:
                start = read_range(file, _LEAD.size + 8 * last, _LEAD.size + 8 * last + 8)
            expected = int.from_bytes(start.data, "little") + self._group(last)[1]
        else:
            dosage_bytes = _DOSAGE_BYTES.get(self.mode, 0) * self.n_samples
            expected = _LEAD.size + self.n_variants * (packed_width(self.n_samples) + dosage_bytes)
        if (found := self.path.stat().st_size) < expected:
            raise InputError(
                f"{self.path} is truncated: it has {found:,} bytes, but its "
                f"{self.n_variants:,} variants need {expected:,}. {CUT_SHORT}"
            )

    @property
    def _lists_types(self) -> bool:
        return self.mode in _INDEXED_MODES and not self.control & 8

    def _group(self, group: int) -> tuple[Bytes, int]:
        """The types of a group of records, and the bytes that the records take."""
        type_bits, length_bytes = 8 if self.control & 4 else 4, (self.control & 3) + 1
        other_bits = 8 * (self.control >> 4 & 3) + (self.control >> 6 == 3)
        group_bytes = _GROUP * (type_bits + 8 * length_bytes + other_bits) // 8
        start = _LEAD.size + 8 * -(-self.n_variants // _GROUP) + group * group_bytes
        count = min(_GROUP, self.n_variants - group * _GROUP)
        split = (count * type_bits + 7) // 8
        with open_binary(self.path) as file:
            raw = read_range(file, start, start + split + count * length_bytes)
        types: np.ndarray = raw[:split]
        if type_bits == 4:
            types = np.column_stack([types & 15, types >> 4]).ravel()[:count]
        lengths = (int(raw[split + k :: length_bytes].sum()) << 8 * k for k in range(length_bytes))
        return types, sum(lengths)


def read_header(path: Path) -> PgenHeader:
    with open_binary(path) as file:
        lead = file.read(_LEAD.size)
    if len(lead) < _LEAD.size or not lead.startswith(b"\x6c\x1b"):
        raise InputError(f"{path} is not a PLINK 2 .pgen file: it lacks the header. {CUT_SHORT}")
    header = PgenHeader(path, *_LEAD.unpack(lead)[1:])
    if header.mode not in (*_DOSAGE_BYTES, *_INDEXED_MODES):
        raise InputError(
            f"{path} has the storage mode {header.mode:#04x}, which cannot be read. Give a PLINK 1 "
            "file to --bfile, and rewrite one that has a .pgi index with plink2 --make-pgen."
        )
    if header.n_variants == 0:
        raise InputError(f"{path} has no variants. {CUT_SHORT}")
    return header
