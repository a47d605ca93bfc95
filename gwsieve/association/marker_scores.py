"""A trait's uncorrected non-additive scores at markers, from which it is calibrated."""

from collections.abc import Iterable, Sequence

import numpy as np

from gwsieve.arrays import Bytes, Floats, Ints, Singles
from gwsieve.association.adjusted import adjust
from gwsieve.association.calibration import shift_terms
from gwsieve.association.crossfit import Crossfit
from gwsieve.association.scores import N_CODINGS
from gwsieve.sums.class_sums import ADDITIVE, ClassSums
from gwsieve.sums.feature_rows import SharedRows
from gwsieve.sums.missing_calls import MissingCalls


def score_markers(
    methods: Sequence[Crossfit], columns: Ints, n_samples: int, batches: Iterable[Bytes | Singles]
) -> list[Floats]:
    """For traits with the same samples, the rows that `calibrate` takes: NaN for no score."""
    rows = SharedRows((method.scored_features() for method in methods), columns, n_samples)
    fillers = [MissingCalls(m.scored_features, len(m.basis), columns, n_samples) for m in methods]
    found: list[list[Floats]] = [[] for _ in methods]
    with np.errstate(divide="ignore", invalid="ignore"):  # A marker may not vary in these samples.
        for batch in batches:
            for trait, sums in enumerate(rows.class_sums(batch)):
                filled = fillers[trait].fill(sums, batch, np.ones(len(batch), bool))
                found[trait].append(_score(methods[trait], filled))
    return list(map(np.hstack, found))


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
