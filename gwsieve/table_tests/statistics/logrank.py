"""The `kernel` survival test: log-rank scores of many features, under several weights of time."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gwsieve.arrays import Bools, Floats, Ints
from gwsieve.errors import InputError
from gwsieve.stats.combining import combine_log_p
from gwsieve.stats.quadratic import NEGLIGIBLE, chi_square_mixture_tail, spectrum, whitener
from gwsieve.stats.ranks import normal_scores
from gwsieve.stats.risk_sets import RiskSets
from gwsieve.table_tests.statistics.adjusted_hazard import fit_adjusters, timed_adjusters
from gwsieve.table_tests.statistics.checks import check_width
from gwsieve.table_tests.statistics.features import Features, row_chunks
from gwsieve.table_tests.statistics.rare_groups import Exposure
from gwsieve.variables import Trait, Variable, design_matrix

MAX_FEATURES = 500
_USUAL_FEATURES = 64  # Past these, only each column's simplest shape is added.
_TIME_WEIGHTS = 4  # A constant, then cosines of the share of events so far.
_PART_WEIGHTS = np.array([0.75, 0.25])  # Of any shape, and of a trend.


class KernelTest(NamedTuple):
    statistic: float
    pvalue: float
    p_kernel: float
    p_linear: float


def kernel_test(trait: Trait, tested: Sequence[Variable], adjust: Sequence[Variable]) -> KernelTest:
    """Combine a test of every feature at every time weight with a linear log-rank test."""
    features = Features(tested, decay=0.5, cap=_USUAL_FEATURES)
    n_features = len(features.owners)
    check_width(n_features, MAX_FEATURES, tested)
    linear = [v if v.levels else Variable("", normal_scores(v.values)) for v in tested]
    trends = design_matrix(linear, len(trait.values)).matrix
    adjusters, model = fit_adjusters(trait, tested, trends, adjust)
    risk_sets, risk = model.risk_sets, model.relative_risk
    timed = timed_adjusters(adjust, model)
    columns = np.hstack([features.rows(slice(None)), timed, trends, adjusters])
    n_timed = n_features + timed.shape[1]
    trend = slice(n_timed, n_timed + trends.shape[1])
    for part in slice(n_features), trend:
        explained = adjusters.T @ columns[:, part]
        for rows in row_chunks(len(trait.values)):
            columns[rows, part] -= adjusters[rows] @ explained
    if trait.strata is not None:
        _centre_within(trait.strata, columns)

    scores = _LogRankScores(risk_sets, risk, columns, n_timed)
    place = np.arange(len(scores.column))
    proportional = (place >= trend.stop) & (place < columns.shape[1])
    changing = proportional | (scores.column >= n_features) & (scores.column < n_timed)
    # The second allows for hazards that are not proportional, but is liberal with few events.
    tests = []
    for nuisance in (proportional, changing) if timed.size else (proportional,):
        scores.regress_out(nuisance)
        if scores.covariance.diagonal()[trend].sum() < NEGLIGIBLE * len(risk_sets.events):
            names = ", ".join(repr(variable.name) for variable in tested)
            raise InputError(
                f"At no event time do the rows at risk differ both in outcome and in {names}, so "
                "there is nothing to test."
            )
        tests.append(_combined(scores, n_features, trend))
    return max(tests, key=lambda test: test.pvalue)


def _centre_within(strata: Ints, columns: Floats) -> None:
    """No score changes, but the tail correction needs what an event adds within its stratum."""
    sizes = np.bincount(strata)[strata]
    for column in columns.T:
        column -= np.bincount(strata, column)[strata] / sizes


def _combined(scores: _LogRankScores, n_features: int, trend: slice) -> KernelTest:
    select = np.eye(len(scores.values))
    statistic, p_kernel = scores.test(select[:, scores.column < n_features], all_skewed=False)
    whitened = select[:, trend] @ whitener(scores.covariance[trend, trend])
    _, p_linear = scores.test(whitened, all_skewed=True)
    pvalue = math.exp(combine_log_p(np.log([[p_kernel], [p_linear]]), _PART_WEIGHTS)[0])
    return KernelTest(statistic, pvalue, p_kernel, p_linear)


class _LogRankScores:
    """Observed minus expected sums over the events, and their covariance.

    The scores are those of all `columns`, then of the first `n_timed` under each further time
    weight; `column` tells whose each is.
    """

    def __init__(self, risk_sets: RiskSets, risk: Floats, columns: Floats, n_timed: int) -> None:
        self._columns = columns
        deaths, at_risk = risk_sets.event_counts, risk_sets.at_risk
        progress = risk_sets.event_share()[risk_sets.time_index]
        k = np.arange(_TIME_WEIGHTS)[:, None]
        weights = np.where(k == 0, 1, math.sqrt(2) * np.cos(k * np.pi * progress) / (k + 1))
        tie_factor = ((at_risk - deaths) / np.maximum(at_risk - 1, 1))[risk_sets.time_index]
        totals = risk_sets.totals(risk)
        means = np.empty((len(totals), columns.shape[1]), order="F")
        for column, mean in zip(columns.T, means.T, strict=True):
            mean[:] = risk_sets.totals(risk * column) / totals
        self._exposure = Exposure(risk_sets, risk, weights)

        self._widths = [columns.shape[1]] + [n_timed] * (_TIME_WEIGHTS - 1)
        self.column = np.concatenate([np.arange(width) for width in self._widths])
        values, blocks = [], {}
        for a, width in enumerate(self._widths):
            residuals = -risk * risk_sets.exposures(weights[a] / totals)
            residuals[risk_sets.events] += weights[a]
            values.append(residuals @ columns[:, :width])
            for b, other in enumerate(self._widths[: a + 1]):
                product = tie_factor * weights[a] * weights[b]
                by_row = risk * risk_sets.exposures(product / totals)
                block = _gram(columns, by_row, width, other) - _gram(means, product, width, other)
                blocks[a, b], blocks[b, a] = block, block.T
        indices = range(_TIME_WEIGHTS)
        self._values = np.concatenate(values)
        self._covariance = np.block([[blocks[a, b] for b in indices] for a in indices])

    def regress_out(self, nuisance: Bools) -> None:
        """Set `values` and `covariance` to what the marked scores, the adjusters', leave."""
        covariance = self._covariance
        root = whitener(covariance[np.ix_(nuisance, nuisance)])
        self._projection = np.eye(len(covariance))
        self._projection[nuisance] -= root @ (root.T @ covariance[nuisance])
        self.values: Floats = self._values @ self._projection
        self.covariance: Floats = covariance @ self._projection

    def test(self, contrasts: Floats, all_skewed: bool) -> tuple[float, float]:
        """The sum of squares of some contrasts of the scores, and its p-value.

        Whitening makes the rarest level count as much as the commonest, so any part of the sum
        may be skewed. Otherwise only its excess over the lesser components' mean is corrected.
        """
        observed = self.values @ contrasts
        statistic = float(observed @ observed)
        eigenvalues = spectrum(contrasts.T @ self.covariance @ contrasts)
        others = 0.0 if all_skewed else eigenvalues[:-1].sum()
        if statistic <= others + NEGLIGIBLE * eigenvalues[-1]:
            return statistic, chi_square_mixture_tail(statistic, eigenvalues)

        # The statistic is the one score in this direction, whose tail may be far from normal.
        direction = contrasts @ observed
        z = statistic / math.sqrt(direction @ self.covariance @ direction)
        parts = np.split(self._projection @ direction, np.cumsum(self._widths)[:-1])
        jumps = np.array([self._columns[:, : len(part)] @ part for part in parts])
        shrunk = others + (statistic - others) * self._exposure.shrinkage(jumps, z)
        return statistic, chi_square_mixture_tail(shrunk, eigenvalues)


def _gram(matrix: Floats, weights: Floats, height: int, width: int) -> Floats:
    """The top left corner of matrixᵀ·diag(weights)·matrix."""
    gram = np.zeros((height, width))
    for rows in row_chunks(len(matrix)):
        gram += (matrix[rows, :height].T * weights[rows]) @ matrix[rows, :width]
    return gram
