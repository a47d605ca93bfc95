"""Finding a table's header among titles and notes."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from gwsieve.errors import InputError
from gwsieve.tables.names import ID_NAMES, name_key

HEAD_ROWS = 200

type Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Wanted:
    """What the caller expects of a table.

    Attributes
    ----------
    names : sequence of str
        Columns and ranges of columns that the header should name.
    sample_ids : collection of str
        The genotyped samples, where the table is to be joined to some. Only such a table may
        have PLINK's form without a header, whose columns are named `stem` and a number.
    """

    names: Sequence[str] = ()
    sample_ids: Collection[str] = ()
    stem: str = "PHENO"


@dataclass(frozen=True)
class Header[Layout]:
    """The separator or sheet that the table is in, its names, and the row where its data start."""

    layout: Layout
    names: list[str]
    start: int


def find_header[Layout](
    layouts: Mapping[Layout, Rows], wanted: Wanted, source: str
) -> Header[Layout]:
    """Take the first row that names the most wanted columns, in any reading of the first rows.

    Among equals, a row with an ID column wins, then one that fills the table as no title does,
    then the earlier reading.
    """
    keys = {name_key(part) for name in wanted.names for part in (name, *name.split("-")) if part}
    candidates = []
    for order, (layout, rows) in enumerate(layouts.items()):
        widths = Counter(len(row) for row in reversed(rows) if any(row))
        width = widths.most_common(1)[0][0] if widths else 0
        for number, row in enumerate(rows):
            if any(row):
                named = {name_key(cell) for cell in row}
                is_full = width > 1 and width / 2 < sum(map(bool, row)) <= width
                has_id = bool(wanted.sample_ids) and width > 1 and not named.isdisjoint(ID_NAMES)
                score = (len(named & keys), has_id, is_full, -order, len(row) == width, -number)
                candidates.append((score, layout, number))
                if has_id and is_full and len(row) == width and (not keys or named & keys):
                    break  # The rest are data.
    if not candidates:
        raise InputError(f"{source} is empty. Give a table with a header and a row per sample.")
    (n_named, has_id, *_), layout, number = max(candidates, key=lambda candidate: candidate[0])
    row = list(layouts[layout][number])
    if wanted.sample_ids and not n_named and not has_id and _holds_data(row, wanted.sample_ids):
        ids = ["FID", "IID"] if len(row) > 2 else ["IID"]
        values = [f"{wanted.stem}{place + 1}" for place in range(len(row) - len(ids))]
        return Header(layout, ids + values, number)
    return Header(layout, row, number + 1)


def _holds_data(row: Sequence[str], sample_ids: Collection[str]) -> bool:
    ends_in_number = row[-1].strip("+-.,0123456789eE") == "" and any(map(str.isdigit, row[-1]))
    return ends_in_number or any(name in sample_ids for name in (*row[:2], "_".join(row[:2])))
