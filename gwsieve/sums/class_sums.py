"""Sums of per-sample features over a variant's genotype classes, and what follows from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gwsieve.arrays import Bools, Floats, Ints

type Coding = tuple[float, float]  # The values of one and two copies; none is 0.
ADDITIVE: Coding = (1.0, 2.0)
HETEROZYGOTE: Coding = (1.0, 0.0)


@dataclass(frozen=True)
class Filled:
    """What the missing samples of some variants add, once they stand at their fitted values.

    Attributes
    ----------
    slots : int array, shape (n_variants,)
        Each variant's place in `planes`, or -1.
    planes : float array, shape (7, n_features, n_filled)
        With a and h the fitted additive and heterozygote codings less their means, and v the
        genotype's fitted variance: the sums of a, h, a², ah, h² and v times each feature, and of v
        times its square.
    """

    slots: Ints
    planes: Floats

    def add_to(self, sums: Floats, weights: Sequence[float], features: int | slice) -> Floats:
        """Add the first planes to `sums`, each with its weight."""
        variants = np.flatnonzero(self.slots >= 0)
        planes = self.planes[: len(weights), features][..., self.slots[variants]]
        sums[..., variants] += np.tensordot(weights, planes, 1)
        return sums


@dataclass(frozen=True)
class ClassSums:
    """Feature sums of a batch of variants. Feature 0 is the constant 1, so its sums are counts.

    Attributes
    ----------
    planes : float array, shape (3 or 5, n_features, n_variants)
        Sums over heterozygous, minor homozygous and missing samples; the major class follows
        by subtraction. A dosage counts towards its two neighbouring classes by shares s and
        1 - s. Dosages add two planes, with weight s(1 - s), for those under and over 1.
    totals : float array, shape (n_features, 1)
        Sums over all samples.
    flipped : bool array, shape (n_variants,)
        Where the minor allele is not the effect allele.
    filled : Filled or None
        Other missing calls stand at their variant's mean.
    """

    planes: Floats
    totals: Floats
    flipped: Bools
    filled: Filled | None = None

    @property
    def fractional(self) -> Bools:
        """Which variants have a dosage that is not a whole number."""
        return self.planes[3:, 0].sum(axis=0) > 0

    def heterozygotes(self) -> tuple[Floats, Floats, Floats]:
        """Their count, the called samples', and the dosages' uncertainty Σ s(1 − s)."""
        return self.planes[0, 0], self.called(), self.planes[3:, 0].sum(axis=0)

    def take(self, variants: Ints) -> ClassSums:
        filled = self.filled and replace(self.filled, slots=self.filled.slots[variants])
        planes = self.planes.take(variants, axis=2)
        return ClassSums(planes, self.totals, self.flipped[variants], filled)

    def of_features(self, features: Ints) -> ClassSums:
        filled = self.filled and replace(self.filled, planes=self.filled.planes[:, features])
        planes = self.planes.take(features, axis=1)
        return ClassSums(planes, self.totals[features], self.flipped, filled)

    def called(self, features: int | slice = 0) -> Floats:
        return self.totals[features] - self.planes[2, features]

    def coded(self, coding: Coding, features: int | slice = 0) -> Floats:
        """Σ x·feature over the called samples, x being the coding of the minor allele."""
        return coding[0] * self.planes[0, features] + coding[1] * self.planes[1, features]

    def mean(self, coding: Coding) -> Floats:
        return self.coded(coding) / np.maximum(self.called(), 1)

    def centred(self, coding: Coding, features: int | slice) -> Floats:
        """Σ (x − mean)·feature."""
        sums = self.coded(coding, features) - self.mean(coding) * self.called(features)
        return self.filled.add_to(sums, as_mixture(coding), features) if self.filled else sums

    def centred_squares(self, coding: Coding, features: int | slice = 0) -> Floats:
        """Σ (x − mean)²·feature."""
        mean, (one, two) = self.mean(coding), coding
        het, hom, _, *between = self.planes[:, features]
        squares = mean**2 * self.called(features)
        squares += one * (one - 2 * mean) * het + two * (two - 2 * mean) * hom
        if between:  # A dosage varies less than a draw from its two classes would.
            squares -= one**2 * between[0] + (two - one) ** 2 * between[1]
        if self.filled:
            a, h = as_mixture(coding)
            self.filled.add_to(squares, (0, 0, a * a, 2 * a * h, h * h), features)
        return squares


def as_mixture(coding: Coding) -> tuple[float, float]:
    """The shares of the additive and the heterozygote coding that make up `coding`."""
    return coding[1] / 2, coding[0] - coding[1] / 2
