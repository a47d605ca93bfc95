"""Which variants make a set: those in a gene, or those that REGENIE's files list."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gwsieve.arrays import Bools, Ints
from gwsieve.genotypes.genes import name_among
from gwsieve.genotypes.regions import MAX_POSITION, Region, encode_chromosomes
from gwsieve.sets.sparse import ranges

EVERY_VARIANT = "all"


@dataclass(frozen=True)
class VariantSets:
    """Sets, once for each of their masks.

    Attributes
    ----------
    table : table of `set_id`, `mask`, `chromosome` and `position`
        Without `ids` also `end`: a set is then every variant from `position` to there.
    ids : array of lists of text, or None
        Each row's variant IDs.
    chromosomes : tuple of str
        Those of all the sets, of which these may be a few.
    """

    table: pa.Table
    ids: pa.LargeListArray | None
    chromosomes: tuple[str, ...]

    @classmethod
    def of(cls, columns: dict, ids: pa.LargeListArray | None = None) -> VariantSets:
        table = pa.table(columns)
        return cls(table, ids, tuple(table["chromosome"].unique().to_pylist()))

    @classmethod
    def of_genes(cls, genes: pa.Table, flank: int) -> VariantSets:
        columns = {
            "set_id": genes["name"],
            "mask": pa.repeat(EVERY_VARIANT, len(genes)),
            "chromosome": genes["chromosome"],
            "position": np.clip(genes["start"].to_numpy() - flank, 1, MAX_POSITION),
            "end": np.clip(genes["end"].to_numpy() + flank, 1, MAX_POSITION),
        }
        return cls.of(columns)

    def __len__(self) -> int:
        return len(self.table)

    def take(self, rows: Sequence[int] | Ints) -> VariantSets:
        indices = pa.array(rows, pa.int64())
        ids = None if self.ids is None else self.ids.take(indices)
        return replace(self, table=self.table.take(indices), ids=ids)

    def regions(self) -> list[Region]:
        """Where each set is. A list of variants lies at its `position`."""
        columns = "chromosome", "position", "end" if self.ids is None else "position"
        return [
            Region(*place)
            for place in zip(*(self.table[c].to_pylist() for c in columns), strict=True)
        ]

    def respelled(self, regions: Iterable[Region]) -> list[Region]:
        """With the chromosomes spelled as the sets' are: PLINK's 23 and XY are X."""
        return [replace(r, chromosome=name_among(r.chromosome, self.chromosomes)) for r in regions]

    def overlapping(self, regions: Sequence[Region]) -> Bools:
        """Mark the sets that reach into a region. A list of variants lies at its `position`."""
        names, starts = (self.table[name].to_numpy() for name in ("chromosome", "position"))
        ends, marked = self.table["end"].to_numpy() if self.ids is None else starts, False
        for region in self.respelled(regions):
            marked |= (names == region.chromosome) & (starts <= region.end) & (ends >= region.start)
        return np.asarray(marked)

    def members(self, variants: pa.Table) -> tuple[Ints, Ints]:
        """Every pair of a set and a row of `variants` that is in it, in order of both."""
        if self.ids is None:
            of_variants, of_sets = map(self._chromosome_keys, (variants, self.table))
            keys, sets = of_variants + variants["position"].to_numpy(), np.arange(len(self))
            rows = np.arange(len(variants))
            low, high = (of_sets + self.table[name].to_numpy() for name in ("position", "end"))
        else:
            rows, names = spellings(variants)
            known = pc.unique(names)
            keys = pc.index_in(names, known).to_numpy()
            low = high = pc.index_in(self.ids.flatten(), known).fill_null(-1).to_numpy()
            sets = pc.list_parent_indices(self.ids).to_numpy()
        order = np.argsort(keys, kind="stable")
        starts, places = ranges(
            np.searchsorted(keys[order], low), np.searchsorted(keys[order], high, "right")
        )
        pairs = np.unique(sets.repeat(np.diff(starts)) * len(variants) + rows[order[places]])
        return np.divmod(pairs, max(len(variants), 1))

    def _chromosome_keys(self, table: pa.Table) -> Ints:
        """What to add to each row's position, so that chromosomes do not meet."""
        names, codes = encode_chromosomes(table)
        places = {name: place for place, name in enumerate(self.chromosomes)}
        found = [places.get(name_among(name, places), -1) for name in names]
        return np.array(found, int)[codes] * 2**32


def spellings(variants: pa.Table) -> tuple[Ints, pa.Array]:
    """Rows and the IDs that they answer to: their own, and each part of one like ``rs1;rs2``."""
    ids = variants["variant_id"].combine_chunks()
    joined = np.flatnonzero(pc.match_substring(ids, ";"))
    parts = pc.split_pattern(ids.take(joined), ";")
    rows = np.append(np.arange(len(ids)), joined[pc.list_parent_indices(parts).to_numpy()])
    return rows, pa.concat_arrays([ids, parts.flatten()])
