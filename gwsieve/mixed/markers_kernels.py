"""Products of the background markers with 16 or 32 columns at a time.

The calls are kept in tiles of 32 samples by 32 markers: 8 by 8 words, each of four markers' bytes
that hold four samples' allele counts. Xᵀu looks every byte up in a table of the 81 sums that its
four samples' rows can make. Xb transposes the words as it meets them, and does the same. So one
copy of the calls serves both, and the tables stay in the nearest caches.

Looking up is bound by the bytes that it loads. So columns are rounded to whole steps, a tile's sums
are 16-bit integers, and their totals 32-bit ones. These are exact, however the work is shared out.
A row of shorts has the first half of the columns in its even places; their totals take two rows.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gwsieve.arrays import Bytes, Floats, Ints, Singles
from gwsieve.genotypes.protocol import HET, HOM_EFFECT, HOM_OTHER, MISSING
from gwsieve.kernels.compiling import kernel
from gwsieve.kernels.lanes import add_pairs, add_shorts, load, prefetch, store, zero_like

type Keys = NDArray[np.uint64]
type Tiles = NDArray[np.uint32]  # Shape (samples / SIDE, markers / SIDE, WORDS, WORDS).
type Shorts = NDArray[np.int16]
type Totals = NDArray[np.int32]
type Layers = tuple[Ints, np.ndarray, np.ndarray]  # As `round_to_layers` fills them, but as rows.

WORDS = 8
SIDE = 4 * WORDS
_ENTRIES = 0b10101010 + 1  # No count is 3, so most of a table is never touched.
TABLE_ROWS = WORDS * _ENTRIES

_TILE_WORDS = WORDS * WORDS
_RUN_BYTES = 2**18  # The totals of the tiles that share a table stay in the second-level cache.
_AHEAD = 6  # Tiles.
_FINEST = 512  # Steps to a column's root mean square; at least half as many.
_MOST_STEPS, _MOST_IN_TOTAL = 32_000, 2**30  # Leaves room for each term's rounding.
_ABSENT = 3
_COPIES = np.empty(4, np.uint8)
_COPIES[[HOM_OTHER, HET, HOM_EFFECT, MISSING]] = 0, 1, 2, _ABSENT
_COPIES_OF_BYTE = _COPIES[np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3].ravel().view(np.uint32)


@kernel(inline="always")
def _transposed(word: np.uint32) -> np.uint32:
    """Of the four bytes of four counts each."""
    swap = np.uint32((word ^ word >> 6) & 0x00CC00CC)
    word = np.uint32(word ^ swap ^ swap << 6)
    swap = np.uint32((word ^ word >> 12) & 0x0000F0F0)
    return np.uint32(word ^ swap ^ swap << 12)


@kernel(inline="always")
def _drawn(key: np.uint64, frequency: float) -> int:
    mixed, limit = key * np.uint64(0xBF58476D1CE4E5B9), np.uint64(2**24 * frequency)
    mixed = (mixed ^ mixed >> np.uint64(29)) * np.uint64(0x94D049BB133111EB)
    first = mixed >> np.uint64(16) & np.uint64(2**24 - 1)
    return int(first < limit) + int(mixed >> np.uint64(40) < limit)


@kernel()
def encode(
    calls: Bytes,
    columns: Ints,
    frequencies: Floats,
    marker_keys: Keys,
    sample_keys: Keys,
    tiles: Tiles,
    places: Ints,
) -> None:
    """Write rows of packed calls into `tiles` as the markers `places`, counting the minor allele.

    `columns` gives each sample's place in `calls`, or the one past a row's end if it has none.
    A missing call is drawn from the frequency, by a hash of the two keys.
    """
    words, fours = np.zeros(calls.shape[1] + 1, np.uint32), np.zeros(len(tiles) * WORDS, np.uint32)
    in_file, copies, first = words.view(np.uint8), fours.view(np.uint8), 0
    for last, place in enumerate(places):
        shift, flip = np.uint32(2 * (place % 4)), np.uint32(0x01010101 * (frequencies[last] > 0.5))
        for byte in range(calls.shape[1]):
            four = _COPIES_OF_BYTE[calls[last, byte]]
            words[byte] |= (four ^ (~four & flip) << 1) << shift
        words[-1] |= _ABSENT << shift
        if last + 1 < len(places) and places[last + 1] // 4 == place // 4:
            continue  # Reordering the samples is most of the work, so a word's markers share it.
        for sample in range(len(columns)):
            counts = in_file[np.uint64(columns[sample])]
            if counts & counts >> 1 & 0x55:
                for marker in range(first, last + 1):
                    at = 2 * (places[marker] % 4)
                    if np.int64(counts) >> at & 3 == _ABSENT:
                        minor = min(frequencies[marker], 1 - frequencies[marker])
                        drawn = _drawn(marker_keys[marker] ^ sample_keys[sample], minor)
                        counts = np.uint8(counts ^ (_ABSENT ^ drawn) << at)
            copies[sample] = counts
        band, group = place // SIDE, place % SIDE // 4
        for strip in range(len(tiles)):
            for word in range(WORDS):
                tiles[strip, band, group, word] |= _transposed(fours[strip * WORDS + word])
        words[:], first = 0, last + 1


@kernel(inline="always")
def _power_of_two_over(value: float) -> float:
    return math.ldexp(1.0, math.frexp(value)[1])


@kernel(fastmath={"reassoc"})
def step_of(vector: Singles, two: int) -> float:
    """Zeros do not count: they are the samples of other traits."""
    squares, count = 1e-60, 0
    for value in vector:
        squares, count = squares + np.float64(value) ** 2, count + (value != 0)
    n_steps = min(2 * _FINEST, _MOST_IN_TOTAL / max(count, 1)) / two
    return _power_of_two_over(math.sqrt(squares / max(count, 1)) / n_steps)


@kernel()
def round_to_layers(
    vectors: Singles, steps: Floats, two: int, starts: Ints, counts: Shorts, strides: Shorts
) -> int:
    """Write the vectors as columns of `counts`, in layers of SIDE rows. Returns how many.

    Each layer has its first row's place in `starts`, and two rows of `strides`: the steps that a
    count stands for in the even places, and in the odd. Rows whose sum could overflow take two
    layers: one in longer strides, and one of what those leave.
    """
    running, wholes, layer = np.zeros(len(vectors)), np.zeros(SIDE), 0
    for start in range(0, vectors.shape[1], SIDE):
        longest = 1.0
        for lane, step in enumerate(steps):
            half, place = divmod(lane, counts.shape[2] // 2)
            place = 2 * place + half
            # Rounding the running sum keeps the errors of equal values from adding up.
            total, length, scale = running[lane], 0.0, 1 / step
            first = before = np.rint(total)
            values = vectors[lane, start : start + SIDE]
            wholes[len(values) :] = 0
            for row, value in enumerate(values):
                total += value * scale
                wholes[row], before = np.rint(total) - before, np.rint(total)
                length += abs(wholes[row])
            largest = two * (length + abs(before - first)) / 2 / _MOST_STEPS
            stride = _power_of_two_over(largest) if largest > 1 else 1.0
            for row, whole in enumerate(wholes):
                counts[layer, row, place] = count = np.rint(whole * (1 / stride))
                counts[layer + 1, row, place] = whole - stride * count
            strides[layer, half, place], strides[layer + 1, half, place] = stride, 1
            running[lane], longest = total, max(longest, stride)
        starts[layer : layer + 2] = start
        layer += 1 + (longest > 1)
    return layer


@kernel(inline="always")
def _once_and_twice(counts: np.ndarray, row: int, two: int) -> tuple:
    once = load(counts, row)
    twice = add_shorts(once, once)
    return once, twice if two == 2 else add_shorts(twice, twice)


@kernel()
def _build_table(counts: np.ndarray, first: int, two: int, table: np.ndarray) -> None:
    for word in range(WORDS):
        start = word * _ENTRIES
        once, twice = _once_and_twice(counts, first + 4 * word + 1, two)
        store(table, start + 4, once)
        store(table, start + 8, twice)
        once, twice = _once_and_twice(counts, first + 4 * word, two)
        for entry in start, start + 4, start + 8:
            store(table, entry + 1, add_shorts(load(table, entry), once))
            store(table, entry + 2, add_shorts(load(table, entry), twice))
        for step, row, highs in (16, 2, 1), (64, 3, 3):
            once, twice = _once_and_twice(counts, first + 4 * word + row, two)
            for high in range(start, start + 16 * highs, 16):
                for low in 0, 1, 2, 4, 5, 6, 8, 9, 10:
                    lower = load(table, high + low)
                    store(table, high + low + step, add_shorts(lower, once))
                    store(table, high + low + 2 * step, add_shorts(lower, twice))


@kernel(inline="always")
def _entry(table: np.ndarray, term: int, codes: np.uint32, byte: int) -> Any:
    return load(table, np.uint64(term * _ENTRIES + (codes >> 8 * byte & 0xFF)))


@kernel(inline="always")
def _look_up(
    words: Tiles,
    at: int,
    apart: tuple[int, int],
    table: np.ndarray,
    strides: tuple[Any, Any],
    totals: np.ndarray,
    first: int,
) -> None:
    """Add one tile's share to 32 sums, a word's four at once. Words lie `apart` by sum and term."""
    for word in range(WORDS):
        a = b = c = d = zero_like(table)
        for term in range(WORDS):
            codes = words[np.uint64(at + word * apart[0] + term * apart[1])]
            a = add_shorts(a, _entry(table, term, codes, 0))
            b = add_shorts(b, _entry(table, term, codes, 1))
            c = add_shorts(c, _entry(table, term, codes, 2))
            d = add_shorts(d, _entry(table, term, codes, 3))
        for row, shorts in enumerate((a, b, c, d), first + 4 * word):
            for place, own in enumerate(strides, 2 * row):
                store(totals, place, add_pairs(load(totals, place), shorts, own))


@kernel()
def sum_over_samples(
    tiles: Tiles, layers: Layers, two: int, table: np.ndarray, totals: np.ndarray
) -> None:
    """Add Xᵀ·columns to `totals`, two copies counting as `two`: 2 or 4. `table` starts as zeros."""
    n_bands, words = tiles.shape[1], tiles.reshape(-1)
    starts, counts, strides = layers
    for layer, start in enumerate(starts):
        _build_table(counts, layer * SIDE, two, table)
        strip, own = start // SIDE, (load(strides, 2 * layer), load(strides, 2 * layer + 1))
        for band in range(n_bands):
            at = (strip * n_bands + band) * _TILE_WORDS
            for line in range(0, _TILE_WORDS, 16):
                prefetch(words, at + _AHEAD * _TILE_WORDS + line)
            _look_up(words, at, (WORDS, 1), table, own, totals, band * SIDE)


@kernel()
def sum_over_markers(tiles: Tiles, layers: Layers, table: np.ndarray, totals: np.ndarray) -> None:
    """Add X·columns to `totals`. `table` starts as zeros."""
    n_strips, n_bands = tiles.shape[:2]
    words, turned = tiles.reshape(-1), np.empty(_TILE_WORDS, np.uint32)
    starts, counts, strides = layers
    run = _RUN_BYTES // (2 * SIDE * totals.itemsize)
    for first in range(0, n_strips, run):
        for layer, start in enumerate(starts):
            _build_table(counts, layer * SIDE, 2, table)
            band, own = start // SIDE, (load(strides, 2 * layer), load(strides, 2 * layer + 1))
            for strip in range(first, min(first + run, n_strips)):
                at = (strip * n_bands + band) * _TILE_WORDS
                for line in range(0, _TILE_WORDS, 16):
                    prefetch(words, at + _AHEAD * n_bands * _TILE_WORDS + line)
                for word in range(_TILE_WORDS):
                    turned[word] = _transposed(words[np.uint64(at + word)])
                _look_up(turned, 0, (1, WORDS), table, own, totals, strip * SIDE)
