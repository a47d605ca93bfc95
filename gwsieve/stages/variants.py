"""The scan itself: every variant is tested for every trait."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from gwsieve.engine.parts import SavedParts
from gwsieve.engine.run import Run
from gwsieve.engine.workers import Workers
from gwsieve.genotypes.fetch import Catalogue, Source, Variant, extents, name_variants
from gwsieve.stages.inputs import Inputs
from gwsieve.stages.output import write_table
from gwsieve.stages.plan import nothing_selected
from gwsieve.stages.scan_task import scan_block


@dataclass(frozen=True)
class Scanned:
    """A finished scan, and the way from its rows back to their genotypes."""

    sources: Sequence[Source]
    parts: SavedParts

    @property
    def left_out(self) -> dict[str, int]:
        """How many variants each list of IDs left without a row."""
        counts: Counter[str] = self.parts.counts
        return {name: counts[name] for name in ("extract", "exclude")}

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue(self.sources, map(extents, self.parts.tables(0)))

    def locate(self, rows: Sequence[int]) -> dict[int, tuple[int, Variant]]:
        """For rows counted from a trait's first, the index of each one's source and its variant."""
        starts, wanted = np.cumsum([0, *self.parts.n_rows]), np.unique(np.array(rows, int))
        blocks = np.searchsorted(starts, wanted, "right") - 1
        found: dict[int, tuple[int, Variant]] = {}
        for block in np.unique(blocks).tolist():
            table, offsets = self.parts.table(block, 0), wanted[blocks == block] - starts[block]
            ids = table["variant_id"]
            namesakes = np.flatnonzero(pc.is_in(ids, ids.take(offsets).combine_chunks()))
            named = dict(zip(namesakes.tolist(), name_variants(table.take(namesakes)), strict=True))
            found |= {int(starts[block] + offset): (block, named[offset]) for offset in offsets}
        return found


def scan_variants(run: Run, workers: Workers, inputs: Inputs) -> Scanned:
    """Write results.parquet. The `workers` share the `Analysis`."""
    sizes = [source.block.size for source in inputs.sources]
    parts = run.tables("variants", workers, scan_block, inputs.sources, "variants", sizes)
    run.lap("scan")
    scanned = Scanned(inputs.sources, parts)
    if not any(parts.n_rows):
        raise nothing_selected(inputs.files, inputs.wanted.regions, scanned.left_out)
    write_table(run, parts, len(inputs.cohorts[0]))
    return scanned
