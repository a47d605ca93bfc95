"""A BGEN's header and its samples."""

import functools
import re
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gwsieve.arrays import Bytes, Ints
from gwsieve.errors import InputError
from gwsieve.genotypes.blocks import CUT_SHORT, check_sample_count, open_binary, read_range
from gwsieve.genotypes.fields import strings_at
from gwsieve.genotypes.protocol import Samples
from gwsieve.genotypes.sample_files import read_oxford_samples
from gwsieve.kernels.compiling import kernel

UNCOMPRESSED, ZLIB, ZSTD = 0, 1, 2
MAX_ID_BYTES = 2**30
_LEAD = struct.Struct("<IIII4s")


@dataclass(frozen=True)
class BgenHeader:
    """The variants lie in the bytes `start` to `stop`, and any sample IDs from `ids_start` on.

    Where only the index names the chromosomes, `chromosomes` has each one's first byte and name.
    """

    path: Path
    n_variants: int
    n_samples: int
    layout: int
    compression: int
    ids_start: int | None
    start: int
    stop: int
    chromosomes: tuple[tuple[int, str], ...] = ()


def read_header(path: Path) -> BgenHeader:
    size = path.stat().st_size
    with open_binary(path) as file:
        lead = file.read(_LEAD.size).ljust(_LEAD.size, b"?")
        offset, length, n_variants, n_samples, magic = _LEAD.unpack(lead)
        if magic not in (b"bgen", bytes(4)) or not _LEAD.size <= length <= offset:
            raise InputError(f"{path} is not a BGEN file: it lacks the header. Check --bgen.")
        if size < offset + 4:
            raise InputError(f"{path} is truncated inside its header. {CUT_SHORT}")
        (flags,) = struct.unpack("<I", read_range(file, length, length + 4).data)
    compression, layout = flags & 3, flags >> 2 & 15
    if layout not in (1, 2) or compression > layout:
        raise InputError(
            f"{path} has layout {layout} with compression {compression}, which is none of "
            "BGEN 1.1 to 1.3. Convert it with qctool."
        )
    check_sample_count(n_samples, path)
    ids_start = length + 4 if flags >> 31 else None
    return BgenHeader(path, n_variants, n_samples, layout, compression, ids_start, offset + 4, size)


def read_samples(header: BgenHeader, sample: Path | None) -> Samples:
    """Take the samples from `sample`, else from the BGEN, else from the .sample file beside it."""
    path, stored = header.path, _stored_ids(header)
    beside = path.with_suffix(".sample")
    if stored and _are_placeholders(stored) and (sample or beside.exists()):
        stored = None
    if stored and not sample:
        return Samples(str(path), stored)
    if not sample and not beside.exists():
        raise InputError(f"{path} stores no sample IDs. Name its .sample file with --sample.")
    samples = read_oxford_samples(sample or beside)
    if len(samples.iid) != header.n_samples:
        raise InputError(
            f"{path} has {header.n_samples:,} samples, but {samples.source} lists "
            f"{len(samples.iid):,}. Give the .sample file that came with it."
        )
    if stored:
        _check_same_samples(stored, samples, path)
    return samples


def _are_placeholders(ids: list[str]) -> bool:
    """Whether the IDs only count the samples, as some writers' do: sample_0, sample_1 and so on."""
    first = re.fullmatch(r"(?i)(\(?(?:anonymous_)?sample_?)([01])(\)?)", ids[0])
    return first is not None and all(
        name == f"{first[1]}{number}{first[3]}" for number, name in enumerate(ids, int(first[2]))
    )


def _check_same_samples(stored: list[str], samples: Samples, path: Path) -> None:
    """A BGEN may store either of the two ID columns, or both joined."""
    iid, fid = samples.iid, samples.fid or samples.iid
    if stored in (iid, fid):
        return
    joined = ([f"{a}{joint}{b}" for a, b in zip(fid, iid, strict=True)] for joint in "_ ")
    agreement = [np.array(stored, object) == np.array(ids, object) for ids in (iid, fid, *joined)]
    if not (closest := max(agreement, key=np.count_nonzero)).all():
        row = int(closest.argmin())
        listed = f"{fid[row]} {iid[row]}" if samples.fid else iid[row]
        raise InputError(
            f"{samples.source} contradicts the IDs stored in {path}: sample {row + 1:,} is "
            f"{listed!r} in the first and {stored[row]!r} in the second. Give the .sample file "
            "that came with the BGEN, or leave out --sample to use the stored IDs."
        )


def _stored_ids(header: BgenHeader) -> list[str] | None:
    if header.ids_start is None:
        return None
    if header.start - header.ids_start > MAX_ID_BYTES:
        raise InputError(f"The sample IDs of {header.path} pass the limit of 1 GB.")
    with open_binary(header.path) as file:
        file.seek(header.ids_start)
        ids = _parse_ids(file.read(header.start - header.ids_start), header.n_samples)
    if ids is None:
        raise InputError(f"The sample IDs in {header.path} are damaged. {CUT_SHORT}")
    # qctool makes such names up when it converts a file that has none.
    return None if ids[0] == "(anonymous_sample_1)" else ids


@functools.lru_cache(maxsize=1)
def _parse_ids(block: bytes, n_samples: int) -> list[str] | None:
    """Cached, so that the files of each chromosome share one copy of a biobank's IDs."""
    if block[4:8] != struct.pack("<I", n_samples) or len(block) < 8 + 2 * n_samples:
        return None
    raw = np.frombuffer(bytearray(block), np.uint8)
    starts, stops = np.empty((2, n_samples), np.int64)
    if not _find_ids(raw, starts, stops):
        return None
    return strings_at(raw, starts, stops, "The BGEN").to_numpy(zero_copy_only=False).tolist()


@kernel()
def _find_ids(raw: Bytes, starts: Ints, stops: Ints) -> bool:
    at = 8
    for sample in range(len(starts)):
        if at + 2 > len(raw):
            return False
        starts[sample] = at + 2
        at += 2 + raw[at] + 256 * raw[at + 1]
        stops[sample] = at
    return at <= len(raw)
