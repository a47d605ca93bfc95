"""What each chromosome is: an autosome, a sex chromosome, or haploid."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gwsieve.arrays import Bools, Ints
from gwsieve.genotypes.protocol import FEMALE, MALE
from gwsieve.genotypes.regions import canonical_chromosome, encode_chromosomes

AUTOSOMAL, X_LINKED, Y_LINKED, Z_LINKED, W_LINKED, HAPLOID = range(6)
# Who has one copy. The other sex has two of X and Z, and none of Y and W.
HEMIZYGOUS_SEX = {X_LINKED: MALE, Y_LINKED: MALE, Z_LINKED: FEMALE, W_LINKED: FEMALE}
SINGLE_COPY = (Y_LINKED, W_LINKED, HAPLOID)
ONE_COPY = "haploid"  # The standard name of a haploid chromosome that need not be MT.

_KINDS = {
    "X": X_LINKED,
    "Y": Y_LINKED,
    "Z": Z_LINKED,
    "W": W_LINKED,
    "MT": HAPLOID,
    ONE_COPY: HAPLOID,
}
# The first and last base of X's two pseudo-autosomal ends.
_PSEUDO_AUTOSOMAL: dict[str | None, list[tuple[int, int]]] = {
    "GRCh37": [(60_001, 2_699_520), (154_931_044, 155_260_560)],
    "GRCh38": [(10_001, 2_781_479), (155_701_383, 156_030_895)],
}


class Ploidy(Enum):
    """The copies at a variant where the file marks no genotype as haploid."""

    ONE = auto()
    TWO = auto()
    BY_SEX = auto()
    BY_SEX_OR_CALLS = auto()  # Two for all, if the calls show that it is pseudo-autosomal.


@dataclass(frozen=True)
class Genome:
    """The chromosomes of a study.

    Attributes
    ----------
    aliases : dict
        The standard name of each chromosome that goes by another: ``{"30": "X"}`` in cattle.
    is_haploid : bool
        Whether the autosomes have one copy, as in yeast.
    marks_ploidy : bool
        Whether the files write one sex as haploid on X or Z. If so, they do wherever it is.
    """

    build: str | None = None
    aliases: Mapping[str, str] = field(default_factory=dict)
    is_haploid: bool = False
    marks_ploidy: bool = False

    def standard_name(self, chromosome: str) -> str:
        name = canonical_chromosome(chromosome)
        return self.aliases.get(name, name)

    def kind(self, chromosome: str) -> int:
        return _KINDS.get(self.standard_name(chromosome), HAPLOID if self.is_haploid else AUTOSOMAL)

    def kinds(self, variants: pa.Table) -> NDArray[np.int8]:
        """Each variant's kind of chromosome.

        Pseudo-autosomal variants are autosomal: those on XY and, given a build, those at X's ends.
        """
        names, codes = encode_chromosomes(variants)
        kinds = np.array([self.kind(name) for name in names], np.int8)[codes]
        if self.build and (on_x := kinds == X_LINKED).any():
            kinds[on_x & self.is_pseudo_autosomal(variants["position"].to_numpy())] = AUTOSOMAL
        return kinds

    def ploidy(self, kind: int) -> Ploidy:
        if kind in SINGLE_COPY:
            return Ploidy.ONE
        if kind == AUTOSOMAL or self.marks_ploidy:
            return Ploidy.TWO
        return Ploidy.BY_SEX if self.build else Ploidy.BY_SEX_OR_CALLS

    def is_pseudo_autosomal(self, positions: Ints) -> Bools:
        """Which places on X are, as far as the build tells."""
        inside = np.zeros(len(positions), bool)
        for first, last in _PSEUDO_AUTOSOMAL.get(self.build, ()):
            inside |= (positions >= first) & (positions <= last)
        return inside


def copies_scale(kind: int) -> int:
    """From an effect per unit of the doubled genotypes to one per allele.

    On X and Z the effect stays that of one of two copies, and one copy alone counts as both.
    """
    return 2 if kind in SINGLE_COPY else 1
