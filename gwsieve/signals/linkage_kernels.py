"""The small sums of `Linkage`. As array operations they would hold the GIL for far longer."""

import math

import numpy as np

from gwsieve.arrays import Bytes, Floats, Ints
from gwsieve.genotypes.packing_kernels import count_codes
from gwsieve.genotypes.protocol import HET, HOM_EFFECT, MISSING
from gwsieve.kernels.compiling import kernel

NOTHING_LEFT = 1e-2  # A sum of squares under this is rounding: one odd sample gives about 1.
_LOW_BITS = 0x55
_CODES = HET, HOM_EFFECT, MISSING


@kernel(inline="always")
def _value(code: int, column: int, mean: float) -> float:
    return mean if code == MISSING else 1.0 if code == HET else 2.0 * (1 - column)


@kernel()
def add_call_products(
    calls: Bytes, analysed: Bytes, means: Floats, variant: int, rows: Ints, products: Floats
) -> None:
    """Add the plain products of the columns of `rows` with those of `variant`."""
    masks, n_missing = np.empty((len(_CODES), len(analysed)), np.uint8), 0
    for place, code in enumerate(_CODES):
        for at in range(len(analysed)):
            unlike = calls[variant, at] ^ code * _LOW_BITS
            masks[place, at] = ~(unlike | unlike >> 1) & analysed[at]
    for at in range(len(analysed)):
        n_missing += masks[-1, at] > 0
    masks, counts = masks[: 3 if n_missing else 2], np.empty((4, len(_CODES), 1), np.int64)
    for index, row in enumerate(rows):
        count_codes(calls[row : row + 1], masks, counts)
        for code in _CODES:
            for place in range(len(masks)):
                for i in range(2):
                    total = counts[code, place, 0] * _value(code, i, means[row, i])
                    for j in range(2):
                        products[index, i, j] += total * _value(_CODES[place], j, means[variant, j])


@kernel()
def sweep(scores: Floats, squares: Floats, products: Floats, given: Ints) -> float:
    """Project the columns of `given` off `scores` and `squares`. Returns the χ² that they take.

    `products` has each variant's with each of `given`, in shape (given, variants, 2, 2), and is
    used up.
    """
    explained, along = 0.0, np.empty(scores.shape)
    for first in range(2 * len(given)):
        variant, own = given[first // 2], first % 2
        if squares[variant, own, own] <= NOTHING_LEFT:
            continue
        scale = 1 / math.sqrt(squares[variant, own, own])
        score = scores[variant, own] * scale
        explained += score**2
        for row in range(len(scores)):
            for i in range(2):
                along[row, i] = products[first // 2, row, i, own] * scale
        for row in range(len(scores)):
            for i in range(2):
                scores[row, i] -= along[row, i] * score
                for j in range(2):
                    squares[row, i, j] -= along[row, i] * along[row, j]
                for later in range(first + 1, 2 * len(given)):
                    k, j = later // 2, later % 2
                    products[k, row, i, j] -= along[row, i] * along[given[k], j]
    return explained


@kernel(inline="always")
def _form(left: Floats, matrix: Floats, right: Floats) -> float:
    first = matrix[0, 0] * right[0] + matrix[0, 1] * right[1]
    return left[0] * first + left[1] * (matrix[1, 0] * right[0] + matrix[1, 1] * right[1])


@kernel()
def largest_statistics(scores: Floats, squares: Floats, codings: Floats) -> Floats:
    """Each variant's largest score² / variance under any of the `codings`."""
    largest = np.zeros(len(scores))
    for row in range(len(scores)):
        for coding in codings:
            spread = _form(coding, squares[row], coding)
            if spread > NOTHING_LEFT:
                score = scores[row, 0] * coding[0] + scores[row, 1] * coding[1]
                largest[row] = max(largest[row], score**2 / spread)
    return largest


@kernel()
def squared_correlations(
    products: Floats, squares: Floats, codings: Floats, variant: int, rows: Ints
) -> Floats:
    """Of `rows` with `variant`, each in its own coding. `products` are theirs with it."""
    found, coding = np.empty(len(rows)), codings[variant]
    own = max(_form(coding, squares[variant], coding), NOTHING_LEFT)
    for index, row in enumerate(rows):
        spread = max(_form(codings[row], squares[row], codings[row]), NOTHING_LEFT)
        found[index] = min(_form(codings[row], products[index], coding) ** 2 / (spread * own), 1)
    return found
