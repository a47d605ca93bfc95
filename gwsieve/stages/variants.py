"""The scan itself: every variant is tested for every trait."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gwsieve.arrays import Ints
from gwsieve.association.scanner import TRAITS_PER_PASS
from gwsieve.engine.parts import SavedParts
from gwsieve.engine.run import Run
from gwsieve.engine.workers import Workers
from gwsieve.genotypes.blocks import variants_per_block
from gwsieve.genotypes.fetch import Catalogue, Picks, Source, extents
from gwsieve.stages.inputs import Inputs
from gwsieve.stages.output import write_rows
from gwsieve.stages.plan import nothing_selected
from gwsieve.stages.scan_task import scan_block

_ROWS_PER_TASK = 500_000  # About 100 MB of results.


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
            among = np.searchsorted(np.flatnonzero(pc.is_in(ids, named)), offsets)
            picks.append(Picks(self.sources[block], named, among, targets))
        return picks

    @cached_property
    def _starts(self) -> Ints:
        return np.cumsum([0, *self.parts.n_rows])

    @cached_property
    def _ids(self) -> Callable[[int], pa.Array]:
        """Each block's IDs, of which the last few are kept for the next trait."""
        parts = self.parts
        return lru_cache(256)(lambda block: parts.table(block, 0)["variant_id"].combine_chunks())


ScanStage = Callable[[Run, Workers, Inputs], Scanned]


def scan_variants(run: Run, workers: Workers, inputs: Inputs) -> Scanned:
    """Write results.parquet. The `workers` share the `Analysis`."""
    n_traits, sources = len(inputs.cohorts[0]), inputs.sources
    groups = _trait_groups(n_traits, len(inputs.sample_sets[0].iid))
    tasks = [(source, group) for source in sources for group in groups]
    unit = "variants" if len(groups) == 1 else f"variants ({len(groups[0])} traits at a time)"
    sizes = [source.block.size * len(group) for source, group in tasks]
    parts = run.tables("variants", workers, scan_block, tasks, unit, sizes)
    run.lap("scan")
    of_groups = [parts[start :: len(groups)] for start in range(len(groups))]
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


def _trait_groups(n_traits: int, n_samples: int) -> list[range]:
    """The traits of one task. Each group reads the genotypes anew, but its rows stay few."""
    n_passes = max(_ROWS_PER_TASK // (variants_per_block(n_samples) * TRAITS_PER_PASS), 1)
    size = n_passes * TRAITS_PER_PASS
    return [range(start, min(start + size, n_traits)) for start in range(0, n_traits, size)]
