"""From rows of genotypes to the few samples that carry the minor allele or have no call."""

import numpy as np

from gwsieve.arrays import Bytes, Floats, Ints, Singles
from gwsieve.genotypes.protocol import HET, MISSING
from gwsieve.kernels.compiling import kernel
from gwsieve.kernels.loads import int64_at, trailing_zeros
from gwsieve.sets.sparse import Rows, SampleNumbers

SMALLEST_DOSAGE = 0.01  # Imputation leaves nearly everyone a trace, which tells nothing.


@kernel(_nrt=False)
def _add_calls(
    calls: Bytes, flip: bool, places: SampleNumbers, most: int, found: Rows, end: int
) -> int:
    """Append a row's entries from `end` on, and return their end, or -1 past `most` copies."""
    common = 0 if flip else -1  # 32 samples without a copy.
    for byte in range(0, len(calls), 8):
        if byte + 8 <= len(calls):
            word = int64_at(calls, byte)
        else:
            word = 0
            for last in range(len(calls) - byte):
                word |= np.int64(calls[byte + last]) << 8 * last
        others = word ^ common
        while others:
            shift = trailing_zeros(others) & ~1
            others &= ~(3 << shift)
            sample, code = places[4 * byte + shift // 2], word >> shift & 3
            if sample >= 0:
                most -= 0 if code == MISSING else 1 if code == HET else 2
                if most < 0:
                    return -1
                found.samples[end] = sample
                found.values[end] = np.nan if code == MISSING else 1 if code == HET else 2
                end += 1
    return end


@kernel(_nrt=False)
def _add_dosages(
    dosages: Singles, flip: bool, places: SampleNumbers, most: int, found: Rows, end: int
) -> int:
    room = float(most)
    for column in range(len(dosages)):
        copies = 2 - dosages[column] if flip else dosages[column]
        if not copies < SMALLEST_DOSAGE and places[column] >= 0:
            room -= copies if copies > 0 else 0
            if room < 0:
                return -1
            found.samples[end], found.values[end] = places[column], copies
            end += 1
    return end


@kernel(error_model="numpy")
def find_carriers(
    calls: Bytes,
    dosages: Singles,
    places: SampleNumbers,
    ploidy: Floats,
    all_alleles: float,
    max_maf: float,
    found: Rows,
    flipped: Ints,
    counts: Floats,
) -> int:
    """Fill a row of `found` for each variant while there is room, and return how many.

    Parameters
    ----------
    calls, dosages : arrays with a row per variant
        One of them has no rows.
    places : int array
        The number of each of the file's samples in the analysis, or -1; padded to 32.
    found : Rows
        The minor allele's copies, NaN where missing. A variant over `max_maf` gets none.
    flipped : int array
        Overwritten: 1 where the other allele is the minor one.
    counts : float array, shape (n_variants, 2)
        Overwritten: the minor alleles, and all called ones. Both are 0 over `max_maf`.
    """
    most, end = int(2 * max_maf * all_alleles) + 1, 0  # A haploid's copies count half.
    for row in range(len(flipped)):
        if end + len(ploidy) > len(found.samples):
            return row
        for flip in range(2):
            if len(calls):
                stop = _add_calls(calls[row], flip == 1, places, most, found, end)
            else:
                stop = _add_dosages(dosages[row], flip == 1, places, most, found, end)
            minor, called = 0.0, all_alleles
            for entry in range(end, stop):
                copies, alleles = found.values[entry], ploidy[found.samples[entry]]
                if copies > 0:
                    minor += copies * alleles / 2
                else:
                    called -= alleles
            if stop >= 0 and minor <= max_maf * called:
                end, flipped[row], counts[row, 0], counts[row, 1] = stop, flip, minor, called
                break
        found.starts[row + 1] = end
    return len(flipped)
