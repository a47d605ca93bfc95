"""The functions of the covariates along which a variant's effect may change."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gwsieve.arrays import Floats, Singles
from gwsieve.variables import Variable, standardise

MAX_LEVELS = 10  # A category with more only adjusts.
SMALLEST_GROUP = 5


@dataclass(frozen=True)
class Direction:
    """A function of one covariate or, where `covariate` is None, their linear prediction."""

    covariate: str | None
    weight: float
    values: Singles


def covariate_directions(covariates: Sequence[Variable]) -> Iterator[Direction]:
    for covariate in covariates:
        for weight, values in _shapes(covariate):
            yield Direction(covariate.name, weight, values.astype(np.float32))


def fitted_direction(fitted: Floats) -> Direction:
    return Direction(None, 2, standardise(fitted).clip(-4, 4).astype(np.float32))


def only_adjusts(covariate: Variable) -> bool:
    return covariate.only_adjusts or len(covariate.levels or ()) > MAX_LEVELS


def _shapes(covariate: Variable) -> list[tuple[float, np.ndarray]]:
    values = covariate.values
    top = values == values.max()
    if only_adjusts(covariate):
        return []
    if np.all(top | (values == values.min())):
        groups = [values == values[0]]
    elif covariate.levels:
        groups = list(covariate.indicators().T)
    else:
        z = standardise(values)
        small = np.exp(-np.abs(z))
        return [(2, z.clip(-4, 4)), (1, small / (1 + small) ** 2)]
    large = [group for group in groups if min(group.sum(), (1 - group).sum()) >= SMALLEST_GROUP]
    return [(2 / len(groups), group) for group in large]
