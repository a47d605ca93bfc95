"""Tables in text: separated by tabs, semicolons, commas or blanks."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gwsieve.errors import InputError
from gwsieve.tables.header import HEAD_ROWS, Wanted, find_header
from gwsieve.tables.names import Names

SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", " ": "blanks"}
_HEADER_LINES = 10


class DelimitedTable:
    """A table in UTF-8. Only the columns that are asked for become cells."""

    def __init__(self, data: bytes, source: str, wanted: Wanted) -> None:
        head = [line.decode().rstrip("\n") for line in islice(io.BytesIO(data), HEAD_ROWS)]
        # A quoted name may run over several lines.
        windows = [head[start : start + _HEADER_LINES] for start in range(len(head))]
        readings = {mark: [first_row(lines, mark)[0] for lines in windows] for mark in SEPARATORS}
        header = find_header(readings, wanted, source)
        self._separator = header.layout
        self._start = header.start
        if header.start:
            self._start += first_row(windows[header.start - 1], header.layout)[1] - 1
        self._data = _tidy(data, header.layout)
        self._offset = sum(map(len, islice(io.BytesIO(self._data), self._start)))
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
        rows = ([row[place] for place in places] for _, row in self._checked_rows())
        cells = pa.chunked_array(
            [pa.array(batch) for batch in iter(lambda: list(islice(rows, 10_000)), [])],
            pa.list_(pa.string()),
        )
        return [pc.list_element(cells, at) for at in range(len(places))]

    def locate(self, row: int) -> str:
        line, _ = next(islice(self._checked_rows(), row, None))
        return f"line {line}"

    def _count_lines(self) -> int:
        lines = islice(io.BytesIO(self._data), self._start, None)
        return sum(line != b"\n" for line in lines)

    def _row_names(self, head: Sequence[str], width: int) -> list[str]:
        """R's write.table quotes its cells, and leaves its row names out of the header."""
        lines = head[self._start - 1 : self._start + 1] if self._start else []
        if len(lines) < 2 or self._separator == "," or any(line[:1] != '"' for line in lines):
            return []
        row, _ = first_row(lines[1:], self._separator)
        return [""] if len(row) == width + 1 and row[-1] else []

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


def first_row(lines: Sequence[str], separator: str) -> tuple[list[str], int]:
    """The trimmed cells of the first row, or none, and the number of lines that it takes."""
    tidied = (line.replace("\t", " ").strip() if separator == " " else line for line in lines)
    reader = csv.reader(
        (f"{line}\n" for line in tidied), delimiter=separator, skipinitialspace=True
    )
    try:
        return [cell.strip() for cell in next(reader)], reader.line_num
    except csv.Error:
        return [], 1
