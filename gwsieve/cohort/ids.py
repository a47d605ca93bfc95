"""Sample IDs: which column holds them, and joining two sets of them."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gwsieve.arrays import Ints
from gwsieve.errors import InputError
from gwsieve.genotypes.protocol import Samples
from gwsieve.tables.names import ID_NAMES, listing
from gwsieve.tables.table import Table, read_columns

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Ids:
    """The samples that `source` lists, as text. A row without an ID has a null."""

    source: str
    iid: pa.Array
    fid: pa.Array | None = None

    @classmethod
    def of(cls, samples: Samples) -> Ids:
        fid = None if samples.fid is None else pa.array(samples.fid, pa.string())
        return cls(samples.source, pa.array(samples.iid, pa.string()), fid)

    @cached_property
    def repeats(self) -> bool:
        return _has_repeats(self.iid)

    @cached_property
    def joined(self) -> pa.Array:
        """``FID_IID``, as PLINK writes a sample into a VCF; without FIDs, the IID."""
        return (
            self.iid if self.fid is None else pc.binary_join_element_wise(self.fid, self.iid, "_")
        )

    @property
    def labels(self) -> pa.Array:
        """The shortest IDs that tell the samples apart."""
        return self.joined if self.repeats else self.iid

    def require_unique(self) -> None:
        if self.repeats and _has_repeats(self.joined):
            raise self._repeated("Keep one row for each sample.")

    def find(self, others: Ids) -> Ints:
        """Each of the others' places among these samples, or -1."""
        if (self.repeats or others.repeats) and self.fid is not None and others.fid is not None:
            return _places(others.joined, self.joined)
        by_iid = _places(others.iid, self.iid)
        if by_iid.min(initial=0) < 0 and (self.fid is not None or others.fid is not None):
            pairs = (others.iid, self.joined), (others.joined, self.iid)
            by_joined = max((_places(*pair) for pair in pairs), key=_n_found)
            if _n_found(by_joined) > _n_found(by_iid):
                return by_joined
        for ids, without in ((self, others), (others, self)):
            if ids.repeats and _n_found(by_iid):
                raise ids._repeated(f"{without.source} has no FID to tell them apart.")
        return by_iid

    def examples(self, with_fid: bool = False) -> str:
        ids = self.joined if with_fid else self.iid
        return listing(map(repr, ids.drop_null()[:4].to_pylist())) or "none at all"

    def _repeated(self, advice: str) -> InputError:
        labels = self.joined if _has_repeats(self.joined) else self.iid
        values, counts = pc.value_counts(labels.drop_null()).flatten()
        first = values.filter(pc.greater(counts, 1))
        rows = np.flatnonzero(_places(labels, first[:1]) == 0)
        more = f", and {len(first) - 1:,} other IDs are repeated too" if len(first) > 1 else ""
        return InputError(
            f"The sample ID {self.iid[rows[0]].as_py()!r} is repeated in {self.source} "
            f"({len(rows):,} times){more}. {advice}"
        )


def no_samples_in_common(table: Ids, genotyped: Ids, advice: str) -> InputError:
    with_fid = table.repeats or genotyped.repeats
    return InputError(
        f"{table.source} and {genotyped.source} have no samples in common. The first has IDs "
        f"such as {table.examples(with_fid)}; the second {genotyped.examples(with_fid)}. "
        f"IDs are compared as text. {advice}"
    )


def find_id_column(
    table: Table, id_column: str | None, taken: Collection[int], genotyped: Sequence[Ids]
) -> int:
    """Tell the ID column by its name or else by its values. The `taken` ones hold data."""
    header = table.header
    if id_column is not None:
        return header.find(id_column)
    if header.places("IID"):
        return header.find("IID")
    named = header.places(*ID_NAMES)
    if len(named) == 1:
        return named[0]
    others = named or [place for place in range(len(header)) if place not in taken]
    known = pa.concat_arrays([ids.iid for ids in genotyped])
    matching: dict[int, pa.Array] = {}
    for place, column in read_columns(table, others).items() if others else ():
        text = column.text()
        found = pc.count_distinct(text.filter(pc.is_in(text, known))).as_py()
        is_new = not any(text.equals(other) for other in matching.values())
        is_mostly_ids = 2 * found > min(len(text), len(genotyped[0].iid))
        if is_mostly_ids and is_new and (column.name or not _numbers_the_rows(text)):
            matching[place] = text
    if len(matching) == 1:
        logger.info("%s: column %d holds the sample IDs", header.source, min(matching) + 1)
        return min(matching)
    if matching:
        raise InputError(
            f"In {header.source}, several columns match the genotyped samples' IDs: "
            f"{listing(header[place] for place in matching)}. Name the right one with --id-column."
        )
    raise InputError(
        f"{header.source} has no column named IID, sample, sample_id, id or eid with samples in "
        f"common with {genotyped[0].source} ({genotyped[0].examples()}), and no other column that "
        f"holds mostly those IDs. Name it with --id-column: {listing(header.names, 40)}."
    )


def _numbers_the_rows(text: pa.Array) -> bool:
    """R and pandas write row numbers in a column without a name."""
    cells = text.to_pylist()
    return any(cells == [str(row + first) for row in range(len(cells))] for first in (0, 1))


def _has_repeats(ids: pa.Array) -> bool:
    return pc.count_distinct(ids).as_py() < len(ids) - ids.null_count


def _places(ids: pa.Array, among: pa.Array) -> Ints:
    places = pc.index_in(ids, among, skip_nulls=True).fill_null(-1)
    return places.to_numpy(zero_copy_only=False).astype(np.int64)


def _n_found(places: Ints) -> int:
    return int(np.count_nonzero(places >= 0))
