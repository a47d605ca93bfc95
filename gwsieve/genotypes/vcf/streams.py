"""A file's uncompressed bytes, in pieces, from one position to another.

A position is a byte offset, or in a bgzip file a virtual offset as in its index. Either way, the
byte `k` of a piece is at the piece's position plus `k`.
"""

import gzip
import os
import struct
import zlib
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import deflate

from gwsieve.errors import InputError
from gwsieve.genotypes.blocks import CUT_SHORT, open_binary

MAX_RECORD_BYTES = 2**29
PIECE_BYTES = 2**16

# A bgzip file is a chain of gzip members, each of which gives its own length.
_MEMBER_HEAD = struct.Struct("<4s6x6sH")
_MAGIC, _EXTRA = b"\x1f\x8b\x08\x04", b"\x06\x00BC\x02\x00"
_END_MARKER = _EXTRA + b"\x1b\x00\x03" + bytes(9)

type Pieces = Iterator[tuple[int, bytes | bytearray]]


@dataclass(frozen=True)
class Plain:
    path: Path
    size: int

    @property
    def end(self) -> int:
        return self.size

    def pieces(self, start: int, stop: int) -> Pieces:
        with open_binary(self.path) as file:
            for at in range(start, stop, PIECE_BYTES):
                piece = os.pread(file.fileno(), length := min(PIECE_BYTES, stop - at), at)
                if len(piece) < length:
                    raise InputError(f"{self.path} has become shorter since the scan began.")
                yield at, piece

    def offset_of(self, position: int) -> float:
        """Where on the disk a position lies, roughly."""
        return position

    def position_at(self, offset: float) -> int:
        """The inverse of `offset_of`."""
        return int(offset)

    def expansion(self) -> float:
        """Uncompressed bytes for each byte on the disk, roughly."""
        return 1


@dataclass(frozen=True)
class Gzip:
    """Ordinary gzip, which can only be inflated from its start to its end."""

    path: Path
    size: int
    end = 2**63 - 1

    def pieces(self, start: int, stop: int) -> Pieces:
        with open_binary(self.path) as file, gzip.open(file) as inflated:
            try:
                at = inflated.seek(start)
                while piece := inflated.read(min(PIECE_BYTES, stop - at)):
                    yield at, piece
                    at += len(piece)
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                message = f"{self.path} is truncated or damaged ({error}). {CUT_SHORT}"
                raise InputError(message) from error


@dataclass(frozen=True)
class Bgzip:
    path: Path
    size: int

    @property
    def end(self) -> int:
        return self.size << 16

    def pieces(self, start: int, stop: int) -> Pieces:
        offset, skip = divmod(start, 2**16)
        with open_binary(self.path) as file:
            chunk, at = memoryview(b""), 0
            while (position := offset << 16 | skip) < stop:
                if len(chunk) - at < PIECE_BYTES:
                    chunk, at = memoryview(os.pread(file.fileno(), 4 * PIECE_BYTES, offset)), 0
                length, inflated_length = self._lengths(chunk, at, offset)
                try:
                    piece = deflate.gzip_decompress(chunk[at : at + length], inflated_length)
                except (deflate.DeflateError, ValueError) as error:
                    raise self._damaged(offset) from error
                if skip > len(piece):
                    raise self._damaged(offset)
                if skip or stop - position < len(piece):
                    piece = piece[skip : skip + stop - position]
                if piece:
                    yield position, piece
                offset, at, skip = offset + length, at + length, 0

    def offset_of(self, position: int) -> float:
        if position >= self.end:
            return self.size
        offset, length, inflated_length = self._member_around(position >> 16)
        return offset + length * (position % 2**16) / max(inflated_length, 1)

    def position_at(self, offset: float) -> int:
        if offset >= self.size:
            return self.end
        start, length, inflated_length = self._member_around(int(offset))
        return start << 16 | int(inflated_length * (offset - start) / length)

    def expansion(self) -> float:
        members = [self._member_around(self.size * (2 * k + 1) // 32) for k in range(16)]
        return max(1, sum(inflated / length for _, length, inflated in members) / len(members))

    def _member_around(self, offset: int) -> tuple[int, int, int]:
        """The start, length and inflated length of the member that holds this byte."""
        first = max(0, offset - PIECE_BYTES)
        with open_binary(self.path) as file:
            chunk = os.pread(file.fileno(), 2 * PIECE_BYTES, first)
        at = offset - first + 1
        while (at := chunk.rfind(_MAGIC, 0, at + len(_MAGIC) - 1)) >= 0:
            if chunk.startswith(_EXTRA, at + 10):
                length, inflated_length = self._lengths(memoryview(chunk), at, first + at)
                if first + at + length > offset:
                    return first + at, length, inflated_length
        raise self._damaged(offset)

    def _lengths(self, chunk: memoryview, at: int, offset: int) -> tuple[int, int]:
        try:
            magic, extra, last_byte = _MEMBER_HEAD.unpack_from(chunk, at)
            (inflated_length,) = struct.unpack_from("<I", chunk, at + last_byte - 3)
        except struct.error as error:
            raise self._damaged(offset) from error
        if magic != _MAGIC or extra != _EXTRA or last_byte < 27 or inflated_length > PIECE_BYTES:
            raise self._damaged(offset)
        return last_byte + 1, inflated_length

    def _damaged(self, offset: int) -> InputError:
        return InputError(f"{self.path} is damaged near byte {offset:,}. {CUT_SHORT}")


type Stream = Plain | Gzip | Bgzip


def open_stream(path: Path) -> Stream:
    """Tell the compression by the first bytes."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not an ordinary file. Give a VCF or BCF saved on a disk.")
    with open_binary(path) as file:
        head, size = file.read(16), file.seek(0, os.SEEK_END)
        file.seek(max(0, size - len(_END_MARKER)))
        tail = file.read()
    if not (head.startswith(_MAGIC) and head.endswith(_EXTRA)):
        return Gzip(path, size) if head.startswith(_MAGIC[:2]) else Plain(path, size)
    if tail != _END_MARKER:
        raise InputError(f"{path} is truncated: it lacks bgzip's end-of-file marker. {CUT_SHORT}")
    return Bgzip(path, size)


def too_long(path: Path) -> InputError:
    return InputError(
        f"{path} has a header, line or record longer than the limit of "
        f"{MAX_RECORD_BYTES >> 20} MiB. Check that it is a sound VCF or BCF."
    )


class Lookahead:
    """The bytes from a position on, read as far as they are needed."""

    def __init__(self, stream: Stream, start: int, stop: int) -> None:
        self.data = bytearray()
        self._path, self._stop, self._pieces = stream.path, stop, stream.pieces(start, stop)
        self._indices: list[int] = []
        self._positions: list[int] = []

    def extend(self) -> bool:
        """Add a piece to `data`, if there is one."""
        for position, piece in self._pieces:
            if len(self.data) > MAX_RECORD_BYTES:
                raise too_long(self._path)
            self._indices.append(len(self.data))
            self._positions.append(position)
            self.data += piece
            return True
        return False

    def reach(self, length: int) -> bool:
        """Extend `data` to this length, if the stream has that much."""
        while len(self.data) < length and self.extend():
            pass
        return len(self.data) >= length

    def position(self, index: int) -> int:
        """The position of ``data[index]``, spelled the same from wherever the reading began."""
        if not self.reach(index + 1):
            return self._stop
        piece = bisect_right(self._indices, index) - 1
        return self._positions[piece] + index - self._indices[piece]
