"""The one way to the genotypes of chosen variants: by region, by ID, or named exactly."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gwsieve.arrays import Bools, Bytes, Singles
from gwsieve.genotypes.protocol import VARIANT_SCHEMA, Batch, Block, Select
from gwsieve.genotypes.regions import Region, canonical_chromosome, in_regions


@dataclass(frozen=True)
class Source:
    """A block, and the index of its file's set of samples. It is small, and can go in a task."""

    block: Block
    sample_set: int


class Variant(NamedTuple):
    """One row of a block. `repeat` counts the rows before it that are spelled the same."""

    chromosome: str
    position: int
    variant_id: str
    effect_allele: str
    other_allele: str
    repeat: int = 0


def fetch(
    sources: Iterable[Source],
    regions: Sequence[Region] = (),
    ids: Collection[str] | None = None,
    select: Select | None = None,
) -> Iterator[tuple[int, Batch]]:
    """Yield the variants that meet every condition given, in order, with their `sample_set`.

    A batch's genotypes may be overwritten by the next.
    """
    wanted_ids = None if ids is None else pa.array(list(ids), pa.string())

    def mark(variants: pa.Table) -> Bools:
        marked = in_regions(variants, regions)
        if wanted_ids is not None:
            marked &= pc.is_in(variants["variant_id"], wanted_ids).to_numpy()
        return marked & select(variants) if select else marked

    for source in sources:
        for batch in source.block.read(mark):
            yield source.sample_set, batch


def fetch_exactly(
    source: Source, variants: Collection[Variant]
) -> Iterator[tuple[Variant, pa.Table, Bytes | Singles]]:
    """Yield each of a block's `variants` with its one-row table and its genotypes."""
    seen: Counter[tuple] = Counter()
    for _, batch in fetch([source], ids={variant.variant_id for variant in variants}):
        for row, variant in enumerate(name_variants(batch.variants, seen)):
            if variant in variants:
                yield variant, batch.variants[row : row + 1], batch.genotypes[row]


def name_variants(table: pa.Table, seen: Counter[tuple] | None = None) -> list[Variant]:
    """A block's rows as variants. `seen` carries the repeats from one table to the next."""
    seen, variants = Counter() if seen is None else seen, []
    for spelling in zip(*(table[name].to_pylist() for name in VARIANT_SCHEMA.names), strict=True):
        variants.append(Variant._make((*spelling, seen[spelling])))
        seen[spelling] += 1
    return variants


def extents(variants: pa.Table) -> list[Region]:
    """From the first variant to the last, on each chromosome."""
    grouped = variants.group_by("chromosome", use_threads=False)
    ends = grouped.aggregate([("position", "min"), ("position", "max")]).to_pylist()
    return [
        Region(canonical_chromosome(row["chromosome"]), row["position_min"], row["position_max"])
        for row in ends
    ]


def survey(source: Source) -> list[Region]:
    """A block's extents, without decoding a genotype."""
    found: list[Region] = []

    def note(variants: pa.Table) -> Bools:
        found.extend(extents(variants))
        return np.zeros(len(variants), bool)

    list(source.block.read(note))
    return found


class Catalogue:
    """Which blocks a region needs, given each block's `extents` or `survey`."""

    def __init__(self, sources: Sequence[Source], extents: Iterable[Sequence[Region]]) -> None:
        self._sources = sources
        rows = defaultdict(list)
        for index, regions in enumerate(extents):
            for region in regions:
                rows[region.chromosome].append((index, region.start, region.end))
        self._extents = {name: np.transpose(found) for name, found in rows.items()}

    def covering(self, regions: Iterable[Region]) -> list[Source]:
        """The blocks that may have variants in `regions`, in the files' order."""
        found: set[int] = set()
        for region in regions:
            if region.chromosome in self._extents:
                indices, starts, ends = self._extents[region.chromosome]
                found.update(indices[(starts <= region.end) & (ends >= region.start)].tolist())
        return [self._sources[index] for index in sorted(found)]
