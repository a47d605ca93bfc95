"""Which variants a scan covers, cut into tasks, and what the tasks share."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from gwsieve.arrays import Bools
from gwsieve.association.strata import Models
from gwsieve.cohort.lists import read_variant_ids
from gwsieve.errors import InputError
from gwsieve.genotypes.protocol import Block, GenotypeFile, Samples
from gwsieve.genotypes.regions import Region, in_regions
from gwsieve.settings import Settings

_SPLIT_GENOTYPES_PER_BLOCK = 500_000  # A few seconds of network fits.


@dataclass(frozen=True)
class Selection:
    """The variants that get a row."""

    regions: Sequence[Region]
    extract: pa.Array | None
    exclude: pa.Array | None

    @classmethod
    def of(cls, settings: Settings, regions: Sequence[Region]) -> "Selection":
        extract, exclude = (
            pa.array(read_variant_ids(path), pa.string()) if path else None
            for path in (settings.extract, settings.exclude)
        )
        return cls(regions, extract, exclude)

    def mark(self, variants: pa.Table, left_out: Counter[str]) -> Bools:
        """Mark the selected variants, and count those that the lists of IDs leave out."""
        selected = in_regions(variants, self.regions)
        for name, ids, wanted in ("extract", self.extract, True), ("exclude", self.exclude, False):
            if ids is not None:
                passed = pc.is_in(variants["variant_id"], ids).to_numpy() == wanted
                left_out[name] += int((selected & ~passed).sum())
                selected &= passed
        return selected


@dataclass(frozen=True)
class Task:
    """A block, and the index of its file's set of samples."""

    block: Block
    sample_set: int


@dataclass(frozen=True)
class Analysis:
    """What every task needs. `models` has an entry for each set of samples."""

    models: list[Models]
    selection: Selection
    build: str | None
    method: str


def plan_tasks(
    files: Sequence[GenotypeFile], regions: Sequence[Region], settings: Settings
) -> tuple[list[Task], list[Samples]]:
    """Cut the files into tasks, and list the distinct sets of samples that those have."""
    tasks: list[Task] = []
    sample_sets: list[Samples] = []
    for file in files:
        block_size = settings.block_size
        if block_size is None and settings.method == "split":
            block_size = max(_SPLIT_GENOTYPES_PER_BLOCK // len(file.samples.iid), 16)
        if blocks := file.plan(regions, block_size):
            same = [_same_samples(file.samples, earlier) for earlier in sample_sets]
            if not any(same):
                sample_sets.append(file.samples)
            tasks += [Task(block, [*same, True].index(True)) for block in blocks]
    if not tasks:
        raise nothing_selected(files, regions, {})
    return tasks, sample_sets


def nothing_selected(
    files: Sequence[GenotypeFile], regions: Sequence[Region], left_out: dict[str, int]
) -> InputError:
    source = files[0].paths[0] if len(files) == 1 else "the genotype files"
    names = list(dict.fromkeys(name for file in files for name in file.chromosomes()))
    if not names:
        return InputError(f"There is no variant in {source}.")
    place = f" in {', '.join(map(str, regions))}" if regions else ""
    lists = [f"--{name} leaves out {count:,}" for name, count in left_out.items() if count]
    advice = f"{' and '.join(lists)}: check the IDs" if lists else "Check the region and the build"
    return InputError(
        f"No variant of {source} is selected{place}. {advice}. The chromosomes there are "
        f"{', '.join(names[:30])}{' and more' * (len(names) > 30)}."
    )


def _same_samples(one: Samples, other: Samples) -> bool:
    def identity(samples: Samples) -> tuple:
        return (
            samples.iid,
            samples.fid,
            samples.traits,
            samples.sex is None or samples.sex.tobytes(),
        )

    return identity(one) == identity(other)
