"""A trait's uncorrected non-additive scores at markers, from which it is calibrated."""

from collections.abc import Sequence

import numpy as np

from gwsieve.arrays import Bytes, Floats, Ints, Singles
from gwsieve.association.adjusted import adjust
from gwsieve.association.calibration import shift_terms
from gwsieve.association.crossfit import Crossfit
from gwsieve.association.scores import N_CODINGS
from gwsieve.sums.class_sums import ADDITIVE, ClassSums
from gwsieve.sums.feature_rows import FeatureRows
from gwsieve.sums.missing_calls import MissingCalls


def score_markers(
    method: Crossfit, columns: Ints, n_samples: int, batches: Sequence[Bytes | Singles]
) -> Floats:
    """The rows that `calibrate` takes, with a column per marker: NaN where there is no score."""
    features = method.features()
    rows = FeatureRows(features, columns, n_samples)
    missing_calls = MissingCalls(lambda: features, len(method.basis), columns, n_samples)
    everything = (np.ones(len(batch), bool) for batch in batches)
    filled = map(missing_calls.fill, map(rows.class_sums, batches), batches, everything)
    with np.errstate(divide="ignore", invalid="ignore"):  # A marker may not vary in these samples.
        return np.hstack([_score(method, sums) for sums in filled])


def _score(method: Crossfit, sums: ClassSums) -> Floats:
    additive = adjust(sums, ADDITIVE, len(method.basis))
    scores = method.scorer.scores(sums, additive)
    (additive_z, _, recessive_z, heterozygote_z), interactions = np.split(scores.z, [N_CODINGS])
    correlation = scores.correlations()[-1]
    # With few homozygotes, which the recessive test shows, the two codings are the same.
    spread = np.where(np.isnan(recessive_z), np.nan, np.sqrt(1 - correlation**2))
    dominance = (heterozygote_z - correlation * additive_z) / spread
    terms = shift_terms(*sums.heterozygotes()) / spread / np.sqrt(scores.variance[N_CODINGS - 1])
    return np.where(additive.collinear, np.nan, np.vstack([dominance, terms, interactions]))
