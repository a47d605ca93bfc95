"""Products of the background markers with 16 columns at a time.

The calls are kept in tiles of 32 samples by 32 markers: 8 by 8 words, each of four markers' bytes
that hold four samples' allele counts. Xᵀu looks every byte up in a table of the 81 sums that its
four samples' rows can make. Xb transposes the words as it meets them, and does the same. So one
copy of the calls serves both, and the tables stay in the first-level cache.
"""

import numpy as np
from numpy.typing import NDArray

from gwsieve.arrays import Bytes, Floats, Ints
from gwsieve.genotypes.protocol import HET, HOM_EFFECT, HOM_OTHER, MISSING
from gwsieve.kernels.compiling import kernel
from gwsieve.kernels.lanes import add, add_scaled, load, prefetch, store

type Keys = NDArray[np.uint64]
type Tiles = NDArray[np.uint32]  # Shape (samples / SIDE, markers / SIDE, WORDS, WORDS).

WORDS = 8
SIDE = 4 * WORDS
_ENTRIES = 0b10101010 + 1  # No count is 3, so most of a table is never touched.
TABLE_ROWS = WORDS * _ENTRIES

_TILE_BYTES = SIDE * WORDS
_RUN = 128  # Tiles that share a table: their sums stay in the second-level cache.
_AHEAD = 6  # Tiles.
_ABSENT = 3
_COPIES = np.empty(4, np.uint8)
_COPIES[[HOM_OTHER, HET, HOM_EFFECT, MISSING]] = 0, 1, 2, _ABSENT
_COPIES_OF_BYTE = _COPIES[np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3].ravel().view(np.uint32)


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
    words = np.empty(calls.shape[1] + 1, np.uint32)
    words[-1] = _ABSENT
    in_file, copies = words.view(np.uint8), np.zeros(len(tiles) * SIDE, np.uint8)
    fours, row = copies.view(np.uint32), np.empty(len(tiles) * WORDS, np.uint32)
    for marker, place in enumerate(places):
        for byte in range(calls.shape[1]):
            words[byte] = _COPIES_OF_BYTE[calls[marker, byte]]
        frequency = frequencies[marker]
        if frequency > 0.5:
            frequency = 1 - frequency
            for word in range(len(words)):
                words[word] ^= (~words[word] & 0x01010101) << 1
        limit = np.uint64(2**24 * frequency)
        for sample in range(len(columns)):
            count = in_file[np.uint64(columns[sample])]
            if count == _ABSENT:
                mixed = (marker_keys[marker] ^ sample_keys[sample]) * np.uint64(0xBF58476D1CE4E5B9)
                mixed = (mixed ^ mixed >> np.uint64(29)) * np.uint64(0x94D049BB133111EB)
                first = mixed >> np.uint64(16) & np.uint64(2**24 - 1)
                count = np.uint8((first < limit) + (mixed >> np.uint64(40) < limit))
            copies[sample] = count
        shift = np.uint32(8 * (place % 4))
        for word in range(len(row)):
            # The product gathers the low two bits of each byte in the top byte.
            row[word] = np.uint32(fours[word] * np.uint32(0x01041040)) >> 24 << shift
        for strip in range(len(tiles)):
            for word in range(WORDS):
                tiles[strip, place // SIDE, place % SIDE // 4, word] |= row[strip * WORDS + word]


@kernel()
def _build_table(rows: np.ndarray, first: int, two: float, table: np.ndarray) -> None:
    for word in range(WORDS):
        start = word * _ENTRIES
        one, other = load(rows, first + 4 * word), load(rows, first + 4 * word + 1)
        for entry in 0, 4, 8:
            if entry:
                scale = np.float32(two if entry == 8 else 1)
                store(table, start + entry, add_scaled(load(table, start), scale, other))
            lower = load(table, start + entry)
            store(table, start + entry + 1, add(lower, one))
            store(table, start + entry + 2, add_scaled(lower, np.float32(two), one))
        for step, row, highs in (16, 2, 1), (64, 3, 3):
            term = load(rows, first + 4 * word + row)
            for high in range(start, start + 16 * highs, 16):
                for low in 0, 1, 2, 4, 5, 6, 8, 9, 10:
                    lower = load(table, high + low)
                    store(table, high + low + step, add(lower, term))
                    store(table, high + low + 2 * step, add_scaled(lower, np.float32(two), term))


@kernel(inline="always")
def _look_up(
    codes: Bytes, at: int, out: int, over: int, table: np.ndarray, sums: np.ndarray, first: int
) -> None:
    """Add one tile's share to 32 sums. Its words lie `out` and `over` bytes apart."""
    for word in range(WORDS):
        for byte in range(4):
            total, start = load(sums, first + 4 * word + byte), at + word * out + byte
            for term in range(WORDS):
                code = codes[np.uint64(start + term * over)]
                total = add(total, load(table, term * _ENTRIES + code))
            store(sums, first + 4 * word + byte, total)


@kernel()
def sum_over_samples(
    tiles: Tiles, rows: np.ndarray, two: float, table: np.ndarray, sums: np.ndarray
) -> None:
    """Add Xᵀ·rows to `sums`, two copies counting as `two`. `table` starts as zero rows."""
    n_strips, n_bands = tiles.shape[:2]
    codes = tiles.reshape(-1).view(np.uint8)
    for strip in range(n_strips):
        _build_table(rows, strip * SIDE, two, table)
        for band in range(n_bands):
            at = (strip * n_bands + band) * _TILE_BYTES
            for line in range(0, _TILE_BYTES, 64):
                prefetch(codes, at + _AHEAD * _TILE_BYTES + line)
            _look_up(codes, at, SIDE, 4, table, sums, band * SIDE)


@kernel()
def sum_over_markers(tiles: Tiles, rows: np.ndarray, table: np.ndarray, sums: np.ndarray) -> None:
    """Add X·rows to `sums`. `table` starts as zero rows."""
    n_strips, n_bands = tiles.shape[:2]
    words, turned = tiles.reshape(-1), np.empty(WORDS * WORDS, np.uint32)
    codes = turned.view(np.uint8)
    for first in range(0, n_strips, _RUN):
        for band in range(n_bands):
            _build_table(rows, band * SIDE, 2.0, table)
            for strip in range(first, min(first + _RUN, n_strips)):
                at = (strip * n_bands + band) * WORDS * WORDS
                for line in range(0, WORDS * WORDS, 16):
                    prefetch(words, at + _AHEAD * n_bands * WORDS * WORDS + line)
                for word in range(WORDS * WORDS):
                    value = words[np.uint64(at + word)]
                    swap = np.uint32((value ^ value >> 6) & 0x00CC00CC)
                    value = np.uint32(value ^ swap ^ swap << 6)
                    swap = np.uint32((value ^ value >> 12) & 0x0000F0F0)
                    turned[word] = value ^ swap ^ swap << 12
                _look_up(codes, 0, 4, SIDE, table, sums, strip * SIDE)
