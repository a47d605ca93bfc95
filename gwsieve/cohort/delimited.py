"""Tables in text: separated by tabs, semicolons, commas or blanks."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice

import pyarrow as pa
import pyarrow.csv

from gwsieve.cohort.header import HEAD_ROWS, Wanted, find_header
from gwsieve.cohort.names import Names
from gwsieve.errors import InputError

SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", " ": "blanks"}


class DelimitedTable:
    """A table in UTF-8. Only the columns that are asked for become cells."""

    def __init__(self, data: bytes, source: str, wanted: Wanted) -> None:
        head = [line.decode().rstrip("\n") for line in islice(io.BytesIO(data), HEAD_ROWS)]
        readings = {mark: [split_line(line, mark) for line in head] for mark in SEPARATORS}
        header = find_header(readings, wanted, source)
        self._separator = header.layout
        self._start = header.start
        self._data = _tidy(data, header.layout)
        self._offset = sum(map(len, islice(io.BytesIO(self._data), header.start)))
        self.header = Names([*self._row_names(head, len(header.names)), *header.names], source)
        self.decimal_comma = header.layout == ";" and not _has_decimal_points(data)

    def cells(self, places: Sequence[int]) -> list[pa.Array]:
        names = [str(place) for place in range(len(self.header))]
        chosen = [names[place] for place in places]
        has_quotes = b'"' in self._data
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(pa.py_buffer(self._data)[self._offset :]),
                pyarrow.csv.ReadOptions(use_threads=False, column_names=names),
                pyarrow.csv.ParseOptions(delimiter=self._separator, newlines_in_values=has_quotes),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(chosen, pa.string()),
                    include_columns=chosen,
                ),
            )
            # Arrow lets an unclosed quote swallow the lines after it.
            if not has_quotes or len(table) == self._count_lines():
                return table.columns
        except pa.ArrowInvalid:
            pass  # Rows of several widths, which the strict reader accepts or explains.
        rows = [[row[place] for place in places] for _, row in self._checked_rows()]
        return [pa.array([row[at] for row in rows], pa.string()) for at in range(len(places))]

    def locate(self, row: int) -> str:
        line, _ = next(islice(self._checked_rows(), row, None))
        return f"line {line}"

    def _count_lines(self) -> int:
        return self._data.count(b"\n", self._offset) + (not self._data.endswith(b"\n"))

    def _row_names(self, head: Sequence[str], width: int) -> list[str]:
        """R's write.table quotes its cells, and leaves its row names out of the header."""
        lines = head[self._start - 1 : self._start + 1] if self._start else []
        if len(lines) < 2 or self._separator == "," or any(line[:1] != '"' for line in lines):
            return []
        first_row = split_line(lines[1], self._separator)
        return [""] if len(first_row) == width + 1 and first_row[-1] else []

    def _checked_rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each row with its line number. Rows may differ in their empty cells at the end."""
        width = len(self.header)
        named = max(place for place in range(width) if self.header[place]) + 1
        lines = io.TextIOWrapper(io.BytesIO(self._data[self._offset :]), "utf-8")
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True, strict=True)
        line = self._start + 1
        try:
            for row in reader:
                if row and (len(row) < named or any(map(str.strip, row[width:]))):
                    raise InputError(
                        f"{self.header.source}, line {line}: {len(row)} cell(s) separated by "
                        f"{SEPARATORS[self._separator]}, but the header has {width}. Give every "
                        "row a cell for each column (NA where missing), quote cells that hold "
                        "the separator, and remove notes and row names."
                    )
                if row:
                    yield line, row + [""] * (width - len(row))
                line = self._start + reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"{self.header.source}, line {line}: a cell is too long, or its opening quote "
                f"is not closed at its end ({error}). Close or remove the quote."
            ) from error


def _tidy(data: bytes, separator: str) -> bytes:
    """Empty the lines that hold only separators, and make a run of blanks one separator."""
    data = re.sub(rb'\n(?:[ \t;,]|""|\xc2\xa0)+(?=\n|\Z)', b"\n", data)
    if separator == " ":
        data = data.replace(b"\t", b" ")
        while b"  " in data:
            data = data.replace(b"  ", b" ")
        data = data.replace(b"\n ", b"\n").replace(b" \n", b"\n").strip(b" ")
    return data


def _has_decimal_points(data: bytes) -> bool:
    """Whether no number has a comma, and some number has a point that cannot group thousands."""
    point = rb"(?<![\d.])(\d+\.(\d{1,2}|\d{4,})|(0|\d{4,})\.\d+)(?![\d.])"
    return not re.search(rb",\d", data) and bool(re.search(point, data))


def split_line(line: str, separator: str) -> list[str]:
    """The trimmed cells of one line; none if it cannot be read with this separator."""
    if separator == " ":
        line = line.replace("\t", " ").strip()
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []
    return [cell.strip() for cell in cells]
