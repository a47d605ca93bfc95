"""Fixed functions of the adjusters, which the significance test fits beside its networks.

Both networks fit a steep curve or a long tail badly in the same places, and their errors alone
would then correlate.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, combinations, islice, permutations

import numpy as np
from scipy.special import fdtri

from gwsieve.arrays import Floats
from gwsieve.association.directions import only_adjusts
from gwsieve.association.null_model import extend_basis
from gwsieve.association.regressions import project_off
from gwsieve.variables import Trait, Variable, standardise

_MAX_FITTED = 200
_MAX_PICKED = 20
_MAX_TERMS = 1000
_MAX_VALUES = 25_000_000
_ROWS_PER_TERM = 5
_KNOTS = (0.5, 0.2, 0.8, 0.03, 0.97)
_CHANCE = 0.1


class AdjustingTerms:
    """Powers, products and splines of `adjust`, simplest first, to extend the basis `known`.

    Attributes
    ----------
    basis : float array, shape (n_columns, n_rows)
        `known`, and as many terms as the rows bear.
    simple : float array, shape (n_terms, n_rows)
        The first of those: the powers and the products of two, up to a third of that number.
    """

    def __init__(self, response: Trait, adjust: Sequence[Variable], known: Floats) -> None:
        n_rows, cases = len(response.values), response.values.sum()
        size = min(cases, n_rows - cases) if response.kind == "binary" else n_rows
        most = min(_MAX_TERMS, _MAX_VALUES // n_rows)
        count = min(int(max(size - len(known), 0)) // _ROWS_PER_TERM, _MAX_FITTED, most)
        products, splines = _terms(adjust, n_rows)
        first = list(islice(products, most))
        terms = np.reshape([*first, *islice(splines, most - len(first))], (-1, n_rows))
        self.simple = terms[: min(len(first), count // 3)]
        self.basis = extend_basis(known, terms[:count])
        self._spare = project_off(self.basis, standardise(terms[count:].T).T)

    def basis_for(self, values: Floats, prediction: Floats) -> Floats:
        """`basis`, the `prediction` of `values`, and each spare term that plainly explains them."""
        basis, spare = extend_basis(self.basis, prediction[None]), self._spare
        n_rows = len(values)
        for _ in range(min(len(spare), (n_rows - len(basis)) // _ROWS_PER_TERM, _MAX_PICKED)):
            spare, left = project_off(basis[-1:], spare), project_off(basis, values)
            explained = (spare @ left) ** 2 / (np.vecdot(spare, spare) + 1e-6 * n_rows)
            best, degrees = explained.argmax(), n_rows - len(basis) - 1
            limit = fdtri(1, degrees, 1 - _CHANCE / len(spare))
            if explained[best] * degrees <= limit * (left @ left - explained[best]):
                break
            basis = extend_basis(basis, spare[best][None])
        return basis


def _terms(adjust: Sequence[Variable], n_rows: int) -> tuple[Iterator[Floats], Iterator[Floats]]:
    scores = [standardise(v.values) for v in adjust if v.levels is None or len(v.levels) == 2]
    curved = [z for z in scores if len(np.unique(z)) > 2]
    switches = [z for z in scores if len(np.unique(z)) == 2]
    categories = [v for v in adjust if len(v.levels or ()) > 2 and not only_adjusts(v)]
    levels = [group for category in categories for group in category.indicators().T[1:]]
    centres = np.linspace(0, n_rows - 1, min(4 * 3 ** len(curved), _MAX_FITTED), dtype=int)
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
    return products, splines
