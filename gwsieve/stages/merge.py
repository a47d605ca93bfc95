"""In place of the scan: take each variant's rows from the finished run that has them.

The genotype files give the order that one run would have had, and the way back to the genotypes.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gwsieve.arrays import Bools
from gwsieve.engine.parts import Part
from gwsieve.engine.run import Run
from gwsieve.engine.workers import Workers
from gwsieve.errors import InputError
from gwsieve.genotypes.fetch import Source
from gwsieve.genotypes.genome import HEMIZYGOUS_SEX
from gwsieve.genotypes.protocol import VARIANT_SCHEMA
from gwsieve.results.finished import FinishedRun
from gwsieve.stages.inputs import Inputs
from gwsieve.stages.null_models import Analysis
from gwsieve.stages.output import write_rows
from gwsieve.stages.scan_task import SEX_LINKED
from gwsieve.stages.variants import Scanned


def adopt_rows(
    earlier: Sequence[FinishedRun],
    notes: tuple[str, ...],
    run: Run,
    workers: Workers,
    inputs: Inputs,
) -> Scanned:
    """Write results.parquet from the `earlier` runs. The `workers` share the `Analysis`."""
    sizes = [source.block.size for source in inputs.sources]
    parts = run.tables("listing", workers, _list_variants, inputs.sources, "variants", sizes)
    owners = list(_find_owners(earlier, parts.tables(0)))
    run.lap("scan")
    traits = [_trait_rows(earlier, trait.name, owners) for trait in earlier[0].record.traits]
    write_rows(run, earlier[0].reader.schema, traits)
    return Scanned(inputs.sources, parts, notes)


def _list_variants(analysis: Analysis, source: Source) -> Part:
    tables = [VARIANT_SCHEMA.empty_table()]
    counts: Counter[str] = Counter()

    def note(variants: pa.Table) -> Bools:
        tables.append(variants.filter(analysis.wanted.mark(variants, counts)))
        return np.zeros(len(variants), bool)

    list(source.block.read(note))
    listed = pa.concat_tables(tables)
    counts[SEX_LINKED] = int(np.isin(analysis.genome.kinds(listed), list(HEMIZYGOUS_SEX)).sum())
    return Part.of([listed], counts)


class _Cursor:
    """Some columns of one trait's rows in a run, read in order."""

    def __init__(self, run: FinishedRun, trait: str, schema: pa.Schema) -> None:
        self._coming = (table.cast(schema) for table in run.reader.tables(trait, schema.names))
        self._held = schema.empty_table()

    def peek(self, n_rows: int) -> pa.Table:
        while len(self._held) < n_rows and (table := next(self._coming, None)) is not None:
            self._held = pa.concat_tables([self._held, table])
        return self._held[:n_rows]

    def take(self, n_rows: int) -> pa.Table:
        taken, rest = self.peek(n_rows), self._held[n_rows:]
        self._held = rest if len(rest) else rest.schema.empty_table()  # A slice would pin it all.
        return taken


def _find_owners(runs: Sequence[FinishedRun], blocks: Iterable[pa.Table]) -> Iterator[np.ndarray]:
    """For each block, the index of the run that has each of its variants."""
    cursors = [_Cursor(run, run.record.traits[0].name, VARIANT_SCHEMA) for run in runs]
    upcoming = [_spell(cursor.peek(1)).to_pylist() for cursor in cursors]
    for block in blocks:
        names, owners = _spell(block), np.full(len(block), -1, np.int16)
        present = set(names.to_pylist())
        for index in [index for index, first in enumerate(upcoming) if present.intersection(first)]:
            ahead = _spell(cursors[index].peek(len(block)))
            own = np.flatnonzero(pc.is_in(names, ahead))
            if len(shared := own[owners[own] >= 0]):
                raise InputError(
                    f"{runs[owners[shared[0]]].folder} and {runs[index].folder} overlap: both have"
                    f" {names[shared[0]]}. Merge only runs over different variants."
                )
            if not names.take(own).equals(ahead[: len(own)]):
                raise _out_of_order(runs[index])
            owners[own] = index
            cursors[index].take(len(own))
            upcoming[index] = _spell(cursors[index].peek(1)).to_pylist()
        if (owners < 0).any():
            raise InputError(
                f"One scan of all the runs' files, regions and lists would test"
                f" {names[np.argmin(owners)]}, but no run has it in that order. Add the run that"
                " does, or let the runs differ in only one of files, regions and --extract."
            )
        yield owners
    for run, left in zip(runs, upcoming, strict=True):
        if left:
            raise _out_of_order(run)


def _spell(variants: pa.Table) -> pa.Array:
    columns = [column.cast(pa.string()) for column in variants.columns]
    return pc.binary_join_element_wise(*columns, " ").combine_chunks()


def _out_of_order(run: FinishedRun) -> InputError:
    return InputError(
        f"The rows of {run.folder} do not follow the other runs' genotype files. Scan again with"
        " the files in one order."
    )


def _trait_rows(
    runs: Sequence[FinishedRun], trait: str, owners: Sequence[np.ndarray]
) -> Iterator[pa.Table]:
    cursors = [_Cursor(run, trait, run.reader.schema) for run in runs]
    for block in filter(len, owners):
        counts = np.bincount(block)
        by_run = pa.concat_tables(cursors[i].take(counts[i]) for i in np.flatnonzero(counts))
        yield by_run.take(np.argsort(np.argsort(block, kind="stable")))
