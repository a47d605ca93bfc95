"""Linkage disequilibrium given the covariates, and least squares on it, from sums alone.

A variant is two columns: its count of effect alleles, and whether it is heterozygous. They span
its whole genotype. Both are centred, with a missing call at the mean.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from gwsieve.arrays import Bytes, Floats, Ints, Singles
from gwsieve.genotypes.packing import pack_codes, unpack
from gwsieve.signals.linkage_kernels import (
    NOTHING_LEFT,
    add_call_products,
    largest_statistics,
    squared_correlations,
    sweep,
)
from gwsieve.stats.regressions import project_off
from gwsieve.sums.class_sums import ADDITIVE, HETEROZYGOTE, ClassSums
from gwsieve.sums.feature_rows import FeatureRows

# Each model's coding, as a mixture of the two columns.
CODINGS = {
    "additive": (1.0, 0.0),
    "dominant": (0.5, 0.5),
    "recessive": (0.5, -0.5),
    "heterozygote": (0.0, 1.0),
}
_MIXTURES = np.array(list(CODINGS.values()))
_CARRIER = (1.0, 1.0)
_LEAST_UNEXPLAINED = 1e-6


@dataclass(frozen=True)
class Linkage:
    """Some variants in one trait's samples. Build it with `measure_linkage`.

    Attributes
    ----------
    genotypes : array
        Packed calls or dosages of all the file's `n_samples`, of whom `columns` are analysed.
    analysed : uint8 array
        Packed like calls, with the code 1 for an analysed sample.
    means, scores : float arrays, shape (n_variants, 2)
        The columns' means, and their products with a residual of variance 1.
    fits : float array, shape (n_variants, 2, n_basis)
        Their products with the basis, scaled to rows of length 1.
    squares : float array, shape (n_variants, 2, 2)
        Their products with each other, after the basis is projected off.
    missing : float array, shape (n_variants, 2)
        The number of missing calls, and the sum of their residuals.
    ratio : float
        The mixed model's usual factor in a score's variance.
    """

    genotypes: Bytes | Singles
    columns: Ints
    n_samples: int
    analysed: Bytes
    means: Floats
    scores: Floats
    fits: Floats
    squares: Floats
    missing: Floats
    ratio: float
    _with_all: dict[int, Floats] = field(default_factory=dict, init=False)
    _conditional: dict[frozenset[int], tuple] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.genotypes)

    def take(self, rows: slice | Ints) -> Linkage:
        names = ("genotypes", "means", "scores", "fits", "squares", "missing")
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    def dosages(self, rows: int | Sequence[int] | Ints) -> Singles:
        """In the analysed samples, NaN where missing."""
        return unpack(self.genotypes[rows], self.n_samples).take(self.columns, axis=-1)

    def products(self, variant: int, rows: Ints | None = None) -> Floats:
        """The adjusted products (rows, 2, 2) of the columns of `rows` with those of `variant`."""
        if rows is None:
            if variant not in self._with_all:
                self._with_all[variant] = self.products(variant, self._all)
            return self._with_all[variant]
        centred = self._from_calls if self.genotypes.dtype == np.uint8 else self._from_dosages
        return np.ascontiguousarray(centred(variant, rows) - self.fits[rows] @ self.fits[variant].T)

    def r2(self, variant: int) -> Floats:
        """Each variant's squared correlation with this one, in allele counts."""
        products = self.products(variant)
        return squared_correlations(products, self.squares, self._additive, variant, self._all)

    def coded_r2(self, variant: int, rows: Ints, codings: Floats) -> Floats:
        """The r² of `rows` with `variant`: in allele counts or, if larger, each in its coding."""
        products = self.products(variant, rows)
        coded, counted = (
            squared_correlations(products, self.squares, each, variant, rows)
            for each in (codings, self._additive)
        )
        return np.maximum(coded, counted)

    def screen(self, given: Sequence[int]) -> tuple[Floats, Floats]:
        """Least squares given the whole genotypes of some variants.

        Returns each variant's largest chi-square under any coding, and the share of its allele
        count's variance that `given` leave.
        """
        scores, squares, unexplained = self._given(given)
        left = squares[:, 0, 0] / np.maximum(self.squares[:, 0, 0], NOTHING_LEFT)
        return largest_statistics(scores, squares, _MIXTURES) / (unexplained * self.ratio), left

    def additive_z(self, given: Sequence[int]) -> Floats:
        """The slope on each allele count, in the standard errors that it has given nothing."""
        scores, squares, _ = self._given(given)
        spreads = np.maximum([squares[:, 0, 0], self.squares[:, 0, 0]], NOTHING_LEFT)
        return scores[:, 0] / spreads[0] * np.sqrt(spreads[1] / self.ratio)

    def deviance(self, given: Sequence[int]) -> float:
        """Least squares' likelihood ratio statistic for the whole genotypes of some variants."""
        return -len(self.columns) / self.ratio * math.log(self._given(given)[2])

    def dominance(self, variant: int, given: Sequence[int]) -> float:
        """Least squares' chi-square for what being heterozygous adds to the allele count."""
        scores, squares, unexplained = self._given(given)
        (additive, shared), (_, heterozygous) = squares[variant]
        additive, (first, second) = max(additive, NOTHING_LEFT), scores[variant]
        left, added = heterozygous - shared**2 / additive, second - first * shared / additive
        unexplained = max(unexplained - first**2 / additive / len(self.columns), _LEAST_UNEXPLAINED)
        return float(added**2 / left / unexplained) if left > NOTHING_LEFT else 0.0

    def _given(self, given: Sequence[int]) -> tuple[Floats, Floats, float]:
        """`scores` and `squares` given some variants, and the share of the residual they leave."""
        if not given:
            return self.scores, self.squares, 1.0
        if (key := frozenset(given)) not in self._conditional:
            scores, squares = self.scores.copy(), self.squares.copy()
            products = np.array([self.products(variant) for variant in given])
            explained = sweep(scores, squares, products, np.array(given)) / len(self.columns)
            self._conditional[key] = scores, squares, max(1 - explained, _LEAST_UNEXPLAINED)
        return self._conditional[key]

    @cached_property
    def _all(self) -> Ints:
        return np.arange(len(self))

    @cached_property
    def _additive(self) -> Floats:
        return _MIXTURES[:1].repeat(len(self), axis=0)

    def _from_calls(self, variant: int, rows: Ints) -> Floats:
        products = -len(self.columns) * self.means[variant] * self.means[rows, :, None]
        add_call_products(self.genotypes, self.analysed, self.means, variant, rows, products)
        return products

    def _from_dosages(self, variant: int, rows: Ints) -> Floats:
        centred = np.nan_to_num(
            genotype_columns(self.dosages(variant)) - self.means[variant, :, None]
        )
        features = FeatureRows([np.ones(len(self.columns)), *centred], self.columns, self.n_samples)
        genotypes = self.genotypes if len(rows) == len(self) else self.genotypes[rows]
        products = _centred_products(features.class_sums(genotypes))[:, :, 1:]
        return products[rows] if len(rows) == len(self) else products


def measure_linkage(
    genotypes: Bytes | Singles,
    basis: Floats,
    residual: Floats,
    columns: Ints,
    n_samples: int,
    ratio: float = 1.0,
) -> Linkage:
    """`basis` has orthogonal rows of mean square 1, the first constant."""
    residual = project_off(basis, residual)
    features = FeatureRows([*basis, residual / residual.std()], columns, n_samples)
    sums = features.class_sums(genotypes)
    products = _centred_products(sums)
    fits = np.ascontiguousarray(products[:, :, :-1]) / np.sqrt(len(columns))
    additive, heterozygous, carrier = map(sums.centred_squares, (ADDITIVE, HETEROZYGOTE, _CARRIER))
    shared = (2 * carrier - (additive + heterozygous) / 2) * np.where(sums.flipped, -1, 1)
    squares = np.array([[additive, shared], [shared, heterozygous]]).transpose(2, 0, 1)
    copies = np.where(sums.flipped, 2 - sums.mean(ADDITIVE), sums.mean(ADDITIVE))
    analysed = np.zeros(n_samples, np.uint8)
    analysed[columns] = 1
    return Linkage(
        genotypes,
        columns,
        n_samples,
        pack_codes(analysed),
        means=np.column_stack([copies, sums.mean(HETEROZYGOTE)]),
        scores=products[:, :, -1].copy(),
        fits=fits,
        squares=np.ascontiguousarray(squares - fits @ fits.swapaxes(1, 2)),
        missing=sums.planes[2, [0, -1]].T,
        ratio=ratio,
    )


def genotype_columns(dosages: np.ndarray) -> Floats:
    """A variant's two columns, as rows. A dosage lies on the line between its neighbours."""
    return np.array([dosages, 1 - np.abs(dosages - 1)], float)


def _centred_products(sums: ClassSums) -> Floats:
    """Of each variant's two columns with each feature: (variants, 2, features)."""
    additive = sums.centred(ADDITIVE, slice(None)) * np.where(sums.flipped, -1, 1)
    return np.array([additive, sums.centred(HETEROZYGOTE, slice(None))]).transpose(2, 0, 1)
