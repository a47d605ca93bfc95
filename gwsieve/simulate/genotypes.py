"""Random genotypes."""

import numpy as np
from numpy.typing import ArrayLike

from gwsieve.arrays import Bytes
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
