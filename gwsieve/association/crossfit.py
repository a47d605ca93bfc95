"""The crossfit test: score tests of five genetic models against the null model, combined."""

from functools import cached_property

import numpy as np

from gwsieve.arrays import Floats, Ints
from gwsieve.association.adjusted import Adjusted
from gwsieve.association.adjustment import Adjustment
from gwsieve.association.corrections import corrected
from gwsieve.association.effects import Estimator, Slopes, effect_columns
from gwsieve.association.genotype_rows import GenotypeRows
from gwsieve.association.method import Subjects
from gwsieve.association.null_model import NullModel, fit_null_model, rebuild_null_model
from gwsieve.association.ratios import Ratios
from gwsieve.association.relatives import MixedRatios
from gwsieve.association.score_columns import ScoreColumns, interactions
from gwsieve.association.score_tails import ScoreTails
from gwsieve.association.scores import N_CODINGS, Scorer
from gwsieve.genetic_models import MODELS
from gwsieve.stats.combining import combine_log_p
from gwsieve.sums.class_sums import ClassSums

MODEL_WEIGHTS = np.array([0.45, 0.1, 0.1, 0.1, 0.25])


class Crossfit:
    """Gives `log_p`, each `log_p_<model>`, the additive effect and the best part.

    `columns` places the null model's samples among the genotype file's `n_samples`.
    `hidden_sex` is for X and Y without the samples' sex: only the additive coding is tested, and
    as its variance is larger in males, a hit must also hold with the carriers' own residuals.
    """

    notes: tuple[str, ...] = ()
    needs_sex = False
    genotypes_per_block: int | None = None

    def __init__(
        self, null: NullModel, columns: Ints, n_samples: int, hidden_sex: bool = False
    ) -> None:
        self.null, self.basis, self.redundant = null, null.basis, null.redundant
        self._placing = columns, n_samples, hidden_sex
        self.learned: Floats | None = null.learned
        self._of_ratios = list(null.left_out.features) if null.left_out else []
        self.owners, self._weights = interactions(null)
        self.covariates = tuple(dict.fromkeys(o for o in self.owners if o is not None))
        self.labels: dict[str, tuple[str, ...]] = {
            "best_model": MODELS,
            "best_covariate": self.covariates,
        }
        self._owners = np.array(
            [-1 if o is None else self.covariates.index(o) for o in self.owners]
        )

    @classmethod
    def fit(
        cls, subjects: Subjects, adjustment: Adjustment, seed: int, learned: Floats | None = None
    ) -> Crossfit:
        if learned is None:
            null = fit_null_model(subjects.trait, adjustment, subjects.first_half, seed)
        else:
            null = rebuild_null_model(subjects.trait, adjustment, learned)
        return cls(null, subjects.columns, subjects.n_samples, subjects.hidden_sex)

    @cached_property
    def _columns(self) -> ScoreColumns:
        return ScoreColumns(self.null)

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.basis, self._columns.smoothers, additive_only=self._placing[2])

    @cached_property
    def _tails(self) -> ScoreTails:
        return ScoreTails(self.null, self._columns, *self._placing)

    @cached_property
    def estimator(self) -> Estimator:
        if self.null.trait.kind == "quantitative":
            return Slopes(self.null, self._columns.scale)
        return MixedRatios(self.null) if self.null.left_out else Ratios(self.null)

    def prepare(self) -> None:
        _ = self.scorer, self._tails, self.estimator

    def refitted(self, null: NullModel) -> Crossfit:
        """The test against another null model of the same samples."""
        return Crossfit(null, *self._placing)

    def features(self) -> list[np.ndarray]:
        return [
            *self.basis,
            *self._columns.features(),
            *self.estimator.features(),
            *self._of_ratios,
        ]

    def scored_features(self) -> list[np.ndarray]:
        """The first of them, which are all that `scorer` needs."""
        return [*self.basis, *self._columns]

    def test(
        self, sums: ClassSums, additive: Adjusted, genotypes: GenotypeRows
    ) -> dict[str, Floats]:
        scores, weights = self.scorer.scores(sums, additive), self._weights
        last = len(sums.totals) - len(self._of_ratios)
        scores = corrected(scores, self.null, self.owners, sums, last)
        log_p = self._tails.log_p(scores, sums, genotypes)
        log_p[1:3] = np.where(sums.flipped, log_p[2:0:-1], log_p[1:3])  # Dominant and recessive.
        codings, crossed = np.split(log_p, [N_CODINGS])
        parts = np.vstack([codings, combine_log_p(crossed, weights)])
        best_model = np.nanargmin(parts - np.log(MODEL_WEIGHTS)[:, None], axis=0)
        best_covariate = np.full(len(best_model), np.nan)
        if (named := self._owners >= 0).any():
            interacts = best_model == MODELS.index("interaction")
            evidence = crossed[named][:, interacts] - np.log(weights[named, None])
            best_covariate[interacts] = self._owners[named][evidence.argmin(axis=0)]
        own = np.r_[0, len(self.basis) + len(self._columns) : last]
        beta, error = self.estimator.estimate(scores, sums.of_features(own), genotypes)
        return {
            "log_p": combine_log_p(parts, MODEL_WEIGHTS),
            **{f"log_p_{model}": part for model, part in zip(MODELS, parts, strict=True)},
            **effect_columns(beta, error, self.estimator.freedom, scores.z[0], log_p[0]),
            "best_model": best_model,
            "best_covariate": best_covariate,
        }
