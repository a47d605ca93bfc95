"""Where one variant tags two causes, adding variants to it never finds them. Try pairs instead."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from gwsieve.signals.linkage import Linkage

LEAST_LEFT = 0.1  # A new signal has at least this share of its variance to itself.
# A cause behind a tag has about these chi-squares at least: without the tag, and given it.
_ALONE, _GIVEN_TAG = 10, 6
_MOST_STARTS = 6
_ALIKE_R2 = 0.8


def untangled(linkage: Linkage, chosen: list[int], log_threshold: float) -> list[int]:
    """The chosen variants, or a set that least squares prefers, with two in the place of one."""

    def worth(variants: list[int]) -> float:
        # At two degrees of freedom, this is the price of being significant.
        return linkage.deviance(variants) + 2 * log_threshold * len(variants)

    sets = [chosen]
    for found in _with_pairs(linkage, chosen):
        sets += [found, *map(list, combinations(found, len(found) - 1))]
    best = max(sets, key=worth) if len(sets) > 1 else chosen
    return best if len(best) > 1 else chosen


def _with_pairs(linkage: Linkage, chosen: list[int]) -> Iterator[list[int]]:
    def best_given(variants: list[int]) -> int:
        statistics, left = linkage.screen(variants)
        return int(np.argmax(statistics * (left >= LEAST_LEFT)))

    remaining, left = linkage.screen(chosen)
    remaining *= (remaining > _GIVEN_TAG) & (left >= LEAST_LEFT)
    for tag in chosen if remaining.any() else []:
        others = [variant for variant in chosen if variant != tag]
        starts = remaining * (linkage.screen(others)[0] > _ALONE)
        for _ in range(_MOST_STARTS):
            if not starts[start := int(starts.argmax())]:
                break
            starts[linkage.r2(start) >= _ALIKE_R2] = 0
            second = best_given([*others, start])
            yield [*others, second, best_given([*others, second])]
