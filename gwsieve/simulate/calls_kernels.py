"""Draws packed calls, 32 samples to a word."""

import numpy as np
from numpy.typing import NDArray

from gwsieve.arrays import Floats, Ints
from gwsieve.kernels.compiling import kernel

type Words = NDArray[np.uint64]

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
def _draw_alleles(
    frequencies: Floats,
    earlier: Floats,
    linkage: float,
    members: Words,
    alleles: Words,
    state: np.uint64,
) -> np.uint64:
    """Replace a variant's `alleles`, of frequencies `earlier`, with the next one's at this D′."""
    before, pending = alleles.copy(), np.empty_like(alleles)
    alleles[:] = 0
    for group in range(len(members)):
        p, q = frequencies[group], earlier[group]
        excess = linkage * min(q * (1 - p), p * (1 - q))
        pending[:] = members[group]
        if excess > 0:
            state = _flip_coins(p + excess / q, members[group] & before, alleles, state)
            pending &= ~before
            p -= excess / (1 - q)
        state = _flip_coins(p, pending, alleles, state)
    return state


@kernel()
def draw_calls(
    frequencies: Floats,
    linkage: Floats,
    members: Words,
    founders: Words,
    sources: Ints,
    first_child: int,
    crossovers: Ints,
    crossover_ends: Ints,
    missing_rate: float,
    state: np.uint64,
    calls: Words,
) -> None:
    """Fill `calls` (variants, words) with calls in PLINK's codes. A haplotype is one bit.

    Parameters
    ----------
    frequencies : array, shape (variants + 1, groups)
        The first row is that of the variant before.
    linkage : array, shape (variants,)
        D′ with the variant before.
    members : array, shape (groups, founders' words)
        Has both bits of a founder set in its group's row.
    founders : array, shape (founders' words,)
        The founders' alleles at the variant before. Updated.
    sources : array
        For each haplotype of the samples from `first_child` on, the founder's that it copies.
        Updated: at a variant, its stretch of `crossovers` switch to the parent's other one.
    """
    n_words = calls.shape[1]
    pending = np.empty(n_words, np.uint64)
    missing = np.empty(n_words, np.uint64)
    for variant in range(len(calls)):
        row = calls[variant]
        state = _draw_alleles(
            frequencies[variant + 1],
            frequencies[variant],
            linkage[variant],
            members,
            founders,
            state,
        )
        row[: len(founders)] = founders[:n_words]
        for haplotype in crossovers[crossover_ends[variant] : crossover_ends[variant + 1]]:
            sources[haplotype] ^= 1
        for haplotype, source in enumerate(sources):
            allele = founders[source >> 6] >> np.uint64(source & 63) & ONE
            word, bit = (2 * first_child + haplotype) >> 6, (2 * first_child + haplotype) & 63
            row[word] = row[word] & ~(ONE << np.uint64(bit)) | allele << np.uint64(bit)
        pending[:] = LOW_BITS
        missing[:] = 0
        state = _flip_coins(missing_rate, pending, missing, state)
        for word in range(n_words):
            first, second = row[word], row[word] >> ONE
            low = LOW_BITS & ~(first | second) | missing[word]
            high = LOW_BITS & ~(first & second) & ~missing[word]
            row[word] = low | (high << ONE)
