"""The readers' inner loops that give genotypes their final form. They are written to vectorise."""

import numpy as np
from numpy.typing import NDArray

from gwsieve.arrays import Bytes, Singles
from gwsieve.kernels.compiling import kernel


@kernel()
def pack_counts(counts: NDArray[np.uint32], calls: Bytes) -> None:
    """Fill `calls` from allele counts, four int8 to a word. One that ends in 0b11 is missing."""
    for row in range(len(calls)):
        words, packed = counts[row], calls[row]
        for i in range(len(packed)):
            # The product gathers the low two bits of each byte in the top byte.
            four = np.uint32(np.uint32(words[i] & 0x03030303) * np.uint32(0x01041040)) >> 24
            packed[i] = ~(four ^ (four >> 1 & 0x55))


@kernel()
def whole_counts(dosages: Singles, counts: NDArray[np.int8]) -> bool:
    """Write dosages as counts for `pack_counts`, and tell whether all were whole or missing."""
    n_fractions = np.int32(0)
    for row in range(len(dosages)):
        source, target = dosages[row], counts[row]
        for i in range(len(source)):
            dosage = source[i] if source[i] >= 0 else np.float32(3)
            count = np.int32(dosage)
            target[i] = count
            n_fractions = np.int32(n_fractions + (np.float32(count) != dosage))
    return n_fractions == 0


@kernel()
def mark_missing(dosages: Singles) -> None:
    """Turn negative dosages, which is how pgenlib marks missing ones, into NaN."""
    for i in range(len(dosages)):
        dosages[i] = dosages[i] if dosages[i] >= 0 else np.float32(np.nan)
