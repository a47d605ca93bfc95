"""Missing calls, given their fit on the covariates: the same as leaving those samples out.

The overall mean is as good, and free, where calls are missing at random and the covariates say
little about the genotype. Elsewhere it ties the genotype to whatever the missingness follows.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import chdtri

from gwsieve.arrays import Bools, Bytes, Floats, Ints, Singles
from gwsieve.kernels.lanes import LANES, row_values, zero_rows
from gwsieve.sums.class_sums import ADDITIVE, HETEROZYGOTE, ClassSums, Filled
from gwsieve.sums.missing_calls_kernels import fill_missing_calls

_CHANCE = 0.02  # That a test below asks for a needless fit.
_HARMLESS_Z = 0.1


class MissingCalls:
    """Fills the sums of `features()`, whose first `n_columns` are an orthogonal basis.

    `columns` places the features' samples among the genotype file's `n_samples`.
    """

    def __init__(
        self,
        features: Callable[[], Sequence[np.ndarray]],
        n_columns: int,
        columns: Ints,
        n_samples: int,
    ) -> None:
        self._features, self._n_columns = features, n_columns
        self._columns, self._n_samples = columns, n_samples

    def fill(self, sums: ClassSums, genotypes: Bytes | Singles, candidates: Bools) -> ClassSums:
        """The sums, with the missing calls of those `candidates` filled for which it matters."""
        variants = np.flatnonzero(candidates & (sums.planes[2, 0] > 0))
        if len(variants) == 0:
            return sums
        some = sums if len(variants) == len(candidates) else sums.take(variants)
        codings, basis = (ADDITIVE, HETEROZYGOTE), slice(self._n_columns)
        products = np.array([some.centred(coding, basis) for coding in codings])
        variances = np.array([some.centred_squares(coding) for coding in codings]) / some.called()
        variances = np.maximum(variances, 1e-12)
        needed = self._informative(some) | self._predictable(some, products, variances)
        if not needed.any():
            return sums
        variants, means = variants[needed], np.array([some.mean(coding) for coding in codings])
        bits, places = genotypes, variants
        if not (packed := genotypes.dtype == np.uint8):
            bits = np.packbits(np.isnan(genotypes[variants]), axis=1, bitorder="little")
            places = np.arange(len(variants))
        rows = self._rows
        planes = np.zeros((len(variants), 7, rows.shape[1] * LANES))
        by_variant = (np.moveaxis(a, -1, 0)[needed].copy() for a in (products, means, variances))
        fill_missing_calls(
            np.ascontiguousarray(bits),
            places,
            packed,
            rows,
            len(self._columns),
            *by_variant,
            planes,
        )
        # The kernel takes a genotype's variance from its shares, but dosages vary less than that.
        drawn = np.maximum(means[0] * (2 - means[0]) - means[1], variances[0])
        planes[:, 5:] *= (variances[0] / drawn)[needed, None, None]
        slots = np.full(len(candidates), -1)
        slots[variants] = np.arange(len(variants))
        return replace(sums, filled=Filled(slots, planes.transpose(1, 2, 0)[:, : len(sums.totals)]))

    def _informative(self, sums: ClassSums) -> Bools:
        """Where the missing samples are plainly no random draw, in any feature."""
        n_missing, n_samples = sums.planes[2, 0], len(self._columns)
        excess = (sums.planes[2] - sums.totals / n_samples * n_missing) ** 2 / self._variances
        limit = chdtri(1, _CHANCE / len(excess)) * n_missing * (1 - n_missing / n_samples)
        return excess.max(axis=0) > limit

    def _predictable(self, sums: ClassSums, products: Floats, variances: Floats) -> Bools:
        """Where the covariates predict the genotype so well that the mean could move a z."""
        n_samples = len(self._columns)
        chi_square = ((products**2).sum(axis=1) / variances).max(axis=0) / n_samples
        worst_bias = sums.planes[2, 0] / n_samples * np.sqrt(chi_square)
        return (chi_square > chdtri(self._n_columns, _CHANCE)) & (worst_bias > _HARMLESS_Z)

    @cached_property
    def _variances(self) -> Floats:
        return np.array([[feature.var(dtype=float) or np.inf] for feature in self._features()])

    @cached_property
    def _rows(self) -> np.ndarray:
        """Each sample's features side by side, as the kernel visits few samples far apart."""
        features = np.array(self._features(), np.float32)
        rows = zero_rows((-(-self._n_samples // 8) * 8, -(-len(features) // LANES)), LANES)
        row_values(rows).reshape(len(rows), -1)[self._columns, : len(features)] = features.T
        return rows
