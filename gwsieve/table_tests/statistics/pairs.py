"""Which pairs of terms are behind an interaction."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from gwsieve.table_tests import LEVEL
from gwsieve.table_tests.statistics.additive_model import model_width
from gwsieve.table_tests.statistics.features import Members
from gwsieve.variables import MAX_DESIGN_COLUMNS, Variable

_MAX_RIVALS = 6
_LEAST_ROWS_PER_COLUMN = 2

type PairTests = Callable[[Sequence[Members]], Mapping[Members, float]]


def blame_pairs(
    alone: Mapping[Members, float],
    test_given: PairTests,
    terms: Sequence[Variable],
    allowed: Sequence[Members],
) -> dict[Members, float]:
    """Each pair's Holm-adjusted p-value given the other pairs, the strongest first.

    Tested `alone`, a pair borrows the interaction of any pair that it correlates with. So each
    must also hold with its rivals allowed: the strongest pairs that show any evidence alone.
    `test_given` tests the pairs that remain when some are allowed.
    """
    ranked = sorted(alone, key=alone.__getitem__)
    rivals = affordable([pair for pair in ranked if alone[pair] <= LEVEL], terms, allowed)
    tests: dict[tuple[Members, ...], Mapping[Members, float]] = {(): alone}
    pvalues = {}
    for pair in ranked:
        others = tuple(rival for rival in rivals if rival != pair and alone[pair] <= LEVEL)
        if others not in tests:
            tests[others] = test_given(others)
        pvalues[pair] = max(alone[pair], tests[others].get(pair, 1.0))
    ranked.sort(key=pvalues.__getitem__)
    holm = np.maximum.accumulate([pvalues[p] * (len(ranked) - i) for i, p in enumerate(ranked)])
    return dict(zip(ranked, np.minimum(holm, 1).tolist(), strict=True))


def affordable(
    pairs: Sequence[Members], terms: Sequence[Variable], allowed: Sequence[Members]
) -> list[Members]:
    """The first of `pairs`, as far as the rows can carry them in the additive model."""
    limit = min(len(terms[0].values) // _LEAST_ROWS_PER_COLUMN, MAX_DESIGN_COLUMNS // 2)
    taken: list[Members] = []
    for pair in pairs[:_MAX_RIVALS]:
        if model_width(terms, [*allowed, *taken, pair]) <= limit:
            taken.append(pair)
    return taken
