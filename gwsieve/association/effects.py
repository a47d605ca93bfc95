"""The additive effect of every variant, as a full fit would give it, with its standard error."""

from typing import Protocol

import numpy as np
from scipy.special import ndtri, stdtrit

from gwsieve.arrays import Floats
from gwsieve.association.genotype_rows import GenotypeRows
from gwsieve.association.null_model import NullModel
from gwsieve.association.scores import Scores
from gwsieve.stats.tails import NORMAL_UP_TO, normal_score, z_of_t
from gwsieve.sums.class_sums import ClassSums

_UPPER = 0.975
_LITTLE = 0.5  # Of the variance: with less left, rounding and missing calls distort the rest.
_ROUNDING = 1e-3  # The same, under which float32 sums cannot tell what is left.


class Estimator(Protocol):
    """`freedom` is that of beta over its standard error: infinite where that ratio is normal."""

    freedom: float

    def features(self) -> list[Floats]:
        """What `estimate` needs the class sums of, after those of the constant."""

    def estimate(
        self, scores: Scores, sums: ClassSums, genotypes: GenotypeRows
    ) -> tuple[Floats, Floats]:
        """Each effect allele's effect, and its standard error."""


class Slopes:
    """Least squares. `scale` is the residual's standard deviation."""

    def __init__(self, null: NullModel, scale: float) -> None:
        self._null, self._scale = null, scale
        self.freedom = float(max(null.basis.shape[1] - len(null.basis) - 1, 1))

    def features(self) -> list[Floats]:
        return [(self._null.residual / self._scale) ** 2]

    def estimate(
        self, scores: Scores, sums: ClassSums, genotypes: GenotypeRows
    ) -> tuple[Floats, Floats]:
        score, left = scores.score[0], scores.adjusted[0].left
        unexplained = 1 - score**2 / left / sums.called(1)
        variance = scores.variance[0] * np.maximum(unexplained, 0) * (1 + 1 / self.freedom)
        unit = self._scale * self._null.widening / left / np.sqrt(scores.ratios[0])
        beta, error = np.where(sums.flipped, -score, score) * unit, np.sqrt(variance) * unit
        least = _ROUNDING if self._null.left_out else _LITTLE  # A refit knows no relatives.
        refit(self._null, genotypes, unexplained < least, beta, error)
        return beta, error


def refit(
    null: NullModel, genotypes: GenotypeRows, wanted: np.ndarray, beta: Floats, error: Floats
) -> None:
    """Overwrite the `wanted` variants' estimates with those of a full fit."""
    variants = np.flatnonzero(wanted)
    for piece, dosages in genotypes.take(variants).analysed_pieces():
        guesses = np.nan_to_num(beta[variants[piece]])
        effects = list(map(null.regression.effect, dosages, guesses, strict=True))
        beta[variants[piece]], error[variants[piece]] = np.transpose(effects)


def effect_columns(
    beta: Floats, error: Floats, freedom: float, z: Floats, log_p: Floats
) -> dict[str, Floats]:
    """The interval is the fit's. `standard_error` also never claims more than `log_p` does.

    A meta-analysis takes beta over it as normal, which rare carriers of a skewed trait are not.
    """
    far, widened = np.abs(z) > NORMAL_UP_TO, error.copy()
    claimed = np.abs(beta[far]) / error[far]
    if np.isfinite(freedom):
        claimed = z_of_t(claimed, freedom)
    widened[far] *= np.maximum(claimed / np.maximum(normal_score(log_p[far]), 1), 1)
    margin = error * (stdtrit(freedom, _UPPER) if np.isfinite(freedom) else ndtri(_UPPER))
    return {
        "beta": beta,
        "standard_error": widened,
        "ci_lower": beta - margin,
        "ci_upper": beta + margin,
    }
