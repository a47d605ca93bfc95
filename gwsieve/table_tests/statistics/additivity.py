"""Do the effects of some covariates simply add up?"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gwsieve.errors import InputError
from gwsieve.table_tests.statistics.checks import check_columns, check_method
from gwsieve.table_tests.statistics.features import Members
from gwsieve.table_tests.statistics.hsic import hsic_test
from gwsieve.table_tests.statistics.interaction import interaction_test
from gwsieve.table_tests.statistics.resampling import Progress
from gwsieve.table_tests.statistics.result import Result
from gwsieve.variables import Trait, Variable

logger = logging.getLogger(__name__)

METHODS = ("interaction", "hsic")


@dataclass(frozen=True, kw_only=True)
class AdditivityResult(Result):
    """The outcome of an additivity test.

    Attributes
    ----------
    statistic : float
        `interaction`: the features' sum of squared scores, for a response of variance 1.
        `hsic`: n times the dependence between the residuals and the terms.
    orders : tuple of int
        The sizes of the interactions that `interaction` looks for.
    pairs, pair_pvalues : tuple
        The pairs of terms that are not allowed (triples if all are, and so on), strongest first,
        with Holm-adjusted p-values. They come from `interaction`, whatever the method.
    resamples : int or None
        The bootstrap samples behind the p-value of `hsic`.
    """

    allowed: tuple[tuple[str, ...], ...]
    orders: tuple[int, ...]
    pairs: tuple[tuple[str, ...], ...]
    pair_pvalues: tuple[float, ...]
    resamples: int | None


def additivity(
    response: Trait,
    terms: Sequence[Variable],
    allowed: Sequence[tuple[str, ...]] = (),
    method: str = "interaction",
    resamples: int = 999,
    rng: np.random.Generator | int | None = 0,
    progress: Progress | None = None,
) -> AdditivityResult:
    """Test that the mean response is a sum of smooth main effects and `allowed` interactions.

    `interaction` is deterministic and allows unequal variance. `hsic` (Teran Hidalgo et al. 2014)
    rejects on any dependence of the residuals on the terms; it bootstraps, calling
    `progress(done, total)` as it goes.
    """
    y = response.values
    check_method(method, METHODS, len(y), resamples)
    if len(terms) < 2:
        raise InputError("Additivity is about two or more effects. Name at least two in --terms.")
    check_columns([response, *terms])
    sets = allowed_sets(terms, allowed)
    statistic, pvalue, orders, parts = interaction_test(y, terms, sets)
    if method == "hsic":
        statistic, pvalue = hsic_test(
            y, terms, sets, resamples, np.random.default_rng(rng), progress
        )
        logger.warning(
            "hsic also rejects when the effects add up but the variance differs between rows. "
            "--method interaction does not."
        )

    def names(members: Members) -> tuple[str, ...]:
        return tuple(terms[member].name for member in members)

    pairs = sorted(parts, key=parts.__getitem__)
    holm = np.maximum.accumulate([parts[pair] * (len(pairs) - i) for i, pair in enumerate(pairs)])
    return AdditivityResult(
        method=method,
        statistic=statistic,
        pvalue=pvalue,
        n=len(y),
        columns=tuple(term.name for term in terms),
        allowed=tuple(map(names, sets)),
        orders=orders,
        pairs=tuple(map(names, pairs)),
        pair_pvalues=tuple(np.minimum(holm, 1).tolist()),
        resamples=resamples if method == "hsic" else None,
    )


def allowed_sets(terms: Sequence[Variable], allowed: Sequence[tuple[str, ...]]) -> list[Members]:
    """The allowed interactions as indices into `terms`, less any that another one contains."""
    names = [term.name for term in terms]
    for interaction in allowed:
        if len(set(interaction)) < 2 or not set(interaction) <= set(names):
            raise InputError(
                f"--allow {':'.join(interaction)} must join two or more different terms with ':'. "
                f"The terms are {', '.join(names)}."
            )
    sets = {frozenset(map(names.index, interaction)) for interaction in allowed}
    return sorted(tuple(sorted(one)) for one in sets if not any(one < other for other in sets))
