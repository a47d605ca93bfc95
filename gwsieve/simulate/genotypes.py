"""Random genotypes."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from gwsieve.arrays import Bytes, Floats, Ints, Singles
from gwsieve.genotypes.protocol import VARIANT_SCHEMA
from gwsieve.simulate.calls_kernels import draw_calls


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
    by_group = np.ascontiguousarray(frequencies, dtype=np.float64)
    if by_group.ndim == 1:
        by_group = by_group[:, None]
    n_variants, n_groups = by_group.shape
    n_words = -(-n_samples // 32)
    members = np.zeros((n_groups, n_words * 32), bool)
    members[0 if groups is None else np.asarray(groups), np.arange(n_samples)] = True
    masks = np.packbits(members.repeat(2, axis=1), axis=1, bitorder="little").view(np.uint64)
    words = np.zeros((n_variants, n_words), np.uint64)
    draw_calls(by_group, masks, float(missing_rate), rng.integers(2**64, dtype=np.uint64), words)
    return np.ascontiguousarray(words.view(np.uint8)[:, : -(-n_samples // 4)])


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
