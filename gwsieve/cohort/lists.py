"""Lists of samples (--keep, --remove) and of variants (--extract, --exclude)."""

import os
import re
from collections.abc import Iterable

import pyarrow as pa

from gwsieve.cohort.ids import Ids
from gwsieve.tables.delimited import SEPARATORS, first_row
from gwsieve.tables.names import ID_NAMES, Names
from gwsieve.tables.text import read_text


def read_variant_ids(paths: Iterable[str | os.PathLike]) -> list[str]:
    """Read the IDs of all these files, separated by blanks or lines, as PLINK does.

    Commas and semicolons may separate IDs or be part of one (rs1;rs2), so both readings count.
    """
    text = "\n".join(map(read_text, paths)).replace('"', " ")
    return list(dict.fromkeys(text.split() + re.sub("[,;]", " ", text).split()))


def read_sample_ids(path: str | os.PathLike) -> Ids:
    """Read a line per sample: IID, or FID and IID, or the columns that a header names so."""
    source = os.fspath(path)
    lines = [line for line in read_text(path).split("\n") if line.strip(' \t,;"')]
    typical = lines[len(lines) // 2].strip(" \t,;") if lines else ""
    separator = next((mark for mark in SEPARATORS if mark in typical), " ")
    rows = [first_row([line.strip(" \t,;")], separator)[0] or [""] for line in lines]
    header = Names(rows[0] if rows else [], source)
    if places := header.places(*ID_NAMES):
        iid, fid, rows = places[0], header.places("FID")[:1], rows[1:]
    else:
        iid, fid = (1, [0]) if any(len(row) > 1 for row in rows) else (0, [])
    # A line with a single cell is an IID, whatever the other lines hold.
    samples = dict.fromkeys(
        tuple(row[min(place, len(row) - 1)] for place in (iid, *fid)) for row in rows
    )
    columns = [[sample[part] for sample in samples] for part in range(1 + len(fid))]
    return Ids(source, *(pa.array(column, pa.string()) for column in columns))
