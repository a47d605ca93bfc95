"""A finished block on disk: a header, then an Arrow stream per trait, each with a checksum.

The merge takes one trait at a time from every part, so each stream can be read and checked alone.
Nothing is flushed to the disk: a part that a power cut tore fails its check and is computed again.
"""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import msgspec
import pyarrow as pa
from deflate import crc32

from gwsieve.errors import RunError
from gwsieve.results.store import temporary_path

_PREFIX = struct.Struct("<II")  # The header's size and checksum.


class Header(msgspec.Struct, frozen=True):
    n_rows: int
    counts: dict[str, int]
    sizes: list[int]
    checksums: list[int]


@dataclass(frozen=True)
class Part:
    """The results of one block, encoded by its worker: the one client only writes them down."""

    header: Header
    streams: list[pa.Buffer]

    @classmethod
    def of(cls, tables: Sequence[pa.Table], counts: Mapping[str, int]) -> "Part":
        """Encode a table per trait, all of one length, and counts to be summed."""
        streams = [_serialise(table) for table in tables]
        header = Header(
            n_rows=len(tables[0]),
            counts={name: int(count) for name, count in counts.items()},
            sizes=[stream.size for stream in streams],
            checksums=[crc32(stream) for stream in streams],
        )
        return cls(header, streams)


class DamagedPart(RunError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} was damaged or removed during the run. Run the same command again to compute"
            " it anew; the other blocks are kept."
        )


def write_part(path: Path, part: Part) -> None:
    header = msgspec.msgpack.encode(part.header)
    prefix = _PREFIX.pack(len(header), _checksum(path, header))
    temporary = temporary_path(path)
    with temporary.open("wb") as file:
        file.writelines([prefix, header, *part.streams])
    temporary.replace(path)


def read_header(path: Path) -> Header:
    with _open(path) as file:
        return _read_header(path, file)


def read_table(path: Path, trait: int) -> pa.Table:
    with _open(path) as file:
        header = _read_header(path, file)
        file.seek(sum(header.sizes[:trait]), 1)
        return pa.ipc.open_stream(_read_stream(path, file, header, trait)).read_all()


def is_sound(path: Path) -> bool:
    try:
        with _open(path) as file:
            header = _read_header(path, file)
            for trait in range(len(header.sizes)):
                _read_stream(path, file, header, trait)
    except DamagedPart:
        return False
    return True


def _serialise(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


def _checksum(path: Path, header: bytes) -> int:
    """Covers the name too, so that a part cannot stand in for another block's or run's."""
    return crc32(f"{path.parent.name}/{path.name}".encode() + header)


def _open(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except FileNotFoundError:
        raise DamagedPart(path) from None


def _read_header(path: Path, file: BinaryIO) -> Header:
    prefix = file.read(_PREFIX.size)
    if len(prefix) == _PREFIX.size:
        size, checksum = _PREFIX.unpack(prefix)
        header = file.read(min(size, path.stat().st_size))
        if _checksum(path, header) == checksum:
            return msgspec.msgpack.decode(header, type=Header)
    raise DamagedPart(path)


def _read_stream(path: Path, file: BinaryIO, header: Header, trait: int) -> bytes:
    stream = file.read(header.sizes[trait])
    if crc32(stream) != header.checksums[trait]:
        raise DamagedPart(path)
    return stream
