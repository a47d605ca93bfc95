"""Least squares on a variant's called samples, by visiting only the missing ones.

The basis is orthogonal over all n samples, so over the called ones its cross-product is n·I less
the missing samples' part. Conjugate gradients then need a pass or two over those few.
"""

import numpy as np

from gwsieve.arrays import Bytes, Floats, Ints, Singles
from gwsieve.kernels.compiling import kernel
from gwsieve.kernels.lanes import (
    LANES,
    accumulate,
    add_scaled,
    dot,
    load,
    multiply,
    prefetch,
    read_word,
    trailing_zeros,
    zero_like,
)

_EVEN, _ONE = np.uint64(0x5555_5555_5555_5555), np.uint64(1)
_TOLERANCE = 1e-4  # On the square of what a further step could add to a z.
_MAX_STEPS = 30


@kernel()
def fill_missing_calls(
    bits: Bytes,
    variants: Ints,
    packed: bool,
    rows: np.ndarray,
    n_analysed: int,
    products: Floats,
    means: Floats,
    variances: Floats,
    planes: Floats,
) -> None:
    """Add the sums of `Filled.planes`, for the additive and the heterozygote coding.

    Parameters
    ----------
    bits : uint8 array with a row per variant, of which `variants` are filled
        Packed calls or, unless `packed`, a bit per sample that is set where it is missing.
    rows : rows of LANES features, shape (n_samples, n_panels)
        The basis comes first. Zero for samples outside the analysis.
    products : shape (n_variants, 2, n_basis_columns)
        Each centred coding's sums with the basis.
    means, variances : shape (n_variants, 2)
    planes : shape (n_variants, 7, n_panels * LANES)
    """
    n_panels = rows.shape[1]
    places = np.empty(len(rows), np.int64)
    fits = np.empty((2, len(rows)), np.float32)
    for index, variant in enumerate(variants):
        missing = places[: _list_missing(bits, variant, packed, places)]
        missing *= n_panels
        for place in missing:
            for panel in range(n_panels):
                prefetch(rows, place + panel)
        for coding in range(2):
            limit = _TOLERANCE * n_analysed * variances[index, coding]
            _fit(products[index, coding], limit, rows, missing, n_analysed, fits[coding])
        for panel in range(n_panels):
            _add_planes(rows, panel, missing, fits, means[index], planes[index])


@kernel()
def _list_missing(bits: Bytes, variant: int, packed: bool, places: Ints) -> int:
    count, n_bytes = 0, bits.shape[1]
    for start in range(0, n_bytes, 8):
        if start + 8 <= n_bytes:
            word = read_word(bits, variant * n_bytes + start)
        else:
            word = np.uint64(0)
            for byte in range(n_bytes - start):
                word |= np.uint64(bits[variant, start + byte]) << np.uint64(8 * byte)
        if packed:
            word &= ~(word >> _ONE) & _EVEN
        while word:
            places[count] = (8 * start + trailing_zeros(word)) >> packed
            count += 1
            word &= word - _ONE
    return count


@kernel(error_model="numpy")
def _fit(
    products: Floats, limit: float, rows: np.ndarray, missing: Ints, n_analysed: int, fit: Singles
) -> None:
    """Overwrite `fit` with the missing samples' fitted values."""
    n_columns, n_panels = len(products), -(-len(products) // LANES)
    left, direction = products.copy(), np.zeros(n_panels * LANES, np.float32)
    direction[:n_columns] = left
    panels, along = direction.view(rows.dtype), np.empty(len(missing), np.float32)
    size = (left * left).sum()
    fit[: len(missing)] = 0
    for _ in range(_MAX_STEPS):
        if size <= limit:
            break
        along[:] = 0
        lost = np.zeros(n_panels * LANES)
        for panel in range(n_panels):
            for index, place in enumerate(missing):
                along[index] += dot(load(panels, panel), load(rows, place + panel))
        for panel in range(n_panels):
            total = zero_like(rows)
            for index, place in enumerate(missing):
                total = add_scaled(total, along[index], load(rows, place + panel))
            accumulate(lost, panel * LANES, total)
        image = n_analysed * direction[:n_columns] - lost[:n_columns]
        length = size / (image * direction[:n_columns]).sum()
        for index in range(len(missing)):
            fit[index] += length * along[index]
        left -= length * image
        previous, size = size, (left * left).sum()
        direction[:n_columns] = left + size / previous * direction[:n_columns]


@kernel()
def _add_planes(
    rows: np.ndarray, panel: int, missing: Ints, fits: Singles, means: Floats, planes: Floats
) -> None:
    a = h = aa = ah = hh = varied = varied_squares = zero_like(rows)
    for index, place in enumerate(missing):
        row, additive, het = load(rows, place + panel), fits[0, index], fits[1, index]
        copies = means[0] + additive
        variance = max(copies * (2 - copies) - means[1] - het, 0.0)  # As x² = 2x − het.
        a, h = add_scaled(a, additive, row), add_scaled(h, het, row)
        aa, hh = add_scaled(aa, additive * additive, row), add_scaled(hh, het * het, row)
        ah = add_scaled(ah, additive * het, row)
        varied = add_scaled(varied, variance, row)
        varied_squares = add_scaled(varied_squares, variance, multiply(row, row))
    for plane, total in enumerate((a, h, aa, ah, hh, varied, varied_squares)):
        accumulate(planes, plane * planes.shape[1] + panel * LANES, total)
