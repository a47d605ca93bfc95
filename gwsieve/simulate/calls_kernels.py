"""Draws packed calls, 32 samples to a word."""

import numpy as np
from numpy.typing import NDArray

from gwsieve.arrays import Floats
from gwsieve.kernels.compiling import kernel

Words = NDArray[np.uint64]

LOW_BITS = np.uint64(0x5555555555555555)
ONE = np.uint64(1)


@kernel()
def _flip_coins(chance: float, pending: Words, heads: Words, state: np.uint64) -> np.uint64:
    """Set each bit of `pending` in `heads` with exactly this chance. Return the next state.

    Each bit compares a uniform number with `chance`, binary digit by digit, until they differ.
    Every pass settles half of what is pending. The random words are SplitMix64's.
    """
    unsettled = chance > 0
    while unsettled:
        chance *= 2
        digit = np.uint64(0)
        if chance >= 1:
            chance -= 1
            digit = ~digit
        left = np.uint64(0)
        for word in range(len(pending)):
            state += np.uint64(0x9E3779B97F4A7C15)
            differ = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            differ = (differ ^ (differ >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            differ ^= differ >> np.uint64(31)
            before = pending[word]
            heads[word] |= before & differ & digit
            pending[word] = before & ~differ
            left |= before & ~differ
        unsettled = left != 0
    return state


@kernel()
def draw_calls(
    frequencies: Floats, members: Words, missing_rate: float, state: np.uint64, calls: Words
) -> None:
    """Fill `calls` (variants, words), all zero, with Hardy-Weinberg calls in PLINK's codes.

    `frequencies` is (variants, groups). `members` (groups, words) has both bits of a sample set
    in its group's row.
    """
    n_words = calls.shape[1]
    pending = np.empty(n_words, np.uint64)
    missing = np.empty(n_words, np.uint64)
    for variant in range(len(calls)):
        row = calls[variant]
        for group in range(len(members)):
            for word in range(n_words):
                pending[word] = members[group, word]
            state = _flip_coins(frequencies[variant, group], pending, row, state)
        pending[:] = LOW_BITS
        missing[:] = 0
        state = _flip_coins(missing_rate, pending, missing, state)
        for word in range(n_words):
            first, second = row[word], row[word] >> ONE
            low = LOW_BITS & ~(first | second) | missing[word]
            high = LOW_BITS & ~(first & second) & ~missing[word]
            row[word] = low | (high << ONE)
