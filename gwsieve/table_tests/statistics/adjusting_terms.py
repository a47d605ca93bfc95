"""Functions of the adjusters, for a null model that would otherwise miss their effects.

An effect that it misses passes for one of any tested column that shares it, and the more rows
there are, the more surely.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, combinations, islice, permutations
from typing import NamedTuple

import numpy as np
from scipy.special import fdtri

from gwsieve.arrays import Bools, Floats
from gwsieve.association.directions import only_adjusts
from gwsieve.stats.regressions import extend_basis, project_off
from gwsieve.variables import Variable, standardise

ROWS_PER_TERM = 5
_MAX_TERMS = 1000
_MAX_VALUES = 25_000_000
_MAX_CENTRES = 200
_MAX_PICKED = 20
_KNOTS = (0.5, 0.2, 0.8, 0.03, 0.97)  # Quantiles, the most useful first.
_STEP_HALVINGS = 6
_CHANCE = 0.1  # Of picking a term that explains nothing.


class Terms(NamedTuple):
    """Rows of powers and products up to `n_products`, splines to `n_smooth`, then steps."""

    values: Floats
    n_products: int
    n_smooth: int


def adjusting_terms(adjust: Sequence[Variable], n_rows: int) -> Terms:
    """As many terms as memory allows, the simplest of each kind first."""
    scores = [standardise(v.values) for v in adjust if v.levels is None or len(v.levels) == 2]
    curved = [z for z in scores if len(np.unique(z)) > 2]
    switches = [z for z in scores if len(np.unique(z)) == 2]
    categories = [v for v in adjust if len(v.levels or ()) > 2 and not only_adjusts(v)]
    levels = [group for category in categories for group in category.indicators().T[1:]]
    # Radial splines around some rows: a few, and three times as many for each dimension.
    centres = np.linspace(0, n_rows - 1, min(4 * 3 ** len(curved), _MAX_CENTRES), dtype=int)
    products = chain(
        (z**power for power in (2, 3) for z in curved),
        (a * b for a, b in combinations(scores, 2)),
        (group * z for group in levels for z in scores),
    )
    splines = chain(
        (group * z**2 for group in (*switches, *levels) for z in curved),
        (np.abs(z - np.quantile(z, knot)) ** 3 for knot in _KNOTS for z in curved),
        (sum((z - z[row]) ** 2 for z in curved) ** 1.5 for row in centres if curved),
        (a * b**2 for a, b in permutations(curved, 2)),
        (a * b * c for a, b, c in combinations(scores, 3)),
    )
    most = min(_MAX_TERMS, _MAX_VALUES // n_rows)
    first = list(islice(products, most))
    smooth = [*first, *islice(splines, most - len(first))]
    values = np.reshape([*smooth, *islice(_steps(curved), most // 2)], (-1, n_rows))
    return Terms(values, len(first), len(smooth))


def pick_terms(basis: Floats, terms: Floats, targets: Floats, most: int) -> Floats:
    """Extend `basis` by up to `most` terms, each of which plainly explains a row of `targets`."""
    n_rows, known = basis.shape[1], 0
    unexplained = np.vecdot(terms, terms) * (1 + 1e-6) + 1e-12
    for _ in range(min(most, len(terms), _MAX_PICKED)):
        unexplained -= np.sum((terms @ basis[known:].T) ** 2, axis=1) / n_rows
        left, known = project_off(basis, targets), len(basis)
        shares = (terms @ left.T) ** 2 / np.outer(unexplained, np.vecdot(left, left) + 1e-12)
        degrees = n_rows - known - 1
        limit = fdtri(1, degrees, 1 - _CHANCE / shares.size)
        if not shares.max() * degrees > limit * (1 - shares.max()):
            break
        basis = extend_basis(basis, terms[shares.max(axis=1).argmax()][None])
    return basis


def _steps(columns: Sequence[Floats]) -> Iterator[Bools]:
    """Indicators of lying above the median, then above the other quartiles, and so on."""
    taken: list[set[float]] = [set() for _ in columns]
    for halving in range(1, _STEP_HALVINGS + 1):
        for z, edges in zip(columns, taken, strict=True):
            found = np.quantile(z, np.linspace(0, 1, 2**halving + 1)[1:-1], method="lower")
            yield from (z > edge for edge in sorted({*found} - edges))
            edges.update(found)
