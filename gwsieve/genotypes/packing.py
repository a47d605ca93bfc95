"""Between dosages and packed calls, four to a byte."""

import numpy as np

from gwsieve.arrays import Bytes, Floats, Ints, Singles
from gwsieve.genotypes.protocol import HET, HOM_EFFECT, HOM_OTHER, MISSING

_SHIFTS = np.array([0, 2, 4, 6], np.uint8)
_DOSAGE_OF_CODE = np.empty(4, np.float32)
_DOSAGE_OF_CODE[[HOM_EFFECT, MISSING, HET, HOM_OTHER]] = 2, np.nan, 1, 0
_DOSAGES_OF_BYTE = _DOSAGE_OF_CODE[(np.arange(256)[:, None] >> _SHIFTS) & 3]
_NAN_IF_MARKED = _DOSAGES_OF_BYTE * 0  # A mark has the code of a missing call.


def packed_width(n_samples: int) -> int:
    """Bytes that one variant's calls take."""
    return (n_samples + 3) // 4


def unpack(genotypes: Bytes | Singles, n_samples: int) -> Singles:
    """Dosages, NaN where missing, of packed calls along the last axis. Dosages pass through."""
    if genotypes.dtype != np.uint8:
        return np.asarray(genotypes, np.float32)
    dosages = _DOSAGES_OF_BYTE.take(np.asarray(genotypes, np.uint8), axis=0)
    rows = dosages.reshape(*genotypes.shape[:-1], 4 * genotypes.shape[-1])
    return np.ascontiguousarray(rows[..., :n_samples])


def pack(dosages: np.ndarray) -> Bytes:
    """Packed calls of the dosages 0, 1 and 2 along the last axis. Any other value is missing."""
    codes = np.full(dosages.shape, MISSING, np.uint8)
    for copies, code in enumerate([HOM_OTHER, HET, HOM_EFFECT]):
        codes[dosages == copies] = code
    return pack_codes(codes)


def pack_codes(codes: np.ndarray) -> Bytes:
    """Put four 2-bit codes (uint8) in each byte, along the last axis. Spare bits are zero."""
    packed = np.zeros((*codes.shape[:-1], packed_width(codes.shape[-1])), np.uint8)
    for slot, shift in enumerate(_SHIFTS):
        part = codes[..., slot::4]
        packed[..., : part.shape[-1]] |= part << shift
    return packed


def hard_calls(genotypes: Bytes | Singles) -> Bytes:
    """Call the dosages within 0.1 of a whole number, as PLINK 2 does. Calls pass through."""
    if genotypes.dtype == np.uint8:
        return np.asarray(genotypes, np.uint8)
    from gwsieve.genotypes.packing_kernels import call_dosages

    calls = np.empty((len(genotypes), packed_width(genotypes.shape[1])), np.uint8)
    call_dosages(np.ascontiguousarray(genotypes), calls)
    return calls


def count_calls(calls: Bytes, groups: Bytes) -> Ints:
    """How often each code occurs, in shape (4, n_groups, n_variants).

    A row of `groups` is packed as calls are, with the code 1 for its members and else 0.
    """
    from gwsieve.genotypes.packing_kernels import count_codes

    counts = np.empty((4, len(groups), len(calls)), np.int64)
    count_codes(np.ascontiguousarray(calls), groups, counts)
    return counts


def count_copies(genotypes: Bytes | Singles, n_samples: int) -> tuple[Floats, Ints]:
    """Each variant's copies of the effect allele, and the samples that have a call."""
    if genotypes.dtype != np.uint8:
        missing = np.count_nonzero(np.isnan(genotypes), axis=1)
        return np.fmax(genotypes, 0).sum(axis=1, dtype=float), n_samples - missing
    everyone = pack_codes(np.ones((1, n_samples), np.uint8))
    counts = count_calls(np.asarray(genotypes, np.uint8), everyone)[:, 0]
    return counts[HET] + 2.0 * counts[HOM_EFFECT], n_samples - counts[MISSING]


def without_haploids(genotypes: np.ndarray, haploid: Bytes | None) -> np.ndarray:
    """Calls or dosages, with those missing that `Batch.haploid` marks."""
    if haploid is None:
        return genotypes
    if genotypes.dtype == np.uint8:
        return genotypes & ~(haploid * 3) | haploid * MISSING
    return (
        genotypes
        + _NAN_IF_MARKED.take(haploid, axis=0).reshape(len(haploid), -1)[:, : genotypes.shape[1]]
    )
