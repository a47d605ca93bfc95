"""PLINK's lists of variants: .bim, .pvar and .pvar.zst."""

import codecs
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from gwsieve.arrays import Bytes
from gwsieve.errors import InputError
from gwsieve.genotypes.blocks import (
    CUT_SHORT,
    Span,
    cut_spans,
    join_spans,
    open_binary,
    read_range,
)
from gwsieve.genotypes.fields import Fields
from gwsieve.genotypes.protocol import VARIANT_SCHEMA
from gwsieve.genotypes.regions import Region, in_regions

MAX_LINE_BYTES = 2**26
_PIECE_BYTES = 2**20
_COMMENT = re.compile(rb"#(?!CHR(OM)?\s)")
_PVAR_COLUMNS = [b"#CHROM", b"POS", b"ID", b"ALT", b"REF"]


@dataclass(frozen=True)
class VariantFile:
    """A list of variants, of which only the header has been read.

    Attributes
    ----------
    start : int
        The byte at which the header ends.
    columns : tuple of int
        The columns that hold the fields of VARIANT_SCHEMA.
    n_fields : int or None
        The fields of every line; None where a line may go on past those columns, as in a .pvar.
    """

    path: Path
    start: int
    columns: tuple[int, ...]
    n_fields: int | None

    def plan(self, regions: Sequence[Region], block_size: int) -> tuple[list[Lines], int]:
        """Each block's lines, and the number of variants in the whole file."""
        n_variants = 0

        def spans() -> Iterator[Span]:
            nonlocal n_variants
            for start, fields in self._pieces(max(self.columns[:2]) + 1 if regions else 0):
                wanted = np.ones(len(fields), bool)
                if regions:
                    wanted = in_regions(self._table(fields, n_columns=2), regions)
                yield from cut_spans(n_variants, start + fields.offsets, wanted, block_size)
                n_variants += len(fields)

        joined = join_spans(spans(), block_size)
        if self.path.suffix != ".zst":
            return [Lines(self, span) for span in joined], n_variants
        with _open_stream(self.path) as stream:
            return list(self._carry(stream, joined)), n_variants

    def chromosomes(self) -> list[str]:
        found = (fields.strings(0).unique().to_pylist() for _, fields in self._pieces(1))
        return list(dict.fromkeys(name for names in found for name in names))

    def parse(self, text: Bytes, span: Span) -> pa.Table:
        """The variants in the text of a span."""
        fields = self._split(text, span.start, max(self.columns) + 1)
        if len(fields) != span.count:
            raise InputError(f"{self.path} changed while it was being read. Run the scan again.")
        return self._table(fields, len(self.columns))

    def _carry(self, stream: io.BufferedReader, spans: Sequence[Span]) -> Iterator[Lines]:
        """A task cannot seek in a compressed file, so each block carries its own variants."""
        at = 0
        for span in spans:
            _skip_lines(stream, span.start - at)
            table = self.parse(_writable(stream.read(span.stop - span.start)), span)
            sink, options = io.BytesIO(), pa.ipc.IpcWriteOptions(compression="zstd")
            with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
                writer.write_table(table)
            yield Lines(self, span, sink.getvalue())
            at = span.stop

    def _pieces(self, n_columns: int) -> Iterator[tuple[int, Fields]]:
        """The whole list, a run of lines at a time, each with its place in the file."""
        start = self.start
        with _open_stream(self.path) as stream:
            _skip_lines(stream, start)
            while piece := stream.read(_PIECE_BYTES) + _read_line(stream, self.path):
                yield start, self._split(_writable(piece), start, n_columns)
                start += len(piece)

    def _split(self, text: Bytes, start: int, n_columns: int) -> Fields:
        def lines_before() -> int:
            with _open_stream(self.path) as stream:
                return _skip_lines(stream, start)

        fields = Fields(text, n_columns, self.path, lines_before)
        fields.require(self.n_fields or max(self.columns) + 1, or_more=self.n_fields is None)
        return fields

    def _table(self, fields: Fields, n_columns: int) -> pa.Table:
        return pa.table(
            {
                name: fields.positions(column) if name == "position" else fields.strings(column)
                for name, column in zip(
                    VARIANT_SCHEMA.names, self.columns[:n_columns], strict=False
                )
            }
        )


@dataclass(frozen=True)
class Lines:
    """One block's part of a list of variants."""

    file: VariantFile
    span: Span
    carried: bytes | None = None

    def read(self) -> pa.Table:
        """A row per line. An ID may be missing, and `effect_allele` may list several alleles."""
        if self.carried:
            return pa.ipc.open_stream(self.carried).read_all()
        with open_binary(self.file.path) as file:
            return self.file.parse(read_range(file, self.span.start, self.span.stop), self.span)


def open_variant_file(path: Path) -> tuple[VariantFile, str]:
    """The file, and the text of the comments at its top."""
    comments = []
    with _open_stream(path) as stream:
        start = len(stream.read(3)) if stream.peek(3).startswith(codecs.BOM_UTF8) else 0
        while (line := _read_line(stream, path)).isspace() or _COMMENT.match(line):
            comments.append(line)
            start += len(line)
    header, fields = b"".join(comments).decode(errors="replace"), line.split()
    if not fields:
        raise InputError(f"{path} lists no variants. {CUT_SHORT}")
    if fields[0].startswith(b"#"):
        if absent := [name.decode() for name in _PVAR_COLUMNS if name not in fields]:
            raise InputError(f"The header of {path} lacks {', '.join(absent)}. Export it again.")
        columns = tuple(fields.index(name) for name in _PVAR_COLUMNS)
        return VariantFile(path, start + len(line), columns, n_fields=None), header
    # The column of genetic distances may be left out.
    columns = (0, 2, 1, 3, 4) if len(fields) == 5 else (0, 3, 1, 4, 5)
    return VariantFile(path, start, columns, max(len(fields), 5)), header


@contextmanager
def _open_stream(path: Path) -> Iterator[io.BufferedReader]:
    with open_binary(path) as file:
        if path.suffix != ".zst":
            yield file
            return
        try:
            yield io.BufferedReader(pa.CompressedInputStream(file, "zstd"))
        except OSError as error:
            raise InputError(f"Cannot decompress {path}: {error}. {CUT_SHORT}") from error


def _read_line(stream: io.BufferedReader, path: Path) -> bytes:
    line = stream.readline(MAX_LINE_BYTES + 1)
    if len(line) > MAX_LINE_BYTES:
        raise InputError(f"{path} has a line past the limit of {MAX_LINE_BYTES >> 20} MB.")
    return line


def _skip_lines(stream: io.BufferedReader, n_bytes: int) -> int:
    """Move `n_bytes` on, and count the lines passed."""
    steps = (min(_PIECE_BYTES, n_bytes - done) for done in range(0, n_bytes, _PIECE_BYTES))
    return sum(stream.read(step).count(b"\n") for step in steps)


def _writable(raw: bytes) -> Bytes:
    """A copy, since numba would compile its kernels a second time for a read-only array."""
    return np.frombuffer(raw, np.uint8).copy()
