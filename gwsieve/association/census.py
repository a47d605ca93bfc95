"""Counting alleles and genotypes in one set of samples, each genotype at its own ploidy."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gwsieve.arrays import Bools, Bytes, Floats, Singles
from gwsieve.association.method import Subjects
from gwsieve.genotypes.genome import Ploidy
from gwsieve.genotypes.packing import count_calls, hard_calls, pack_codes, without_haploids
from gwsieve.genotypes.protocol import HET, HOM_EFFECT, HOM_OTHER, Batch
from gwsieve.stats.hardy_weinberg import hardy_weinberg_p
from gwsieve.sums.class_sums import ADDITIVE, ClassSums
from gwsieve.sums.feature_rows import FeatureRows

_COLUMNS = ("n_hom_other", "n_het", "n_hom_effect", "p_hwe")


class Views:
    """The forms of a batch that are counted, each made once for all sets of samples."""

    def __init__(self, batch: Batch, ploidy: Ploidy) -> None:
        self.genotypes, self.ploidy = batch.genotypes, ploidy
        self.haploid = None if ploidy is Ploidy.ONE else batch.haploid

    @cached_property
    def diploid(self) -> Bytes | Singles:
        """With the genotypes that the file marks as haploid missing."""
        return without_haploids(self.genotypes, self.haploid)

    @cached_property
    def diploid_calls(self) -> Bytes:
        return without_haploids(hard_calls(self.genotypes), self.haploid)


@dataclass(frozen=True)
class Census:
    """Counts in some groups of samples, of which the first is everyone.

    Attributes
    ----------
    sums : ClassSums
        Its first features are the groups.
    diploid : float array, shape (2, n_groups, n_variants)
        The diploid genotypes that are called, and their copies of the minor allele.
    columns : dict
        The genotype counts and `p_hwe`.
    """

    sums: ClassSums
    diploid: Floats
    columns: dict[str, Floats]

    def alleles(self, group: int) -> tuple[Floats, Floats]:
        """The alleles that are called, and the minor ones among them."""
        called, minor = self.diploid[:, group]
        return self.sums.called(group) + called, (self.sums.coded(ADDITIVE, group) + minor) / 2


class CensusTaker:
    """Takes a census of `subjects` and, as groups 1 and up, of each binary trait's `cases`."""

    def __init__(self, subjects: Subjects, cases: Sequence[np.ndarray]) -> None:
        self._subjects, self._groups = subjects, [np.ones(len(subjects.columns)), *cases]

    def features(self) -> list[np.ndarray]:
        """What `count` needs the sums of: each group, then those in it whose sex is diploid."""
        return [*self._groups, *(group * ~self._subjects.haploid for group in self._groups)]

    @cached_property
    def _rows(self) -> FeatureRows:
        return FeatureRows(self.features(), self._subjects.columns, self._subjects.n_samples)

    def count(self, sums: ClassSums, views: Views) -> Census:
        n_groups, ploidy = len(self._groups), views.ploidy
        is_marked = np.zeros(len(sums.flipped), bool)
        if views.haploid is not None:
            is_marked |= views.haploid.any(axis=1)
        by_sex = np.full(len(is_marked), ploidy is not Ploidy.TWO)
        if ploidy is Ploidy.BY_SEX_OR_CALLS:
            by_sex &= ~_looks_diploid(sums, n_groups)
        by_sex |= is_marked  # Among haploid males, PLINK writes an uncertain one as 0/1.

        def among_diploid(values: Floats) -> Floats:
            everyone, diploid_sex = np.split(values, 2, axis=1)
            return np.where(by_sex, diploid_sex, everyone) * (ploidy is not Ploidy.ONE)

        every = slice(None)
        own = sums if views.haploid is None else self._rows.class_sums(views.diploid)
        called, minor = own.called(every), own.coded(ADDITIVE, every)
        minor = np.where(own.flipped == sums.flipped, minor, 2 * called - minor)
        diploid = among_diploid(np.array([called, minor]))
        if views.genotypes.dtype == np.uint8:
            het, rare, _ = own.planes[:, [0, n_groups]]
            common = called[[0, n_groups]] - het - rare
            counts = np.where(own.flipped, [rare, het, common], [common, het, rare])
        else:
            counts = self._count_calls(views.diploid_calls)
        counts = among_diploid(counts)[:, 0]
        p_hwe = _hardy_weinberg_p(counts, np.rint(diploid[0, 0] - counts.sum(axis=0)))
        if self._subjects.hidden_sex:  # The males would pass for homozygotes.
            p_hwe[by_sex & ~is_marked] = np.nan
        return Census(sums, diploid, dict(zip(_COLUMNS, [*counts, p_hwe], strict=True)))

    def _count_calls(self, calls: Bytes) -> np.ndarray:
        """The genotype counts of everyone, and of those whose sex is diploid."""
        return count_calls(calls, self._members)[[HOM_OTHER, HET, HOM_EFFECT]][:, [0, -1]]

    @cached_property
    def _members(self) -> Bytes:
        subjects = self._subjects
        marks = np.zeros((2, subjects.n_samples), np.uint8)
        marks[0, subjects.columns] = marks[1, subjects.columns[~subjects.haploid]] = 1
        return pack_codes(marks[: 1 + subjects.haploid.any()])


def _hardy_weinberg_p(counts: Floats, uncertain: Floats) -> Floats:
    """The `uncertain` dosages go where they best mend the proportions.

    They are mostly heterozygotes, so leaving them out would fail sound imputed variants.
    """
    one, het, other = counts
    if uncertain.any():
        rare, other = np.minimum(one, other), np.maximum(one, other)
        one = rare + (het**2 / (4 * np.maximum(other, 1)) - rare).clip(0, uncertain)
        het = het + (2 * np.sqrt(rare * other) - het).clip(0, uncertain)
    return hardy_weinberg_p(one, het, other)


def _looks_diploid(sums: ClassSums, diploid_sex: int) -> Bools:
    """Mark the variants of X that are pseudo-autosomal, by the males' variance.

    Over its value in Hardy-Weinberg proportions, that is 1 for diploid calls and 2 for doubled
    haploid ones. Imputation shrinks it, as it does the females'.
    """
    features, mean = np.array([0, diploid_sex]), sums.mean(ADDITIVE)
    pair = sums.of_features(features)
    totals = np.array([pair.called(slice(2)), pair.coded(ADDITIVE, slice(2))])
    totals = np.append(totals, [pair.centred_squares(ADDITIVE, slice(2))], axis=0)
    totals[:, 0] -= totals[:, 1]
    called, copies, squares = totals
    with np.errstate(divide="ignore", invalid="ignore"):
        squares = squares - called * (copies / called - mean) ** 2
        males, females = squares / (copies * (1 - copies / (2 * called)))
        shortfall = np.log(2 * np.minimum(females, 1) / males)
        error = np.sqrt(2 / squares[0] + 1 / squares[1])
        is_shown = shortfall > np.maximum(np.log(2) / 2, 2.5 * error)
    return np.where(sums.fractional, is_shown, males < 1.5)
