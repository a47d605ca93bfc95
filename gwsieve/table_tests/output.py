"""A test's results as records, tables and plots."""

import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gwsieve.errors import InputError
from gwsieve.table_tests.statistics.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

type PathLike = str | os.PathLike

_SUFFIXES = {"--out": (".tsv", ".parquet"), "--plot": (".png", ".pdf", ".svg")}


def as_record(test: str, result: Result) -> dict[str, Any]:
    """The keys of --json, and the columns of --out."""
    fields = asdict(result).items()
    return {"test": test} | {"p_value" if key == "pvalue" else key: value for key, value in fields}


def check_output(flag: str, path: PathLike | None, inputs: Sequence[Any]) -> None:
    """Refuse, before any work is done, a file that cannot or must not be written."""
    if path is None:
        return
    path = Path(path)
    if path.suffix.lower() not in _SUFFIXES[flag] or path.is_dir():
        raise InputError(f"{flag} {path} must be a file ending in {', '.join(_SUFFIXES[flag])}.")
    files = [Path(file) for file in inputs if isinstance(file, str | os.PathLike)]
    if path.exists() and any(file.exists() and file.samefile(path) for file in files):
        raise InputError(f"{flag} {path} would replace the input. Choose another name.")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise InputError(f"Cannot write {flag} {path}: {path.parent} is no writable folder.")


def write_table(path: PathLike, test: str, results: Sequence[Result]) -> None:
    """Write a row per result. Lists become text, as the flags spell them: ``a:b,a:c``.

    A list of records, such as ``effects``, becomes a column for each field: ``effects_term``.
    """
    import pyarrow as pa
    import pyarrow.parquet as pq

    from gwsieve.atomic import atomic_write
    from gwsieve.results.tsv import write_tsv

    columns: dict[str, Any] = {}
    records = [as_record(test, result) for result in results]
    for key in records[0]:
        cells = [record[key] for record in records]
        nested = [item for cell in cells if isinstance(cell, tuple) for item in cell]
        if nested and isinstance(nested[0], dict):
            for field in nested[0]:
                lists = [tuple(item[field] for item in cell) for cell in cells]
                single = all(len(values) == 1 for values in lists)
                columns[f"{key}_{field}"] = [v[0] if single else _flat(v) for v in lists]
        else:
            columns[key] = list(map(_flat, cells))
    table = pa.table(columns)
    if Path(path).suffix.lower() == ".tsv":
        write_tsv(Path(path), [table])
    else:
        with atomic_write(Path(path)) as temporary:
            pq.write_table(table, temporary)


def write_figure(path: PathLike, figure: Figure) -> None:
    from gwsieve.atomic import atomic_write

    with atomic_write(Path(path)) as temporary:
        figure.savefig(temporary, dpi=200)


def _flat(value: Any) -> Any:
    if not isinstance(value, tuple):
        return value
    items = ("NA" if item is None else item for item in value)
    return ",".join(":".join(item) if isinstance(item, tuple) else str(item) for item in items)
