"""The crossfit test: score tests of five genetic models against the null model, combined."""

from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
from scipy.special import ndtri_exp

from gwsieve.arrays import Bools, Floats, Ints
from gwsieve.association.adjusted import Adjusted, adjust
from gwsieve.association.directions import SMALLEST_GROUP
from gwsieve.association.genotype_rows import GenotypeRows
from gwsieve.association.null_model import NullModel
from gwsieve.association.recheck import Recheck
from gwsieve.stats.combining import combine_log_p
from gwsieve.stats.regressions import Cox, project_off
from gwsieve.stats.tails import NORMAL_UP_TO, Cumulants, normal_log_p
from gwsieve.sums.class_sums import ADDITIVE, ClassSums

MODELS = ("additive", "dominant", "recessive", "heterozygote", "interaction")
MODEL_WEIGHTS = np.array([0.45, 0.1, 0.1, 0.1, 0.25])
TIME = "time"

_CODINGS = (ADDITIVE, (1.0, 1.0), (0.0, 1.0), (1.0, 0.0))
_CLASS_VALUES = np.array([(0, *coding) for coding in _CODINGS])
_SCORES_AT_ONCE = 16  # All at once would take gigabytes for a biobank.
_RECHECK_FROM = 3.0
_SHRUNK = 0.8  # Of the average variance: the carriers are then no random draw.
_REFIT_UNDER = np.log(1e-3)


@dataclass(frozen=True)
class _Scores:
    """A row per test: the four codings against the residual, then the interactions."""

    adjusted: list[Adjusted]
    score: Floats
    variance: Floats  # NaN where the test cannot be formed.


class Crossfit:
    """Tests variants from the class sums of the null model's basis, then of the score columns.

    `columns` places the null model's samples among the genotype file's `n_samples`.
    `hidden_sex` is for X and Y without the samples' sex: only the additive coding is tested, and
    as its variance is larger in males, a hit must also hold with the carriers' own residuals.
    """

    def __init__(
        self, null: NullModel, columns: Ints, n_samples: int, hidden_sex: bool = False
    ) -> None:
        self.null, self._hidden_sex = null, hidden_sex
        basis, residual = null.basis, null.residual
        scores = chain([residual], (residual * direction.values for direction in null.directions))
        owners = [direction.covariate for direction in null.directions]
        weights = [direction.weight for direction in null.directions]
        if isinstance(null.regression, Cox) and (timed := null.regression.timed_residual()).any():
            scores = chain(scores, [timed])
            owners.append(TIME)
            weights.append(sum(weights) / 2 or 1)
        self.covariates = tuple(dict.fromkeys(owner for owner in owners if owner is not None))
        self._owners = np.array([-1 if o is None else self.covariates.index(o) for o in owners])
        self._weights = np.array(weights, float)

        self._scores, smoothers = [], []
        while some := list(islice(scores, _SCORES_AT_ONCE)):
            projected = project_off(basis, np.array(some))
            projected /= np.sqrt(np.vecdot(projected, projected) / len(residual))[:, None]
            self._scores += list(projected.astype(np.float32))
            smoothers.append(projected**2 @ basis.T / len(residual))
        self._scale = project_off(basis, residual).std()
        self._cumulants = Cumulants(self._scores)
        self._smoothers = np.vstack(smoothers)
        self._curvature = (basis * (self._smoothers[0] @ basis)) @ basis.T
        self._recheck = Recheck(
            null, len(self._scores), columns, n_samples, own_residuals=hidden_sex
        )

    def take_scores(self) -> list[np.ndarray]:
        """Hand over the score columns, which are large and needed only once."""
        scores, self._scores = self._scores, []
        return scores

    def test(
        self, sums: ClassSums, additive: Adjusted, genotypes: GenotypeRows
    ) -> dict[str, np.ndarray]:
        """Give `log_p`, each `log_p_<model>`, `beta`, `standard_error` and the best part.

        `best_model` and `best_covariate` index MODELS and `covariates`; NaN is none.
        """
        scores = self._score(sums, additive)
        z = scores.score / np.sqrt(scores.variance)
        log_p = self._log_p(z, scores, sums, genotypes)
        log_p[1:3] = np.where(sums.flipped, log_p[2:0:-1], log_p[1:3])
        parts = np.vstack([log_p[:4], combine_log_p(log_p[4:], self._weights)])
        best_model = np.nanargmin(parts - np.log(MODEL_WEIGHTS)[:, None], axis=0)
        best_covariate = np.full(len(best_model), np.nan)
        if (named := self._owners >= 0).any():
            evidence = (log_p[4:] - np.log(self._weights)[:, None])[named][:, best_model == 4]
            best_covariate[best_model == 4] = self._owners[named][evidence.argmin(axis=0)]
        return {
            "log_p": combine_log_p(parts, MODEL_WEIGHTS),
            **{f"log_p_{model}": part for model, part in zip(MODELS, parts, strict=True)},
            **self._effects(scores, z[0], log_p[0], sums.flipped, genotypes),
            "best_model": best_model,
            "best_covariate": best_covariate,
        }

    def _score(self, sums: ClassSums, additive: Adjusted) -> _Scores:
        n_columns, n_samples = self.null.basis.shape
        adjusted = [additive, *(adjust(sums, coding, n_columns) for coding in _CODINGS[1:])]
        score = [sums.centred(coding, n_columns) for coding in _CODINGS]
        variance = []
        for coding, fit in zip(_CODINGS, adjusted, strict=True):
            fitted = np.einsum("jv,jv->v", self._curvature @ fit.coefficients, fit.coefficients)
            variance.append(np.maximum(self._smoothers[0] @ fit.squares - fitted, fit.left / 2))
            if coding != ADDITIVE:
                group = sums.coded(coding)
                small = np.minimum(group, sums.called() - group) < SMALLEST_GROUP - 1e-3
                variance[-1][small | fit.collinear | self._hidden_sex] = np.nan
        interactions = slice(n_columns + 1, n_columns + len(self._smoothers))
        relative = self._smoothers[1:] @ additive.squares / additive.squares[0]
        return _Scores(
            adjusted,
            np.vstack([*score, sums.centred(ADDITIVE, interactions)]),
            np.vstack([*variance, additive.left * np.maximum(relative, 0.5)])
            * (n_samples / (n_samples - n_columns)),
        )

    def _log_p(
        self, z: Floats, scores: _Scores, sums: ClassSums, genotypes: GenotypeRows
    ) -> Floats:
        """Normal tails; beyond them the saddlepoint's; and a second look at the smallest."""
        log_p = normal_log_p(z)
        tests, variants = far = np.nonzero(np.abs(z) > NORMAL_UP_TO)
        codings, which = np.where(tests < 4, tests, 0), np.maximum(tests - 3, 0)
        z, normal, called = z[far], log_p[far], sums.called()[variants]
        het, hom = sums.planes[:2, 0, variants]
        counts = np.column_stack([called - het - hom, het, hom]).clip(0)
        values = _CLASS_VALUES[codings]
        values = values - (np.vecdot(values, counts) / called)[:, None]
        log_p[far] = self._cumulants.log_p(z, values, counts, which[:, None])

        additive = scores.adjusted[0]
        near_edge = log_p[far] < normal - 1  # Of what the residuals can sum to.
        given_carriers = (which == 0) | near_edge | self._hidden_sex
        given_carriers |= self._structured(additive)[variants]
        given_carriers |= scores.variance[far] < _SHRUNK * additive.left[variants]
        small = near_edge | (np.abs(z) > _RECHECK_FROM)
        doubtful = np.flatnonzero(small & (given_carriers | sums.fractional[variants]))
        values = np.where(sums.flipped[variants, None], values[:, ::-1], values)
        fits = np.array([fit.coefficients[:, variants[doubtful]] for fit in scores.adjusted])
        fits = fits[codings[doubtful], :, np.arange(len(doubtful))]
        for piece, dosages in genotypes.take(variants[doubtful]).pieces():
            at = doubtful[piece]
            log_p[tests[at], variants[at]] = self._recheck.log_p(
                self._cumulants,
                dosages,
                values[at],
                fits[piece],
                which[at],
                scores.score[tests[at], variants[at]],
                z[at],
                given_carriers[at],
            )
        return log_p

    def _structured(self, fit: Adjusted) -> Bools:
        """Where the covariates predict the coding, at about the 1% level."""
        n_columns, n_samples = self.null.basis.shape
        critical = n_columns - 1 + 2.33 * np.sqrt(2 * (n_columns - 1)) + 2.5
        return n_samples * (fit.squares[0] - fit.left) > critical * fit.squares[0]

    def _effects(
        self, scores: _Scores, z: Floats, log_p: Floats, flipped: Bools, genotypes: GenotypeRows
    ) -> dict[str, Floats]:
        """Estimate beta, and the standard error from which the calibrated p-value follows."""
        linear, variance = self.null.trait.kind == "quantitative", scores.variance[0]
        slope = self._scale / scores.adjusted[0].left if linear else 1 / (self._scale * variance)
        beta = np.where(flipped, -slope, slope) * scores.score[0]
        if not linear:
            hits = np.flatnonzero(log_p < _REFIT_UNDER)
            for piece, dosages in genotypes.take(hits).filled_pieces():
                beta[hits[piece]] = [self.null.regression.effect(row) for row in dosages]
        standard_error, far = slope * np.sqrt(variance), np.abs(z) > NORMAL_UP_TO
        normal_score = -ndtri_exp(log_p[far] - np.log(2))
        standard_error[far] = np.abs(beta[far]) / np.maximum(normal_score, 1e-3)
        return {"beta": beta, "standard_error": standard_error}
