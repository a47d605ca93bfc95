"""Opening a table: text, a workbook, Parquet or a DataFrame."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Protocol

import pyarrow as pa

from gwsieve.errors import InputError
from gwsieve.tables.column import Column
from gwsieve.tables.delimited import DelimitedTable
from gwsieve.tables.header import Wanted
from gwsieve.tables.names import Names
from gwsieve.tables.text import decode, read_bytes
from gwsieve.tables.workbook import WORKBOOK_MAGICS, SheetTable

_PARQUET_MAGIC = b"PAR1\x15"


class Table(Protocol):
    """A table whose header is known and whose cells are read on demand."""

    header: Names
    decimal_comma: bool

    def cells(self, places: Sequence[int]) -> list[pa.Array]:
        """These columns, as text or in the type that the table stores."""

    def locate(self, row: int) -> str:
        """Where a person finds this row, as in ``line 12``."""


def open_table(table: Any, wanted: Wanted) -> Table:
    """Open a path or a DataFrame. A file's kind is told by its content."""
    if not isinstance(table, str | os.PathLike):
        return FrameTable(table, "the DataFrame")
    source = os.fspath(table)
    if _is_parquet(Path(source)):
        return ParquetTable(source)
    raw = read_bytes(source)
    if raw.startswith(WORKBOOK_MAGICS):
        return SheetTable(raw, source, wanted)
    text = decode(raw, source)
    del raw  # At most two copies of a large table exist at a time.
    data = text.encode()
    del text
    return DelimitedTable(data, source, wanted)


def read_columns(table: Table, places: Iterable[int]) -> dict[int, Column]:
    """Read these columns in one pass."""
    chosen = list(dict.fromkeys(places))
    source = table.header.source
    columns = {
        place: Column(table.header[place], cells, source, table.locate, table.decimal_comma)
        for place, cells in zip(chosen, table.cells(chosen), strict=True)
    }
    if any(len(column.cells) == 0 for column in columns.values()):
        raise InputError(f"{source} has a header but no rows. Check that it was saved whole.")
    return columns


class FrameTable:
    """A pandas DataFrame. Its index counts as a column, unless it only numbers the rows."""

    decimal_comma = False

    def __init__(self, frame: Any, source: str) -> None:
        import pandas as pd

        if not isinstance(frame, pd.DataFrame):
            raise InputError(f"A table is a path or a pandas DataFrame, not {type(frame)}.")
        self._columns = [column for _, column in frame.items()]
        for level, name in enumerate(frame.index.names):
            index = frame.index.get_level_values(level)
            if name not in frame.columns and (name is not None or index.dtype.kind != "i"):
                self._columns.append(index.to_series(name=name))
        names = ["" if column.name is None else str(column.name) for column in self._columns]
        self.header = Names([name.strip() for name in names], source)

    def cells(self, places: Sequence[int]) -> list[pa.Array]:
        return [self._convert(self._columns[place]) for place in places]

    def locate(self, row: int) -> str:
        return f"row {row + 1}"

    @staticmethod
    def _convert(column: Any) -> pa.Array:
        is_mixed = column.dtype.kind == "c" or column.dtype == object
        return pa.array(column.astype("str") if is_mixed else column)


class ParquetTable:
    decimal_comma = False

    def __init__(self, source: str) -> None:
        import pyarrow.parquet

        try:
            self._file = pyarrow.parquet.ParquetFile(source)
        except (pa.ArrowException, OSError) as error:
            raise self._damaged(source, error) from error
        self._names = self._file.schema_arrow.names
        shown = ["" if name.startswith("__index_level_") else name for name in self._names]
        self.header = Names([name.strip() for name in shown], source)

    def cells(self, places: Sequence[int]) -> list[pa.Array]:
        names = [self._names[place] for place in places]
        try:
            table = self._file.read(names)
            return [table[name] for name in names]
        except (pa.ArrowException, OSError, KeyError) as error:
            raise self._damaged(self.header.source, error) from error

    def locate(self, row: int) -> str:
        return f"row {row + 1}"

    @staticmethod
    def _damaged(source: str, error: Exception) -> InputError:
        return InputError(f"Cannot read {source} as Parquet: {error}. Save or copy it again.")


def _is_parquet(path: Path) -> bool:
    if not (os.access(path, os.R_OK) and path.is_file()):  # A pipe can be read only once.
        return False
    with path.open("rb") as file:
        return file.read(len(_PARQUET_MAGIC)) == _PARQUET_MAGIC
