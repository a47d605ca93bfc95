"""Log odds and hazard ratios of every variant, within a tenth of a standard error of a full fit.

One Newton step from the null model is far off for rare variants, and a full fit costs a thousand
tests. So the likelihood is maximised from class sums; where those cannot vouch for the result,
from the adjusted genotypes; and only where neither can, by a full fit. The two estimates of error
that decide this add up the leading terms that each shortcut leaves out, with factors chosen by
simulation so that a tolerance of 0.04 keeps the true error under 0.1.
"""

from functools import cached_property

import numpy as np
from scipy.special import expit

from gwsieve.arrays import Floats, Ints, Singles
from gwsieve.association.adjusted import Adjusted
from gwsieve.association.effects import refit
from gwsieve.association.genotype_rows import GenotypeRows
from gwsieve.association.null_model import NullModel
from gwsieve.association.ratios_kernels import FIRTH, LOG_F, NONE, fit_cells, gather_cells
from gwsieve.association.scores import Scores
from gwsieve.stats.newton import WIDE, weighted_products
from gwsieve.stats.regressions import Cox, Logistic
from gwsieve.sums.class_sums import ADDITIVE, ClassSums

_MOST_NODES = 8  # Otherwise one for each unit of log odds.
_NO_EVENT = 0.1  # Copies of the minor allele among the events, which dosages keep above 0.
_TOLERANCE = 0.04  # In standard errors.
_RESIDUAL, _BASELINE, _NODES = 1, 2, slice(3, None)  # The features.


class Ratios:
    """Firth's log odds ratios, or Cox's log hazard ratios by way of a Poisson model.

    A sample's weight is shared between the two *nodes* next to its null probability, so the class
    sums of a few features tell how each class responds to an effect of any size.
    """

    freedom = np.inf

    def __init__(self, null: NullModel) -> None:
        self._null, regression = null, null.regression
        self._firth, zeros = isinstance(regression, Logistic), np.zeros(len(null.residual))
        if isinstance(regression, Logistic):
            # Firth's penalty adds a half-case of weight `leverage`, which follows any new effect.
            fit = regression.firth
            added = fit.leverage * (0.5 - fit.probability)
            following = 2 * added * (0.5 - fit.probability) * (1 - fit.leverage)
            weights = np.maximum(fit.variance * (1 + fit.leverage) - following, fit.variance / 4)
            self._residual, self._baseline = null.trait.values - fit.probability + added, zeros
            self._probability, variance = fit.probability, fit.variance
            low, high = np.quantile(fit.log_odds, [0.001, 0.999])
            self._nodes = expit(np.linspace(low, high, min(round(high - low) + 2, _MOST_NODES)))
        else:
            assert isinstance(regression, Cox)
            self._residual, self._baseline = regression.residual, regression.squared_risk_shares()
            self._probability, self._nodes = zeros, np.zeros(1)
            weights = variance = (regression.variance - self._baseline).clip(0)
        self._weights, self._total = weights, weights.sum()
        self._skew = weights @ (1 - 2 * self._probability) / self._total
        self._error_scale = np.sqrt(self._total / variance.sum())
        self._curvature = weighted_products(null.basis, weights)
        self._columns_per_case = per_case = len(self._curvature) / self._total
        # Firth's weights already allow for the first power.
        self._crowding = per_case**2 / 4 if self._firth else per_case / 3

    def features(self) -> list[Floats]:
        shares = (np.interp(self._probability, self._nodes, at) for at in np.eye(len(self._nodes)))
        return [self._residual, self._baseline, *(self._weights * share for share in shares)]

    def estimate(
        self, scores: Scores, sums: ClassSums, genotypes: GenotypeRows
    ) -> tuple[Floats, Floats]:
        fit, sign = scores.adjusted[0], np.where(sums.flipped, -1, 1)
        events = sums.coded(ADDITIVE, slice(_RESIDUAL, None)).sum(axis=0)
        penalties = np.where(self._firth, FIRTH, np.where(events < _NO_EVENT, LOG_F, NONE))
        beta, error, doubt = self._from_sums(fit, sums, penalties)
        beta *= sign
        variants = np.flatnonzero(~(doubt < _TOLERANCE))
        for piece, dosages in genotypes.take(variants).analysed_pieces(np.float32):
            at = variants[piece]
            fits = (fit.coefficients[:, at] * sign[at]).T
            beta[at], error[at] = self._from_samples(dosages, fits, penalties[at])
        error *= self._error_scale
        doubt = self._moved_by_a_full_fit(scores, sums, beta, error)
        refit(self._null, genotypes, ~(doubt < _TOLERANCE), beta, error)
        return beta, error

    def _from_sums(
        self, fit: Adjusted, sums: ClassSums, penalties: Ints
    ) -> tuple[Floats, Floats, Floats]:
        """Fit the three classes, with the information that the covariates leave the genotype."""
        het, hom = sums.planes[:2, _NODES]
        weights = np.array([sums.called(_NODES) - het - hom, het, hom]).clip(0)
        values = np.arange(3)[:, None] - sums.mean(ADDITIVE)
        information = sums.centred_squares(ADDITIVE, _NODES).sum(axis=0)
        information -= fit.fitted_squares(self._curvature)
        share = (information / np.einsum("cnv,cv->v", weights, values**2)).clip(0.01, 1)
        score = sums.centred(ADDITIVE, _RESIDUAL)
        beta, error = fit_cells(
            np.ascontiguousarray(values.T.repeat(len(self._nodes), axis=1)),
            np.ascontiguousarray((weights * share).reshape(-1, len(share)).T),
            np.tile(self._nodes, (len(share), 3)),
            np.column_stack([share * sums.called(_RESIDUAL), score]),
            penalties,
        )
        z, predicted = np.abs(beta / error), fit.predicted + self._columns_per_case
        curve = np.abs(beta - score / information) / error
        missing = 1 - sums.called(_NODES).sum(axis=0) / self._total
        doubt = curve * (1 - share + 0.02)  # The nodes' own error is about 2%.
        doubt += (z + 0.5) * self._crowding
        doubt += z * np.minimum(fit.predicted, np.sqrt(predicted * error**2 * 2))  # Unweighted fit.
        unfitted = predicted - fit.predicted * (sums.filled.slots >= 0 if sums.filled else 0)
        return beta, error, doubt + np.sqrt(np.abs(missing) * unfitted)

    def _from_samples(self, dosages: Singles, fits: Floats, penalties: Ints) -> Floats:
        """Fit the genotype less its weighted regression on the covariates."""
        basis, projector, residual, weights, probability, nodes = self._singles
        if (missing := np.isnan(dosages)).any():
            fitted = np.nanmean(dosages, axis=1, keepdims=True) + fits.astype(np.float32) @ basis
            dosages = np.where(missing, fitted, dosages)
        adjusted = dosages - (dosages @ projector) @ basis
        adjusted[missing] = 0
        null_scores = np.column_stack([-(missing @ residual), adjusted @ residual]).astype(float)
        adjusted[missing] = np.nan
        cells = gather_cells(adjusted, nodes, len(self._nodes), weights, probability)
        return fit_cells(*cells, null_scores, penalties)

    def _moved_by_a_full_fit(
        self, scores: Scores, sums: ClassSums, beta: Floats, error: Floats
    ) -> Floats:
        """How many standard errors refitting the covariates and Cox's baseline could still add."""
        z, crowding = np.abs(beta / error), np.full(len(beta), self._crowding)
        predicted, n_columns = scores.adjusted[0].predicted, len(self._curvature)
        if n_columns > WIDE:  # A refit is then so slow that the margins are cut.
            shift = np.abs(beta) * (0.025 if self._firth else 0.1)
            crowding = np.minimum(crowding, self._columns_per_case * shift)
            predicted = (predicted - n_columns / len(self._weights)).clip(0)
        relative = crowding + z**2 / self._total / 8 + predicted * (np.abs(beta) + error) / 3
        relative += sums.centred_squares(ADDITIVE, _BASELINE) * error**2 / 4
        doubt = (z + 0.5) * relative
        if not self._firth:  # The few events of a rare allele move their own groups' hazards.
            doubt += z * self._columns_per_case * error**2
        if sums.filled:
            # The intercept takes up a loss of cases only if it is alike in all groups and, for
            # Cox's model, at all times.
            called = sums.called(_NODES).sum(axis=0)
            uneven = np.abs(scores.thinning[0] - 1 - sums.called(_RESIDUAL) / called * self._skew)
            missing = 0 if self._firth else 1 - called / self._total
            doubt += (sums.filled.slots >= 0) * ((z + 0.5) * uneven / 2 + missing)
        return doubt

    @cached_property
    def _singles(self) -> tuple[np.ndarray, ...]:
        basis = self._null.basis
        projector = (basis * self._weights).T @ np.linalg.pinv(self._curvature, hermitian=True)
        nodes = np.interp(self._probability, self._nodes, np.arange(len(self._nodes))).round()
        arrays = basis, projector, self._residual, self._weights, self._probability
        return *(np.ascontiguousarray(a, np.float32) for a in arrays), nodes.astype(np.int8)
