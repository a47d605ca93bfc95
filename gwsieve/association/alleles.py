"""Sample counts and allele frequencies from class sums, and the filters on them."""

from dataclasses import dataclass

import numpy as np

from gwsieve.arrays import Bools, Floats
from gwsieve.association.census import Census
from gwsieve.sums.class_sums import ADDITIVE

_ROUNDING = 1e-6  # A variant exactly on a limit passes it, also from float32 sums.


@dataclass(frozen=True)
class Filters:
    """The most missing calls, and the least of the others. `hwe` is a p-value."""

    maf: float = 0.0
    mac: float = 5
    geno: float = 0.1
    min_info: float = 0.0
    hwe: float = 0.0


def describe_alleles(
    census: Census, cases: int | None, filters: Filters
) -> tuple[dict[str, Floats], dict[str, Bools]]:
    """Give each variant's count columns, and who fails each filter, the first reason first.

    `cases` is their group in the census, for a binary trait.
    """
    sums = census.sums
    called, (alleles, minor) = sums.called(), census.alleles(0)

    def frequency(minor: Floats, alleles: Floats) -> Floats:
        copies = np.where(sums.flipped, alleles - minor, minor)
        return (copies / np.where(alleles > 0, alleles, np.nan)).clip(0, 1)

    columns = {"n": called, "effect_allele_frequency": frequency(minor, alleles), **census.columns}
    if cases is not None:
        case_alleles, case_minor = census.alleles(cases)
        columns["n_cases"] = sums.called(cases)
        columns["case_frequency"] = frequency(case_minor, case_alleles)
        columns["control_frequency"] = frequency(minor - case_minor, alleles - case_alleles)

    squares, mean = sums.centred_squares(ADDITIVE), sums.mean(ADDITIVE)
    constant = squares <= _ROUNDING * (1 + 10 * called * mean * sums.fractional)
    # A doubled haploid genotype has twice the variance of a diploid one.
    expected = mean * (1 - mean / 2) * (3 * called - alleles)
    columns["info"] = squares / np.where(sums.fractional & ~constant, expected, np.nan)
    count = np.minimum(minor, alleles - minor) * (1 + _ROUNDING)
    return columns, {
        "high_missing": (called == 0) | (1 - called / sums.totals[0] > filters.geno + 1e-12),
        "monomorphic": constant,
        "low_count": (count < filters.mac) | (count < alleles * filters.maf),
        "low_info": columns["info"] < filters.min_info,
        "out_of_hwe": columns["p_hwe"] < filters.hwe,
    }
