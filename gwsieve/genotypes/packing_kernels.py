"""The readers' inner loops that give genotypes their final form. They are written to vectorise."""

import numpy as np
from numpy.typing import NDArray

from gwsieve.arrays import Bytes, Ints, Singles
from gwsieve.kernels.compiling import kernel
from gwsieve.kernels.lanes import count_ones, read_word

_CALL_DISTANCE = np.float32(0.10001)  # With room for rounding.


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


@kernel()
def call_dosages(dosages: Singles, calls: Bytes) -> None:
    """Fill `calls` with the whole numbers that the dosages are close to. Any other is missing."""
    counts = np.zeros((1, 4 * calls.shape[1]), np.int8)
    for row in range(len(dosages)):
        source, target = dosages[row], counts[0]
        for i in range(len(source)):
            whole = np.rint(source[i])
            is_close = abs(source[i] - whole) <= _CALL_DISTANCE
            target[i] = np.int32(whole if is_close else np.float32(3))
        pack_counts(counts.view(np.uint32), calls[row : row + 1])


@kernel()
def count_missing(calls: Bytes, counts: Ints) -> None:
    """Add each sample's missing calls to `counts`, which has a place for every code of a row."""
    for row in calls:
        for at in range(len(row)):
            codes = np.int64(row[at])
            missing = codes & ~(codes >> 1) & 0x55
            if missing:
                for slot in range(4):
                    counts[4 * at + slot] += missing >> 2 * slot & 1


@kernel()
def count_codes(calls: Bytes, groups: Bytes, counts: Ints) -> None:
    """Fill `counts`; see `packing.count_calls`."""
    width = calls.shape[1]
    n_words = width // 8
    for group in range(len(groups)):
        members = 0
        for at in range(width):
            members += count_ones(np.uint64(groups[group, at]))
        for row in range(len(calls)):
            bits = (0, 0, 0)
            for word in range(n_words):
                codes = read_word(calls, row * width + 8 * word)
                bits = _add_bits(bits, codes, read_word(groups, group * width + 8 * word))
            for at in range(8 * n_words, width):
                bits = _add_bits(bits, np.uint64(calls[row, at]), np.uint64(groups[group, at]))
            low, high, both = bits
            counts[0, group, row], counts[1, group, row] = members - low - high + both, low - both
            counts[2, group, row], counts[3, group, row] = high - both, both


@kernel(inline="always")
def _add_bits(bits: tuple[int, int, int], codes: np.uint64, mask: np.uint64) -> tuple:
    """Add the codes under `mask` that have their low bit set, their high one, and both."""
    low, high = codes & mask, codes >> np.uint64(1) & mask
    return bits[0] + count_ones(low), bits[1] + count_ones(high), bits[2] + count_ones(low & high)
