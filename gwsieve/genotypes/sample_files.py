"""Lists of samples: PLINK's .fam and .psam, and the .sample file of a BGEN."""

import functools
import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gwsieve.errors import InputError
from gwsieve.genotypes.blocks import check_sample_count
from gwsieve.genotypes.fields import Fields
from gwsieve.genotypes.protocol import FEMALE, MALE, UNKNOWN_SEX, Samples
from gwsieve.tables.text import read_text

_FAM_COLUMNS = ["FID", "IID", "PAT", "MAT", "SEX", "PHENO1"]
_NOT_TRAITS = {"FID", "IID", "SID", "PAT", "MAT", "SEX"}
_SEXES = dict.fromkeys(["1", "m", "male"], MALE) | dict.fromkeys(["2", "f", "female"], FEMALE)
_OXFORD_TYPES = {"0", "B", "C", "D", "P"}


def read_plink_samples(path: Path) -> Samples:
    """Read a .fam or a .psam. Without a header, the columns are those of a .fam."""
    text = read_text(path)
    comments = re.match(r"(?i)(?:(?:#(?![FI]ID\s).*|[ \t]*)\n)*+", text)
    assert comments
    columns = _read_columns(text[comments.end() :], path, comments[0].count("\n"))
    names = [column[0].removeprefix("#") for column in columns]
    if "IID" in [name.upper() for name in names[:2]]:
        columns = [column[1:] for column in columns]
    elif len(columns) >= 5:
        names = _FAM_COLUMNS + [f"PHENO{k}" for k in range(2, len(columns) - 4)]
    else:
        raise InputError(
            f"{path} has {len(columns)} columns and no header. It needs the columns "
            f"{' '.join(_FAM_COLUMNS)}, or a header that starts with #FID or #IID."
        )
    named = dict(zip(names, columns, strict=False))
    known = {name.upper(): column for name, column in named.items()}
    check_sample_count(len(known["IID"]), path)
    traits = {name: column for name, column in named.items() if name.upper() not in _NOT_TRAITS}
    return Samples(str(path), known["IID"], known.get("FID"), _sexes(known.get("SEX")), traits)


def read_oxford_samples(path: Path) -> Samples:
    """Read a .sample file: a line of names, a line of types, then a line per sample."""
    columns = _read_columns(read_text(path), path)
    types = [kind.upper() for column in columns for kind in column[1:2]]
    if types[:1] != ["0"] or not _OXFORD_TYPES.issuperset(types):
        raise InputError(
            f"{path} is not a .sample file: it must start with a line of column names and a line "
            "of their types, such as 'ID_1 ID_2 missing' and '0 0 0'."
        )
    named = {column[0].upper(): column[2:] for column in columns}
    first = columns[0][2:]
    check_sample_count(len(first), path)
    second = named.get("ID_2", named.get("IID", first))
    fid = None if columns[0][0].upper() in {"ID_2", "IID"} or second is first else first
    return Samples(str(path), second, fid, _sexes(named.get("SEX")))


def _read_columns(text: str, path: Path, lines_before: int = 0) -> list[list[str]]:
    """As many columns as the first line has. The other lines may all have more."""
    raw = np.frombuffer(bytearray(text, "utf-8"), np.uint8)
    fields = Fields(raw, 0, path, lambda: lines_before)
    check_sample_count(min(len(fields), 1), path)
    n_columns, rest = int(fields.counts[0]), fields.counts[1:]
    if (rest != n_columns).any():
        if n_columns > 1 and (columns := _tabbed_columns(text, n_columns)):
            return columns
        if np.ptp(rest) or rest[0] < n_columns or not text.lstrip().startswith("#"):
            fields.require(n_columns)
    return _split_columns(text, n_columns)


def _tabbed_columns(text: str, n_columns: int) -> list[list[str]] | None:
    """Where every line has a tab between each two columns, cells may be empty or hold blanks."""
    rows = [line.split("\t") for line in text.split("\n") if line.strip()]
    if len(rows[0]) != n_columns or any(len(row) < n_columns for row in rows):
        return None
    return [[row[column].strip() for row in rows] for column in range(n_columns)]


@functools.lru_cache(maxsize=1)
def _split_columns(text: str, n_columns: int) -> list[list[str]]:
    """Cached, so that the files of each chromosome share one copy of a biobank's IDs."""
    fields = Fields(np.frombuffer(bytearray(text, "utf-8"), np.uint8), n_columns, Path())
    return [fields.strings(k).to_numpy(zero_copy_only=False).tolist() for k in range(n_columns)]


def _sexes(column: list[str] | None) -> NDArray[np.int8] | None:
    if column is None:
        return None
    codes = {text: _SEXES.get(text.lower().removesuffix(".0"), UNKNOWN_SEX) for text in set(column)}
    return np.fromiter(map(codes.__getitem__, column), np.int8, len(column))
