"""Tables in Excel workbooks."""

import io
import re
import zipfile
import zlib
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from gwsieve.errors import InputError
from gwsieve.tables.header import HEAD_ROWS, Wanted, find_header
from gwsieve.tables.names import Names
from gwsieve.tables.text import MAX_TEXT_BYTES

MAX_SHEET_CELLS = 50_000_000
_ZIP_MAGIC = b"PK\x03\x04"
WORKBOOK_MAGICS = (_ZIP_MAGIC, b"\xd0\xcf\x11\xe0")


class SheetTable:
    """The first sheet of a workbook that has the wanted columns."""

    decimal_comma = False

    def __init__(self, raw: bytes, source: str, wanted: Wanted) -> None:
        sheets = _read_sheets(raw, source)
        heads = {
            name: [[_cell_text(cell) for cell in row] for row in rows[:HEAD_ROWS]]
            for name, rows in sheets.items()
        }
        header = find_header(heads, wanted, source)
        self.header = Names(header.names, f"{source} (sheet {header.layout})")
        numbered = list(enumerate(sheets[header.layout], 1))[header.start :]
        self._rows = [(n, row) for n, row in numbered if any(map(_cell_text, row))]

    def cells(self, places: Sequence[int]) -> list[pa.Array]:
        return [
            pa.array([_cell_text(row[place]) for _, row in self._rows], pa.string())
            for place in places
        ]

    def locate(self, row: int) -> str:
        return f"row {self._rows[row][0]}"


def _read_sheets(raw: bytes, source: str) -> dict[str, list[list[Any]]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if raw.startswith(_ZIP_MAGIC):
            _check_size(zipfile.ZipFile(io.BytesIO(raw)), source)
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        return {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            for name in book.sheet_names
        }
    except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise InputError(
            f"Cannot read {source} as a workbook: {error}. Save it again, as .xlsx or CSV."
        ) from error


def _check_size(archive: zipfile.ZipFile, source: str) -> None:
    """A sheet is read as a full rectangle, so one stray cell far away would take all memory."""
    if sum(part.file_size for part in archive.infolist()) > MAX_TEXT_BYTES:
        raise InputError(
            f"{source} unpacks to more than {MAX_TEXT_BYTES / 1e9:g} GB, the limit for a table. "
            "Keep only the columns that you need, or save it as Parquet."
        )
    for name in archive.namelist():
        with archive.open(name) as part:
            corner = re.search(
                r'<dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4096).decode("latin-1")
            )
        if corner:
            width = sum((ord(c) - 64) * 26**k for k, c in enumerate(reversed(corner[1])))
            if width * int(corner[2]) > MAX_SHEET_CELLS:
                raise InputError(
                    f"A sheet of {source} reaches to cell {corner[1]}{corner[2]}; the limit is "
                    f"{MAX_SHEET_CELLS:,} cells. Delete stray cells, or save the table as CSV."
                )


def _cell_text(cell: Any) -> str:
    """A workbook stores the ID 7 as 7.0."""
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip()
