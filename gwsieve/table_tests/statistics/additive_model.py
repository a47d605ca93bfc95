"""The null model of the additivity tests: splines for main effects and allowed interactions."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

import numpy as np
from scipy.interpolate import BSpline

from gwsieve.arrays import Floats, Ints
from gwsieve.errors import InputError
from gwsieve.stats.quadratic import whitener
from gwsieve.stats.ranks import normal_scores
from gwsieve.table_tests.statistics.checks import check_width
from gwsieve.table_tests.statistics.features import Members, row_products
from gwsieve.table_tests.statistics.groups import sorted_levels
from gwsieve.table_tests.statistics.numbered import as_categories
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

    def rows(self, rows: Ints | slice) -> Floats:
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


class Contrasts(Basis):
    """A number as it is, in standard deviations of `unit`, or each level against the first."""

    def __init__(self, variable: Variable) -> None:
        self._knots, self._values = None, standardise(variable.values)
        self.names, self.reference, self.unit = [variable.name], None, float(variable.values.std())
        if variable.levels is not None:
            codes = sorted_levels(variable)
            self.reference, *self.names = (f"{variable.name}={variable.levels[c]}" for c in codes)
            self._values, self._distinct, self.unit = variable.values, np.array(codes[1:]), 1.0
        self.width = len(self.names)

    def rows(self, rows: Ints | slice) -> Floats:
        return super().rows(rows) if self.reference else self._values[rows, None]


class AdditiveDesign:
    """A block of columns for each term, then a tensor product for each allowed set.

    Last may come the plain `product` of some terms, whose coefficients a reader can interpret.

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
        self,
        terms: Sequence[Variable],
        allowed: Collection[Members],
        min_intervals: int = 1,
        product: Members = (),
    ) -> None:
        self.terms, self.n_rows = terms, len(terms[0].values)
        intervals = int(self.n_rows**0.25)  # A spline's bias then fades faster than its noise.
        self.blocks: list[list[Basis]] = []
        self.owners: list[Members] = []
        for index, term in enumerate(as_categories(terms)):
            bases = [Basis(term, max(min_intervals, intervals))]
            if bases[0].is_skewed_spline:
                bases.append(Basis(Variable(term.name, normal_scores(term.values)), intervals))
            self.blocks += [[basis] for basis in bases]
            self.owners += [(index,)] * len(bases)
        self.owners += allowed
        for members in allowed:
            self.blocks.append([Basis(terms[m], max(1, intervals // 3)) for m in members])
        if product:
            self.owners.append(product)
            self.blocks.append([Contrasts(terms[m]) for m in product])
        self.spans: list[slice] = []
        self.width = 0
        for block in self.blocks:
            width = math.prod(basis.width for basis in block)
            self.spans.append(slice(self.width, self.width + width))
            self.width += width
        check_width(self.width, MAX_DESIGN_COLUMNS, terms)

    def rows(self, rows: slice) -> Floats:
        return self._build([rows] * len(self.terms))

    def at(self, rows: Mapping[int, Ints]) -> Floats:
        """The design where some terms take their values from `rows`, and the others are typical."""
        shape = np.broadcast_shapes(*(each.shape for each in rows.values()))
        return self._build(
            [
                np.broadcast_to(rows.get(term, typical), shape)
                for term, typical in enumerate(self._typical_rows)
            ]
        )

    def _build(self, rows: Sequence[Ints | slice]) -> Floats:
        return np.hstack(
            [
                row_products([basis.rows(rows[m]) for basis, m in zip(block, owner, strict=True)])
                for block, owner in zip(self.blocks, self.owners, strict=True)
            ]
        )

    @cached_property
    def _typical_rows(self) -> list[int]:
        """For each term, a row with its median or its commonest level."""
        return [
            int(np.argmax(term.values == np.bincount(term.values.astype(int)).argmax()))
            if term.levels
            else int(np.argsort(term.values)[self.n_rows // 2])
            for term in self.terms
        ]


def model_width(terms: Sequence[Variable], allowed: Collection[Members]) -> float:
    """The columns of an additive model, or infinity if they are past the limit."""
    try:
        return AdditiveDesign(terms, allowed).width
    except InputError:
        return math.inf


def orthonormaliser(gram: Floats) -> Floats:
    """T such that D·T has orthonormal columns, given DᵀD. Short columns count as much as long."""
    lengths = np.sqrt(gram.diagonal())
    lengths[lengths == 0] = 1.0
    return whitener(gram / np.outer(lengths, lengths)) / lengths[:, None]
