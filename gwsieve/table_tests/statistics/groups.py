"""A column as a reader wants it: a few labelled groups, or levels against a reference."""

from itertools import pairwise

import numpy as np

from gwsieve.arrays import Ints
from gwsieve.stats.ranks import midranks
from gwsieve.variables import Variable

MAX_GROUPS = 6


def sorted_levels(variable: Variable) -> list[int]:
    """A category's codes in the order of their labels, as numbers if they all are."""
    labels = variable.levels or ()
    try:
        keys: list = [float(label) for label in labels]
    except ValueError:
        keys = [(label.casefold(), label) for label in labels]
    return sorted(range(len(labels)), key=keys.__getitem__)


def split_into_groups(
    variable: Variable, max_groups: int = MAX_GROUPS, n_quantiles: int = 4
) -> tuple[Ints, list[str]]:
    """Each row's group, and the labels: by value if there are few, else by quantile.

    A category's rarest levels share the last group. No group is empty.
    """
    values, codes, counts = np.unique(variable.values, return_inverse=True, return_counts=True)
    if variable.levels is not None:
        shown = sorted_levels(variable)
        if len(shown) > max_groups:
            commonest = sorted(shown, key=lambda code: -counts[code])[: max_groups - 1]
            shown = [code for code in shown if code in commonest]
        place = np.full(len(values), len(shown))
        place[shown] = range(len(shown))
        labels = [variable.levels[code] for code in shown]
        return place[codes], labels if len(shown) == len(values) else [*labels, "all others"]
    if len(values) <= max_groups:
        digits = _digits(values.tolist())
        return codes, [number_label(value, digits) for value in values]
    quantile = (midranks(variable.values) * n_quantiles).astype(int)
    group = np.unique(quantile, return_inverse=True)[1]
    starts = np.searchsorted(np.cumsum(counts), np.cumsum(np.bincount(group))) + 1
    ends = [(values[start], values[stop - 1]) for start, stop in pairwise([0, *starts])]
    digits = _digits([*(low for low, _ in ends), values[-1]])
    return group, [" to ".join(dict.fromkeys(number_label(x, digits) for x in e)) for e in ends]


def number_label(value: float, digits: int = 3) -> str:
    return f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e9 else f"{value:.{digits}g}"


def _digits(values: list[float]) -> int:
    """Three, or as many more as tell the values apart."""
    enough = (
        d for d in range(3, 17) if len({number_label(x, d) for x in values}) == len(set(values))
    )
    return next(enough, 17)
