"""Reading results.parquet a row group at a time, so that memory does not grow with the run."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from operator import attrgetter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gwsieve.arrays import Floats, Ints
from gwsieve.errors import InputError

_REPETITIVE = ["phenotype", "chromosome", "status"]


class ResultsReader:
    """A results file, which holds one whole trait after another."""

    def __init__(self, path: Path) -> None:
        try:
            self._file = pq.ParquetFile(path)
            self._coded = pq.ParquetFile(
                path, metadata=self._file.metadata, read_dictionary=_REPETITIVE
            )
        except (OSError, pa.ArrowInvalid) as error:
            raise unreadable(path, error) from error
        self.schema: pa.Schema = self._file.schema_arrow.remove_metadata()
        metadata = self._file.metadata
        self._groups = _spans(
            [metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)]
        )

    @cached_property
    def traits(self) -> dict[str, range]:
        """The rows of each trait."""
        counts: Counter[str] = Counter()
        for index in range(len(self._groups)):
            counts.update(count_values(self._read(index, ["phenotype"])[0]))
        return dict(zip(counts, _spans(list(counts.values())), strict=True))

    def whole(self) -> pa.Table:
        return self._file.read()

    def tables(self, trait: str, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """The trait's rows, in order. Repetitive text is dictionary-encoded, which is quicker."""
        rows = self.traits[trait]
        for index, group in self._groups_with(rows):
            start, stop = max(rows.start, group.start), min(rows.stop, group.stop)
            yield self._read(index, columns).slice(start - group.start, stop - start)

    def numbers(self, trait: str, column: str) -> Iterator[Floats]:
        """One number column of the trait, with NaN for null."""
        return (table[0].to_numpy() for table in self.tables(trait, [column]))

    def take(self, trait: str, rows: Ints, columns: Sequence[str] | None = None) -> pa.Table:
        """These rows, counted from the trait's first, in the order given."""
        order = np.argsort(rows)
        wanted = rows[order] + self.traits[trait].start
        tables = [self.schema.empty_table().select(columns or self.schema.names)]
        for index, group in self._groups_with(self.traits[trait]):
            inside = wanted[slice(*np.searchsorted(wanted, [group.start, group.stop]))]
            if len(inside):
                tables.append(self._file.read_row_group(index, columns).take(inside - group.start))
        return pa.concat_tables(tables).take(np.argsort(order))

    def _groups_with(self, rows: range) -> Iterator[tuple[int, range]]:
        first = bisect_right(self._groups, rows.start, key=attrgetter("stop"))
        last = bisect_left(self._groups, rows.stop, key=attrgetter("start"))
        return enumerate(self._groups[first:last], first)

    def _read(self, index: int, columns: Sequence[str] | None) -> pa.Table:
        # Handing a column or two to other threads costs more than reading them.
        return self._coded.read_row_group(index, columns, use_threads=columns is None)


def unreadable(path: Path, cause: object) -> InputError:
    """The error for a damaged file of the output folder."""
    return InputError(
        f"Cannot read {path}: {str(cause).rstrip('.')}. Restore it, or scan again with --overwrite."
    )


def count_values(column: pa.ChunkedArray) -> dict[str, int]:
    """How often each text occurs, in order of first appearance."""
    return {row["values"]: row["counts"] for row in pc.value_counts(column).to_pylist()}


def _spans(lengths: Sequence[int]) -> list[range]:
    return [range(*ends) for ends in pairwise(accumulate(lengths, initial=0))]
