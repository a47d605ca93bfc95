"""What the mixed model changes in an odds or hazard ratio."""

import numpy as np

from gwsieve.arrays import Floats
from gwsieve.association.genotype_rows import GenotypeRows
from gwsieve.association.null_model import NullModel
from gwsieve.association.ratios import Ratios
from gwsieve.association.scores import Scores
from gwsieve.sums.class_sums import ADDITIVE, ClassSums

_TINY = 1e-9


class MixedRatios:
    """Log odds and hazard ratios: the plain model's, moved by what the mixed model's score differs.

    The move is one Newton step where the two scores are close. As the mixed model's score nears
    zero, what the plain estimate owes to the likelihood's curve fades out too.
    """

    freedom = np.inf

    def __init__(self, null: NullModel) -> None:
        self._plain, self._null = Ratios(null), null

    def features(self) -> list[Floats]:
        return [*self._plain.features(), self._null.regression.residual]

    def estimate(
        self, scores: Scores, sums: ClassSums, genotypes: GenotypeRows
    ) -> tuple[Floats, Floats]:
        null, sign = self._null, np.where(sums.flipped, -1, 1)
        plain_sums = sums.of_features(np.arange(len(sums.totals) - 1))
        beta, error = self._plain.estimate(scores, plain_sums, genotypes)
        unit = null.residual.std() * null.widening / np.sqrt(scores.ratios[0])
        plain, mixed = sign * sums.centred(ADDITIVE, -1), sign * scores.score[0] * unit
        information = scores.variance[0] * null.regression.variance.mean()
        slope = np.minimum(error**2, 1 / information)
        lost = 1 - (mixed * plain / (plain**2 + _TINY)).clip(0, 1)
        beta = beta + (mixed - plain) * slope - lost**2 * (beta - plain * slope)
        return beta, error * unit / null.regression.residual.std()
