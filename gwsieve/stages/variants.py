"""The scan itself: every variant is tested for every trait."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gwsieve.arrays import Ints
from gwsieve.association.strata import trait_groups
from gwsieve.engine.parts import SavedParts
from gwsieve.engine.run import Run
from gwsieve.engine.workers import Workers
from gwsieve.genotypes.fetch import Catalogue, Picks, Source, extents
from gwsieve.stages.inputs import Inputs
from gwsieve.stages.output import write_rows
from gwsieve.stages.plan import nothing_selected
from gwsieve.stages.scan_task import scan_block


@dataclass(frozen=True)
class Scanned:
    """A finished scan, and the way from its rows back to their genotypes."""

    sources: Sequence[Source]
    parts: SavedParts
    notes: tuple[str, ...] = ()  # For the methods paragraph.

    @property
    def left_out(self) -> dict[str, int]:
        """How many variants each list of IDs left without a row."""
        counts: Counter[str] = self.parts.counts
        return {name: counts[name] for name in ("extract", "exclude")}

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue(self.sources, map(extents, self.parts.tables(0)))

    def blocks_of(self, rows: Ints) -> Ints:
        """For rows counted from a trait's first, the index of each one's source."""
        return np.searchsorted(self._starts, rows, "right") - 1

    def pick(self, rows: Ints) -> list[Picks]:
        """What `fetch_picks` needs to give the genotypes of distinct rows, in this order."""
        order, blocks, picks = np.argsort(rows), self.blocks_of(np.sort(rows)), []
        for block in np.unique(blocks).tolist():
            targets, ids = order[blocks == block], self._ids(block)
            offsets = rows[targets] - self._starts[block]
            named = ids.take(offsets)
            alike = np.flatnonzero(pc.is_in(ids, named))
            among = np.searchsorted(alike, offsets)
            picks.append(Picks(self.sources[block], named, among, targets, alike / len(ids)))
        return picks

    @cached_property
    def _starts(self) -> Ints:
        return np.cumsum([0, *self.parts.n_rows])

    @cached_property
    def _ids(self) -> Callable[[int], pa.Array]:
        """Each block's IDs, of which the last few are kept for the next trait."""
        parts = self.parts
        return lru_cache(256)(lambda block: parts.table(block, 0)["variant_id"].combine_chunks())


type ScanStage = Callable[[Run, Workers, Inputs], Scanned]


def scan_variants(run: Run, workers: Workers, inputs: Inputs) -> Scanned:
    """Write results.parquet. The `workers` share the `Analysis`."""
    sources, n_samples = inputs.sources, max(len(each.iid) for each in inputs.sample_sets)
    groups = trait_groups(len(inputs.cohorts[0]), n_samples)  # Each reads the genotypes anew.
    tasks = [(source, group) for group in groups for source in sources]
    unit = "variants" if len(groups) == 1 else f"variants ({len(groups[0])} traits at a time)"
    sizes = [source.block.size * len(group) for source, group in tasks]
    parts = run.tables("variants", workers, scan_block, tasks, unit, sizes)
    run.lap("scan")
    of_groups = [
        parts[start : start + len(sources)] for start in range(0, len(tasks), len(sources))
    ]
    scanned = Scanned(sources, of_groups[0])
    if not any(scanned.parts.n_rows):
        raise nothing_selected(inputs.files, inputs.wanted.regions, scanned.left_out)
    traits = [
        own.tables(number)
        for own, group in zip(of_groups, groups, strict=True)
        for number in range(len(group))
    ]
    write_rows(run, parts.table(0, 0).schema, traits)
    return scanned
