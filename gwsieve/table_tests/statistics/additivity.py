"""Do the effects of some covariates simply add up?"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gwsieve.errors import InputError
from gwsieve.table_tests import LEVEL
from gwsieve.table_tests.statistics.checks import check_columns, check_method
from gwsieve.table_tests.statistics.effects import Effect
from gwsieve.table_tests.statistics.features import Members
from gwsieve.table_tests.statistics.hsic import hsic_test
from gwsieve.table_tests.statistics.interaction import interaction_test
from gwsieve.table_tests.statistics.pairs import affordable, blame_pairs
from gwsieve.table_tests.statistics.resampling import Progress
from gwsieve.table_tests.statistics.result import LOG_ODDS, Result
from gwsieve.variables import Trait, Variable

logger = logging.getLogger(__name__)

METHODS = ("interaction", "hsic")
SCALES = (LOG_ODDS, "risk")


@dataclass(frozen=True, kw_only=True)
class AdditivityResult(Result):
    """The outcome of an additivity test.

    Attributes
    ----------
    statistic : float
        `interaction`: the features' sum of squared scores, for a response of variance 1.
        `hsic`: n times the dependence between the residuals and the terms.
    scale : str
        On which the effects were to add: "log-odds" or "risk" for a binary response, and else
        "response", or its transform, "log" or "rank".
    orders : tuple of int
        The sizes of the interactions that `interaction` looks for.
    pairs, pair_pvalues : tuple
        The pairs of terms that are not allowed (triples if all are, and so on), strongest first,
        with Holm-adjusted p-values, each given the other pairs. They come from `interaction`,
        whatever the method.
    effects : tuple of Effect
        The coefficients of the strongest pair's product, on `scale`: per unit of a number, and
        for each level of a category against its first.
    resamples : int or None
        The bootstrap samples behind the p-value of `hsic`.
    """

    scale: str
    allowed: tuple[tuple[str, ...], ...]
    orders: tuple[int, ...]
    pairs: tuple[tuple[str, ...], ...]
    pair_pvalues: tuple[float, ...]
    resamples: int | None
    effects: tuple[Effect, ...] = ()


def additivity(
    response: Trait,
    terms: Sequence[Variable],
    allowed: Sequence[tuple[str, ...]] = (),
    method: str = "interaction",
    resamples: int = 999,
    rng: np.random.Generator | int | None = 0,
    progress: Progress | None = None,
    scale: str | None = None,
) -> AdditivityResult:
    """Test that the mean response is a sum of smooth main effects and `allowed` interactions.

    `interaction` is deterministic and allows unequal variance. `hsic` (Teran Hidalgo et al. 2014)
    rejects on any dependence of the residuals on the terms; it bootstraps, calling
    `progress(done, total)` as it goes.
    """
    y = response.values
    check_method(method, METHODS, len(y), resamples)
    if len(terms) < 2:
        raise InputError("Additivity is about two or more effects. Name at least two terms.")
    check_columns([response, *terms])
    scale = _check_scale(response, scale, method)
    sets, logistic = allowed_sets(terms, allowed), scale == LOG_ODDS
    statistic, pvalue, orders, alone = interaction_test(y, terms, sets, logistic)
    if pvalue is None:
        raise InputError(
            f"No interaction among {', '.join(repr(term.name) for term in terms)} can be told from "
            "their main effects: one follows from another, or too few rows have the combinations "
            "of values that would show it. Leave out such terms, or merge rare levels."
        )
    if method == "hsic":
        statistic, pvalue = hsic_test(
            y, terms, sets, resamples, np.random.default_rng(rng), progress
        )
        logger.warning(
            "hsic also rejects when the effects add up but the variance differs between rows. "
            "The interaction method does not."
        )

    def names(members: Members) -> tuple[str, ...]:
        return tuple(terms[member].name for member in members)

    def test_given(others: Sequence[Members]) -> dict[Members, float]:
        return interaction_test(y, terms, [*sets, *others], logistic).parts

    pairs = blame_pairs(alone, test_given, terms, sets)
    return AdditivityResult(
        method=method,
        statistic=statistic,
        pvalue=pvalue,
        n=len(y),
        columns=tuple(term.name for term in terms),
        scale=scale,
        allowed=tuple(map(names, sets)),
        orders=orders,
        pairs=tuple(map(names, pairs)),
        pair_pvalues=tuple(pairs.values()),
        resamples=resamples if method == "hsic" else None,
    )


def strongest_pair(
    terms: Sequence[Variable], result: AdditivityResult
) -> tuple[Members, list[Members]]:
    """That pair, and what to estimate it beside: the allowed sets, and the other blamed pairs."""
    names = [term.name for term in terms]
    first, *others = (tuple(map(names.index, pair)) for pair in result.pairs)
    blamed = [pair for pair, p in zip(others, result.pair_pvalues[1:], strict=True) if p <= LEVEL]
    sets = allowed_sets(terms, result.allowed)
    return first, [*sets, *affordable(blamed, terms, sets)]


def _check_scale(response: Trait, scale: str | None, method: str) -> str:
    if scale is not None and scale not in SCALES:
        raise InputError(f"Unknown scale {scale!r}. Choose one of {', '.join(SCALES)}.")
    if response.kind != "binary":
        if scale is not None:
            raise InputError(
                f"The scale {scale} is for a binary response, but {response.name!r} is "
                "quantitative. Leave the scale out, or transform the response."
            )
        return "response"
    if method == "hsic" and scale != "risk":
        raise InputError(
            f"hsic cannot test the binary response {response.name!r} on log odds. Use the "
            "interaction method, or set the scale to risk."
        )
    return scale or LOG_ODDS


def allowed_sets(terms: Sequence[Variable], allowed: Sequence[tuple[str, ...]]) -> list[Members]:
    """The allowed interactions as indices into `terms`, less any that another one contains."""
    names = [term.name for term in terms]
    for interaction in allowed:
        if len(set(interaction)) < 2 or not set(interaction) <= set(names):
            raise InputError(
                f"The allowed interaction {':'.join(interaction)} must join two or more "
                f"different terms with ':'. The terms are {', '.join(names)}."
            )
    sets = {frozenset(map(names.index, interaction)) for interaction in allowed}
    return sorted(tuple(sorted(one)) for one in sets if not any(one < other for other in sets))
