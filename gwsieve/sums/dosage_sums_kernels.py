"""Class sums of feature rows over dosages, in which a sample is shared between two classes."""

import numpy as np

from gwsieve.arrays import Bools, Floats, Singles
from gwsieve.kernels.compiling import kernel
from gwsieve.kernels.lanes import (
    accumulate,
    add,
    add_scaled,
    bits_above,
    load,
    trailing_zeros,
    zero_like,
)
from gwsieve.sums.call_sums_kernels import Words

_TILE = 32  # Masks of 64 samples per pass over the variants.
_ONE = np.uint64(1)


@kernel()
def sum_dosages(
    dosages: Singles, used: Words, flipped: Bools, panels: np.ndarray, sums: Floats
) -> None:
    """Add the feature rows to `sums`, of shape (n_variants, 5, n_panels, row width).

    The five planes are those of `ClassSums`. `used` masks the analysed samples, in order.
    """
    n_variants, n_samples = dosages.shape
    n_panels, width = sums.shape[2:]
    plane = n_panels * width
    minor = np.zeros(64 * _TILE, np.float32)
    for first in range(0, len(used), _TILE):
        n_words = min(_TILE, len(used) - first)
        for variant in range(n_variants):
            values = dosages[variant, 64 * first : min(64 * (first + _TILE), n_samples)]
            offset, sign = (2, -1) if flipped[variant] else (0, 1)
            for sample in range(len(values)):
                minor[sample] = np.float32(offset) + np.float32(sign) * values[sample]
            for panel in range(n_panels):
                het = hom = missing = under_one = over_one = zero_like(panels)
                for word in range(n_words):
                    at, mask = 64 * word, used[first + word]
                    base = panel * panels.shape[1] + 64 * (first + word)
                    high = bits_above(minor, at, 1) & mask
                    low = bits_above(minor, at, 0) & mask & ~high
                    absent = bits_above(minor, at, np.inf) & mask
                    high &= ~absent
                    while low:
                        bit = trailing_zeros(low)
                        share, row = minor[np.uint64(at + bit)], load(panels, base + bit)
                        het = add_scaled(het, share, row)
                        under_one = add_scaled(under_one, share - share * share, row)
                        low &= low - _ONE
                    while high:
                        bit = trailing_zeros(high)
                        share = minor[np.uint64(at + bit)] - np.float32(1)
                        row = load(panels, base + bit)
                        het = add_scaled(het, np.float32(1) - share, row)
                        hom = add_scaled(hom, share, row)
                        over_one = add_scaled(over_one, share - share * share, row)
                        high &= high - _ONE
                    while absent:
                        missing = add(missing, load(panels, base + trailing_zeros(absent)))
                        absent &= absent - _ONE
                target = 5 * variant * plane + panel * width
                accumulate(sums, target, het)
                accumulate(sums, target + plane, hom)
                accumulate(sums, target + 2 * plane, missing)
                accumulate(sums, target + 3 * plane, under_one)
                accumulate(sums, target + 4 * plane, over_one)
