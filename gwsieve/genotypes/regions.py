"""Chromosome names, and stretches of a chromosome."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gwsieve.arrays import Bools, Ints
from gwsieve.errors import InputError

MAX_POSITION = 2**31 - 1
HUMAN_AUTOSOMES = 22

_SPELLINGS = {
    **{name: name for name in ("X", "Y", "Z", "W")},
    **dict.fromkeys(["XY", "PAR1", "PAR2"], "XY"),
    **dict.fromkeys(["MT", "M", "NC_012920"], "MT"),
    # RefSeq's accessions of the human chromosomes.
    **{f"NC_{k:06}": str(name) for k, name in enumerate([*range(1, 23), "X", "Y"], 1)},
}
_REGION = re.compile(r"([^:\s]+)(?::(\d{1,18})(?:([-–])(\d{0,18}))?)?")


@dataclass(frozen=True)
class Region:
    """A stretch of a canonically spelled chromosome; 1-based, both ends included."""

    chromosome: str
    start: int = 0
    end: int = MAX_POSITION

    def __str__(self) -> str:
        if self == Region(self.chromosome):
            return self.chromosome
        return f"{self.chromosome}:{self.start:,}-{self.end:,}"


class Regions(tuple[Region, ...]):
    """Regions that are sorted once, for `in_regions` to search many times."""

    @cached_property
    def reaches(self) -> dict[str, Ints]:
        """By chromosome: the starts in order, and the furthest end of the regions up to each."""
        grouped = defaultdict(list)
        for region in self:
            grouped[region.chromosome].append((region.start, region.end))
        return {
            name: np.maximum.accumulate(sorted(ends)).T.copy() for name, ends in grouped.items()
        }


def canonical_chromosome(name: str) -> str:
    """The one spelling of a chromosome: ``chr01`` is ``1``, ``chrx`` is ``X``, ``M`` is ``MT``."""
    bare = re.sub(r"^(chr)?0*(?=.)", "", name, flags=re.IGNORECASE)
    return _SPELLINGS.get(re.sub(r"^(NC_\d+)\.\d+$", r"\1", bare.upper()), bare)


def plink_numbers(n_autosomes: int) -> dict[str, str]:
    """The standard names of the four numbers that PLINK uses after a species' autosomes."""
    return {str(n_autosomes + k): name for k, name in enumerate(("X", "Y", "XY", "MT"), 1)}


def human_chromosome(name: str) -> str:
    """The one spelling of a chromosome that is known to be human: ``23`` is ``X`` too."""
    name = canonical_chromosome(name)
    return plink_numbers(HUMAN_AUTOSOMES).get(name, name)


def canonical_build(name: str | None) -> str | None:
    """``GRCh37`` for ``hg19`` and ``GRCh38`` for ``hg38``."""
    return name and {"hg19": "GRCh37", "hg38": "GRCh38"}.get(name, name)


def parse_region(text: str) -> Region:
    """Read ``19``, ``19:100-200``, ``19:100`` (one base) or ``19:100-`` (to the end)."""
    match = _REGION.fullmatch(re.sub(r"(?<=\d),(?=\d{3}(?!\d))(?!\d+:)", "", text.strip()))
    if not match or "," in match[1]:
        raise InputError(
            f"Cannot read the region {text!r}. Write it as 19 or 19:45,409,000-45,413,000, "
            "and repeat --region for several."
        )
    chromosome, first, dash, last = match.groups()
    if first is None:
        return Region(canonical_chromosome(chromosome))
    start, end = int(first), int(last or MAX_POSITION) if dash else int(first)
    if start > MAX_POSITION:
        raise InputError(f"The region {text!r} starts past the last position, {MAX_POSITION:,}.")
    if end < start:
        raise InputError(f"The region {text!r} ends before it starts. Give the lower end first.")
    return Region(canonical_chromosome(chromosome), start, min(end, MAX_POSITION))


def in_regions(variants: pa.Table, regions: Sequence[Region]) -> Bools:
    """Mark the rows whose `chromosome` and `position` lie in a region; with no regions, all."""
    if not regions:
        return np.ones(len(variants), bool)
    names, codes = encode_chromosomes(variants)
    positions = variants["position"].to_numpy()
    inside = np.zeros(len(variants), bool)
    reaches = (regions if isinstance(regions, Regions) else Regions(regions)).reaches
    for code, name in enumerate(names):
        if name in reaches:
            (starts, ends), rows = reaches[name], codes == code
            last = np.searchsorted(starts, positions[rows], "right") - 1
            inside[rows] = (last >= 0) & (positions[rows] <= ends[last])
    return inside


def encode_chromosomes(variants: pa.Table) -> tuple[NDArray[np.object_], NDArray[np.int32]]:
    """The canonical name of each distinct spelling, and each row's spelling."""
    encoded = variants["chromosome"].combine_chunks().dictionary_encode()
    names = [canonical_chromosome(name) for name in encoded.dictionary.to_pylist()]
    return np.array(names, object), encoded.indices.to_numpy()
