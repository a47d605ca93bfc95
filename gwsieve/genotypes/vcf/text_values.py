"""Reading one call or number from the bytes of a VCF line."""

import numpy as np

from gwsieve.arrays import Bytes
from gwsieve.genotypes.protocol import MISSING
from gwsieve.genotypes.vcf.sites import (
    BAD_GT,
    FIRST_FAULT,
    HAPLOID,
    POLYPLOID,
    make_call,
)
from gwsieve.kernels.loads import WIDTH, int32_at, int64_at, matches, step, trailing_zeros

# As NumPy scalars they share one specialisation of each function; plain ints would get one each.
TAB, NEWLINE, COLON, COMMA = np.frombuffer(b"\t\n:,", np.uint8)
_DOT, _SLASH, _BAR, _ZERO, _PLUS, _MINUS, _E = b"./|0+-e"
_NAN, _ZERO_DOSAGE = (int.from_bytes(text, "little") for text in (b"nan", b"0.000000"))


@step
def find(data: Bytes, at: int, stop: int, byte: np.uint8) -> int:
    """The first `byte` from `at` on, or `stop`."""
    while at < stop:
        mask = matches(data, at, byte)
        if mask:
            return min(at + trailing_zeros(mask), stop)
        at += WIDTH
    return stop


@step
def subfield(data: Bytes, at: int, stop: int, place: int) -> tuple[int, int]:
    """The range of a sample's value; empty where its column is cut short."""
    for _ in range(place):
        at = find(data, at, stop, COLON) + 1
    return at, find(data, at, stop, COLON)


@step
def subfield_word(data: Bytes, at: int, stop: int, place: int) -> int:
    """The `_digit_word` of a sample's value, found by one mask; -1 if that does not reach it."""
    end = 1 << min(stop - at, 2 * WIDTH - 3)
    starts = (matches(data, at, COLON) & (end - 1) | end) << 1 | 1
    for _ in range(place):
        starts &= starts - 1
    following = starts & (starts - 1)
    if not following:
        return -1
    return _digit_word(data, at + trailing_zeros(starts), at + trailing_zeros(following) - 1)


@step
def pair_call(word: np.int32, allele: np.int8, n_alleles: np.int8) -> np.uint8:
    """The call in three bytes like ``0/1`` or ``.|.``."""
    first, between, second = np.uint8(word), np.uint8(word >> 8), np.uint8(word >> 16)
    is_pair = (
        ((between == _SLASH) | (between == _BAR))
        & ((first == _DOT) | ((first >= _ZERO) & (first <= _ZERO + 9)))
        & ((second == _DOT) | ((second >= _ZERO) & (second <= _ZERO + 9)))
    )
    call = make_call(np.int8(first - _ZERO), np.int8(second - _ZERO), allele, n_alleles)
    return np.uint8(call if is_pair else BAD_GT)


@step
def any_call(data: Bytes, at: int, stop: int, allele: np.int32, n_alleles: np.int32) -> int:
    if at >= stop:
        return MISSING
    first = second = ploidy = 0
    while at < stop:
        if data[at] == _SLASH or data[at] == _BAR:  # VCF 4.4 allows one before the first allele.
            at += 1
        elif ploidy:
            return BAD_GT
        second, end = (-1, at + 1) if data[at] == _DOT else read_digits(data, at, stop)
        if end == at:
            return BAD_GT
        first = first if ploidy else second
        at, ploidy = end, ploidy + 1
    if ploidy > 2:
        return POLYPLOID
    call = make_call(first, second, allele, n_alleles)
    return call | HAPLOID if ploidy == 1 and call < FIRST_FAULT else call


@step
def read_digits(data: Bytes, at: int, stop: int) -> tuple[int, int]:
    """The whole number at `at`, capped well below an overflow, and where it ends."""
    value = 0
    while at < stop and _ZERO <= data[at] <= _ZERO + 9:
        value, at = min(10 * value + data[at] - _ZERO, 10**17), at + 1
    return value, at


@step
def _digit_word(data: Bytes, at: int, stop: int) -> int:
    """Up to eight bytes like ``1`` or ``0.125``, as digits with 0 for the point. Else -1."""
    if not 0 < stop - at <= 8:
        return -1
    unused = 64 - 8 * (stop - at)
    return ((int64_at(data, at) ^ _ZERO_DOSAGE) << unused) >> unused


@step
def word_value(digits: int) -> float:
    """The number in a `_digit_word`, without branches. Negative if it holds anything else."""
    strays = (digits | digits + 0x0606060606060006) & ~0x0F0F0F0F0F0F000F
    digits += (digits & 0xFF) * 0xFF  # The units move over the point.
    digits = (digits * 10 + (digits >> 8)) & 0x00FF00FF00FF00FF
    digits = (digits * 100 + (digits >> 16)) & 0x0000FFFF0000FFFF
    return -1.0 if strays else np.int32(digits * 10_000 + (digits >> 32)) * 1e-6


@step
def read_number(data: Bytes, at: int, stop: int) -> float:
    """Read any number. NaN if it is missing, and infinity if it is no number."""
    value = word_value(_digit_word(data, at, stop))
    if value >= 0:
        return value
    if stop == at or (stop == at + 1 and data[at] == _DOT):
        return np.nan
    sign = -1 if data[at] == _MINUS else 1
    at += data[at] == _MINUS or data[at] == _PLUS
    if stop == at + 3 and (int32_at(data, at) | 0x202020) & 0xFFFFFF == _NAN:
        return np.nan
    value, power, n_digits, has_point = 0.0, 0, 0, False
    while at < stop and (_ZERO <= data[at] <= _ZERO + 9 or (data[at] == _DOT and not has_point)):
        if data[at] == _DOT:
            has_point = True
        else:
            value, power, n_digits = (
                10 * value + (data[at] - _ZERO),
                power - has_point,
                n_digits + 1,
            )
        at += 1
    if at + 1 < stop and data[at] | 0x20 == _E:
        first = at + 1 + (data[at + 1] == _MINUS or data[at + 1] == _PLUS)
        exponent, end = read_digits(data, first, stop)
        power += -exponent if data[at + 1] == _MINUS else exponent
        at = end if end > first else at
    value = sign * value * 10.0 ** np.float64(power)
    return value if at == stop and n_digits and not np.isnan(value) else np.inf
