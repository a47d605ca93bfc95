"""Counting the samples that two variants' genotype classes share."""

import numpy as np

from gwsieve.arrays import Bytes, Ints
from gwsieve.kernels.compiling import kernel
from gwsieve.kernels.lanes import count_ones, read_word

_ONE = np.uint64(1)


@kernel(inline="always")
def _count_bits(word: np.uint64, mask: np.uint64) -> tuple[int, int, int]:
    low, high = word & mask, (word >> _ONE) & mask
    return count_ones(low), count_ones(high), count_ones(low & high)


@kernel()
def count_bits(calls: Bytes, rows: Ints, masks: Bytes, counts: Ints) -> None:
    """Among each mask's samples, count the calls whose low bit, high bit, and both are set.

    Parameters
    ----------
    calls : uint8 array, shape (n_variants, width)
        Packed, C-contiguous.
    masks : uint8 array, shape (n_masks, width)
        Packed likewise, with the code 1 for a member and 0 for others.
    counts : int array, shape (len(rows), n_masks, 3)
        Overwritten.
    """
    width = calls.shape[1]
    for place, row in enumerate(rows):
        for mask in range(len(masks)):
            low = high = both = 0
            for word in range(width // 8):
                found = _count_bits(
                    read_word(calls, row * width + 8 * word),
                    read_word(masks, mask * width + 8 * word),
                )
                low, high, both = low + found[0], high + found[1], both + found[2]
            for byte in range(width - width % 8, width):
                found = _count_bits(np.uint64(calls[row, byte]), np.uint64(masks[mask, byte]))
                low, high, both = low + found[0], high + found[1], both + found[2]
            counts[place, mask, 0] = low
            counts[place, mask, 1] = high
            counts[place, mask, 2] = both
