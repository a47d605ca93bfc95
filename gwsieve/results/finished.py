"""A finished run's folder, opened for reading."""

from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any

import pyarrow as pa

from gwsieve.errors import InputError
from gwsieve.results.reader import ResultsReader, unreadable
from gwsieve.results.record import TraitRecord, read_record
from gwsieve.results.schema import (
    COLUMN_TYPES,
    RECORD_FILE,
    RESULTS_FILE,
    SIGNAL_SCHEMA,
    SIGNALS_FILE,
    SUMMARIES_FILE,
    TOP_HITS_FILE,
)
from gwsieve.results.summaries import TraitSummaries, read_summaries
from gwsieve.results.top_hits import nearby_leads
from gwsieve.results.tsv import read_tsv

type Hit = dict[str, Any]


class FinishedRun:
    """The files of a finished run. All but run.json are read when first needed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.record = read_record(folder)

    @cached_property
    def hits(self) -> pa.Table:
        """top_hits.tsv as an Arrow table."""
        path = self.folder / TOP_HITS_FILE
        try:
            hits = read_tsv(path, COLUMN_TYPES)
        except (OSError, pa.ArrowInvalid) as error:
            raise unreadable(path, error) from error
        ranks = [rank + 1 for trait in self.record.traits for rank in range(trait.n_top_hits)]
        columns = {*self.reader.schema.names, "rank", "q_value", "significant", "p_beyond_additive"}
        if not columns <= set(hits.column_names) or hits["rank"].to_pylist() != ranks:
            raise unreadable(path, "its rows or columns have been changed")
        return hits

    @property
    def has_signals(self) -> bool:
        """False for a folder from before 0.3.0, whose loci went by distance."""
        return "signal" in self.hits.column_names

    @cached_property
    def signal_table(self) -> pa.Table:
        """signals.tsv as an Arrow table."""
        if not self.has_signals:
            return SIGNAL_SCHEMA.empty_table()
        path = self.folder / SIGNALS_FILE
        try:
            signals = read_tsv(path, {field.name: field.type for field in SIGNAL_SCHEMA})
        except (OSError, pa.ArrowInvalid) as error:
            raise unreadable(path, error) from error
        if not set(SIGNAL_SCHEMA.names) <= {*signals.column_names, "nearest_gene"}:
            raise unreadable(path, "its columns have been changed")
        return signals

    @cached_property
    def reader(self) -> ResultsReader:
        return ResultsReader(self.folder / RESULTS_FILE)

    @cached_property
    def summaries(self) -> dict[str, TraitSummaries]:
        return read_summaries(self.folder)

    def trait(self, name: str | None, flag: str = "trait=") -> TraitRecord:
        """The trait of this name. A run's only trait needs no name."""
        matches = [trait for trait in self.record.traits if name in (None, trait.name)]
        if len(matches) != 1:
            names = ", ".join(trait.name for trait in self.record.traits)
            raise InputError(f"Choose one of this run's traits with {flag}: {names}.")
        return matches[0]

    def destination(self, path: Path) -> Path:
        """Check that a file made from the run can go to `path`."""
        own = (RESULTS_FILE, TOP_HITS_FILE, SIGNALS_FILE, SUMMARIES_FILE, RECORD_FILE)
        target = path.resolve()
        if target in [self.folder.resolve() / name for name in own]:
            raise InputError(f"{path} is part of the run. Choose another name for --out.")
        if not target.parent.is_dir() or (target.exists() and not target.is_file()):
            raise InputError(f"Cannot write {path}. Give --out a file in a folder that exists.")
        return target if path.is_symlink() else path

    def hits_of(self, trait: TraitRecord) -> pa.Table:
        return self.hits.slice(self._first_hits[trait.name], trait.n_top_hits)

    def signals_of(self, trait: TraitRecord) -> list[Hit]:
        """The trait's rows of signals.tsv: locus by locus, the strongest first."""
        return self._signals_by_trait.get(trait.name, [])

    def loci_of(self, trait: TraitRecord) -> list[list[int]]:
        """The rows of `hits_of(trait)` in each locus, best first."""
        hits = self.hits_of(trait)
        # Before 0.3.0, two loci could have one label.
        labels = hits["locus"].to_pylist() if self.has_signals else nearby_leads(hits).tolist()
        loci: dict[object, list[int]] = {}
        for row, label in enumerate(labels):
            loci.setdefault(label, []).append(row)
        return list(loci.values())

    def leads_of(self, trait: TraitRecord) -> pa.Table:
        """The best variant of each locus, best first."""
        rows = [locus[0] for locus in self.loci_of(trait)]
        return self.hits_of(trait).take(pa.array(rows, pa.int64()))

    def is_region(self, trait: TraitRecord) -> bool:
        summaries = self.summaries[trait.name]
        return summaries.is_region or summaries.ld is not None

    @cached_property
    def _first_hits(self) -> dict[str, int]:
        starts = accumulate((trait.n_top_hits for trait in self.record.traits), initial=0)
        return {trait.name: start for trait, start in zip(self.record.traits, starts, strict=False)}

    @cached_property
    def _signals_by_trait(self) -> dict[str, list[Hit]]:
        found: dict[str, list[Hit]] = {}
        for signal in self.signal_table.to_pylist():
            found.setdefault(signal["phenotype"], []).append(signal)
        return found
