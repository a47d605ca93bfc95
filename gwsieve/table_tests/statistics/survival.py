"""Is a censored time related to some covariates, in any way?"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from gwsieve.errors import InputError
from gwsieve.table_tests.statistics.bdc import bdc_test
from gwsieve.table_tests.statistics.checks import check_columns, check_method
from gwsieve.table_tests.statistics.hazards import HazardRatio, ShapeTests
from gwsieve.table_tests.statistics.kaplan_meier import Group
from gwsieve.table_tests.statistics.logrank import kernel_test
from gwsieve.table_tests.statistics.resampling import Progress
from gwsieve.table_tests.statistics.result import Result
from gwsieve.variables import Trait, Variable

METHODS = ("kernel", "bdc1", "bdc2")


@dataclass(frozen=True, kw_only=True)
class SurvivalResult(Result):
    """The outcome of a survival test.

    Attributes
    ----------
    statistic : float
        `kernel`: the features' sum of squared log-rank scores. `bdc1`, `bdc2`: the squared
        distance covariance.
    p_kernel, p_linear : float or None
        The two parts of `kernel`'s p-value: any shape of effect, and a steady trend.
    resamples : int or None
        The permutations behind the p-value of `bdc1` or `bdc2`.
    entry, strata
        The columns of delayed entry and of the strata, if any.
    effects : tuple of HazardRatio
        One for each tested number, and for each level of a category but its reference.
    shapes : tuple of ShapeTests
        For each tested column, the tests of proportional hazards and of a straight line.
    groups : tuple of Group
        Events and median survival, by each tested column's values or quartiles.
    """

    n_events: int
    adjusted_for: tuple[str, ...]
    p_kernel: float | None = None
    p_linear: float | None = None
    resamples: int | None = None
    entry: str | None = None
    strata: tuple[str, ...] = ()
    effects: tuple[HazardRatio, ...] = ()
    shapes: tuple[ShapeTests, ...] = ()
    groups: tuple[Group, ...] = ()


def survival(
    trait: Trait,
    tested: Sequence[Variable],
    adjust: Sequence[Variable] = (),
    method: str = "kernel",
    resamples: int = 999,
    rng: np.random.Generator | int | None = 0,
    progress: Progress | None = None,
) -> SurvivalResult:
    """Test that failure time is independent of `tested`, given `adjust`.

    Censoring may depend on both. `kernel` is deterministic. `bdc1` and `bdc2` (Teran Hidalgo et
    al. 2014) impute the censored times and permute, calling `progress(done, total)` as they go.
    """
    time, event = trait.values, trait.event
    check_method(method, METHODS, len(time), resamples)
    if event is None or not event.any():
        raise InputError(
            f"There are no events: all {len(time):,} times in {trait.name!r} are censored. "
            "Check that the event column holds 1 (or true) for an event and 0 for censoring."
        )
    if time.min() < 0:
        raise InputError(
            f"Column {trait.name!r} has {np.count_nonzero(time < 0):,} negative time(s), down to "
            f"{time.min():g}. Correct them, or declare the value missing if it means unknown."
        )
    if not tested:
        raise InputError("Name at least one column to test.")
    check_columns([*tested, *adjust])
    result = partial(
        SurvivalResult,
        method=method,
        n=len(time),
        n_events=int(event.sum()),
        columns=tuple(variable.name for variable in tested),
        adjusted_for=tuple(variable.name for variable in adjust),
    )
    if method == "kernel":
        return result(**kernel_test(trait, tested, adjust)._asdict())
    if adjust or trait.entry is not None or trait.strata is not None:
        raise InputError(
            f"{method} cannot take adjusters, strata or delayed entry: permuting would cut the "
            "tested columns' link to them. Use the kernel method."
        )
    statistic, pvalue = bdc_test(
        time, event, tested, method == "bdc2", resamples, np.random.default_rng(rng), progress
    )
    return result(statistic=statistic, pvalue=pvalue, resamples=resamples)
