"""Columns of text whose fields are separated by tabs or blanks, with no Python per line."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gwsieve.arrays import Bytes, Ints
from gwsieve.errors import InputError
from gwsieve.genotypes.regions import MAX_POSITION
from gwsieve.kernels.compiling import kernel

_NEWLINE, _BLANK = 10, 32
# R writes a round position as 1e+05 or 1.25e+08. More digits than that have been rounded.
_POSITION = r"^(\d{1,10}(\.0*)?|\d(\.\d{1,3})?[eE]\+?0?\d)$"


class Fields:
    """The lines of `text` that are not blank, and the first `n_columns` fields of each.

    `lines_before` counts the file's lines ahead of `text`. It is called only for an error.

    Attributes
    ----------
    offsets : int array
        Where each line starts, then the length of the text.
    counts : int array
        The fields on each line.
    """

    def __init__(
        self, text: Bytes, n_columns: int, path: Path, lines_before: Callable[[], int] = lambda: 0
    ) -> None:
        self.text, self.path, self.lines_before = text, path, lines_before
        n_lines = _count_lines(text)
        self.offsets = np.full(n_lines + 1, len(text), np.int64)
        self.counts = np.zeros(n_lines, np.int64)
        self._starts, self._stops = np.zeros((2, n_columns, n_lines), np.int64)
        _split_lines(text, self.offsets, self.counts, self._starts, self._stops)

    def __len__(self) -> int:
        return len(self.counts)

    def strings(self, column: int) -> pa.Array:
        return strings_at(self.text, self._starts[column], self._stops[column], self.path)

    def positions(self, column: int) -> pa.Array:
        strings = self.strings(column)
        short = (self._stops[column] - self._starts[column]).max(initial=0) < 10
        if short and pc.all(pc.ascii_is_decimal(strings)).as_py():
            return strings.cast(pa.int32())
        readable = pc.match_substring_regex(strings, _POSITION)
        values = pc.if_else(readable, strings, "inf").cast(pa.float64()).to_numpy()
        for row in np.flatnonzero((values > MAX_POSITION) | (values != np.floor(values)))[:1]:
            raise InputError(
                f"{self.place(row)}: the position {strings[row].as_py()[:40]!r} is not an exact "
                f"whole number from 0 to {MAX_POSITION:,}. Correct it, or drop the variant."
            )
        return pa.array(values.astype(np.int32))

    def require(self, n_fields: int, or_more: bool = False) -> None:
        """Stop at the first line that has another number of fields."""
        wrong = self.counts < n_fields if or_more else self.counts != n_fields
        for row in np.flatnonzero(wrong)[:1]:
            raise InputError(
                f"{self.place(row)} has {self.counts[row]} fields, but {n_fields} are expected. "
                "Check that no value is empty or holds a blank, and that the file is complete."
            )

    def place(self, row: int) -> str:
        before = np.count_nonzero(self.text[: self.offsets[row]] == _NEWLINE)
        return f"{self.path}, line {self.lines_before() + before + 1:,}"


def strings_at(text: Bytes, starts: Ints, stops: Ints, path: Path | str) -> pa.Array:
    """The strings at these ranges of `text`, which must lie inside it."""
    offsets = np.zeros(len(starts) + 1, np.int32)
    np.cumsum(stops - starts, out=offsets[1:])
    data = np.empty(offsets[-1], np.uint8)
    _gather(text, np.ascontiguousarray(starts), offsets, data)
    strings = pa.StringArray.from_buffers(len(starts), pa.py_buffer(offsets), pa.py_buffer(data))
    if data.max(initial=0) > 127:
        try:
            strings.validate(full=True)
        except pa.ArrowInvalid as error:
            raise InputError(
                f"{path} holds a name that is not UTF-8 text. It is damaged or in another encoding."
            ) from error
    return strings


@kernel()
def _count_lines(text: Bytes) -> int:
    n_lines, blank = 0, True
    for byte in text:
        n_lines += blank & (byte > _BLANK)
        blank = (byte == _NEWLINE) | (blank & (byte <= _BLANK))
    return n_lines


@kernel()
def _split_lines(text: Bytes, offsets: Ints, counts: Ints, starts: Ints, stops: Ints) -> None:
    """Fill the outputs, which have a place for each of `_count_lines(text)` lines."""
    at = 0
    for line in range(len(counts)):
        while text[at] <= _BLANK:
            at += 1
        offsets[line] = at
        column = 0
        while at < len(text) and text[at] != _NEWLINE:
            start = at
            while at < len(text) and text[np.uint64(at)] > _BLANK:
                at += 1
            if at == start:
                at += 1
                continue
            if column < len(starts):
                starts[column, line], stops[column, line] = start, at
            column += 1
        counts[line] = column


@kernel()
def _gather(text: Bytes, starts: Ints, offsets: np.ndarray, data: Bytes) -> None:
    for row, start in enumerate(starts):
        for i in range(offsets[row + 1] - offsets[row]):
            data[offsets[row] + i] = text[start + i]
