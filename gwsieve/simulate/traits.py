"""Traits of each kind from a liability: a continuous value of variance about 1."""

import numpy as np
from numpy.typing import ArrayLike

from gwsieve.arrays import Floats, Ints, Singles

_CODINGS = {"dominant": (0, 1, 1), "recessive": (0, 0, 1), "heterozygote": (0, 1, 0)}


def explaining(share: float, term: ArrayLike) -> Floats:
    """Centre `term` and scale it to the variance `share`. A constant gives zeros."""
    values = np.asarray(term, float)
    return (values - values.mean()) * np.sqrt(share) / (values.std() or 1)


def genetic_term(model: str, calls: Singles, age: Floats) -> Floats:
    """What a variant adds to a liability, up to scale. A missing call adds nothing."""
    term = np.zeros(len(calls))
    if (called := ~np.isnan(calls)).any():
        coded = np.take(_CODINGS.get(model, (0, 1, 2)), calls[called].astype(int))
        term[called] = coded - coded.mean()
    return term * (age - age.mean()) if model == "interaction" else term


def cases(liability: Floats, rate: float) -> Ints:
    """1 for the share `rate` of samples with the highest liability, else 0."""
    return (liability > np.quantile(liability, 1 - rate)).astype(np.int64)


def follow_up(rng: np.random.Generator, liability: Floats, rate: float) -> tuple[Floats, Ints]:
    """Log-normal times, shorter at a high liability, and events for the share `rate` of samples.

    The others are censored, independently of the liability.
    """
    dropout = rng.normal(size=len(liability))
    dropout += np.quantile(liability - dropout, 1 - rate)
    return 10 * np.exp(-np.maximum(liability, dropout) / 2), (liability > dropout).astype(np.int64)
