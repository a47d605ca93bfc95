"""Sample counts and allele frequencies from class sums, and the filters on them."""

from dataclasses import dataclass

import numpy as np

from gwsieve.arrays import Bools, Floats
from gwsieve.sums.class_sums import ADDITIVE, ClassSums
from gwsieve.variables import Trait

_ROUNDING = 1e-6  # A variant exactly on a limit passes it, also from float32 sums.
_SAMPLES, _PLOIDY, _CASES, _CASE_PLOIDY = range(4)  # The features.


@dataclass(frozen=True)
class Filters:
    """The least minor allele frequency, count and imputation r², and the most missing calls."""

    maf: float = 0.0
    mac: float = 5
    geno: float = 0.1
    min_info: float = 0.0


def tally_features(trait: Trait, haploid: Bools) -> list[Floats]:
    """The features that `describe_alleles` needs the sums of. A haploid sample counts half."""
    everyone = [np.ones(len(haploid)), 1 - haploid / 2]
    cases = [trait.values * feature for feature in everyone] if trait.kind == "binary" else []
    return everyone + cases


def describe_alleles(
    sums: ClassSums, filters: Filters
) -> tuple[dict[str, Floats], dict[str, Bools]]:
    """Give each variant's count columns, and who fails each filter, the first reason first."""
    called, weight = sums.called(_SAMPLES), sums.called(_PLOIDY)
    minor = sums.coded(ADDITIVE, _PLOIDY)

    def frequency(minor: Floats, weight: Floats) -> Floats:
        copies = np.where(sums.flipped, 2 * weight - minor, minor)
        return (copies / np.where(weight > 0, 2 * weight, np.nan)).clip(0, 1)

    columns = {"n": called, "effect_allele_frequency": frequency(minor, weight)}
    if len(sums.totals) > _CASES:
        case_minor, case_weight = sums.coded(ADDITIVE, _CASE_PLOIDY), sums.called(_CASE_PLOIDY)
        columns["n_cases"] = sums.called(_CASES)
        columns["case_frequency"] = frequency(case_minor, case_weight)
        columns["control_frequency"] = frequency(minor - case_minor, weight - case_weight)

    squares, mean = sums.centred_squares(ADDITIVE), sums.mean(ADDITIVE)
    constant = squares <= _ROUNDING * (1 + 10 * called * mean * sums.fractional)
    # A doubled haploid genotype has twice the variance of a diploid one.
    expected = mean * (1 - mean / 2) * (3 * called - 2 * weight)
    columns["info"] = squares / np.where(sums.fractional & ~constant, expected, np.nan)
    count = np.minimum(minor, 2 * weight - minor) * (1 + _ROUNDING)
    return columns, {
        "high_missing": (called == 0) | (1 - called / sums.totals[0] > filters.geno + 1e-12),
        "monomorphic": constant,
        "low_count": (count < filters.mac) | (count < 2 * weight * filters.maf),
        "low_info": columns["info"] < filters.min_info,
    }
