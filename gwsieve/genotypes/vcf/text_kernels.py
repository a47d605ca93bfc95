"""From the bytes of VCF lines to sites, calls and dosages."""

import numpy as np

from gwsieve.arrays import Bytes, Ints, Singles
from gwsieve.genotypes.protocol import MISSING
from gwsieve.genotypes.regions import MAX_POSITION
from gwsieve.genotypes.vcf.sites import (
    ABSENT,
    BAD_COLUMNS,
    BAD_GT,
    BAD_POSITION,
    BAD_RECORD,
    DS,
    FIRST_FAULT,
    GT,
    MAX_ALLELES,
    TOO_MANY_ALLELES,
    Layout,
    Site,
    choose_field,
    make_dosage,
    narrow,
)
from gwsieve.genotypes.vcf.text_values import (
    COLON,
    COMMA,
    NEWLINE,
    TAB,
    any_call,
    find,
    pair_call,
    read_digits,
    read_number,
    subfield,
    subfield_word,
    word_value,
)
from gwsieve.kernels.compiling import kernel
from gwsieve.kernels.loads import WIDTH, int32_at, matches, step, trailing_zeros

_RETURN, _DOT, _HASH = b"\r.#"
_GT, _DS, _GP, _HDS = (int.from_bytes(key, "little") for key in (b"GT", b"DS", b"GP", b"HDS"))


@kernel()
def next_record(data: Bytes, at: int, until: int, size: int, layout: Layout) -> int:
    """The start of the line that follows a line break from `at` to `until`, or ABSENT."""
    newline = find(data, at, until, NEWLINE)
    return newline + 1 if newline < until else ABSENT


@kernel()
def find_sites(
    data: Bytes, at: int, size: int, layout: Layout, sites: Site
) -> tuple[int, int, int]:
    """Describe whole lines from `at` on. Return the count of sites, the stop, a fault."""
    count = 0
    while count + MAX_ALLELES <= len(sites):
        newline = find(data, at, size, NEWLINE)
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
                site.alt_stop = find(data, np.int64(site.alt_start), np.int64(alts_stop), COMMA)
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
    chromosome = find(data, start, stop, TAB)
    position = find(data, chromosome + 1, stop, TAB)
    name = find(data, position + 1, stop, TAB)
    ref = find(data, name + 1, stop, TAB)
    alt = info = find(data, ref + 1, stop, TAB)
    for _ in range(3):
        info = find(data, info + 1, stop, TAB)
    keys = find(data, info + 1, stop, TAB)
    if keys == stop or chromosome == start or ref == name + 1 or data[start] == _HASH:
        return BAD_RECORD
    site.chromosome_start, site.chromosome_stop = start, chromosome
    site.id_start, site.id_stop = position + 1, name
    site.ref_start, site.ref_stop = name + 1, ref
    site.alt_start, site.alt_stop = ref + 1, alt
    site.samples_start, site.samples_stop = keys + 1, stop

    value, end = read_digits(data, chromosome + 1, position)
    if end < position or end == chromosome + 1 or value > MAX_POSITION:
        return BAD_POSITION
    site.position, site.allele = value, 1
    site.n_alleles = 1 if alt == ref + 2 and data[ref + 1] == _DOT else 2
    for at in range(ref + 1, alt):
        site.n_alleles += data[at] == COMMA
    if site.n_alleles > MAX_ALLELES:
        return TOO_MANY_ALLELES

    gt = ds = gp = hds = ABSENT
    at, place = info + 1, 0
    while at < keys:
        end = find(data, at, keys, COLON)
        key = int32_at(data, at) & (1 << 8 * (end - at)) - 1 if end <= at + 3 else 0
        gt = place if key == _GT else gt
        ds = place if key == _DS else ds
        gp = place if key == _GP else gp
        hds = place if key == _HDS else hds
        at, place = end + 1, place + 1
    choose_field(site, layout.wanted, gt, ds, gp, hds)
    return 0


@kernel()
def read_calls(data: Bytes, sites: Site, layout: Layout, calls: Bytes) -> None:
    """Fill a row of `calls` for each site."""
    tabs = np.empty(layout.n_samples + WIDTH + 2, np.int64)
    words = np.empty(layout.n_samples, np.int64)
    for row in range(len(sites)):
        site, row_calls = sites[row], calls[row, : layout.n_samples]
        if not _read_fixed_width(data, site, row_calls):
            read_columns(data, site, tabs, words, row_calls)


@kernel()
def read_dosages(data: Bytes, sites: Site, layout: Layout, calls: Bytes, dosages: Singles) -> None:
    """Fill a row of `calls` and of `dosages` for each site; the latter NaN where there is none."""
    tabs = np.empty(layout.n_samples + WIDTH + 2, np.int64)
    words = np.empty(layout.n_samples, np.int64)
    for row in range(len(sites)):
        site, row_calls, row_dosages = sites[row], calls[row, : layout.n_samples], dosages[row]
        if not read_columns(data, site, tabs, words, row_calls) or site.field == GT:
            row_dosages[:] = np.nan
        else:
            room = min(site.n_alleles**2, site.samples_stop - site.samples_start)
            values = np.empty(room, np.float32)
            _read_values(data, site, tabs, words, values, row_calls, row_dosages)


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
        words[i] = subfield_word(data, tabs[i] + 1, tabs[i + 1], place) if is_one_value else -1
    for i in range(len(calls)):
        dosages[i] = word_value(words[i])
    for i in range(len(calls)):
        if dosages[i] < 0:
            at, stop = subfield(data, tabs[i] + 1, tabs[i + 1], place)
            count = 0
            while at < stop and count < len(values):
                end = find(data, at, stop, COMMA)
                values[count] = read_number(data, at, end)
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
        call = np.uint8(pair_call(word, allele, n_alleles) | (np.uint8(word >> 24) != TAB) * BAD_GT)
        calls[i] = call
        faults = np.uint8(faults | call)
    calls[last] = pair_call(int32_at(data, start + 4 * last), allele, n_alleles)
    return bool(max(faults, calls[last]) < FIRST_FAULT)


@step
def read_columns(data: Bytes, site: Site, tabs: Ints, words: Ints, calls: Bytes) -> bool:
    """Read the calls of any line, and leave sample `i` between ``tabs[i]`` and ``tabs[i + 1]``."""
    at, stop = np.int64(site.samples_start), np.int64(site.samples_stop)
    tabs[0], count = at - 1, 1
    while at < stop and count <= len(calls) + 1:
        mask = matches(data, at, TAB) & ((1 << (WIDTH if at + WIDTH < stop else stop - at)) - 1)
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
    # Here and for dosages, the usual case has a loop to itself, which is then vectorised.
    for i in range(len(calls)):
        words[i] = int32_at(data, tabs[i] + 1)
    for i in range(len(calls)):
        follower = np.uint8(words[i] >> 24)
        is_whole = (place == 0) & ((follower == COLON) | (follower == TAB))
        calls[i] = pair_call(words[i], narrow(allele), narrow(n_alleles)) if is_whole else BAD_GT
    for i in range(len(calls)):
        if calls[i] == BAD_GT:
            at, stop = subfield(data, tabs[i] + 1, tabs[i + 1], place)
            calls[i] = any_call(data, at, stop, allele, n_alleles)
    return True
