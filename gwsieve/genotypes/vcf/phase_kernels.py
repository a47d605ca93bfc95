"""Which haplotype of a heterozygote has the effect allele, for calls that were read soundly."""

import numpy as np

from gwsieve.arrays import Bytes
from gwsieve.genotypes.protocol import FIRST, HET, SECOND
from gwsieve.genotypes.vcf.bcf_kernels import TYPE_BYTES, read_integer, read_typed
from gwsieve.genotypes.vcf.sites import ABSENT, Layout, Site
from gwsieve.genotypes.vcf.text_kernels import read_columns
from gwsieve.genotypes.vcf.text_values import find, read_digits, subfield
from gwsieve.kernels.compiling import kernel
from gwsieve.kernels.loads import WIDTH

_BAR, _SLASH = np.frombuffer(b"|/", np.uint8)


@kernel()
def read_text_phases(data: Bytes, sites: Site, layout: Layout, calls: Bytes, phases: Bytes) -> None:
    """Mark the phased heterozygotes of `calls` in `phases`, which holds zeros."""
    n = layout.n_samples
    tabs, words = np.empty(n + WIDTH + 2, np.int64), np.empty(n, np.int64)
    read_again = np.empty(n, np.uint8)
    for row in range(len(sites)):
        site = sites[row]
        start, end = np.int64(site.samples_start), np.int64(site.samples_stop)
        if site.gt == ABSENT or find(data, start, end, _BAR) == end:
            continue
        read_columns(data, site, tabs, words, read_again)
        for i in range(n):
            if calls[row, i] == HET:
                at, stop = subfield(data, tabs[i] + 1, tabs[i + 1], np.int64(site.gt))
                at += data[at] == _BAR or data[at] == _SLASH  # VCF 4.4 allows one there.
                allele, at = read_digits(data, at, stop)
                if data[at] == _BAR:
                    phases[row, i] = FIRST if allele == site.allele else SECOND


@kernel()
def read_bcf_phases(data: Bytes, sites: Site, layout: Layout, calls: Bytes, phases: Bytes) -> None:
    """The same for BCF, where the second allele's lowest bit says that a call is phased."""
    for row in range(len(sites)):
        site = sites[row]
        if site.gt == ABSENT:
            continue
        kind, count, start, _ = read_typed(data, np.int64(site.gt), np.int64(site.samples_stop))
        for i in range(layout.n_samples):
            at = start + i * count * TYPE_BYTES[kind]
            if calls[row, i] == HET and read_integer(data, at + TYPE_BYTES[kind], kind) & 1:
                allele = (read_integer(data, at, kind) >> 1) - 1
                phases[row, i] = FIRST if allele == site.allele else SECOND
