"""Linkage disequilibrium given the covariates, and least squares on it, from sums alone.

A variant is two columns: its count of effect alleles, and whether it is heterozygous. They span
its whole genotype. Both are centred, with a missing call at the mean.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gwsieve.arrays import Bytes, Floats, Ints, Singles
from gwsieve.genotypes.packing import count_calls, pack_codes, unpack
from gwsieve.genotypes.protocol import HET, HOM_EFFECT, MISSING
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
_NOTHING_LEFT = 1e-2  # A sum of squares under this is rounding: one odd sample gives about 1.
_LEAST_UNEXPLAINED = 1e-6
_LOW_BITS = 0x55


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
                self._with_all[variant] = self.products(variant, np.arange(len(self)))
            return self._with_all[variant]
        centred = self._from_calls if self.genotypes.dtype == np.uint8 else self._from_dosages
        return centred(variant, rows) - self.fits[rows] @ self.fits[variant].T

    def r2(self, variant: int) -> Floats:
        """Each variant's squared correlation with this one, in allele counts."""
        spreads = np.maximum(self.squares[:, 0, 0], _NOTHING_LEFT)
        return np.minimum(self.products(variant)[:, 0, 0] ** 2 / (spreads * spreads[variant]), 1)

    def coded_r2(self, variant: int, rows: Ints, codings: Floats) -> Floats:
        """The r² of `rows` with `variant`: in allele counts or, if larger, each in its coding."""
        products, own = self.products(variant, rows), np.append(rows, variant)
        largest = np.zeros(len(rows))
        for coding in (codings[own], _MIXTURES[[0] * len(own)]):
            spreads = np.einsum("vi,vij,vj->v", coding, self.squares[own], coding)
            spreads = np.maximum(spreads, _NOTHING_LEFT)
            shared = np.vecdot(coding[:-1], products @ coding[-1])
            largest = np.maximum(largest, shared**2 / (spreads[:-1] * spreads[-1]))
        return largest

    def screen(self, given: Sequence[int]) -> tuple[Floats, Floats]:
        """Least squares given the whole genotypes of some variants.

        Returns each variant's largest chi-square under any coding, and the share of its allele
        count's variance that `given` leave.
        """
        scores, squares, unexplained = self._given(given)
        spreads = np.vecdot(_MIXTURES @ squares, _MIXTURES)
        spreads = np.where(spreads > _NOTHING_LEFT, spreads * unexplained * self.ratio, np.inf)
        left = squares[:, 0, 0] / np.maximum(self.squares[:, 0, 0], _NOTHING_LEFT)
        return ((scores @ _MIXTURES.T) ** 2 / spreads).max(axis=1), left

    def additive_z(self, given: Sequence[int]) -> Floats:
        """The slope on each allele count, in the standard errors that it has given nothing."""
        scores, squares, _ = self._given(given)
        spreads = np.maximum([squares[:, 0, 0], self.squares[:, 0, 0]], _NOTHING_LEFT)
        return scores[:, 0] / spreads[0] * np.sqrt(spreads[1] / self.ratio)

    def deviance(self, given: Sequence[int]) -> float:
        """Least squares' likelihood ratio statistic for the whole genotypes of some variants."""
        return -len(self.columns) / self.ratio * math.log(self._unexplained(self._fit(given)[1]))

    def dominance(self, variant: int, given: Sequence[int]) -> float:
        """Least squares' chi-square for what being heterozygous adds to the allele count."""
        scores, squares, unexplained = self._given(given)
        (additive, shared), (_, heterozygous) = squares[variant]
        additive, (first, second) = max(additive, _NOTHING_LEFT), scores[variant]
        left, added = heterozygous - shared**2 / additive, second - first * shared / additive
        unexplained = max(unexplained - first**2 / additive / len(self.columns), _LEAST_UNEXPLAINED)
        return float(added**2 / left / unexplained) if left > _NOTHING_LEFT else 0.0

    def _given(self, given: Sequence[int]) -> tuple[Floats, Floats, float]:
        """`scores` and `squares` given some variants, and the share of the residual they leave."""
        if not given:
            return self.scores, self.squares, 1.0
        if (key := frozenset(given)) not in self._conditional:
            whiten, explained = self._fit(given)
            cross = np.concatenate([self.products(variant) for variant in given], axis=2) @ whiten
            squares = self.squares - cross @ cross.swapaxes(1, 2)
            unexplained = self._unexplained(explained)
            self._conditional[key] = self.scores - cross @ explained, squares, unexplained
        return self._conditional[key]

    def _fit(self, given: Sequence[int]) -> tuple[Floats, Floats]:
        """The matrix that makes these variants' columns orthonormal, and their scores then."""
        rows = list(given)
        products = np.concatenate([self.products(variant)[rows] for variant in rows], axis=2)
        variances, axes = np.linalg.eigh(np.concatenate(products))
        whiten = axes[:, variances > _NOTHING_LEFT] / np.sqrt(variances[variances > _NOTHING_LEFT])
        return whiten, self.scores[rows].ravel() @ whiten

    def _unexplained(self, scores: Floats) -> float:
        """The share of the residual that orthonormal columns with these scores leave."""
        return max(1 - float(scores @ scores) / len(self.columns), _LEAST_UNEXPLAINED)

    def _from_calls(self, variant: int, rows: Ints) -> Floats:
        calls = self.genotypes[variant].view(np.uint8)
        low, high = calls & _LOW_BITS, (calls >> 1) & _LOW_BITS
        masks = np.array([high & ~low, ~high & ~low, low & ~high]) & self.analysed
        masks = masks[: 3 if self.missing[variant, 0] else 2]
        counts = count_calls(self.genotypes[rows].view(np.uint8), masks)
        table = counts[[HET, HOM_EFFECT, MISSING]].transpose(2, 0, 1)
        values = np.empty((len(rows) + 1, 3, 2))  # Of a heterozygote, a homozygote, a missing call.
        values[:, :2], values[:, 2] = [(1, 1), (2, 0)], self.means[np.append(rows, variant)]
        raw = values[:-1].swapaxes(1, 2) @ table @ values[-1, : len(masks)]
        return raw - len(self.columns) * self.means[rows, :, None] * self.means[variant]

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
    fits = products[:, :, :-1] / np.sqrt(len(columns))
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
        scores=products[:, :, -1],
        fits=fits,
        squares=squares - fits @ fits.swapaxes(1, 2),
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
