"""Each variant's scores and their variances, from class sums alone."""

from dataclasses import dataclass

import numpy as np

from gwsieve.arrays import Floats
from gwsieve.association.adjusted import Adjusted, adjust
from gwsieve.association.directions import SMALLEST_GROUP
from gwsieve.sums.class_sums import ADDITIVE, HETEROZYGOTE, ClassSums, as_mixture

CODINGS = (ADDITIVE, (1.0, 1.0), (0.0, 1.0), HETEROZYGOTE)  # Of the minor allele.
N_CODINGS = len(CODINGS)
MIXTURES = np.array([as_mixture(coding) for coding in CODINGS])

_LEAST_SHARE = 0.5  # Of the variance that equal residuals would give.


@dataclass(frozen=True)
class Scores:
    """A row per test: the four codings against the residual, then the interactions.

    Attributes
    ----------
    variance : float array
        NaN where the test cannot be formed.
    thinning : float array
        The factor in `variance` from which samples were called: under 1 if many cases were not.
    ratios : float array
        The factor in the variance from `corrected`. `score` is already divided by its root, so it
        has the tails that it would have in unrelated samples.
    plain : float array
        The scores before that correction.
    """

    adjusted: list[Adjusted]
    score: Floats
    variance: Floats
    thinning: Floats
    ratios: Floats
    plain: Floats

    @property
    def z(self) -> Floats:
        return self.score / np.sqrt(self.variance)

    def correlations(self) -> Floats:
        """Of each adjusted coding with the additive one."""
        lefts = np.array([fit.left for fit in self.adjusted])
        additive, dominant, _, heterozygote = lefts
        # The dominant coding is the mean of the other two, which gives their product.
        products = MIXTURES @ [additive, 2 * dominant - (additive + heterozygote) / 2]
        return (products / np.sqrt(np.maximum(additive * lefts, 1e-9))).clip(-1, 1)


class Scorer:
    """Scores the sums of `basis`, then of the score columns, whose variances are `smoothers`."""

    def __init__(self, basis: Floats, smoothers: Floats, additive_only: bool) -> None:
        self._n_columns, self._smoothers = len(basis), smoothers
        self._additive_only = additive_only
        self._curvature = np.inner(basis * (smoothers[0] @ basis), basis)
        self._inflation = basis.shape[1] / (basis.shape[1] - len(basis))

    def scores(self, sums: ClassSums, additive: Adjusted) -> Scores:
        main = self._n_columns
        adjusted = [additive, *(adjust(sums, coding, main) for coding in CODINGS[1:])]
        variance = []
        for coding, fit in zip(CODINGS, adjusted, strict=True):
            smoothed = self._smoothers[0] @ fit.squares - fit.fitted_squares(self._curvature)
            variance.append(np.maximum(smoothed, _LEAST_SHARE * fit.left))
            if coding != ADDITIVE:
                group = sums.coded(coding)
                small = np.minimum(group, sums.called() - group) < SMALLEST_GROUP - 1e-3
                variance[-1][small | fit.collinear | self._additive_only] = np.nan
        relative = np.maximum(
            self._smoothers @ additive.squares / additive.squares[0], _LEAST_SHARE
        )
        thinning = self._thinning(sums, additive.left * relative)
        thinning = np.vstack([thinning[:1].repeat(N_CODINGS, axis=0), thinning[1:]])
        interactions = sums.centred(ADDITIVE, slice(main + 1, main + len(self._smoothers)))
        score = np.vstack([*(sums.centred(coding, main) for coding in CODINGS), interactions])
        variances = np.vstack([*variance, additive.left * relative[1:]])
        variances *= thinning * self._inflation
        return Scores(adjusted, score, variances, thinning, np.ones_like(score), score)

    def _thinning(self, sums: ClassSums, variance: Floats) -> Floats:
        """Whatever the missing samples' squares exceed their smoothed values by, the rest lack."""
        factors = np.ones_like(variance)
        if sums.filled:
            variants = np.flatnonzero(sums.filled.slots >= 0)
            weighted, squares = sums.filled.planes[5:, :, sums.filled.slots[variants]]
            main = self._n_columns
            excess = squares[main : main + len(variance)] - self._smoothers @ weighted[:main]
            factors[:, variants] = np.maximum(1 - excess / variance[:, variants], _LEAST_SHARE)
        return factors
