"""The null model of the additivity tests: splines for main effects and allowed interactions."""

import math
from collections.abc import Collection, Sequence

import numpy as np
from scipy.interpolate import BSpline

from gwsieve.arrays import Floats
from gwsieve.stats.quadratic import whitener
from gwsieve.table_tests.statistics.checks import check_width
from gwsieve.table_tests.statistics.features import Members, Ranks, row_chunks, row_products
from gwsieve.variables import MAX_DESIGN_COLUMNS, Variable, standardise

_DEGREE = 3
_MAX_SKEWNESS = 1.5


class Basis:
    """Cubic B-splines with knots at quantiles, or indicators for a column with few values."""

    def __init__(self, variable: Variable, intervals: int) -> None:
        self._values = variable.values
        self._distinct = np.unique(variable.values)
        self.width = len(self._distinct)
        self._knots: Floats | None = None
        if variable.levels is None and self.width > intervals + _DEGREE:
            self._values = standardise(variable.values)
            knots = np.unique(np.quantile(self._values, np.linspace(0, 1, intervals + 1)))
            self._knots = np.pad(knots, _DEGREE, mode="edge")
            self.width = len(knots) + _DEGREE - 1

    @property
    def is_skewed_spline(self) -> bool:
        return self._knots is not None and abs(float(np.mean(self._values**3))) > _MAX_SKEWNESS

    def rows(self, rows: slice) -> Floats:
        if self._knots is None:
            return (self._values[rows, None] == self._distinct).astype(float)
        return BSpline(self._knots, np.eye(self.width), _DEGREE)(self._values[rows])

    def roughness(self) -> Floats:
        """The integrated squared second derivative as a matrix; zero for indicators."""
        if self._knots is None:
            return np.zeros((self.width, self.width))
        knots = self._knots[_DEGREE:-_DEGREE]
        halves = np.diff(knots) / 2
        # Two Gauss points an interval are exact, since the integrand is quadratic.
        points = (knots[:-1] + halves * (1 + np.array([[-1], [1]]) / math.sqrt(3))).ravel()
        bends = BSpline(self._knots, np.eye(self.width), _DEGREE)(points, nu=2)
        return (bends.T * np.tile(halves, 2)) @ bends


class AdditiveDesign:
    """A block of columns for each term, then a tensor product for each allowed set.

    A skewed term gets a second block, on its normal scores. Splines on its own scale cannot follow
    a logarithm, and through a correlated term the misfit would pass for an interaction.

    Attributes
    ----------
    blocks : list
        The bases that each block multiplies.
    spans, owners : list
        Each block's columns, and its terms.
    """

    def __init__(
        self, terms: Sequence[Variable], allowed: Collection[Members], min_intervals: int = 1
    ) -> None:
        self.n_rows = len(terms[0].values)
        intervals = math.isqrt(math.isqrt(self.n_rows))
        self.blocks: list[list[Basis]] = []
        self.owners: list[Members] = []
        for index, term in enumerate(terms):
            bases = [Basis(term, max(min_intervals, intervals))]
            if bases[0].is_skewed_spline:
                bases.append(Basis(Variable(term.name, Ranks(term).normal_scores()), intervals))
            self.blocks += [[basis] for basis in bases]
            self.owners += [(index,)] * len(bases)
        self.owners += allowed
        for members in allowed:
            self.blocks.append([Basis(terms[m], max(1, intervals // 3)) for m in members])
        self.spans: list[slice] = []
        self.width = 0
        for block in self.blocks:
            width = math.prod(basis.width for basis in block)
            self.spans.append(slice(self.width, self.width + width))
            self.width += width
        check_width(self.width, MAX_DESIGN_COLUMNS, terms)

    def rows(self, rows: slice) -> Floats:
        return np.hstack([row_products([b.rows(rows) for b in block]) for block in self.blocks])

    def fit(self, y: Floats) -> dict[Members, Floats]:
        """Each term's and allowed set's part of the least-squares fit, centred."""
        coefficients = self._least_squares(y - y.mean())
        parts = {owner: np.zeros(self.n_rows) for owner in self.owners}
        for rows in row_chunks(self.n_rows):
            design = self.rows(rows)
            for owner, span in zip(self.owners, self.spans, strict=True):
                parts[owner][rows] += design[:, span] @ coefficients[span]
        return {owner: part - part.mean() for owner, part in parts.items()}

    def _least_squares(self, y: Floats) -> Floats:
        gram, moments = np.zeros((self.width, self.width)), np.zeros(self.width)
        for rows in row_chunks(self.n_rows):
            design = self.rows(rows)
            gram += design.T @ design
            moments += y[rows] @ design
        root = orthonormaliser(gram)
        return root @ (moments @ root)


def orthonormaliser(gram: Floats) -> Floats:
    """T such that D·T has orthonormal columns, given DᵀD. Short columns count as much as long."""
    lengths = np.sqrt(gram.diagonal())
    lengths[lengths == 0] = 1.0
    return whitener(gram / np.outer(lengths, lengths)) / lengths[:, None]
