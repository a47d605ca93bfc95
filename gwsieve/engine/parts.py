"""A finished task on disk: a header, then some streams, each with a checksum.

A stream is an Arrow table or an encoded value, and can be read and checked alone. Nothing is
flushed to the disk: a part that a power cut tore fails its check and is computed again.
"""

import io
import logging
import os
import struct
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import numpy as np
import pyarrow as pa
from deflate import crc32

from gwsieve.atomic import temporary_path
from gwsieve.errors import RunError

logger = logging.getLogger(__name__)


SUFFIX, PRIVATE_SUFFIX = ".part", ".private"
_PREFIX = struct.Struct("<II")  # The header's size and checksum.


class Header(msgspec.Struct, frozen=True):
    n_rows: int
    counts: dict[str, int]
    sizes: list[int]
    checksums: list[int]


@dataclass(frozen=True)
class Part:
    """The results of one task, encoded by its worker: the one client only writes them down."""

    header: Header
    streams: list[pa.Buffer]

    @classmethod
    def of(cls, tables: Sequence[pa.Table], counts: Mapping[str, int]) -> Part:
        """Encode some tables, all of one length, and counts to be summed."""
        return cls._of_streams([_serialise(table) for table in tables], len(tables[0]), counts)

    @classmethod
    def of_value(cls, value: object) -> Part:
        return cls._of_streams([pa.py_buffer(encode_value(value))], 1, {})

    @classmethod
    def _of_streams(cls, streams: list[pa.Buffer], n_rows: int, counts: Mapping[str, int]) -> Part:
        header = Header(
            n_rows=n_rows,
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


class SavedParts:
    """The parts of one stage, at `paths`. `before_saving` makes their folder."""

    def __init__(self, paths: Sequence[Path], before_saving: Callable[[], None]) -> None:
        self._paths, self._before_saving = paths, before_saving

    def __getitem__(self, tasks: slice) -> SavedParts:
        return SavedParts(self._paths[tasks], self._before_saving)

    def pending(self) -> list[int]:
        """The tasks that have no sound part yet."""
        saved = [index for index, path in enumerate(self._paths) if path.exists()]
        sound = {index for index in saved if _is_sound(self._paths[index])}
        if len(sound) < len(saved):
            logger.warning("Computing %d damaged blocks again.", len(saved) - len(sound))
        if sound:
            level = logging.INFO if len(self._paths) > 1 else logging.DEBUG
            message = "Continuing: %d of %d blocks are already done."
            logger.log(level, message, len(sound), len(self._paths))
        return [index for index in range(len(self._paths)) if index not in sound]

    def save(self, index: int, part: Part) -> None:
        self._before_saving()
        path, header = self._paths[index], msgspec.msgpack.encode(part.header)
        prefix = _PREFIX.pack(len(header), _checksum(path, header))
        opener = partial(os.open, mode=0o600 if path.suffix == PRIVATE_SUFFIX else 0o666)
        with open(temporary_path(path), "wb", opener=opener) as file:
            file.writelines([prefix, header, *part.streams])
        temporary_path(path).replace(path)

    @property
    def n_rows(self) -> list[int]:
        """The length of each part's tables."""
        return [header.n_rows for header in self._headers]

    @property
    def counts(self) -> Counter[str]:
        """The parts' counts, summed."""
        counts: Counter[str] = Counter()
        for header in self._headers:
            counts.update(header.counts)
        return counts

    def table(self, index: int, number: int) -> pa.Table:
        return pa.ipc.open_stream(_read(self._paths[index], number)).read_all()

    def tables(self, number: int) -> Iterator[pa.Table]:
        """Each part's table of this number, in the tasks' order."""
        return (self.table(index, number) for index in range(len(self._paths)))

    def value[Value](self, index: int, kind: type[Value]) -> Value:
        return decode_value(_read(self._paths[index], 0), kind)

    @cached_property
    def _headers(self) -> list[Header]:
        headers = []
        for path in self._paths:
            with _open(path) as file:
                headers.append(_read_header(path, file))
        return headers


def _serialise(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


def encode_value(value: object) -> bytes:
    """Not by pickle, with which a file from someone else could run code."""
    return msgspec.msgpack.encode(value, enc_hook=_encode_numpy)


def decode_value[Value](content: bytes, kind: type[Value]) -> Value:
    return msgspec.msgpack.decode(content, type=kind, ext_hook=_decode_array)


def _encode_numpy(value: np.ndarray | np.generic) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, np.ndarray):
        raise NotImplementedError(f"A part cannot hold a {type(value).__name__}.")
    np.save(buffer := io.BytesIO(), value, allow_pickle=False)
    return msgspec.msgpack.Ext(0, buffer.getbuffer())


def _decode_array(code: int, data: memoryview) -> np.ndarray:
    return np.load(io.BytesIO(data), allow_pickle=False)


def _checksum(path: Path, header: bytes) -> int:
    """Covers the name too, so that a part cannot stand in for another task's or run's."""
    return crc32(f"{path.parent.name}/{path.name}".encode() + header)


def _is_sound(path: Path) -> bool:
    try:
        with _open(path) as file:
            header = _read_header(path, file)
            for number in range(len(header.sizes)):
                _read_stream(path, file, header, number)
    except DamagedPart:
        return False
    return True


def _read(path: Path, number: int) -> bytes:
    with _open(path) as file:
        header = _read_header(path, file)
        file.seek(sum(header.sizes[:number]), 1)
        return _read_stream(path, file, header, number)


def _open(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except FileNotFoundError, PermissionError:
        raise DamagedPart(path) from None


def _read_header(path: Path, file: BinaryIO) -> Header:
    prefix = file.read(_PREFIX.size)
    if len(prefix) == _PREFIX.size:
        size, checksum = _PREFIX.unpack(prefix)
        header = file.read(min(size, path.stat().st_size))
        if _checksum(path, header) == checksum:
            return msgspec.msgpack.decode(header, type=Header)
    raise DamagedPart(path)


def _read_stream(path: Path, file: BinaryIO, header: Header, number: int) -> bytes:
    stream = file.read(header.sizes[number])
    if crc32(stream) != header.checksums[number]:
        raise DamagedPart(path)
    return stream
