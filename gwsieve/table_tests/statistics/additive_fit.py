"""A fit of the additive model, by least squares or on log odds, and its curves with their bands."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

import numpy as np
from scipy.special import expit, logit, stdtrit

from gwsieve.arrays import Floats, Ints
from gwsieve.errors import InputError
from gwsieve.table_tests.statistics.additive_model import AdditiveDesign, orthonormaliser
from gwsieve.table_tests.statistics.features import Members, row_chunks
from gwsieve.table_tests.statistics.result import Z_95, Band, quantile_rows
from gwsieve.variables import Variable

MIN_RESIDUAL_DF = 5

_PRIOR_SD = 10.0  # Of a coefficient in log odds. It keeps a group without cases finite.
_MAX_STEPS = 50
_CONVERGED = 1e-6  # Twice the log likelihood that one more Newton step would gain.


class AdditiveFit:
    """It takes some rows at a time, so that the design is never whole in memory.

    Attributes
    ----------
    fitted : float array
        Each row's mean or, if `logistic`, its log odds.
    """

    def __init__(self, design: AdditiveDesign, y: Floats, logistic: bool) -> None:
        self.design, self.logistic, self._y = design, logistic, y
        self._centre = float(logit(y.mean()) if logistic else y.mean())
        self.fitted = np.full(len(y), self._centre)
        self._gram, score = self._normal_equations()
        self._root = orthonormaliser(self._gram)
        if logistic:
            self._fit_log_odds(self._gram, score)
        else:
            self._coefficients = self._root @ (score @ self._root)
            self.fitted += self._times(self._coefficients)

    @property
    def degrees(self) -> int:
        """The residuals' degrees of freedom."""
        return len(self._y) - self._root.shape[1]

    @property
    def is_binary(self) -> bool:
        return len(np.unique(self._y)) == 2

    def residuals(self) -> Floats:
        return self._y - (expit(self.fitted) if self.logistic else self.fitted)

    def weights(self) -> Floats:
        """Each row's variance under the model, up to a factor."""
        if self.logistic:
            return np.maximum(expit(self.fitted) * expit(-self.fitted), 1e-12)
        return np.ones(len(self._y))

    def band(self, x: Floats, contrasts: Floats) -> Band:
        """Contrasts of the coefficients, a row for each of `x`. NaN if the rows cannot tell one."""
        quantile = Z_95 if self.logistic else float(stdtrit(self.degrees, 0.975))
        band = Band.of(x, contrasts, self._coefficients, self._covariance, quantile)
        unseen = contrasts - contrasts @ self._root @ (self._root.T @ self._gram)
        known = np.abs(unseen).max(axis=1) < 1e-3
        return Band(x, *(np.where(known, values, np.nan) for values in band[1:]))

    def main_effect(self, term: int) -> Band:
        """A term's effect about its average, in a design without interactions."""
        values = self.design.terms[term].values
        evenly = np.argsort(values)[np.linspace(0, len(values) - 1, 1_000).round().astype(int)]
        x, contrasts = self._along(term, {})
        return self.band(x, contrasts - self.design.at({term: evenly}).mean(axis=0))

    def prediction(self, term: int, held: Mapping[int, Ints]) -> Band:
        """The fit along a term, with some `held` at a row's value, and the others typical."""
        band = self.band(*self._along(term, held))
        return Band(band.x, *(values + self._centre for values in band[1:]))

    def _along(self, term: int, held: Mapping[int, Ints]) -> tuple[Floats, Floats]:
        values = self.design.terms[term].values
        rows = quantile_rows(values)
        contrasts = self.design.at({term: rows, **held})
        (basis,) = self.design.blocks[self.design.owners.index((term,))]
        if basis.is_skewed_spline:  # Its second block follows the ranks, which are jagged.
            smooth = basis.rows(rows)
            contrasts = smooth @ np.linalg.lstsq(smooth, contrasts)[0]
        return values[rows], contrasts

    @cached_property
    def _covariance(self) -> Floats:
        """For least squares it is HC3, so that the variance may differ between rows."""
        if self.logistic:
            return np.linalg.inv(self._information).astype(float)
        residuals, spread = self.residuals(), np.zeros((self._root.shape[1],) * 2)
        pooled = math.sqrt(residuals @ residuals / max(self.degrees, 1))
        for rows in row_chunks(len(residuals)):
            basis = self.design.rows(rows) @ self._root
            free = 1 - np.vecdot(basis, basis)
            # A row that is fitted exactly says nothing of its own variance.
            errors = np.where(free > 1e-6, residuals[rows] / np.maximum(free, 1e-6), pooled)
            basis *= errors[:, None]
            spread += basis.T @ basis
        return self._root @ spread @ self._root.T

    def _fit_log_odds(self, gram: Floats, score: Floats) -> None:
        def objective(log_odds: Floats, coefficients: Floats) -> float:
            penalty = coefficients @ coefficients / (2 * _PRIOR_SD**2)
            return self._y @ log_odds - np.logaddexp(0, log_odds).sum() - penalty

        coefficients = np.zeros(len(score))
        for _ in range(_MAX_STEPS):
            self._information = gram + np.eye(len(score)) / _PRIOR_SD**2
            score -= coefficients / _PRIOR_SD**2
            step = np.linalg.solve(self._information, score).astype(float)
            if step @ score < _CONVERGED:
                break
            move, before = self._times(step), objective(self.fitted, coefficients)
            while objective(self.fitted + move, coefficients + step) < before:
                move, step = move / 2, step / 2
            self.fitted += move
            coefficients += step
            gram, score = self._normal_equations()
        self._coefficients = coefficients

    def _normal_equations(self) -> tuple[Floats, Floats]:
        width, residuals, scale = self.design.width, self.residuals(), np.sqrt(self.weights())
        gram, score = np.zeros((width, width)), np.zeros(width)
        for rows in row_chunks(len(residuals)):
            design = self.design.rows(rows)
            score += residuals[rows] @ design
            design *= scale[rows, None]
            gram += design.T @ design
        return gram, score

    def _times(self, coefficients: Floats) -> Floats:
        chunks = row_chunks(len(self._y))
        return np.concatenate([self.design.rows(rows) @ coefficients for rows in chunks])


def fit_if_possible(
    y: Floats,
    terms: Sequence[Variable],
    logistic: bool,
    allowed: Collection[Members],
    product: Members = (),
) -> AdditiveFit | None:
    """None if the model has too many columns for the rows, or for the limit on its width."""
    try:
        fit = AdditiveFit(AdditiveDesign(terms, allowed, product=product), y, logistic)
    except InputError:
        return None
    return fit if fit.degrees >= MIN_RESIDUAL_DF else None
