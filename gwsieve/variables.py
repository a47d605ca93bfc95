"""Traits and covariates as arrays, and the design matrix that they make."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from gwsieve.arrays import Bools, Floats, Ints
from gwsieve.errors import InputError
from gwsieve.memory import require_memory

type TraitKind = Literal["quantitative", "binary", "survival"]

MAX_DESIGN_COLUMNS = 2_000
_REDUNDANT_VARIANCE = 1e-9


@dataclass(frozen=True)
class Variable:
    """A column with no missing value.

    Attributes
    ----------
    values : float array
        Numbers or, for a category, indices into `levels`.
    levels : tuple of str, or None for a number column
        Every level occurs. They are in order of first appearance, so labels never matter.
    only_adjusts : bool
        As a covariate it is no input of the network, and no interaction with it is tested.
    """

    name: str
    values: Floats
    levels: tuple[str, ...] | None = None
    only_adjusts: bool = False

    @classmethod
    def categorical(cls, name: str, codes: Ints, labels: Sequence[str]) -> Variable:
        """Make a category from indices into `labels`, which may hold unused ones."""
        used, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
        order = np.argsort(first)
        values = np.argsort(order)[inverse].astype(float)
        return cls(name, values, tuple(labels[code] for code in used[order]))

    def take(self, rows: Ints | Bools) -> Variable:
        if self.levels is None:
            return replace(self, values=self.values[rows])
        return Variable.categorical(self.name, self.values[rows].astype(np.int64), self.levels)

    def indicators(self) -> Floats:
        """One 0/1 column per level of a category."""
        return (self.values[:, None] == np.arange(len(self.levels or ()))).astype(float)


@dataclass(frozen=True)
class Taken(Sequence[Variable]):
    """Some `rows` of `variables`, taken on each use so that traits keep no copies; then `added`."""

    variables: Sequence[Variable]
    rows: Ints | Bools
    added: Sequence[Variable] = ()

    def __len__(self) -> int:
        return len(self.variables) + len(self.added)

    def __getitem__(self, index: int) -> Variable:  # type: ignore[override]
        if (index := range(len(self))[index]) < len(self.variables):
            return self.variables[index].take(self.rows)
        return self.added[index - len(self.variables)]


@dataclass(frozen=True)
class Trait:
    """A response with no missing value.

    Attributes
    ----------
    values : float array
        The (transformed) measurements, 1 for a case and 0 for a control, or follow-up times.
    event : bool array or None
        For a survival trait, whether the time ended in an event.
    entry : float array or None
        For a survival trait with delayed entry, the time from which each sample is at risk.
    strata : int array or None
        For a survival trait, a code for each group that has its own baseline hazard.
    """

    name: str
    kind: TraitKind
    values: Floats
    event: Bools | None = None
    entry: Floats | None = None
    strata: Ints | None = None

    def take(self, rows: Ints | Bools) -> Trait:
        arrays = {name: a for name, a in vars(self).items() if isinstance(a, np.ndarray)}
        return replace(self, **{name: a[rows] for name, a in arrays.items()})  # type: ignore[arg-type]


@dataclass(frozen=True)
class Design:
    """Standardised, linearly independent covariate columns, without the intercept.

    Attributes
    ----------
    matrix : float array, shape (n_samples, n_columns)
    owners : int array, shape (n_columns,)
        The index of the variable that each column comes from.
    redundant : tuple of str
        The columns left out because they are constant or follow from earlier ones.
    """

    matrix: Floats
    owners: Ints
    redundant: tuple[str, ...]


def standardise(values: Floats) -> Floats:
    """Give each column mean 0 and variance 1 (divisor n). A constant column becomes 0."""
    centred = values - values[:1]  # Exact for a constant column, which the mean is not.
    centred = centred - centred.mean(axis=0)
    spread = np.sqrt(np.einsum("i...,i...->...", centred, centred) / len(centred))
    return centred / np.where(spread > 0, spread, 1.0)


def root_mean_square(rows: np.ndarray) -> np.ndarray:
    return np.sqrt(np.vecdot(rows, rows) / rows.shape[-1])


def skew_and_excess(centred: Floats) -> tuple[float, float]:
    """The third and fourth cumulants of values scaled to variance 1."""
    squares = centred * centred
    variance = float(squares.mean())
    third, fourth = (float(squares @ each) / len(centred) for each in (centred, squares))
    return third / variance**1.5, fourth / variance**2 - 3


def design_matrix(variables: Sequence[Variable], n_samples: int) -> Design:
    """Encode categories as indicators of all levels but the first, and drop redundant columns."""
    widths = [1 if v.levels is None else max(len(v.levels) - 1, 1) for v in variables]
    if sum(widths) > MAX_DESIGN_COLUMNS:
        widest = variables[int(np.argmax(widths))]
        raise InputError(
            f"The covariates make {sum(widths):,} columns ({max(widths):,} from {widest.name!r}); "
            f"the limit is {MAX_DESIGN_COLUMNS:,}. Name fewer, and leave out ID-like columns."
        )
    require_memory(
        2 * 8 * n_samples * sum(widths),  # The matrix, and the copy of its independent columns.
        f"Adjusting {n_samples:,} samples for {sum(widths):,} covariate columns",
        "Name fewer covariates, or categories with fewer levels",
    )
    owners = np.repeat(np.arange(len(variables)), widths)
    matrix = np.empty((n_samples, len(owners)), order="F")
    names: list[str] = []
    for variable, width in zip(variables, widths, strict=True):
        columns = slice(len(names), len(names) + width)
        if variable.levels is None or len(variable.levels) < 2:
            matrix[:, columns] = standardise(variable.values)[:, None]
            names.append(variable.name)
        else:
            matrix[:, columns] = standardise(variable.indicators()[:, 1:])
            names += [f"{variable.name}={level}" for level in variable.levels[1:]]
    kept = independent_columns(matrix.T @ matrix / n_samples)
    redundant = tuple(name for name, keep in zip(names, kept, strict=True) if not keep)
    return Design(matrix[:, kept], owners[kept], redundant)


def independent_columns(correlation: Floats) -> Bools:
    """Mark each column that the earlier ones do not explain, by a Cholesky sweep."""
    factor = np.zeros_like(correlation)
    for column in range(len(correlation)):
        left = correlation[column:, column] - factor[column:, :column] @ factor[column, :column]
        if left[0] > _REDUNDANT_VARIANCE:
            factor[column:, column] = left / np.sqrt(left[0])
    return factor.diagonal() > 0
