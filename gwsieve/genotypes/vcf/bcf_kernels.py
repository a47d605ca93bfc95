"""From the bytes of BCF records to sites, calls and dosages. No length field is trusted."""

import numpy as np

from gwsieve.arrays import Bytes, Singles
from gwsieve.genotypes.protocol import MISSING
from gwsieve.genotypes.regions import MAX_POSITION
from gwsieve.genotypes.vcf.sites import (
    ABSENT,
    BAD_GT,
    BAD_POSITION,
    BAD_RECORD,
    DS,
    FIRST_FAULT,
    GT,
    HAPLOID,
    MAX_ALLELES,
    POLYPLOID,
    TOO_LONG,
    TOO_MANY_ALLELES,
    Layout,
    Site,
    choose_field,
    make_call,
    make_dosage,
    narrow,
)
from gwsieve.genotypes.vcf.streams import MAX_RECORD_BYTES, PIECE_BYTES
from gwsieve.kernels.compiling import kernel
from gwsieve.kernels.loads import float32_at, int8_at, int16_at, int32_at, step

# Where the fixed fields of a record are, after its two lengths.
_CONTIG, _POSITION, _N_INFO, _N_ALLELES, _N_SAMPLES, _N_FORMATS, _ID = 8, 12, 24, 26, 28, 31, 32
_INT8, _INT16, _INT32, _FLOAT, _CHAR = 1, 2, 3, 5, 7
TYPE_BYTES = np.array([0, 1, 2, 4, -1, 4, -1, 1, *[-1] * 8])
_FLOAT_PADDING = 0x7F800002
_NO_INT, _INT_PADDING = -(2**31), -(2**31) + 1
_PAST_THE_END = 2**62


@step
def read_integer(data: Bytes, at: int, kind: int) -> int:
    """An integer of any width, with the reserved values spelled as in 32 bits."""
    if kind == _INT32:
        return int32_at(data, at)
    value, least = (int8_at(data, at), -(2**7)) if kind == _INT8 else (int16_at(data, at), -(2**15))
    return value if value > least + 1 else value - least + _NO_INT


@step
def _vector(data: Bytes, at: int, stop: int, repeats: int) -> tuple[int, int, int, int]:
    """The type, length, start and end of typed values. They are sound if that end <= `stop`."""
    if at >= stop:
        return 0, 0, 0, _PAST_THE_END
    kind, count, at = data[at] & 15, int8_at(data, at) >> 4 & 15, at + 1
    if count == 15:
        count_kind = data[at] & 15
        is_integer = _INT8 <= count_kind <= _INT32
        count = read_integer(data, at + 1, count_kind) if is_integer else -1
        at += 1 + TYPE_BYTES[count_kind]
    if count < 0 or TYPE_BYTES[kind] < 0:
        return 0, 0, 0, _PAST_THE_END
    return kind, count if kind else 0, at, at + repeats * count * TYPE_BYTES[kind]


@step
def read_typed(data: Bytes, at: int, stop: int) -> tuple[int, int, int, int]:
    return _vector(data, at, stop, np.int64(1))


@step
def _is_site(data: Bytes, start: int, stop: int, layout: Layout) -> bool:
    """Whether the fields before the genotypes are in order and fill this range exactly."""
    if stop - start <= _ID or not 0 <= int32_at(data, start + _CONTIG) <= layout.last_contig:
        return False
    n_alleles = int16_at(data, start + _N_ALLELES) & 0xFFFF
    at = start + _ID
    for k in range(1 + n_alleles):
        kind, count, _, at = read_typed(data, at, stop)
        if at > stop or (kind != _CHAR and (k or count)):  # Only a missing ID may have no type.
            return False
    for _ in range(1 + 2 * (int16_at(data, start + _N_INFO) & 0xFFFF)):
        at = read_typed(data, at, stop)[3]
        if at > stop:
            return False
    return at == stop and n_alleles > 0


@kernel()
def next_record(data: Bytes, at: int, until: int, size: int, layout: Layout) -> int:
    """The first place from `at` to `until` that has every mark of a record's start, or ABSENT.

    It looks at most a piece ahead. A block's records must end exactly where the next block was
    found to begin, so a false find would be an error, never a wrong row.
    """
    for start in range(at, min(until, size - _ID)):
        if int32_at(data, start + _N_SAMPLES) & 0xFFFFFF == layout.n_samples:
            stop = start + 8 + int32_at(data, start)
            if stop <= min(size, start + PIECE_BYTES) and _is_site(data, start, stop, layout):
                return start
    return ABSENT


@kernel()
def find_sites(
    data: Bytes, at: int, size: int, layout: Layout, sites: Site
) -> tuple[int, int, int]:
    """Describe whole records from `at` on. Return the count of sites, the stop, a fault."""
    count = 0
    while count + MAX_ALLELES <= len(sites) and at + 8 <= size:
        middle = at + 8 + (int32_at(data, at) & 0xFFFFFFFF)
        stop = middle + (int32_at(data, at + 4) & 0xFFFFFFFF)
        if stop - at > MAX_RECORD_BYTES:
            return count, at, TOO_LONG
        if stop > size:
            break
        fault = _parse_site(data, at, middle, stop, layout, sites[count])
        if fault:
            return count, at, fault
        first = sites[count]
        for allele in range(2, first.n_alleles):
            sites[count + 1] = first
            site, previous = sites[count + 1], np.int64(sites[count].alt_stop)
            site.alt_start, site.alt_stop = read_typed(data, previous, middle)[2:]
            site.allele = allele
            count += 1
        count, at = count + 1, stop
    return count, at, 0


@step
def _parse_site(data: Bytes, start: int, middle: int, stop: int, layout: Layout, site: Site) -> int:
    """Describe a record's first ALT. Return its fault, or 0."""
    if not _is_site(data, start, middle, layout):
        return BAD_RECORD
    position = int32_at(data, start + _POSITION) + 1
    if not 0 <= position <= MAX_POSITION:
        return BAD_POSITION
    site.chromosome_start, site.position, site.allele = int32_at(data, start + _CONTIG), position, 1
    site.n_alleles = int16_at(data, start + _N_ALLELES) & 0xFFFF
    if site.n_alleles > MAX_ALLELES:
        return TOO_MANY_ALLELES
    _, _, site.id_start, at = read_typed(data, start + _ID, middle)
    site.id_stop = at
    _, _, site.ref_start, at = read_typed(data, at, middle)
    site.ref_stop = site.alt_start = site.alt_stop = at
    if site.n_alleles > 1:
        site.alt_start, site.alt_stop = read_typed(data, at, middle)[2:]
    site.samples_start, site.samples_stop = middle, stop

    gt = ds = gp = hds = ABSENT
    at = middle
    for _ in range(data[start + _N_FORMATS]):
        kind, count, key_at, values = read_typed(data, at, stop)
        at = _vector(data, values, stop, layout.n_samples)[3]
        if at > stop or count != 1 or kind > _INT32:
            return BAD_RECORD
        key = read_integer(data, key_at, kind) & 0xFFFFFFFF
        gt = values if key == layout.gt_key else gt
        ds = values if key == layout.ds_key else ds
        gp = values if key == layout.gp_key else gp
        hds = values if key == layout.hds_key else hds
    n_samples = int32_at(data, start + _N_SAMPLES) & 0xFFFFFF
    if at != stop or (stop > middle and n_samples != layout.n_samples):
        return BAD_RECORD
    choose_field(site, layout.wanted, gt, ds, gp, hds)
    return 0


@kernel()
def read_calls(data: Bytes, sites: Site, layout: Layout, calls: Bytes) -> None:
    """Fill a row of `calls` for each site. GT holds each allele plus one, above a phase bit.

    A haploid call is padded with the end-of-vector value or, in BCF 2.1, with the missing value.
    """
    for row in range(len(sites)):
        site, row_calls = sites[row], calls[row, : layout.n_samples]
        kind = count = at = 0
        if site.gt != ABSENT:
            kind, count, at, _ = read_typed(data, np.int64(site.gt), np.int64(site.samples_stop))
        allele, n_alleles, width = site.allele, site.n_alleles, TYPE_BYTES[kind]
        if count == 0 or kind > _INT32:
            row_calls[:] = BAD_GT if count else MISSING
        elif kind == _INT8 and count == 2:
            for i in range(len(row_calls)):
                pair = int16_at(data, at + 2 * i)
                low, high = np.int8(pair), np.int8(pair >> 8)
                first, second = np.int8((low >> 1) - 1), np.int8((high >> 1) - 1)
                row_calls[i] = _call(first, second, high <= -127, narrow(allele), narrow(n_alleles))
        else:
            for i in range(len(row_calls)):
                left = read_integer(data, at, kind)
                right = read_integer(data, at + width, kind) if count > 1 else _INT_PADDING
                haploid = right <= _INT_PADDING
                row_calls[i] = _call((left >> 1) - 1, (right >> 1) - 1, haploid, allele, n_alleles)
                if count > 2 and read_integer(data, at + 2 * width, kind) > _INT_PADDING:
                    row_calls[i] = POLYPLOID
                at += count * width


@step
def _call(first: int, second: int, haploid: bool, allele: int, n_alleles: int) -> np.uint8:
    call = make_call(first, first if haploid else second, allele, n_alleles)
    return np.uint8(call | HAPLOID if haploid & (call < FIRST_FAULT) else call)


@kernel()
def read_dosages(data: Bytes, sites: Site, layout: Layout, calls: Bytes, dosages: Singles) -> None:
    """Fill a row of `calls` and of `dosages` for each site; the latter NaN where there is none."""
    read_calls(data, sites, layout, calls)
    for row in range(len(sites)):
        site, row_calls, row_dosages = sites[row], calls[row], dosages[row]
        if site.field == GT:
            row_dosages[:] = np.nan
            continue
        kind, count, at, _ = read_typed(data, np.int64(site.dosage), np.int64(site.samples_stop))
        if site.field == DS and site.n_alleles == 2 and kind == _FLOAT and count == 1:
            for i in range(len(row_dosages)):
                row_dosages[i] = float32_at(data, at + 4 * i)
            continue
        values, width = np.empty(count, np.float32), TYPE_BYTES[kind]
        for i in range(len(row_dosages)):
            n_values = _read_values(data, at + i * count * width, kind, values)
            row_dosages[i], row_calls[i] = make_dosage(values, n_values, site, row_calls[i])


@step
def _read_values(data: Bytes, at: int, kind: int, values: Singles) -> int:
    """Read one sample's values, NaN where missing, and count those before the padding."""
    for k in range(len(values)):
        if kind == _CHAR:
            values[k] = np.inf
        elif kind == _FLOAT:
            if int32_at(data, at) == _FLOAT_PADDING:
                return k
            values[k] = float32_at(data, at)
        else:
            value = read_integer(data, at, kind)
            if value == _INT_PADDING:
                return k
            values[k] = np.nan if value == _NO_INT else value
        at += TYPE_BYTES[kind]
    return len(values)
