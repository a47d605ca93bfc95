"""What the text and BCF kernels share: where a record's parts lie, and what its values mean.

Both kinds of kernel turn a sample into a *call*: one byte that holds PLINK's 2-bit code, plus
HAPLOID, or else a fault.
"""

from typing import Any, NamedTuple

import numpy as np

from gwsieve.arrays import Bytes, Singles
from gwsieve.genotypes.protocol import HET, HOM_EFFECT, HOM_OTHER, MISSING
from gwsieve.kernels.compiling import kernel
from gwsieve.kernels.loads import step

MAX_ALLELES = 10_000

AUTO, GT, DS, GP, HDS = range(5)
FIELDS = {"auto": AUTO, "GT": GT, "DS": DS, "GP": GP, "HDS": HDS}
ABSENT = -1

HAPLOID = 4
FIRST_FAULT = 8
(
    BAD_COLUMNS,
    BAD_GT,
    BAD_ALLELE,
    POLYPLOID,
    BAD_DS,
    BAD_GP,
    BAD_COUNT,
    BAD_RECORD,
    BAD_POSITION,
    TOO_MANY_ALLELES,
    TOO_LONG,
) = range(FIRST_FAULT, FIRST_FAULT + 11)

_DS_ROUNDING, _GP_ROUNDING = 0.01, 0.05

# One ALT allele of a record. Each part runs from its `_start` to its `_stop` in the buffer.
SITE = np.dtype(
    [
        (name, np.int32)
        for name in (
            *("chromosome_start", "chromosome_stop"),  # In BCF, the start is the contig's number.
            *("id_start", "id_stop", "ref_start", "ref_stop", "alt_start", "alt_stop"),
            *("samples_start", "samples_stop"),
            *("position", "allele", "n_alleles"),
            "field",  # The one to read: GT, DS, HDS or GP.
            *("gt", "dosage"),  # Where GT and that field are: a place in FORMAT, or in the buffer.
        )
    ],
    align=True,
)
type Site = Any  # An element of that type, or an array of them.


class Layout(NamedTuple):
    """What the kernels need from the header and the settings. The keys are BCF's numbers."""

    n_samples: int
    wanted: int
    last_contig: int
    gt_key: int
    ds_key: int
    gp_key: int
    hds_key: int


@step
def choose_field(site: Site, wanted: int, gt: int, ds: int, gp: int, hds: int) -> None:
    """Note which field to read, given where each is."""
    site.gt, site.field, site.dosage = gt, GT, ABSENT
    if site.n_alleles == 1:
        return
    if ds != ABSENT and wanted in (AUTO, DS):
        site.field, site.dosage = DS, ds
    elif hds != ABSENT and wanted in (AUTO, HDS):
        site.field, site.dosage = HDS, hds
    elif gp != ABSENT and (wanted == GP or (wanted == AUTO and gt == ABSENT)):
        site.field, site.dosage = GP, gp


@step
def make_call(first: int, second: int, allele: int, n_alleles: int) -> np.uint8:
    """The call of two allele numbers, which are negative where missing."""
    has_one, has_two = (
        (first == allele) | (second == allele),
        (first == allele) & (second == allele),
    )
    call = np.uint8(HOM_EFFECT if has_two else HET if has_one else HOM_OTHER)
    call = np.uint8(MISSING if (first < 0) | (second < 0) else call)
    unlisted = np.uint8(MISSING if n_alleles == 1 else BAD_ALLELE)
    return unlisted if (first >= n_alleles) | (second >= n_alleles) else call


@step
def narrow(number: int) -> np.int8:
    """For comparing with small allele numbers in a byte, so that a vector holds many samples."""
    return np.int8(min(number, 127))


@step
def make_dosage(values: Singles, count: int, site: Site, call: int) -> tuple[float, int]:
    """The dosage in a sample's `count` values of DS, HDS or GP, and its call or their fault."""
    if count == 0 or (count == 1 and np.isnan(values[0])) or call >= FIRST_FAULT:
        return np.nan, call
    if site.field == DS:
        if count == site.n_alleles - 1:
            return values[site.allele - 1], call
        # One DS for all the ALTs, as older files have, cannot be shared out among them.
        return np.nan, call if count == 1 and site.gt != ABSENT else BAD_COUNT
    if site.field == HDS:
        return _haplotype_dosage(values, count, site, call)
    if call >= HAPLOID and count > site.n_alleles and np.isnan(values[site.n_alleles]):
        count = site.n_alleles  # BCF 2.1 pads with missing values.
    haploid = count == site.n_alleles
    if not haploid and count != site.n_alleles * (site.n_alleles + 1) // 2:
        return 0, BAD_COUNT
    total = copies = 0.0
    first = second = 0
    for k in range(count):
        if values[k] < 0:
            return 0, BAD_GP
        total += values[k]
        copies += values[k] * ((first == site.allele) + (second == site.allele))
        if first == second:
            first, second = second + 1 if haploid else 0, second + 1
        else:
            first += 1
    if total == 0:  # As IMPUTE writes a missing genotype.
        return np.nan, MISSING
    if abs(total - 1) > _GP_ROUNDING:
        return 0, BAD_GP
    return copies / total, call if np.isnan(total) else call & 3 | HAPLOID * haploid


@step
def _haplotype_dosage(values: Singles, count: int, site: Site, call: int) -> tuple[float, int]:
    """HDS holds the dosage of ALT on each haplotype. It has no form for several ALTs."""
    if site.n_alleles > 2:
        return np.nan, BAD_COUNT if site.gt == ABSENT else call
    if count > 2:
        return 0, BAD_COUNT
    haploid = count == 1 or (np.isnan(values[1]) and (call >= HAPLOID or site.gt == ABSENT))
    first, second = values[0], values[0 if haploid else 1]
    if max(abs(2 * first - 1), abs(2 * second - 1)) > 1 + _DS_ROUNDING:
        return 0, BAD_DS
    return first + second, call if np.isnan(first + second) else call & 3 | HAPLOID * haploid


@kernel()
def finish_dosages(sites: Site, calls: Bytes, dosages: Singles) -> None:
    """Double haploid DS, take the call where there is no dosage, and mark values out of range.

    A call keeps HAPLOID only beside a haploid dosage.
    """
    for row in range(len(sites)):
        row_calls, row_dosages = calls[row], dosages[row]
        # Many programs write a lone "." for any missing call: it is haploid only among haploids.
        has_haploids = False
        for i in range(len(row_dosages)):
            has_haploids |= (row_calls[i] >= HAPLOID) & (row_calls[i] != MISSING | HAPLOID)
        scale = np.float32(2 if has_haploids and sites[row].field == DS else 1)
        is_diploid_ds = not has_haploids and sites[row].field == DS
        for i in range(len(row_dosages)):
            call, dosage = row_calls[i], row_dosages[i]
            dosage = dosage * scale if call >= HAPLOID else dosage
            wrong = abs(dosage - np.float32(1)) > np.float32(1 + _DS_ROUNDING)
            code = np.uint8(call & 3)
            is_lone_dot = (call == MISSING | HAPLOID) & (np.isnan(dosage) | is_diploid_ds)
            row_calls[i] = BAD_DS if wrong & (call < FIRST_FAULT) else code if is_lone_dot else call
            called = np.float32((code == HET) + 2 * (code == HOM_EFFECT))
            called = np.float32(np.nan) if code == MISSING else called
            clipped = min(max(dosage, np.float32(0)), np.float32(2))
            row_dosages[i] = called if np.isnan(dosage) else clipped


@kernel()
def pack_calls(quads: np.ndarray, packed: Bytes) -> None:
    """Pack calls that are given as a flat uint32 view, four to an element."""
    for i in range(len(packed)):
        packed[i] = np.uint32((quads[i] & 0x03030303) * 0x01041040) >> 24
