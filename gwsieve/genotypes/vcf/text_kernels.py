"""From the bytes of VCF lines to sites, calls and dosages."""

import numba
import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from gwsieve.arrays import Bytes, Ints, Singles
from gwsieve.genotypes.protocol import MISSING
from gwsieve.genotypes.regions import MAX_POSITION
from gwsieve.genotypes.vcf.loads import WIDTH, int32_at, int64_at, matches, step
from gwsieve.genotypes.vcf.sites import (
    ABSENT,
    BAD_COLUMNS,
    BAD_GT,
    BAD_POSITION,
    BAD_RECORD,
    DS,
    FIRST_FAULT,
    GT,
    HAPLOID,
    MAX_ALLELES,
    POLYPLOID,
    TOO_MANY_ALLELES,
    Layout,
    Site,
    choose_field,
    make_call,
    make_dosage,
    narrow,
)

# As NumPy scalars they share one specialisation of each function; plain ints would get one each.
_TAB, _NEWLINE, _RETURN, _COLON, _COMMA = np.frombuffer(b"\t\n\r:,", np.uint8)
_DOT, _SLASH, _BAR, _ZERO, _PLUS, _MINUS, _HASH, _E = b"./|0+-#e"
_GT, _DS, _GP, _NAN = (int.from_bytes(key, "little") for key in (b"GT", b"DS", b"GP", b"nan"))
_ZERO_DOSAGE = int.from_bytes(b"0.000000", "little")


@step
def _find(data: Bytes, at: int, stop: int, byte: np.uint8) -> int:
    """The first `byte` from `at` on, or `stop`."""
    while at < stop:
        mask = matches(data, at, byte)
        if mask:
            return min(at + trailing_zeros(mask), stop)
        at += WIDTH
    return stop


@numba.njit(nogil=True, cache=True)
def next_record(data: Bytes, at: int, until: int, size: int, layout: Layout) -> int:
    """The start of the line that follows a line break from `at` to `until`, or ABSENT."""
    newline = _find(data, at, until, _NEWLINE)
    return newline + 1 if newline < until else ABSENT


@numba.njit(nogil=True, cache=True)
def find_sites(
    data: Bytes, at: int, size: int, layout: Layout, sites: Site
) -> tuple[int, int, int]:
    """Describe whole lines from `at` on. Return the count of sites, the stop, a fault."""
    count = 0
    while count + MAX_ALLELES <= len(sites):
        newline = _find(data, at, size, _NEWLINE)
        if newline == size:
            break
        stop = newline - (newline > at and data[newline - 1] == _RETURN)
        if stop > at:
            fault = _parse_site(data, at, stop, layout, sites[count])
            if fault:
                return count, at, fault
            alts_stop = sites[count].alt_stop
            while True:
                site = sites[count]
                site.alt_stop = _find(data, np.int64(site.alt_start), np.int64(alts_stop), _COMMA)
                if site.alt_stop == site.alt_start:
                    return count, at, BAD_RECORD
                count += 1
                if site.alt_stop == alts_stop:
                    break
                sites[count] = site
                sites[count].allele += 1
                sites[count].alt_start = site.alt_stop + 1
        at = newline + 1
    return count, at, 0


@step
def _parse_site(data: Bytes, start: int, stop: int, layout: Layout, site: Site) -> int:
    """Describe a line, with all its ALTs as one. Return its fault, or 0."""
    chromosome = _find(data, start, stop, _TAB)
    position = _find(data, chromosome + 1, stop, _TAB)
    name = _find(data, position + 1, stop, _TAB)
    ref = _find(data, name + 1, stop, _TAB)
    alt = info = _find(data, ref + 1, stop, _TAB)
    for _ in range(3):
        info = _find(data, info + 1, stop, _TAB)
    keys = _find(data, info + 1, stop, _TAB)
    if keys == stop or chromosome == start or ref == name + 1 or data[start] == _HASH:
        return BAD_RECORD
    site.chromosome_start, site.chromosome_stop = start, chromosome
    site.id_start, site.id_stop = position + 1, name
    site.ref_start, site.ref_stop = name + 1, ref
    site.alt_start, site.alt_stop = ref + 1, alt
    site.samples_start, site.samples_stop = keys + 1, stop

    value, end = _digits(data, chromosome + 1, position)
    if end < position or end == chromosome + 1 or value > MAX_POSITION:
        return BAD_POSITION
    site.position, site.allele = value, 1
    site.n_alleles = 1 if alt == ref + 2 and data[ref + 1] == _DOT else 2
    for at in range(ref + 1, alt):
        site.n_alleles += data[at] == _COMMA
    if site.n_alleles > MAX_ALLELES:
        return TOO_MANY_ALLELES

    gt = ds = gp = ABSENT
    at, place = info + 1, 0
    while at < keys:
        end = _find(data, at, keys, _COLON)
        key = int32_at(data, at) & 0xFFFF if end == at + 2 else 0
        gt = place if key == _GT else gt
        ds = place if key == _DS else ds
        gp = place if key == _GP else gp
        at, place = end + 1, place + 1
    choose_field(site, layout.wanted, gt, ds, gp)
    return 0


@numba.njit(nogil=True, cache=True)
def read_calls(data: Bytes, sites: Site, layout: Layout, calls: Bytes) -> None:
    """Fill a row of `calls` for each site."""
    tabs = np.empty(layout.n_samples + WIDTH + 2, np.int64)
    words = np.empty(layout.n_samples, np.int64)
    for row in range(len(sites)):
        site, row_calls = sites[row], calls[row, : layout.n_samples]
        if not _read_fixed_width(data, site, row_calls):
            _read_columns(data, site, tabs, words, row_calls)


@numba.njit(nogil=True, cache=True)
def read_dosages(data: Bytes, sites: Site, layout: Layout, calls: Bytes, dosages: Singles) -> None:
    """Fill a row of `calls` and of `dosages` for each site; the latter NaN where there is none."""
    tabs = np.empty(layout.n_samples + WIDTH + 2, np.int64)
    words = np.empty(layout.n_samples, np.int64)
    for row in range(len(sites)):
        site, row_calls, row_dosages = sites[row], calls[row, : layout.n_samples], dosages[row]
        if not _read_columns(data, site, tabs, words, row_calls) or site.field == GT:
            row_dosages[:] = np.nan
        else:
            room = min(site.n_alleles**2, site.samples_stop - site.samples_start)
            _read_values(
                data, site, tabs, words, np.empty(room, np.float32), row_calls, row_dosages
            )


@step
def _read_values(
    data: Bytes,
    site: Site,
    tabs: Ints,
    words: Ints,
    values: Singles,
    calls: Bytes,
    dosages: Singles,
) -> None:
    place, is_one_value = np.int64(site.dosage), site.field == DS and site.n_alleles == 2
    for i in range(len(calls)):
        words[i] = _subfield_word(data, tabs[i] + 1, tabs[i + 1], place) if is_one_value else -1
    for i in range(len(calls)):
        dosages[i] = _word_value(words[i])
    for i in range(len(calls)):
        if dosages[i] < 0:
            at, stop = _subfield(data, tabs[i] + 1, tabs[i + 1], place)
            count = 0
            while at < stop and count < len(values):
                end = _find(data, at, stop, _COMMA)
                values[count] = _number(data, at, end)
                at, count = end + 1, count + 1
            dosages[i], calls[i] = make_dosage(values, count, site, calls[i])


@step
def _read_fixed_width(data: Bytes, site: Site, calls: Bytes) -> bool:
    """Read a line on which every sample is like ``0/1``, without branches. False if it is not."""
    start, last = np.int64(site.samples_start), len(calls) - 1
    if site.gt != 0 or site.samples_stop - start != 4 * last + 3:
        return False
    allele, n_alleles = narrow(site.allele), narrow(site.n_alleles)
    faults = np.uint8(0)
    for i in range(last):
        word = int32_at(data, start + 4 * i)
        call = np.uint8(
            _pair_call(word, allele, n_alleles) | (np.uint8(word >> 24) != _TAB) * BAD_GT
        )
        calls[i] = call
        faults = np.uint8(faults | call)
    calls[last] = _pair_call(int32_at(data, start + 4 * last), allele, n_alleles)
    return max(faults, calls[last]) < FIRST_FAULT


@step
def _pair_call(word: np.int32, allele: np.int8, n_alleles: np.int8) -> int:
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
def _read_columns(data: Bytes, site: Site, tabs: Ints, words: Ints, calls: Bytes) -> bool:
    """Read the calls of any line, and leave sample `i` between ``tabs[i]`` and ``tabs[i + 1]``."""
    at, stop = np.int64(site.samples_start), np.int64(site.samples_stop)
    tabs[0], count = at - 1, 1
    while at < stop and count <= len(calls) + 1:
        mask = matches(data, at, _TAB) & ((1 << min(stop - at, WIDTH)) - 1)
        while mask:
            for _ in range(4):  # Writing a few too many costs less than guessing their number.
                tabs[np.uint64(count)] = at + trailing_zeros(mask)
                mask, count = mask & (mask - 1), count + (mask != 0)
        at += WIDTH
    tabs[count] = stop
    has_trailing_tab = count == len(calls) + 1 and tabs[count - 1] == stop - 1
    if count != len(calls) and not has_trailing_tab:
        calls[:] = BAD_COLUMNS
        return False
    place, allele, n_alleles = np.int64(site.gt), site.allele, site.n_alleles
    if place == ABSENT:
        calls[:] = MISSING
        return True
    for i in range(len(calls)):
        words[i] = int32_at(data, tabs[i] + 1)
    for i in range(len(calls)):
        follower = np.uint8(words[i] >> 24)
        is_whole = (place == 0) & ((follower == _COLON) | (follower == _TAB))
        calls[i] = _pair_call(words[i], narrow(allele), narrow(n_alleles)) if is_whole else BAD_GT
    for i in range(len(calls)):
        if calls[i] == BAD_GT:
            at, stop = _subfield(data, tabs[i] + 1, tabs[i + 1], place)
            calls[i] = _any_call(data, at, stop, allele, n_alleles)
    return True


@step
def _subfield(data: Bytes, at: int, stop: int, place: int) -> tuple[int, int]:
    """The range of a sample's value; empty where its column is cut short."""
    for _ in range(place):
        at = _find(data, at, stop, _COLON) + 1
    return at, _find(data, at, stop, _COLON)


@step
def _subfield_word(data: Bytes, at: int, stop: int, place: int) -> int:
    """The `_digit_word` of a sample's value, found by one mask; -1 if that does not reach it."""
    end = 1 << min(stop - at, 2 * WIDTH - 3)
    starts = (matches(data, at, _COLON) & (end - 1) | end) << 1 | 1
    for _ in range(place):
        starts &= starts - 1
    following = starts & (starts - 1)
    if not following:
        return -1
    return _digit_word(data, at + trailing_zeros(starts), at + trailing_zeros(following) - 1)


@step
def _any_call(data: Bytes, at: int, stop: int, allele: np.int32, n_alleles: np.int32) -> int:
    if at >= stop:
        return MISSING
    first = second = ploidy = 0
    while at < stop:
        if data[at] == _SLASH or data[at] == _BAR:  # VCF 4.4 allows one before the first allele.
            at += 1
        elif ploidy:
            return BAD_GT
        second, end = (-1, at + 1) if data[at] == _DOT else _digits(data, at, stop)
        if end == at:
            return BAD_GT
        first = first if ploidy else second
        at, ploidy = end, ploidy + 1
    if ploidy > 2:
        return POLYPLOID
    call = make_call(first, second, allele, n_alleles)
    return call | HAPLOID if ploidy == 1 and call < FIRST_FAULT else call


@step
def _digits(data: Bytes, at: int, stop: int) -> tuple[int, int]:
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
def _word_value(digits: int) -> float:
    """The number in a `_digit_word`, without branches. Negative if it holds anything else."""
    strays = (digits | digits + 0x0606060606060006) & ~0x0F0F0F0F0F0F000F
    digits += (digits & 0xFF) * 0xFF  # The units move over the point.
    digits = (digits * 10 + (digits >> 8)) & 0x00FF00FF00FF00FF
    digits = (digits * 100 + (digits >> 16)) & 0x0000FFFF0000FFFF
    return -1.0 if strays else np.int32(digits * 10_000 + (digits >> 32)) * 1e-6


@step
def _number(data: Bytes, at: int, stop: int) -> float:
    """Read any number. NaN if it is missing, and infinity if it is no number."""
    value = _word_value(_digit_word(data, at, stop))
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
        exponent, end = _digits(data, first, stop)
        power += -exponent if data[at + 1] == _MINUS else exponent
        at = end if end > first else at
    value = sign * value * 10.0 ** np.float64(power)
    return value if at == stop and n_digits and not np.isnan(value) else np.inf
