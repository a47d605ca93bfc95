"""Random genotypes."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from gwsieve.arrays import Bytes, Floats, Ints, Singles
from gwsieve.genotypes.protocol import VARIANT_SCHEMA
from gwsieve.simulate.calls_kernels import draw_calls

_UNLINKED_MORGANS = 4.0  # Leaves a correlation of 0.0003.


class Pedigree:
    """Founders and their children, whose genomes are drawn a run of variants at a time.

    Parameters
    ----------
    groups : int array
        Each founder's population, of `n_groups`.
    parents : int array, shape (children, 2)
        Each child's two founders.
    n_seen : int
        The samples are this many of the first founders (by default all), then the children.
    """

    def __init__(
        self, groups: Ints, n_groups: int, parents: Ints | None = None, n_seen: int | None = None
    ) -> None:
        members = np.zeros((n_groups, -(-len(groups) // 32) * 32), bool)
        members[groups, np.arange(len(groups))] = True
        both = members.repeat(2, axis=1)
        self._members = np.packbits(both, axis=1, bitorder="little").view(np.uint64)
        self._founders = np.zeros(self._members.shape[1], np.uint64)
        self._frequencies = np.zeros((1, n_groups))
        self._sources = np.zeros(0, int) if parents is None else 2 * parents.ravel()
        self._n_seen = len(groups) if n_seen is None else n_seen
        self.n_samples = self._n_seen + len(self._sources) // 2

    def draw(
        self,
        rng: np.random.Generator,
        frequencies: Floats,
        missing_rate: float = 0.0,
        linkage: float = 0.0,
        morgans: ArrayLike = np.inf,
    ) -> Bytes:
        """Draw the packed calls of the next variants, whose `frequencies` are (variants, groups).

        `morgans` is each one's distance from the one before, infinite on a new chromosome.
        `linkage` is the founders' D′ between neighbours.
        """
        distances = np.broadcast_to(morgans, len(frequencies))
        counts = rng.poisson(np.minimum(distances, _UNLINKED_MORGANS) * len(self._sources))
        self._frequencies = np.vstack([self._frequencies[-1:], frequencies])
        words = np.zeros((len(frequencies), -(-self.n_samples // 32)), np.uint64)
        draw_calls(
            self._frequencies,
            np.where(np.isfinite(distances), linkage, 0.0),
            self._members,
            self._founders,
            self._sources,
            self._n_seen,
            rng.integers(max(len(self._sources), 1), size=counts.sum()),
            np.r_[0, counts.cumsum()],
            float(missing_rate),
            rng.integers(2**64, dtype=np.uint64),
            words,
        )
        return np.ascontiguousarray(words.view(np.uint8)[:, : -(-self.n_samples // 4)])


def random_calls(
    rng: np.random.Generator,
    frequencies: ArrayLike,
    n_samples: int,
    missing_rate: float = 0.0,
    groups: ArrayLike | None = None,
) -> Bytes:
    """Draw independent Hardy-Weinberg calls, packed, a row per variant.

    Parameters
    ----------
    frequencies : array, shape (variants,) or (variants, groups)
        Of the effect allele.
    groups : int array, shape (n_samples,)
        Each sample's column of `frequencies`.
    """
    by_group = np.asarray(frequencies, dtype=np.float64)
    if by_group.ndim == 1:
        by_group = by_group[:, None]
    members = np.zeros(n_samples, int) if groups is None else np.asarray(groups)
    return Pedigree(members, by_group.shape[1]).draw(rng, by_group, missing_rate)


def drifted(rng: np.random.Generator, frequencies: Floats, fst: float, n_groups: int) -> Floats:
    """Each variant's frequency in populations that drifted apart (Balding and Nichols)."""
    if n_groups == 1 or not fst:
        return frequencies[:, None].repeat(n_groups, axis=1)
    p = frequencies[:, None]
    return rng.beta(p * (1 / fst - 1), (1 - p) * (1 / fst - 1), (len(p), n_groups))


def linked_calls(
    rng: np.random.Generator, frequencies: Floats, positions: Ints, n_samples: int, reach: float
) -> Singles:
    """Draw calls (variants, samples) in linkage disequilibrium that fades over `reach` bases.

    A haplotype is a Gaussian process along the chromosome, cut at each variant's frequency.
    """
    from scipy.special import ndtri

    correlation = np.exp(-np.abs(positions[:, None] - positions) / reach)
    haplotypes = np.linalg.cholesky(correlation) @ rng.normal(size=(2, len(positions), n_samples))
    return (haplotypes < ndtri(frequencies)[:, None]).sum(axis=0, dtype=np.float32)


def random_snps(
    rng: np.random.Generator, chromosomes: Ints, positions: Ints, ids: Sequence[str]
) -> pa.Table:
    """A table of variants at these places, each with two different bases as its alleles."""
    bases = np.array(list("ACGT"))
    other = rng.integers(4, size=len(ids))
    effect = (other + rng.integers(1, 4, size=len(ids))) % 4
    columns = [chromosomes.astype(str), positions, ids, bases[effect], bases[other]]
    return pa.table(columns, schema=VARIANT_SCHEMA)
