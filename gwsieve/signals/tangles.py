"""Where one variant tags two causes, adding variants to it never finds them. Try pairs instead."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from gwsieve.signals.credible import chi_square
from gwsieve.signals.linkage import Linkage

LEAST_LEFT = 0.1  # A new signal has at least this share of its variance to itself.
# Each of a pair must be significant given the other, which chance seldom brings about. So the pair
# need only beat the tag by this share of what a further signal must add.
_PRICE = 0.6
_LINKED_R2, _ALIKE_R2 = 0.03, 0.8
_UNEXPLAINED = 6  # Pairs are tried if a variant linked to the tag keeps this chi-square given it.
_MOST_VARIANTS, _MOST_STARTS = 300, 25


def untangled(linkage: Linkage, chosen: list[int], log_threshold: float) -> list[int]:
    """The chosen variants, or a set that least squares prefers, with two in the place of one."""
    price = _PRICE * -2 * log_threshold  # A whole genotype has two degrees of freedom.
    best, gain = chosen, 0.0
    for tag in chosen:
        others = [variant for variant in chosen if variant != tag]
        remaining, left = linkage.screen(chosen)
        linked = linkage.r2(tag) >= _LINKED_R2
        linked[chosen] = False
        if not np.any(linked & (remaining > _UNEXPLAINED) & (left >= LEAST_LEFT)):
            continue
        order = np.argsort(-(remaining + linkage.screen(others)[0]))
        rows = np.r_[others, tag, order[linked[order]][:_MOST_VARIANTS]].astype(np.int64)
        near, own = linkage.take(rows), list(range(len(chosen)))
        before = near.deviance(own) - price * len(own)
        for found in _with_pairs(near, own[:-1], float(chi_square(np.array(log_threshold)))):
            # The pair may also make one of the others needless.
            for kept in [found, *(list(each) for each in combinations(found, len(own)) if others)]:
                if (gained := near.deviance(kept) - price * len(kept) - before) > gain + 1e-6:
                    best, gain = rows[kept].tolist(), gained
    return best


def _with_pairs(linkage: Linkage, others: list[int], significant: float) -> Iterator[list[int]]:
    """`others` with pairs that are significant given each other, starting from unlike variants."""

    def best_given(variant: int) -> tuple[int, float]:
        statistics, left = linkage.screen([*others, variant])
        statistics *= left >= LEAST_LEFT
        return int(statistics.argmax()), statistics.max()

    untried = np.arange(len(linkage)) > len(others)
    for _ in range(_MOST_STARTS):
        if not untried[start := int(untried.argmax())]:
            return
        untried &= linkage.r2(start) < _ALIKE_R2
        untried[start] = False
        second, statistic = best_given(start)
        if statistic > significant / 2:
            first, _ = best_given(second)
            statistics = linkage.screen([*others, first])[0][second], best_given(second)[1]
            if min(statistics) > significant:
                yield [*others, first, second]
