"""The `interaction` test: do products of features explain the additive fit's residuals?"""

import math
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gwsieve.arrays import Bools, Floats
from gwsieve.errors import InputError
from gwsieve.stats.quadratic import NEGLIGIBLE, chi_square_mixture_tail, spectrum
from gwsieve.table_tests.statistics.additive_fit import MIN_RESIDUAL_DF, AdditiveFit
from gwsieve.table_tests.statistics.additive_model import AdditiveDesign, orthonormaliser
from gwsieve.table_tests.statistics.features import Features, Members, row_chunks
from gwsieve.variables import Variable, standardise

_MOST_TIED_SHARE = 0.1
_MOST_SKEWNESS_SDS = 3
_LEAST_VARIANCE = 0.1  # Of the average.
_EXACT_FIT = 1e-15  # A share of the variance that is only rounding.
_MAX_FEATURES = 256


class InteractionTest(NamedTuple):
    """`parts` has the p-value of each smallest set of terms that can be tested on its own.

    `pvalue` is None if no interaction can be told from the additive model.
    """

    statistic: float
    pvalue: float | None
    orders: tuple[int, ...]
    parts: dict[Members, float]


class _Residuals:
    """What the additive model leaves of the features and the response, some rows at a time.

    On log odds, each row is weighted by its standard deviation, and the response is Pearson's
    residual. That is the least-squares problem whose scores are those of the logistic model.
    """

    def __init__(
        self, y: Floats, design: AdditiveDesign, features: Features, logistic: bool
    ) -> None:
        self._design, self._features = design, features
        self._y, self._weights = standardise(y), np.ones((len(y), 1))
        if logistic:
            fit = AdditiveFit(design, y, logistic)
            self._weights = np.sqrt(fit.weights())[:, None]
            self._y = fit.residuals() / self._weights[:, 0]
        gram = np.zeros((design.width, design.width))
        moments = np.zeros((design.width, len(features.owners) + 1))
        for rows in row_chunks(len(y)):
            basis = design.rows(rows) * self._weights[rows]
            gram += basis.T @ basis
            moments += basis.T @ self._targets(rows)
        self._root = orthonormaliser(gram)
        self._explained = self._root.T @ moments
        self.rank = self._root.shape[1]

    def __iter__(self) -> Iterator[tuple[Floats, Floats, Floats]]:
        """Yield the rows' orthonormal basis, their features and their errors."""
        for rows in row_chunks(len(self._y)):
            basis = self._design.rows(rows) @ self._root * self._weights[rows]
            left = self._targets(rows) - basis @ self._explained
            yield basis, left[:, :-1], left[:, -1]

    def _targets(self, rows: slice) -> Floats:
        return np.column_stack([self._features.rows(rows) * self._weights[rows], self._y[rows]])


def interaction_test(
    y: Floats, terms: Sequence[Variable], allowed: Collection[Members], logistic: bool = False
) -> InteractionTest:
    """A score test whose variance comes from each row's own residual.

    With a tied or skewed response, a small group may happen to have none of the rare large
    residuals, and so seem precise. Then the p-value must also hold with a smoothed variance
    or, on log odds, with the binomial one.
    """
    design = AdditiveDesign(terms, allowed)
    features = Features(terms, decay=1.0, cap=_MAX_FEATURES, min_size=2, excluded=allowed)
    residuals, width = _Residuals(y, design, features, logistic), len(features.owners)
    if len(y) < residuals.rank + MIN_RESIDUAL_DF:
        raise InputError(
            f"Too few rows: {len(y):,} complete ones leave under {MIN_RESIDUAL_DF} degrees of "
            f"freedom after an additive model of {design.width:,} columns. Name fewer terms or "
            "allowed interactions."
        )

    orders = sorted({len(members) for members in features.owners})
    sets = [members for members in dict.fromkeys(features.owners) if len(members) == orders[0]]
    # Which features each test uses: all of them, then those of each set.
    uses = np.array([[True] * width] + [[owner == s for owner in features.owners] for s in sets])
    scores, own, variance_fit = np.zeros(width), np.zeros((width, width)), np.zeros(residuals.rank)
    fourth_powers, unexplained, cubes = np.zeros(len(uses)), 0.0, 0.0
    for basis, shapes, errors in residuals:
        noise = errors / np.sqrt(np.maximum(1 - np.einsum("ij,ij->i", basis, basis), 1e-8))
        contributions = shapes * noise[:, None]
        scores += errors @ shapes
        own += contributions.T @ contributions
        variance_fit += noise**2 @ basis
        fourth_powers += np.sum((contributions**2 @ uses.T) ** 2, axis=0)
        unexplained += float(errors @ errors)
        cubes += float(errors @ errors**2)
    if unexplained < _EXACT_FIT * len(y):
        raise InputError(
            "The additive model fits the response exactly, which leaves nothing to test. "
            "Check that the response is not computed from the terms."
        )
    smoothed = None
    if logistic:
        smoothed = _smoothed_covariance(residuals, np.zeros(residuals.rank), least=1.0)
    elif _is_tied_or_skewed(y, skewness=cubes / len(y) / (unexplained / len(y)) ** 1.5):
        least = _LEAST_VARIANCE * unexplained / (len(y) - residuals.rank)
        smoothed = _smoothed_covariance(residuals, variance_fit, least)

    def tail(used: Bools, fourth_power: float) -> float | None:
        block, statistic = np.ix_(used, used), float(scores[used] @ scores[used])
        pvalue = _own_tail(statistic, own[block], fourth_power, unexplained)
        if pvalue is None or smoothed is None:
            return pvalue
        return max(pvalue, chi_square_mixture_tail(statistic, spectrum(smoothed[block])))

    pvalue, *parts = map(tail, uses, fourth_powers, strict=True)
    testable = {members: p for members, p in zip(sets, parts, strict=True) if p is not None}
    return InteractionTest(float(scores @ scores), pvalue, tuple(orders), testable)


def _is_tied_or_skewed(y: Floats, skewness: float) -> bool:
    skewness_sd = math.sqrt(6 / len(y))  # For normal noise.
    tied = np.unique(y, return_counts=True)[1].max() > _MOST_TIED_SHARE * len(y)
    return bool(tied) or abs(skewness) > _MOST_SKEWNESS_SDS * skewness_sd


def _smoothed_covariance(residuals: _Residuals, variance_fit: Floats, least: float) -> Floats:
    """The scores' covariance if the noise's variance is additive in the terms too."""
    spreads = (
        shapes * np.sqrt(np.maximum(basis @ variance_fit, least))[:, None]
        for basis, shapes, _ in residuals
    )
    return sum((rows.T @ rows for rows in spreads), np.zeros(1))


def _own_tail(
    statistic: float, covariance: Floats, fourth_power: float, scale: float
) -> float | None:
    """Match the wild bootstrap's mean and variance. None if at most one row has a say."""
    mean, squares = np.trace(covariance), np.sum(covariance**2)
    if mean < NEGLIGIBLE * scale or squares - fourth_power < 1e-8 * squares:
        return None
    stretch = math.sqrt(squares / (squares - fourth_power))
    return chi_square_mixture_tail(mean + (statistic - mean) * stretch, spectrum(covariance))
