"""Tab-separated tables in which text stays text when a spreadsheet opens them."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from gwsieve.atomic import atomic_write

# A spreadsheet would evaluate this. Leading apostrophes count, so that the guard can be undone.
_FORMULA = r"['\s]*[=+@-][\s\S]"
# Spreadsheets may split at commas and semicolons too. A quoted NA is text, not a missing value.
_NEEDS_QUOTES = rf'[\t\r\n"]|[,;]{_FORMULA}|^NA$'


def write_tsv(path: Path, tables: Iterable[pa.Table], missing: str = "NA") -> None:
    """Write the tables under one header. Text that starts like a formula gains an apostrophe."""
    with atomic_write(path) as temporary, _open(temporary, path.suffix == ".gz") as file:
        for index, table in enumerate(tables):
            if index == 0:
                header = [pa.array([name]) for name in table.column_names]
                file.write(_lines(header, missing))
            for batch in table.to_batches(max_chunksize=100_000):
                file.write(_lines(batch.columns, missing))


def _open(path: Path, compressed: bool) -> Any:
    if not compressed:
        return path.open("wb")
    from pysam.libcbgzf import BGZFile

    path.touch()  # BGZFile does not check that it could open the file.
    return BGZFile(str(path), "wb", None)


def read_tsv(path: Path, types: Mapping[str, pa.DataType]) -> pa.Table:
    """Read back what `write_tsv` wrote."""
    table = csv.read_csv(
        path,
        parse_options=csv.ParseOptions(delimiter="\t", newlines_in_values=True),
        convert_options=csv.ConvertOptions(
            column_types=types,
            null_values=["NA"],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    columns = [
        pc.replace_substring_regex(column, f"^'({_FORMULA})", r"\1")
        if column.type == pa.string()
        else column
        for column in table.columns
    ]
    return pa.table(columns, names=table.column_names)


def _lines(columns: list[pa.Array], missing: str) -> bytes:
    cells = [_cells(column).fill_null(missing) for column in columns]
    cells[-1] = pc.binary_join_element_wise(cells[-1], "\n", "")
    lines = pc.binary_join_element_wise(*cells, "\t")
    return (
        pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0]
        .as_buffer()
        .to_pybytes()
    )


def _cells(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        return _cells(column.dictionary).take(column.indices)
    if pa.types.is_boolean(column.type):
        return pc.if_else(column, "TRUE", "FALSE")  # R takes lower case for text.
    text = column.cast(pa.string())
    if pa.types.is_primitive(column.type):
        return text
    if not pc.any(pc.match_substring_regex(text, f"^{_FORMULA}|{_NEEDS_QUOTES}")).as_py():
        return text
    text = pc.replace_substring_regex(text, f"^({_FORMULA})", r"'\1")
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, _NEEDS_QUOTES), quoted, text)
