"""Does the mean of a response depend on some columns, in any way, given others?"""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri_exp

from gwsieve.association.split import SplitTest, distinct_rows
from gwsieve.errors import InputError
from gwsieve.table_tests.statistics.checks import check_columns, check_method
from gwsieve.table_tests.statistics.covariance import covariance_test
from gwsieve.table_tests.statistics.effects import Effect
from gwsieve.table_tests.statistics.numbered import as_categories
from gwsieve.table_tests.statistics.result import Result
from gwsieve.variables import Trait, Variable, design_matrix

METHODS = ("crossfit", "split")


@dataclass(frozen=True, kw_only=True)
class SignificanceResult(Result):
    """The outcome of a significance test.

    Attributes
    ----------
    statistic : float
        `crossfit`: the normal score whose upper tail is `pvalue`. `split`: the published T.
    neg_log10_p : float
        Exact where `pvalue` would underflow.
    best_column, best_form : str or None
        `crossfit`: the tested column and the form of effect that weigh most in `pvalue`. They
        mean little unless it is small.
    mse_null, mse_full, kappa : float or None
        `split`: the parts of T, in the response's units.
    scale : str
        Of `effects`: "log-odds" for a binary response, and else "response", "log" or "rank".
    effects : tuple of Effect
        The shape of each tested column's effect: how far each of its values or quartiles is from
        the first, beside smooth main effects of all other columns.
    """

    neg_log10_p: float
    adjusted_for: tuple[str, ...]
    best_column: str | None = None
    best_form: str | None = None
    mse_null: float | None = None
    mse_full: float | None = None
    kappa: float | None = None
    scale: str = "response"
    effects: tuple[Effect, ...] = ()


def significance(
    response: Trait,
    tested: Sequence[Variable],
    adjust: Sequence[Variable] = (),
    method: str = "crossfit",
    rng: np.random.Generator | int | None = 0,
) -> SignificanceResult:
    """Test that the mean of `response` does not depend on `tested`, given `adjust`.

    `split` is the test of Shen et al. (2021). `crossfit` has far more power.
    """
    n_rows = len(response.values)
    check_method(method, METHODS, n_rows, resamples=None)
    if not tested:
        raise InputError("Name at least one column to test.")
    check_columns([response, *tested, *adjust])
    seed = int(np.random.default_rng(rng).integers(2**63))

    def result(log_p: float, **fields: Any) -> SignificanceResult:
        return SignificanceResult(
            method=method,
            pvalue=max(math.exp(log_p), sys.float_info.min),
            neg_log10_p=abs(log_p) / math.log(10),
            n=n_rows,
            columns=tuple(variable.name for variable in tested),
            adjusted_for=tuple(variable.name for variable in adjust),
            **fields,
        )

    if method == "crossfit":
        log_p, column, form = covariance_test(response, tested, adjust, seed)
        statistic = -float(ndtri_exp(log_p))
        return result(log_p, statistic=statistic, best_column=column, best_form=form)

    columns, covariates = (design_matrix(as_categories(v), n_rows).matrix for v in (tested, adjust))
    shape = columns.shape[1], distinct_rows(columns)
    parts = SplitTest(response.values, covariates, seed, tested_shape=shape).test_jointly(columns)
    if math.isnan(parts["log_p"]):
        raise InputError(
            f"The split statistic is undefined: the null network fits {response.name!r} exactly, "
            "or leaves errors of one size. Adjust for fewer columns, or use the crossfit method."
        )
    return result(**parts)
