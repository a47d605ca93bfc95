"""From columns to covariates, and the checks that the analysed rows can carry them."""

from collections.abc import Sequence

import numpy as np

from gwsieve.arrays import Bools, Ints
from gwsieve.errors import InputError
from gwsieve.tables.names import Names, listing
from gwsieve.variables import Trait, Variable

MIN_SAMPLES = 10


def pick_categorical(header: Names, names: Sequence[str], covariates: Sequence[int]) -> set[str]:
    """The columns of --categorical, which must be among the covariates."""
    places = header.pick(names)
    if unused := [header[place] for place in places if place not in covariates]:
        raise InputError(
            f"--categorical names {listing(unused)}, but the covariates are: "
            f"{listing(header[place] for place in covariates) or 'none'}. Name it among them too."
        )
    return {header[place] for place in places}


def is_complete(variables: Sequence[Variable], n_rows: int) -> Bools:
    complete = np.ones(n_rows, bool)
    for variable in variables:
        complete &= ~np.isnan(variable.values)
    return complete


def require_samples(
    n_samples: int, trait: Trait, variables: Sequence[Variable], source: str
) -> None:
    """Refuse too few samples, and show which columns lose them."""
    needed = MIN_SAMPLES + len(variables)
    if n_samples < needed:
        columns: list[Trait | Variable] = [trait, *variables]
        gaps = sorted(((np.isnan(c.values).sum(), c.name) for c in columns), reverse=True)
        lost = listing((f"{name} in {count:,} rows" for count, name in gaps if count), 4)
        raise InputError(
            f"Too few samples: {n_samples} rows of {source} can be analysed for {trait.name!r}, "
            f"and at least {needed} are needed. "
            + (f"Missing values: {lost}." if lost else "Check the table and the filters.")
        )


def take_covariates(variables: Sequence[Variable], rows: Ints) -> tuple[Variable, ...]:
    """Take the analysed rows, and refuse a category that names them one by one."""
    taken = tuple(variable.take(rows) for variable in variables)
    for variable in taken:
        if variable.levels and 2 * len(variable.levels) > len(rows):
            raise InputError(
                f"{variable.name!r} has {len(variable.levels):,} different values in "
                f"{len(rows):,} samples ({listing(variable.levels, 3)}), like an ID, so it cannot "
                "be a category. Leave it out by naming the columns to use, or make it numbers."
            )
    return taken


def describe_covariates(variables: Sequence[Variable]) -> str:
    return listing(
        (v.name if v.levels is None else f"{v.name} ({len(v.levels)} levels)" for v in variables),
        60,
    )
