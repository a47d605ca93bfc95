"""From a BGEN's inflated probabilities to dosages. No length in the data is trusted."""

import numpy as np

from gwsieve.arrays import Bytes, Ints, Singles
from gwsieve.kernels.compiling import kernel

SOUND, DAMAGED, POLYPLOID, PAST_ONE = range(4)
_MISSING, _PLOIDY = 0x80, 0x3F


@kernel(error_model="numpy")
def decode_layout_1(
    data: Bytes, sizes: Ints, n_alleles: Ints, alleles: Ints, dosages: Singles, haploid: Bytes
) -> tuple[int, int]:
    """Like `decode_layout_2`, for three 16-bit probabilities per sample, which 0 0 0 leaves out."""
    at = 0
    for row in range(len(dosages)):
        record, out = data[at : at + sizes[row]], dosages[row]
        if len(record) != 6 * len(out):
            return row, DAMAGED
        values = record.view(np.uint16)
        for i in range(len(out)):
            first, both, second = values[3 * i], values[3 * i + 1], values[3 * i + 2]
            total = np.int32(first + both + second)
            copies = np.int32(both + 2 * np.int32(second if alleles[row] else first))
            out[i] = np.float32(copies) / np.float32(total) if total else np.nan
        at += sizes[row]
    return 0, SOUND


@kernel(error_model="numpy")
def decode_layout_2(
    data: Bytes, sizes: Ints, n_alleles: Ints, alleles: Ints, dosages: Singles, haploid: Bytes
) -> tuple[int, int]:
    """Fill each row of `dosages` with the expected copies of one allele, doubled if haploid.

    `data` holds a record for each row, end to end. `haploid` gains the marks of `Batch.haploid`.
    Returns the first faulty row and its fault.
    """
    n_samples, at = dosages.shape[1], 0
    for row in range(len(dosages)):
        record, out = data[at : at + sizes[row]], dosages[row]
        at += sizes[row]
        if len(record) < 10 + n_samples:
            return row, DAMAGED
        ploidies, values = record[8 : 8 + n_samples], record[10 + n_samples :]
        phased, bits = _bits(record, 64 + 8 * n_samples, 8), _bits(record, 72 + 8 * n_samples, 8)
        fits = _bits(record, 0, 32) == n_samples and _bits(record, 32, 16) == n_alleles[row]
        if not fits or phased > 1 or not 1 <= bits <= 32:
            return row, DAMAGED
        allele = alleles[row]
        if n_alleles[row] == 2 and 4 * len(values) == bits * n_samples:
            if bits == 8 and _decode_usual(ploidies, values, phased, allele, out):
                continue
            if bits == 16 and _decode_usual(ploidies, values.view(np.uint16), phased, allele, out):
                continue
        fault = _decode_any(ploidies, values, bits, phased, n_alleles[row], allele, out)
        if fault:
            return row, fault
        for i in range(n_samples):
            haploid[row, i >> 2] |= (ploidies[i] == 1) << 2 * (i & 3)
    return 0, SOUND


@kernel(error_model="numpy")
def _decode_usual(
    ploidies: Bytes, values: np.ndarray, phased: int, allele: int, out: Singles
) -> bool:
    """The vectorised case of two alleles in diploids. False leaves it to `_decode_any`."""
    one = np.int32(np.iinfo(values.dtype).max)
    oddities = np.int32(0)
    for i in range(len(out)):
        a, b = np.int32(values[2 * i]), np.int32(values[2 * i + 1])
        total = np.int32(a + b)
        first = total if phased else np.int32(total + a)
        copies = np.int32(2 * one - first) if allele else first
        dosage = np.float32(copies) / np.float32(one)
        out[i] = np.float32(np.nan) if ploidies[i] & _MISSING else dosage
        odd = (np.uint8(ploidies[i] & _PLOIDY) != 2) | ((total > one) & (phased == 0))
        oddities = np.int32(oddities | odd)
    return oddities == 0


@kernel()
def _decode_any(
    ploidies: Bytes,
    values: Bytes,
    bits: int,
    phased: int,
    n_alleles: int,
    allele: int,
    out: Singles,
) -> int:
    """Each haplotype, or each unphased genotype, lists all its probabilities but the last."""
    one, at = (1 << bits) - 1, 0
    for i in range(len(out)):
        ploidy = np.int64(ploidies[i] & _PLOIDY)
        if ploidy > 2:
            return POLYPLOID
        pairs = ploidy == 2 and not phased
        n_values = n_alleles * (n_alleles + 1) // 2 - 1 if pairs else n_alleles - 1
        n_lists = 1 if pairs else ploidy
        if at + n_lists * n_values * bits > 8 * len(values):
            return DAMAGED
        missing = ploidy == 0 or ploidies[i] & _MISSING > 0
        copies = 0
        for _ in range(n_lists):
            # Genotypes come in the order 0/0, 0/1, 1/1, 0/2 and so on.
            rest, low, high = one, 0, 0
            for _ in range(n_values):
                value = _bits(values, at, bits)
                at, rest = at + bits, rest - value
                copies += value * ((high == allele) + (pairs and low == allele))
                low, high = (low + 1, high) if pairs and low < high else (0, high + 1)
            # Some writers round each probability alone, which may overshoot a little.
            if -rest > 1 + one // 100 and not missing:
                return PAST_ONE
            copies += max(rest, 0) * (high == allele) * (1 + pairs)
        out[i] = np.nan if missing else min(2 * copies / (ploidy * one), 2.0)
    return SOUND if (at + 7) // 8 == len(values) else DAMAGED


@kernel()
def _bits(values: Bytes, at: int, bits: int) -> int:
    """The integer in the bits `at` to `at + bits`."""
    word = 0
    for byte in range((at + bits - 1) >> 3, (at >> 3) - 1, -1):
        word = word << 8 | values[byte]
    return word >> (at & 7) & (1 << bits) - 1
