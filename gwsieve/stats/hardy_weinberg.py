"""The exact test of Hardy-Weinberg proportions (Wigginton, Cutler and Abecasis 2005).

Given the allele counts, the p-value is the chance of a number of heterozygotes that is no likelier
than the one seen. Only the terms that matter are summed: for most variants, the few that are
likelier.
"""

from math import exp, lgamma, log

import numpy as np

from gwsieve.arrays import Floats
from gwsieve.kernels.compiling import kernel

_TIE = 1e-7  # Chances this close count as equal.
_NEGLIGIBLE = 1e-10
_CENTRAL_VARIANCES = 10  # Further out, 1 less the likelier terms would lose digits.
_SMALLEST_P = float(np.finfo(float).tiny)


def hardy_weinberg_p(hom_one: Floats, het: Floats, hom_other: Floats) -> Floats:
    """Two-sided p-values for arrays of genotype counts. NaN where there is no genotype."""
    p = np.empty(len(het))
    _fill(np.rint([hom_one, het, hom_other]), p)
    return p


@kernel(error_model="numpy")
def _fill(counts: Floats, p: Floats) -> None:
    for variant in range(len(p)):
        one, het, other = counts[0, variant], counts[1, variant], counts[2, variant]
        minor, major = 2 * min(one, other) + het, 2 * max(one, other) + het
        p[variant] = _p_value(het, minor, major) if major else np.nan


@kernel(error_model="numpy")
def _p_value(het: float, minor: float, major: float) -> float:
    expected = minor * major / (minor + major - 1)
    inward = 2.0 if het < expected else -2.0
    variance = expected * 2 * expected / (minor + major)
    if (het - expected) ** 2 <= _CENTRAL_VARIANCES * max(variance, 0.1):
        likelier = _sum_likelier(het, inward, minor, major)
        likelier = likelier or _sum_likelier(het, -inward, minor, major)
        p = 1 - likelier * exp(_log_chance(het, minor, major)) if likelier else 1.0
        if p > 1e-3:
            return p
    seen = _log_chance(het, minor, major)
    # Bisect for the first count on the far side that is no likelier.
    near, far = 0.0, ((minor if inward > 0 else minor % 2) - het) // inward + 1
    while far - near > 1:
        middle = (near + far) // 2
        if _log_chance(het + inward * middle, minor, major) > seen + _TIE:
            near = middle
        else:
            far = middle
    total, across = _sum_tail(het, -inward, minor, major), het + inward * far
    if 0 <= across <= minor:
        total += exp(_log_chance(across, minor, major) - seen) * _sum_tail(
            across, inward, minor, major
        )
    return min(max(exp(seen + log(total)), _SMALLEST_P), 1.0)


@kernel(error_model="numpy")
def _sum_likelier(het: float, step: float, minor: float, major: float) -> float:
    """The chances of the likelier counts beyond `het`, as a multiple of its own."""
    total, term = 0.0, _ratio(het, step, minor, major)
    while term > 1 + _TIE:
        total, het = total + term, het + step
        term *= _ratio(het, step, minor, major)
    return total


@kernel(error_model="numpy")
def _sum_tail(het: float, step: float, minor: float, major: float) -> float:
    """The chances of `het` and all counts beyond it, as a multiple of its own."""
    total, term = 0.0, 1.0
    while term > _NEGLIGIBLE:
        total += term
        term, het = term * _ratio(het, step, minor, major), het + step
    return total


@kernel(error_model="numpy", inline="always")
def _ratio(het: float, step: float, minor: float, major: float) -> float:
    """The chance of two heterozygotes more, or fewer, over that of `het`. Past the ends, 0."""
    if step > 0:
        return (minor - het) * (major - het) / ((het + 1) * (het + 2))
    return het * (het - 1) / ((minor - het + 2) * (major - het + 2))


@kernel()
def _log_chance(het: float, minor: float, major: float) -> float:
    ways = lgamma((minor + major) / 2 + 1) + het * log(2.0) - lgamma(het + 1)
    ways -= lgamma((minor - het) / 2 + 1) + lgamma((major - het) / 2 + 1)
    return ways + lgamma(minor + 1) + lgamma(major + 1) - lgamma(minor + major + 1)
