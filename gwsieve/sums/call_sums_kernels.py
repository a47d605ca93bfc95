"""Class sums of feature rows over packed calls.

The calls of 64 samples become one 64-bit mask per class. A rare class visits its set bits. A
common one looks up each six bits of its mask in a table of those samples' subset sums, which
is built once for all variants. Sums are float32 within a tile and float64 across tiles.

Looking up is bound by the bytes that it loads. So features that are multiples of 1 / STEPS are
looked up as 16-bit integers wherever their sums fit. Either way those sums are exact.

In a mask, bit 2i is sample i and bit 2i + 1 is sample 32 + i, which is how two words interleave.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gwsieve.arrays import Bools, Bytes, Floats, Ints
from gwsieve.kernels.compiling import kernel
from gwsieve.kernels.lanes import (
    LANES,
    accumulate,
    add,
    add_scaled,
    add_shorts,
    count_ones,
    from_shorts,
    load,
    prefetch,
    read_word,
    store,
    to_shorts,
    trailing_zeros,
    zero_like,
)

type Words = NDArray[np.uint64]
type Bits = NDArray[np.uint16]

STEPS = 256
SPAN = 64  # Samples in a mask.
_BITS = 6  # Samples in a subset. With more, the table would leave the first-level cache.
TABLE_ROWS = -(-SPAN // _BITS) << _BITS
_TILE = 64  # Masks per pass over the variants: their feature rows stay in cache.
_PROBES = 16
_COMMON_BITS = 1  # Set bits per mask from which the table is the faster way.
_EVEN, _ODD = np.uint64(0x5555_5555_5555_5555), np.uint64(0xAAAA_AAAA_AAAA_AAAA)
_ONE, _SUBSET = np.uint64(1), np.uint64(2**_BITS - 1)


@kernel(inline="always")
def _class_masks(first: np.uint64, second: np.uint64, used: np.uint64, flip: np.uint64) -> tuple:
    """Mask the heterozygous, minor homozygous and missing samples of two packed words."""
    low = (first & _EVEN) | ((second << _ONE) & _ODD)
    high = ((first >> _ONE) & _EVEN) | (second & _ODD)
    return high & ~low & used, ~(high ^ flip) & ~(low ^ flip) & used, low & ~high & used


@kernel(inline="always")
def _sample_of(bit: int) -> int:
    return (bit & ~63) + ((bit & 63) >> 1) + 32 * (bit & 1)


@kernel()
def survey_calls(calls: Bytes, used: Words, flipped: Bools, common: Bools) -> None:
    """Judge from a few masks which allele is the minor one, and which classes are common.

    Only speed depends on the judgement. `flipped` (variants,) and `common` (variants, 3) are
    overwritten. `used` masks the analysed samples.
    """
    n_whole = calls.shape[1] // 16
    probes = range(0, n_whole, max(n_whole // _PROBES, 1))
    for variant in range(len(calls)):
        het = effect = other = missing = 0
        for word in probes:
            at = variant * calls.shape[1] + 16 * word
            masks = _class_masks(
                read_word(calls, at), read_word(calls, at + 8), used[word], np.uint64(0)
            )
            het += count_ones(masks[0])
            effect += count_ones(masks[1])
            missing += count_ones(masks[2])
            other += count_ones(used[word] & ~(masks[0] | masks[1] | masks[2]))
        flipped[variant] = effect > other
        common[variant, 0] = het > _COMMON_BITS * len(probes)
        common[variant, 1] = min(effect, other) > _COMMON_BITS * len(probes)
        common[variant, 2] = missing > _COMMON_BITS * len(probes)


@kernel()
def sum_calls(
    calls: Bytes,
    used: Words,
    flipped: Bools,
    slots: Ints,
    panels: np.ndarray,
    vectors: np.ndarray,
    short: Bools,
    table: np.ndarray,
    partial: np.ndarray,
    sums: Floats,
) -> None:
    """Add each class's feature rows to `sums`.

    Parameters
    ----------
    calls : uint8 array, shape (n_variants, n_bytes)
    slots : int array, shape (n_variants, 3)
        Numbers the common classes from 0 up; -1 for a rare one.
    panels : rows, shape (n_panels, 64 * len(used))
    vectors : the same, as rows of one vector, shape (n_panels, samples, vectors in a row)
    short : bool array, shape (spans, vectors in all)
        Where a vector and the next can be summed as 16-bit integers.
    table, partial : zero vectors, shapes (TABLE_ROWS,) and (2, number of common classes)
    sums : float array, shape (n_variants, 3, n_panels, row width)
    """
    n_variants, n_bytes = calls.shape
    n_panels, n_common = len(panels), partial.shape[1]
    common_masks = np.empty((min(_TILE, len(used)), n_common | 8), np.uint64)  # | 8: no aliasing.
    masks = np.empty((3, _TILE), np.uint64)
    edge = np.zeros(16 * _TILE, np.uint8)
    # The rare classes' set bits, one list after another. Little of the room is ever touched.
    bits = np.empty(64 * len(common_masks) * n_variants + 3, np.uint16)
    ends = np.zeros(3 * n_variants + 1, np.int64)
    for first in range(0, len(used), _TILE):
        n_words = min(_TILE, len(used) - first)
        start = 16 * first
        for variant in range(n_variants):
            at = variant * n_bytes + start
            flip = ~np.uint64(0) if flipped[variant] else np.uint64(0)
            if at + 16 * n_words <= calls.size:
                for line in range(0, 16 * n_words + 1, 64):
                    prefetch(calls, at + 2 * n_bytes + line)
                _fill_masks(calls, at, used, first, n_words, flip, masks)
            else:
                for byte in range(n_bytes - start):
                    edge[byte] = calls[variant, start + byte]
                _fill_masks(edge, 0, used, first, n_words, flip, masks)
            for kind in range(3):
                slot, end = slots[variant, kind], ends[3 * variant + kind]
                if slot >= 0:
                    for word in range(n_words):
                        common_masks[word, np.uint64(slot)] = masks[kind, word]
                elif _any_set(masks, kind, n_words):
                    end = _list_bits(masks, kind, n_words, bits, end)
                ends[3 * variant + kind + 1] = end
        for panel in range(n_panels):
            _add_rare(bits, ends, panels[panel, 64 * first :], panel, sums)
        pair = 0
        while n_common and pair < short.shape[1]:
            n_vectors = 2 if short[first : first + n_words, pair].any() else 1
            for word in range(n_words):
                sample, own = 64 * (first + word), common_masks[word]
                if short[first + word, pair]:
                    _build_short_table(vectors, pair, sample, table)
                    _add_common_shorts(own, table, partial)
                    continue
                for vector in range(n_vectors):
                    _build_table(vectors, pair + vector, sample, table)
                    _add_common(own, table, partial[vector])
            for vector in range(n_vectors):
                _flush(slots, partial[vector], pair + vector, sums)
            pair += n_vectors


@kernel(inline="always")
def _fill_masks(
    data: Bytes, at: int, used: Words, first: int, n_words: int, flip: np.uint64, masks: Words
) -> None:
    for word in range(n_words):
        masks[0, word], masks[1, word], masks[2, word] = _class_masks(
            read_word(data, at + 16 * word),
            read_word(data, at + 16 * word + 8),
            used[np.uint64(first + word)],
            flip,
        )


@kernel(inline="always")
def _any_set(masks: Words, kind: int, n_words: int) -> bool:
    union = np.uint64(0)
    for word in range(n_words):
        union |= masks[kind, word]
    return bool(union)


@kernel(inline="always")
def _list_bits(masks: Words, kind: int, n_words: int, bits: Bits, n_bits: int) -> int:
    """Append the set bits. Three are written whether set or not, which saves guessing a branch."""
    for word in range(n_words):
        mask, place = masks[kind, word], np.uint64(n_bits)
        n_bits += count_ones(mask)
        while True:
            for _ in range(3):
                bits[place] = 64 * word + trailing_zeros(mask)
                mask &= mask - _ONE
                place += _ONE
            if not mask:
                break
    return n_bits


@kernel()
def _add_rare(bits: Bits, ends: Ints, rows: np.ndarray, panel: int, sums: Floats) -> None:
    n_panels, width = sums.shape[2:]
    for place in range(len(ends) - 1):
        if ends[place] < ends[place + 1]:
            total = zero_like(rows)
            for index in range(ends[place], ends[place + 1]):
                total = add(total, load(rows, _sample_of(bits[np.uint64(index)])))
            accumulate(sums, (place * n_panels + panel) * width, total)


@kernel(inline="always")
def _feature(vectors: np.ndarray, vector: int, sample: int) -> Any:
    n_samples, per_row = vectors.shape[1:]
    return load(vectors, (vector // per_row * n_samples + sample) * per_row + vector % per_row)


@kernel(inline="always")
def _extend(table: np.ndarray, bit: int, row: Any, plus: Callable) -> None:
    """Add the subsets whose highest member is `bit`."""
    empty, step = bit // _BITS << _BITS, 1 << bit % _BITS
    for subset in range(empty, empty + step):
        store(table, subset + step, plus(load(table, subset), row))


@kernel(inline="always")
def _look_up(mask: np.uint64, table: np.ndarray, plus: Callable) -> Any:
    total = load(table, mask & _SUBSET)
    for group in range(1, TABLE_ROWS >> _BITS):
        subset = mask >> np.uint64(_BITS * group) & _SUBSET
        total = plus(total, load(table, np.uint64(group << _BITS) + subset))
    return total


@kernel()
def _build_table(vectors: np.ndarray, vector: int, first: int, table: np.ndarray) -> None:
    for bit in range(SPAN):
        _extend(table, bit, _feature(vectors, vector, first + _sample_of(bit)), add)


@kernel()
def _build_short_table(vectors: np.ndarray, vector: int, first: int, table: np.ndarray) -> None:
    for bit in range(SPAN):
        sample = first + _sample_of(bit)
        even, odd = _feature(vectors, vector, sample), _feature(vectors, vector + 1, sample)
        _extend(table, bit, to_shorts(even, odd, STEPS), add_shorts)


@kernel()
def _add_common(masks: Words, table: np.ndarray, partial: np.ndarray) -> None:
    for slot in range(len(partial)):
        total = _look_up(masks[slot], table, add)
        store(partial, slot, add(load(partial, slot), total))


@kernel()
def _add_common_shorts(masks: Words, table: np.ndarray, partial: np.ndarray) -> None:
    n_slots, unit = partial.shape[1], np.float32(1 / STEPS)
    for slot in range(n_slots):
        even, odd = from_shorts(_look_up(masks[slot], table, add_shorts))
        store(partial, slot, add_scaled(load(partial, slot), unit, even))
        store(partial, n_slots + slot, add_scaled(load(partial, n_slots + slot), unit, odd))


@kernel()
def _flush(slots: Ints, partial: np.ndarray, vector: int, sums: Floats) -> None:
    n_features = sums.shape[2] * sums.shape[3]
    for place, slot in enumerate(slots.flat):
        if slot >= 0:
            accumulate(sums, place * n_features + LANES * vector, load(partial, slot))
            store(partial, slot, zero_like(partial))
