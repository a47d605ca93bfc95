"""What the mixed model and the calibration change in a variant's scores."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gwsieve.arrays import Floats
from gwsieve.association.calibration import shift_terms
from gwsieve.association.null_model import NullModel
from gwsieve.association.scores import MIXTURES, N_CODINGS, Scores
from gwsieve.sums.class_sums import ADDITIVE, ClassSums

FEW_COPIES = 30
_HALF_DOUBTED = 1.0  # A χ².


def corrected(
    scores: Scores, null: NullModel, owners: Sequence[str | None], sums: ClassSums, first: int
) -> Scores:
    """Shift and scale the scores. The features from `first` on are those of `null.left_out`.

    The mixed model knows only additive effects. So of each coding, the share that follows the
    allele count has the variant's ratio, and the rest has the genome's variance of dominance.
    """
    left_out, calibration = null.left_out, null.calibration
    if not (left_out or calibration):
        return scores
    ratio = np.full(scores.score.shape[1], left_out.usual_ratio if left_out else 1.0)
    if left_out and len(left_out.features):
        products = sums.centred(ADDITIVE, slice(first, None))
        ratio = left_out.ratios(products, sums.centred_squares(ADDITIVE, first))
    if left_out:
        doubt = doubted(_unlike_markers(sums), scores.z[0])
        ratio = ratio * left_out.widening + doubt * max(1 - left_out.usual_variance, 0)
    shares, ratios = scores.correlations() ** 2, np.empty_like(scores.score)
    ratios[:N_CODINGS] = shares * ratio + (1 - shares) * calibration.dominance
    ratios[N_CODINGS:] = calibration.of_interactions(owners)[:, None]
    score = scores.score.copy()
    if any(calibration.shift):
        shifts = MIXTURES[:, 1:] * (calibration.shift @ shift_terms(*sums.heterozygotes()))
        score[:N_CODINGS] -= shifts
        # A shift rests on the calls that became homozygous, so it varies as their count does.
        homozygotes = np.maximum(sums.planes[1, 0], 1)
        ratios[:N_CODINGS] += shifts**2 / homozygotes / scores.variance[:N_CODINGS]
    return replace(scores, score=score / np.sqrt(ratios), ratios=ratios)


def doubted(unlike: Floats, z: Floats) -> Floats:
    """How far a ratio moves from the usual one toward 1, where a share may be `unlike` a marker.

    The larger a score, the likelier it is that relatives do not have that share in common.
    """
    return unlike * z**2 / (z**2 + _HALF_DOUBTED)


def _unlike_markers(sums: ClassSums) -> Floats:
    """A few carriers may all be unrelated, and what a dosage lacks of r² = 1 may be noise."""
    mean = sums.mean(ADDITIVE)
    expected = np.maximum(mean * (1 - mean / 2) * sums.called(), FEW_COPIES)
    noise = sums.fractional * (1 - sums.centred_squares(ADDITIVE) / expected)
    return np.maximum(noise, FEW_COPIES / expected)
