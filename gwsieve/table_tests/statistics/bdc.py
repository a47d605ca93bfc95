"""Brownian distance covariance between the covariates and imputed failure times."""

from collections.abc import Sequence

import numpy as np

from gwsieve.arrays import Bools, Floats, Ints
from gwsieve.errors import InputError
from gwsieve.kernels.compiling import kernel
from gwsieve.stats.risk_sets import RiskSets
from gwsieve.table_tests.statistics.resampling import Progress, landmark_features, resampled_pvalue
from gwsieve.variables import Variable


def bdc_test(
    time: Floats,
    event: Bools,
    tested: Sequence[Variable],
    on_hazard_scale: bool,
    resamples: int,
    rng: np.random.Generator,
    progress: Progress | None,
) -> tuple[float, float]:
    """The squared distance covariance, and its permutation p-value."""
    failure_time, hazard = impute_failures(time, event, rng)
    outcome = hazard if on_hazard_scale else failure_time
    order = np.argsort(outcome, kind="stable")
    gaps = np.diff(outcome[order]) * 4 / len(time) ** 2
    if not gaps.any():
        raise InputError(
            "Every event is at the same time, which leaves no distances. Use the kernel method."
        )
    features = landmark_features(tested, _brownian_kernel, rng)
    observed = _walk(features, order, gaps)

    def permuted() -> float:
        return _walk(features, rng.permutation(len(time)), gaps)

    return observed, resampled_pvalue(observed, permuted, resamples, progress)


def impute_failures(time: Floats, event: Bools, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Draw each censored row's failure from the Kaplan-Meier curve beyond its time.

    Returns the failure times, at most the last follow-up, and the cumulative hazard at each.
    """
    risk_sets = RiskSets(time, event)
    event_times, surviving = risk_sets.event_times, risk_sets.kaplan_meier()
    hazard = -np.log(surviving[surviving > 0])
    if surviving[-1] == 0:
        hazard = np.append(hazard, hazard[-1] + 1)
    step = np.searchsorted(event_times, time, side="right")
    drawn = hazard[step[~event]] + rng.exponential(size=np.count_nonzero(~event))
    step[~event] = np.searchsorted(hazard, drawn)
    return np.r_[0, event_times, time.max()][step], np.append(hazard, hazard[-1])[step]


def _brownian_kernel(squared_distance: Floats, left: Floats, right: Floats) -> Floats:
    return (np.sqrt(left) + np.sqrt(right) - np.sqrt(squared_distance)) / 2


@kernel(fastmath=True)
def _walk(features: Floats, order: Ints, gaps: Floats) -> float:
    """Σ gaps[i]·‖features[order[0]] + … + features[order[i]]‖²."""
    position = np.zeros(features.shape[1])
    total = 0.0
    for i in range(len(gaps)):
        row = features[order[i]]
        squared_length = 0.0
        for k in range(len(position)):
            position[k] += row[k]
            squared_length += position[k] * position[k]
        total += gaps[i] * squared_length
    return total
