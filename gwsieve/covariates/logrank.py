"""The `kernel` survival test: log-rank scores of many features, under several weights of time."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gwsieve.arrays import Bools, Floats
from gwsieve.covariates.checks import check_width
from gwsieve.covariates.features import Features, row_chunks
from gwsieve.covariates.quadratic import NEGLIGIBLE, chi_square_mixture_tail, spectrum, whitener
from gwsieve.covariates.rare_groups import Exposure, event_progress
from gwsieve.errors import InputError
from gwsieve.regression.cox import CoxModel, RiskSets
from gwsieve.variables import Variable, design_matrix, standardise

MAX_FEATURES = 500
_TIME_WEIGHTS = 4
_KNOT_QUANTILES = (0.05, 0.275, 0.5, 0.725, 0.95)


class KernelTest(NamedTuple):
    statistic: float
    pvalue: float
    p_kernel: float
    p_linear: float


def kernel_test(
    time: Floats, event: Bools, tested: Sequence[Variable], adjust: Sequence[Variable]
) -> KernelTest:
    """Combine a test of every feature at every time weight with a linear log-rank test."""
    features = Features(tested, decay=0.5, cap=64)
    n_features = len(features.owners)
    check_width(n_features, MAX_FEATURES, tested)
    adjusters = _adjuster_basis(adjust, len(time))
    for variable in tested:
        _check_not_explained(variable, adjusters)
    risk_sets, risk = _null_model(time, event, adjusters)

    linear = [
        variable if variable.levels else Variable("", ranks.normal_scores())
        for variable, ranks in zip(tested, features.ranks, strict=True)
    ]
    order = risk_sets.order
    adjusters = adjusters[order]
    columns = np.hstack(
        [features.rows(order), design_matrix(linear, len(time)).matrix[order], adjusters]
    )
    n_tested = columns.shape[1] - adjusters.shape[1]
    explained = adjusters.T @ columns[:, :n_tested]
    for rows in row_chunks(len(time)):
        columns[rows, :n_tested] -= adjusters[rows] @ explained

    scores = _Scores(risk_sets, risk, columns, n_features, n_tested)
    if scores.covariance.diagonal()[n_features:n_tested].sum() < NEGLIGIBLE * event.sum():
        raise InputError(
            "At no event time do the rows at risk differ both in outcome and in "
            f"{', '.join(repr(variable.name) for variable in tested)}, so there is nothing to test."
        )
    select = np.eye(len(scores.values))
    all_features = select[:, np.r_[:n_features, columns.shape[1] : len(select)]]
    statistic, p_kernel = scores.test(all_features, all_skewed=False)
    trend = slice(n_features, n_tested)
    whitened = select[:, trend] @ whitener(scores.covariance[trend, trend])
    _, p_linear = scores.test(whitened, all_skewed=True)

    # Cauchy's combination. Near 1, either p-value would outvote any evidence in the other.
    cotangents = 1 / np.tan(np.pi * np.minimum([p_kernel, p_linear], 0.99))
    pvalue = math.atan2(1, cotangents @ [0.75, 0.25]) / math.pi
    return KernelTest(statistic, pvalue, p_kernel, p_linear)


class _Scores:
    """Observed minus expected sums over the events, and their covariance given the adjusters.

    The scores are those of all `columns`, then of the first `n_features` under each further time
    weight. Columns past `n_tested` are the adjusters. Rows are in the order of `risk_sets`.
    """

    def __init__(
        self, risk_sets: RiskSets, risk: Floats, columns: Floats, n_features: int, n_tested: int
    ) -> None:
        self._columns = columns
        deaths, at_risk = risk_sets.event_counts, risk_sets.at_risk
        progress = event_progress(risk_sets)
        k = np.arange(_TIME_WEIGHTS)[:, None]
        weights = np.where(k == 0, 1, math.sqrt(2) * np.cos(k * np.pi * progress) / (k + 1))
        tie_factor = ((at_risk - deaths) / np.maximum(at_risk - 1, 1))[risk_sets.time_index]
        totals = risk_sets.totals(risk)
        means = np.empty((len(totals), columns.shape[1]), order="F")
        for column, mean in zip(columns.T, means.T, strict=True):
            mean[:] = risk_sets.totals(risk * column) / totals
        self._exposure = Exposure(risk_sets, risk, weights)

        self._widths = [columns.shape[1]] + [n_features] * (_TIME_WEIGHTS - 1)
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
        covariance = np.block([[blocks[a, b] for b in indices] for a in indices])

        nuisance = slice(n_tested, columns.shape[1])
        root = whitener(covariance[nuisance, nuisance])
        self._projection = np.eye(len(covariance))
        self._projection[nuisance] -= root @ (root.T @ covariance[nuisance])
        self.values: Floats = np.concatenate(values)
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


def _adjuster_basis(adjust: Sequence[Variable], n_rows: int) -> Floats:
    """Orthonormal columns for the adjusters, with a natural spline for each continuous one."""
    expanded = list(adjust)
    for variable in adjust:
        if variable.levels is None and len(np.unique(variable.values)) > 10:
            values = standardise(variable.values)
            knots = np.unique(np.quantile(values, _KNOT_QUANTILES))
            cubes = np.maximum(values - knots[:, None], 0) ** 3
            bends = (cubes[:-1] - cubes[-1]) / (knots[-1] - knots[:-1, None])
            expanded += [Variable(variable.name, bend - bends[-1]) for bend in bends[:-1]]
    matrix = design_matrix(expanded, n_rows).matrix
    return matrix @ whitener(matrix.T @ matrix)


def _check_not_explained(variable: Variable, adjusters: Floats) -> None:
    own = design_matrix([variable], len(adjusters)).matrix
    if np.sum((adjusters.T @ own) ** 2) > (1 - 1e-8) * own.size:
        raise InputError(
            f"Column {variable.name!r} follows from the --adjust columns, so it has no effect of "
            "its own to test. Leave out the ones that repeat it."
        )


def _null_model(time: Floats, event: Bools, adjusters: Floats) -> tuple[RiskSets, Floats]:
    """The risk sets, and in their order each row's relative hazard given the adjusters."""
    model = CoxModel(time, event, adjusters, ties="breslow")
    if not model.converged:
        raise InputError(
            f"The Cox model of the --adjust columns ({adjusters.shape[1]} terms for "
            f"{event.sum():,} events) does not converge. Adjust for fewer columns, and for none "
            "that is derived from the time."
        )
    return model.risk_sets, model.relative_risk[model.risk_sets.order]
