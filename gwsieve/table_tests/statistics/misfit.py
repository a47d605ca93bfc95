"""What a fit on the adjusters may have missed, and weights that cancel it.

If the response and a tested column share a function of the adjusters that the fit cannot follow,
their residuals correlate. Neighbouring rows have nearly the same value of any such function, so it
drops out of contrasts between close neighbours, while a true effect does not.

A "wave" here is such a contrast: a pattern of signs over a cell of nearby rows. A slow wave sets
one side of the cell against the other, and a fast one sets each row against its neighbours.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import fdtri

from gwsieve.arrays import Floats, Ints, Singles
from gwsieve.stats.regressions import extend_basis, project_off, regress
from gwsieve.variables import Trait, Variable, standardise

_CELL_ROWS = 128
_LEAST_SLOW_SHARE = 0.2
_LEVEL_SCALE = 2.0  # Rows of two levels are then about as far apart as a number's two ends.
# Few rows cannot show a curve plainly, so a fainter sign of one must count: the level at which it
# does is _DOUBTFUL_ROWS / rows, within these two. The validation's smallest tables set them.
_PLAIN_LEVEL, _LOOSEST_LEVEL = 0.02, 0.6
_DOUBTFUL_ROWS = 36


class _Cell(NamedTuple):
    """Nearby rows, and the eigenvectors of their distances: waves, from slow to fast.

    A rough function of the adjusters has variance along each wave in proportion to its `roughness`.
    """

    rows: Ints
    roughness: Floats
    waves: Singles


class Misfit:
    """Bounds and cancels the misfit of fits on `adjust`.

    Parameters
    ----------
    linear, simple : float arrays
        The orthogonal basis of the adjusters themselves, and rows of their powers and products.
    n_fitted : int
        The columns of the response's whole fit.
    """

    def __init__(
        self,
        response: Trait,
        adjust: Sequence[Variable],
        linear: Floats,
        simple: Floats,
        n_fitted: int,
    ) -> None:
        self._linear, self._residual = linear, regress(response, linear).residual
        self._simple = extend_basis(linear, simple)
        points = np.column_stack([_coordinates(variable) for variable in adjust])
        groups = list(_neighbourhoods(points, np.arange(len(points))))
        self._cells = [_cell(points, rows) for rows in groups]
        # The fit has taken out about as many slow waves as it has columns.
        slow_share = max(n_fitted / len(points), _LEAST_SLOW_SHARE)
        self._n_slow = 1 + int(slow_share * (min(map(len, groups)) - 1))

    def largest_bias(self, feature: Floats, basis: Floats) -> float:
        """The most that misfit can add to the z of `feature`: 0 if it or the response is linear.

        A fit on `basis` is taken to miss no more of either than its `_intricacy`.
        """
        residuals = self._residual, project_off(self._linear, feature)
        return math.sqrt(math.prod(self._intricacy(r, basis) for r in residuals) / len(feature))

    def extrapolated(self, values: Floats) -> Floats:
        """Filter `values` so that a score from them estimates the effect alone.

        Along each fast wave the covariance is the effect plus a multiple of the wave's roughness.
        These are the weights of that line's intercept.
        """
        filtered = np.empty(len(values))
        for rows, roughness, waves in self._cells:
            roughness, fast = roughness[self._n_slow :], waves[:, self._n_slow :]
            slope = roughness.sum() / (roughness @ roughness + 1e-9)
            filtered[rows] = fast @ (values[rows] @ fast * (1 - slope * roughness))
        return filtered

    def _intricacy(self, residual: Floats, basis: Floats) -> float:
        """How far a linear fit's residual is from a simple function of the adjusters, as a χ².

        It is what `basis` or the slow waves find beyond the simple terms, less what chance would.
        If the simple terms show a curve, more of it may hide within chance, and counts too.
        """
        n_columns, n_rows = basis.shape
        left, degrees = project_off(basis, residual), max(n_rows - n_columns, 1)
        residual = residual / math.sqrt(left @ left / degrees + 1e-300)
        rest = project_off(self._simple, residual)
        n_further, n_simple = n_columns - len(self._simple), len(self._simple) - len(self._linear)
        level = min(max(_DOUBTFUL_ROWS / n_rows, _PLAIN_LEVEL), _LOOSEST_LEVEL)

        slow = [rest[cell.rows] @ cell.waves[:, : self._n_slow] for cell in self._cells]
        counts = len(slow) * np.arange(1, self._n_slow + 1)
        in_waves = np.square(slow).sum(axis=0).cumsum() - _by_chance(counts, degrees, level)
        in_terms = rest @ rest - degrees - _by_chance(n_further, degrees, level)
        curve = residual @ residual - rest @ rest - _by_chance(n_simple, degrees, level)
        could_hide = _by_chance(n_further, degrees, _PLAIN_LEVEL) - n_further
        return float(max(in_terms, in_waves.max(), 0) + np.clip(curve, 0, could_hide))


def _by_chance(n_terms: Ints | int, degrees: int, level: float) -> Floats:
    """What sums of so many squared scores exceed at a level, allowing for several nested ones."""
    n_terms = np.maximum(n_terms, 1)
    return n_terms * fdtri(n_terms, degrees, 1 - level / math.sqrt(n_terms.size))


def _coordinates(variable: Variable) -> Floats:
    return _LEVEL_SCALE * variable.indicators() if variable.levels else standardise(variable.values)


def _neighbourhoods(points: Floats, rows: Ints) -> Iterator[Ints]:
    """Halve the rows along their widest coordinate, until few enough are left."""
    if len(rows) <= _CELL_ROWS:
        yield rows
    else:
        order = np.argsort(points[rows, points[rows].var(axis=0).argmax()], kind="stable")
        for half in np.array_split(rows[order], 2):
            yield from _neighbourhoods(points, half)


def _cell(points: Floats, rows: Ints) -> _Cell:
    distances = cdist(points[rows], points[rows])
    distances -= distances.mean(axis=0)
    distances -= distances.mean(axis=1, keepdims=True)
    # The eigenvalues are at most 0. The shift puts the constant's first, as the slowest wave.
    values, waves = np.linalg.eigh(distances + distances.trace() - 1)
    return _Cell(rows, -values, waves.astype(np.float32))
