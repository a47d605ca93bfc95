"""From scores to p-values: normal, then saddlepoint, then a closer look at the few that need it."""

from functools import cached_property

import numpy as np
from scipy.special import chdtri

from gwsieve.arrays import Bools, Floats, Ints
from gwsieve.association.genotype_rows import GenotypeRows
from gwsieve.association.null_model import NullModel
from gwsieve.association.recheck import Recheck
from gwsieve.association.score_columns import ScoreColumns
from gwsieve.association.scores import CODINGS, N_CODINGS, Scores
from gwsieve.association.strong_effects import strong_log_p, understated
from gwsieve.stats.tails import NORMAL_UP_TO, normal_log_p
from gwsieve.sums.class_sums import ClassSums

_CLASS_VALUES = np.array([(0, *coding) for coding in CODINGS])
_RECHECK_FROM = 3.0
_SHRUNK = 0.8  # Of the average variance: the carriers are then no random draw.
_STRUCTURE_CHANCE = 0.01


class ScoreTails:
    """`columns` places the null model's samples among the genotype file's `n_samples`.

    With `own_residuals`, a hit must also hold with the variance of the carriers' own residuals.
    """

    def __init__(
        self,
        null: NullModel,
        score_columns: ScoreColumns,
        columns: Ints,
        n_samples: int,
        own_residuals: bool,
    ) -> None:
        self._null, self._score_columns = null, score_columns
        self._columns, self._n_samples, self._own_residuals = columns, n_samples, own_residuals

    @cached_property
    def _recheck(self) -> Recheck:
        n_scores = len(self._score_columns)
        return Recheck(self._null, n_scores, self._columns, self._n_samples, self._own_residuals)

    def log_p(self, scores: Scores, sums: ClassSums, genotypes: GenotypeRows) -> Floats:
        all_z, cumulants = scores.z, self._score_columns.cumulants
        log_p = normal_log_p(all_z)
        tests, variants = far = np.nonzero(np.abs(all_z) > NORMAL_UP_TO)
        codings = np.where(tests < N_CODINGS, tests, 0)
        which = np.maximum(tests - (N_CODINGS - 1), 0)
        z, normal, called = all_z[far], log_p[far], sums.called()[variants]
        het, hom = sums.planes[:2, 0, variants]
        counts = np.column_stack([called - het - hom, het, hom]).clip(0)
        values = _CLASS_VALUES[codings]
        values = values - (np.vecdot(values, counts) / called)[:, None]
        counts *= scores.thinning[far][:, None]
        log_p[far] = cumulants.log_p(z, values, counts, which[:, None], scores.score[far])

        near_edge = log_p[far] < normal - 1  # Of what the residuals can sum to.
        given_carriers = self._structured(scores)[variants] | self._own_residuals
        average = np.array([fit.left for fit in scores.adjusted])[codings, variants]
        given_carriers |= scores.variance[far] < _SHRUNK * average
        given_carriers |= ((which == 0) | near_edge) & (not self._null.even)
        # Entry, and very many strata, may predict the genotype though the basis does not show it.
        given_carriers |= self._null.trait.entry is not None or self._null.trait.strata is not None
        small = near_edge | (np.abs(z) > _RECHECK_FROM)
        doubtful = np.flatnonzero(small & (given_carriers | sums.fractional[variants]))
        values = np.where(sums.flipped[variants, None], values[:, ::-1], values)
        fits = np.array([fit.coefficients[:, variants[doubtful]] for fit in scores.adjusted])
        fits = fits[codings[doubtful], :, np.arange(len(doubtful))]
        for piece, dosages in genotypes.take(variants[doubtful]).pieces():
            at = doubtful[piece]
            cells = tests[at], variants[at]
            log_p[cells] = self._recheck.log_p(
                cumulants,
                dosages,
                values[at],
                fits[piece],
                which[at],
                scores.score[cells],
                z[at],
                scores.thinning[cells],
                given_carriers[at],
            )

        strong = np.flatnonzero(understated(self._null, z, called, log_p[far]))
        for piece, dosages in genotypes.take(variants[strong]).analysed_pieces():
            for at, dosage in zip(strong[piece], dosages, strict=True):
                coded = np.interp(dosage, [0, 1, 2], values[at])
                cell = tests[at], variants[at]
                ratio = (scores.plain[cell] / scores.score[cell]) ** 2
                refitted = strong_log_p(self._null, coded, which[at], self._own_residuals, ratio)
                log_p[cell] = np.fmin(log_p[cell], refitted)
        return log_p

    def _structured(self, scores: Scores) -> Bools:
        """Where the covariates predict any tested coding: on X, sex predicts all but the first."""
        n_columns, n_samples = self._null.basis.shape
        critical = chdtri(max(n_columns - 1, 1), _STRUCTURE_CHANCE / 2)  # Two codings span all.
        with np.errstate(all="ignore"):  # A coding that is not tested may not vary.
            predicted = np.array([fit.predicted for fit in scores.adjusted])
        tested = ~np.isnan(scores.variance[:N_CODINGS])
        return np.any(tested & (n_samples * predicted > critical), axis=0)
