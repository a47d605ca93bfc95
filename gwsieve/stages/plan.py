"""Which variants a scan covers, and the blocks that hold them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from gwsieve.arrays import Bools
from gwsieve.association.trait_test import METHODS
from gwsieve.cohort.lists import read_variant_ids
from gwsieve.errors import InputError
from gwsieve.genotypes.blocks import variants_per_block
from gwsieve.genotypes.fetch import Source
from gwsieve.genotypes.protocol import GenotypeFile, Samples
from gwsieve.genotypes.regions import Region, in_regions
from gwsieve.genotypes.variants import has_listed_id
from gwsieve.settings import Settings
from gwsieve.tables.names import listing

_FEW_BLOCKS, _MOST_CUTS = 16, 8


@dataclass(frozen=True)
class VariantFilter:
    """The variants that get a row."""

    regions: Sequence[Region]
    extract: pa.Array | None
    exclude: pa.Array | None

    @classmethod
    def of(cls, settings: Settings, regions: Sequence[Region]) -> VariantFilter:
        extract, exclude = (
            pa.array(read_variant_ids(paths), pa.string()) if paths else None
            for paths in (settings.extract, settings.exclude)
        )
        return cls(regions, extract, exclude)

    def __call__(self, variants: pa.Table) -> Bools:
        return self.mark(variants, Counter())

    def mark(self, variants: pa.Table, left_out: Counter[str]) -> Bools:
        """Mark the selected variants, and count those that the lists of IDs leave out."""
        selected = in_regions(variants, self.regions)
        for name, ids, wanted in ("extract", self.extract, True), ("exclude", self.exclude, False):
            if ids is not None:
                passed = has_listed_id(variants, ids) == wanted
                left_out[name] += int((selected & ~passed).sum())
                selected &= passed
        return selected


def plan_sources(
    files: Sequence[GenotypeFile], regions: Sequence[Region], settings: Settings
) -> tuple[list[Source], list[Samples]]:
    """Cut the files into blocks, and list the distinct sets of samples that those have."""
    budget = METHODS[settings.method].genotypes_per_block
    sizes = [
        settings.block_size or (budget and max(budget // len(f.samples.iid), 16)) for f in files
    ]
    sources, sample_sets = plan_blocks(files, regions, sizes)
    if not sources:
        raise nothing_selected(files, regions, {})
    if len(sources) < _FEW_BLOCKS and not any(sizes):  # Threads would idle, however slow the trait.
        n_cuts = min(-(-_FEW_BLOCKS // len(sources)), _MOST_CUTS)
        sizes = [variants_per_block(len(f.samples.iid)) // n_cuts for f in files]
        sources = max(sources, plan_blocks(files, regions, sizes)[0], key=len)
    return sources, sample_sets


def plan_blocks(
    files: Sequence[GenotypeFile], regions: Sequence[Region], block_sizes: Sequence[int | None]
) -> tuple[list[Source], list[Samples]]:
    sources: list[Source] = []
    sample_sets: list[Samples] = []
    known: list[tuple] = []
    for file, block_size in zip(files, block_sizes, strict=True):
        if blocks := file.plan(regions, block_size):
            if (key := _what_samples_say(file.samples)) not in known:
                known.append(key)
                sample_sets.append(file.samples)
            sample_set = known.index(key)
            sources += [Source(block, sample_set) for block in blocks]
    return sources, sample_sets


def nothing_selected(
    files: Sequence[GenotypeFile], regions: Sequence[Region], left_out: dict[str, int]
) -> InputError:
    source = files[0].paths[0] if len(files) == 1 else "the genotype files"
    names = list(dict.fromkeys(name for file in files for name in file.chromosomes()))
    if not names:
        return InputError(f"There is no variant in {source}.")
    place = f" in {listing(regions)}" if regions else ""
    lists = [f"--{name} leaves out {count:,}" for name, count in left_out.items() if count]
    advice = f"{' and '.join(lists)}: check the IDs" if lists else "Check the region and the build"
    return InputError(
        f"No variant of {source} is selected{place}. {advice}. The chromosomes there are "
        f"{', '.join(names[:30])}{' and more' * (len(names) > 30)}."
    )


def _what_samples_say(samples: Samples) -> tuple:
    """Equal for two files that can share their models."""
    sex = None if samples.sex is None else samples.sex.tobytes()
    return samples.iid, samples.fid, samples.traits, sex
