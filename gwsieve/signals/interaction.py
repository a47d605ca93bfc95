"""Every variant's interaction with one covariate, given its additive effect."""

import numpy as np

from gwsieve.arrays import Bytes, Floats, Ints, Singles
from gwsieve.association.trait_test import TraitTest
from gwsieve.genotypes.packing import unpack
from gwsieve.signals.retest import Retest
from gwsieve.stats.tails import normal_log_p, z_of_t
from gwsieve.sums.class_sums import ADDITIVE
from gwsieve.sums.feature_rows import FeatureRows
from gwsieve.variables import Variable

_REFIT_FROM = 3.0  # |z|.
_STRONG_MAIN_EFFECT = 4.0  # |z| from which a ratio's null model no longer serves.
_LEAST_SHARE = 1e-3  # Of the product's variance, that the allele count must leave.


def modifier(covariate: Variable) -> Floats:
    """The values that an effect changes with. Of two labels, the later in the alphabet is 1."""
    if covariate.levels is None:
        return covariate.values
    return 1.0 * (covariate.values == covariate.levels.index(max(covariate.levels)))


class InteractionTest:
    """Weighted least squares from class sums, then the scan's own test where that looks small."""

    def __init__(self, test: TraitTest, covariate: Variable) -> None:
        self._retest, values, self._name = Retest.of(test), modifier(covariate), covariate.name
        null, self._unit = self._retest.null, values.std() or 1.0
        self._linear = null.trait.kind == "quantitative"
        self._scale = null.residual.std() if self._linear else 1.0
        self._values = values = (values - values.mean()) / self._unit
        weights, residual = null.regression.variance, null.residual / self._scale
        spread = null.variance_profile() if self._linear and not null.even else weights
        variances, axes = np.linalg.eigh(null.basis * weights @ null.basis.T)
        whiten = axes / np.sqrt(np.maximum(variances, 1e-12 * variances[-1]))
        basis = whiten.T @ null.basis * weights
        powers = values ** np.arange(3)[:, None]
        features = [powers[0], *(weights * powers), *(spread * powers), *(residual * powers[:2])]
        self._rows = FeatureRows(
            [*features, *basis, *(basis * values)], test.columns, test.n_samples
        )

    def test(self, genotypes: Bytes | Singles, rows: Ints) -> Floats:
        """For `rows`: the change in the effect per unit of the covariate, its error, and log p."""
        estimate, error, z, main = self._from_sums(genotypes[rows])
        widening = np.sqrt(self._retest.null.calibration.of_interactions([self._name])[0])
        found = np.array([estimate, error * widening, normal_log_p(z := z / widening)])
        doubtful = (np.abs(z) > _REFIT_FROM) | ((main > _STRONG_MAIN_EFFECT) & (not self._linear))
        subjects = self._retest.subjects
        for place in np.flatnonzero(doubtful & ~np.isnan(z)):
            copies = unpack(genotypes[rows[place]], subjects.n_samples)[None, subjects.columns]
            given = self._retest.given(copies.astype(float))
            refit = given.interaction(copies[0] * self._values, self._name)
            found[:, place] = refit.beta, refit.standard_error, refit.log_p
        found[:2] /= self._unit
        return found

    def _from_sums(self, genotypes: Bytes | Singles) -> tuple[Floats, ...]:
        """With x the allele count and u its product with the covariate, regress on u given x."""
        sums, n_columns = self._rows.class_sums(genotypes), len(self._retest.null.basis)
        weighted, spread = np.split(sums.centred_squares(ADDITIVE, slice(1, 7)), 2)
        products = sums.centred(ADDITIVE, slice(7, None)) * np.where(sums.flipped, -1, 1)
        (x_score, u_score), x_fit, u_fit = np.split(products, [2, 2 + n_columns])
        xx, xu, uu = weighted - np.sum([x_fit**2, x_fit * u_fit, u_fit**2], axis=1)
        xx = np.where(xx > 0, xx, np.nan)
        left, score = uu - xu**2 / xx, u_score - xu / xx * x_score
        left[~(left > _LEAST_SHARE * weighted[2])] = np.nan
        variance, main = 1 / left, np.abs(x_score) / np.sqrt(xx)
        if not self._linear:
            return score / left, np.sqrt(variance), score / np.sqrt(left), main

        # The noise may be larger at the values of the covariate that carry most weight.
        about_centre = np.array([(xu / xx) ** 2, -2 * xu / xx, np.ones(len(xx))])
        variance *= np.sum(about_centre * spread, axis=0) / np.sum(about_centre * weighted, axis=0)
        freedom = max(len(self._values) - n_columns - 2, 1)
        noise = np.maximum(len(self._values) - main**2 - score**2 / left, 1e-6) / freedom
        estimate, error = score / left, np.sqrt(variance * noise)
        return estimate * self._scale, error * self._scale, z_of_t(estimate / error, freedom), main
