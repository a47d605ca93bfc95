"""The one way to the genotypes of chosen variants: by region, by ID, or row by row."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gwsieve.arrays import Bools, Bytes, Floats, Ints, Singles
from gwsieve.genotypes.packing import pack, packed_width, unpack
from gwsieve.genotypes.protocol import Batch, Block, Divisible, Select
from gwsieve.genotypes.regions import Region, canonical_chromosome, in_regions

_LEEWAY = 0.02  # Of a block: its records differ in length.


@dataclass(frozen=True)
class Source:
    """A block, and the index of its file's set of samples. It is small, and can go in a task."""

    block: Block
    sample_set: int


@dataclass(frozen=True)
class Picks:
    """Some rows of a block, known by their IDs, which other rows may share.

    Attributes
    ----------
    among : int array
        Ascending: their places among the block's selected rows that have one of `ids`.
    targets : int array
        Their places in what `fetch_picks` returns.
    shares : float array
        For each of the rows with one of `ids`, about how far through the block it lies.
    """

    source: Source
    ids: pa.Array
    among: Ints
    targets: Ints
    shares: Floats

    def likely_pieces(self) -> list[Block]:
        """Where the rows should be, in a block that has to be inflated to find them."""
        block = self.source.block
        if not isinstance(block, Divisible):
            return [block]
        ends = (self.shares[:, None] + [-_LEEWAY, _LEEWAY]) * block.n_slices + [-1, 2]
        firsts, stops = ends.astype(int).clip(0, block.n_slices).T
        apart = firsts[1:] > stops[:-1]
        runs = zip(firsts[np.r_[True, apart]], stops[np.r_[apart, True]], strict=True)
        return [block.slice(int(first), int(stop - first)) for first, stop in runs]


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


def fetch_picks(
    picks: Sequence[Picks], select: Select, n_samples: int, as_calls: bool = False
) -> Bytes | Singles:
    """The genotypes of rows from one set of samples: packed calls, unless some are dosages.

    With `as_calls`, dosages are rounded, which takes a sixteenth of the memory.
    """
    n_rows = sum(len(each.among) for each in picks)
    found: np.ndarray = np.zeros((n_rows, packed_width(n_samples)), np.uint8)
    for each in picks:
        named = partial(_named_and_selected, each.ids, select)
        for blocks in each.likely_pieces(), [each.source.block]:
            seen = 0
            for batch in (batch for block in blocks for batch in block.read(named)):
                here = slice(*np.searchsorted(each.among, [seen, seen + len(batch.genotypes)]))
                genotypes, rows = batch.genotypes, each.among[here] - seen
                seen += len(genotypes)
                genotypes = genotypes[rows] if len(rows) < len(genotypes) else genotypes
                if as_calls and genotypes.dtype != np.uint8:
                    genotypes = pack(np.rint(genotypes))
                if genotypes.dtype != found.dtype:
                    found, genotypes = unpack(found, n_samples), unpack(genotypes, n_samples)
                found[each.targets[here]] = genotypes
            if seen == len(each.shares):
                break
    return found


def _named_and_selected(ids: pa.Array, select: Select, variants: pa.Table) -> Bools:
    return pc.is_in(variants["variant_id"], ids).to_numpy() & select(variants)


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
        return [self._sources[index] for index in self.indices(regions)]

    def indices(self, regions: Iterable[Region]) -> list[int]:
        found: set[int] = set()
        for region in regions:
            if region.chromosome in self._extents:
                indices, starts, ends = self._extents[region.chromosome]
                found.update(indices[(starts <= region.end) & (ends >= region.start)].tolist())
        return sorted(found)
