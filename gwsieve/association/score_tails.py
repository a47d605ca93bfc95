"""From scores to p-values: normal, then saddlepoint, then a closer look at the few that need it."""

from functools import cached_property
from typing import NamedTuple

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


class _Far(NamedTuple):
    """The cells of `Scores` that are too far out for normal tails, with an entry each.

    `values` are the centred codings of 0, 1 and 2 effect alleles. `which` is the score column.
    """

    tests: Ints
    variants: Ints
    codings: Ints
    which: Ints
    z: Floats
    values: Floats

    @property
    def cells(self) -> tuple[Ints, Ints]:
        return self.tests, self.variants

    def take(self, rows: slice | Bools) -> _Far:
        return _Far._make(column[rows] for column in self)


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
        all_z = scores.z
        log_p = normal_log_p(all_z)
        far, tails = self._by_class(scores, sums, all_z)
        near_edge = tails < log_p[far.cells] - 1  # Of what the residuals can sum to.
        log_p[far.cells] = tails

        given_carriers = self._carriers_are_no_random_draw(scores, far, near_edge)
        small = near_edge | (np.abs(far.z) > _RECHECK_FROM)
        doubtful = small & (given_carriers | sums.fractional[far.variants])
        some = far.take(doubtful)
        log_p[some.cells] = self._by_sample(scores, some, given_carriers[doubtful], genotypes)

        called = sums.called()[far.variants]
        some = far.take(understated(self._null, far.z, called, log_p[far.cells]))
        log_p[some.cells] = np.fmin(log_p[some.cells], self._refitted(scores, some, genotypes))
        return log_p

    def _by_class(self, scores: Scores, sums: ClassSums, all_z: Floats) -> tuple[_Far, Floats]:
        """The far cells, and their saddlepoint tails."""
        tests, variants = cells = np.nonzero(np.abs(all_z) > NORMAL_UP_TO)
        codings = np.where(tests < N_CODINGS, tests, 0)
        which = np.maximum(tests - (N_CODINGS - 1), 0)
        z, called = all_z[cells], sums.called()[variants]
        het, hom = sums.planes[:2, 0, variants]
        counts = np.column_stack([called - het - hom, het, hom]).clip(0)
        values = _CLASS_VALUES[codings]
        values = values - (np.vecdot(values, counts) / called)[:, None]
        counts *= scores.thinning[cells][:, None]
        cumulants = self._score_columns.cumulants
        log_p = cumulants.log_p(z, values, counts, which[:, None], scores.score[cells])
        values = np.where(sums.flipped[variants, None], values[:, ::-1], values)
        return _Far(tests, variants, codings, which, z, values), log_p

    def _by_sample(
        self, scores: Scores, far: _Far, given_carriers: Bools, genotypes: GenotypeRows
    ) -> Floats:
        fits = np.array([fit.coefficients[:, far.variants] for fit in scores.adjusted])
        fits, log_p = fits[far.codings, :, np.arange(len(far.z))], np.empty(len(far.z))
        for piece, dosages in genotypes.take(far.variants).pieces():
            some = far.take(piece)
            log_p[piece] = self._recheck.log_p(
                self._score_columns.cumulants,
                dosages,
                some.values,
                fits[piece],
                some.which,
                scores.score[some.cells],
                some.z,
                scores.thinning[some.cells],
                given_carriers[piece],
            )
        return log_p

    def _refitted(self, scores: Scores, far: _Far, genotypes: GenotypeRows) -> list[float]:
        rows = (row for _, some in genotypes.take(far.variants).analysed_pieces() for row in some)
        ratios = (scores.plain[far.cells] / scores.score[far.cells]) ** 2
        return [
            strong_log_p(
                self._null, np.interp(row, [0, 1, 2], values), which, self._own_residuals, ratio
            )
            for row, values, which, ratio in zip(rows, far.values, far.which, ratios, strict=True)
        ]

    def _carriers_are_no_random_draw(self, scores: Scores, far: _Far, near_edge: Bools) -> Bools:
        trait = self._null.trait
        average = np.array([fit.left for fit in scores.adjusted])[far.codings, far.variants]
        marked = self._structured(scores)[far.variants] | self._own_residuals
        marked |= scores.variance[far.cells] < _SHRUNK * average
        marked |= ((far.which == 0) | near_edge) & (not self._null.even)
        # Entry, and very many strata, may predict the genotype though the basis does not show it.
        return marked | (trait.entry is not None or trait.strata is not None)

    def _structured(self, scores: Scores) -> Bools:
        """Where the covariates predict any tested coding: on X, sex predicts all but the first."""
        n_columns, n_samples = self._null.basis.shape
        critical = chdtri(max(n_columns - 1, 1), _STRUCTURE_CHANCE / 2)  # Two codings span all.
        with np.errstate(all="ignore"):  # A coding that is not tested may not vary.
            predicted = np.array([fit.predicted for fit in scores.adjusted])
        tested = ~np.isnan(scores.variance[:N_CODINGS])
        return np.any(tested & (n_samples * predicted > critical), axis=0)
