"""Score tests of sparse rows, at a cost that follows the carriers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gwsieve.arrays import Floats
from gwsieve.association.corrections import FEW_COPIES, doubted
from gwsieve.association.directions import Direction
from gwsieve.association.null_model import NullModel
from gwsieve.sets.carriers import RareVariants
from gwsieve.sets.corrections import Corrections
from gwsieve.sets.scores_kernels import Model, fill_missing, score_rows, tail_sums
from gwsieve.sets.sparse import Rows
from gwsieve.stats.pools import Pools
from gwsieve.stats.tails import NORMAL_UP_TO, POWERS, normal_log_p
from gwsieve.variables import standardise

_LEAST_SHARE = 1e-3  # Of a row's sum of squares: with less left, the covariates contain the row.
_NORMAL_UP_TO = 9.2  # Jarque and Bera's statistic at 1%.
_LEAST_JUDGES = 4_000  # Fewer samples must look as normal as so many would.
_LONE_COPIES = 3  # Of each variant: one so rare has not been passed on to many.


@dataclass(frozen=True)
class Scores:
    """Each array has a row per tested row; the first three, a column per direction.

    `information` is Σ weight·(x − x̂)². `log_p` is NaN where the covariates contain the row.
    `ratio` is the factor in the main effect's variance from the mixed model.
    """

    score: Floats
    variance: Floats
    log_p: Floats
    information: Floats
    fits: Floats
    moments: Floats
    ratio: Floats


class Scorer:
    """With `own_residuals`, a hit must also hold with the variance of the carriers' residuals."""

    def __init__(
        self, null: NullModel, directions: Sequence[Direction], own_residuals: bool = False
    ) -> None:
        self._own_residuals = own_residuals
        n_columns, n_samples = null.basis.shape
        weight = null.regression.variance + 1e-9 * null.regression.variance.mean()
        variance = _relative_variances(null) * np.sum(null.residual**2) / (n_samples - n_columns)
        whitened = np.linalg.solve(
            np.linalg.cholesky((null.basis * weight) @ null.basis.T), null.basis
        )
        spreads, axes = np.linalg.eigh((whitened * variance) @ whitened.T)
        basis = whitened.T @ axes
        table = np.column_stack([np.ones(n_samples, np.float32), *(d.values for d in directions)])
        leaks = table.T @ (basis * null.residual[:, None])
        squares = variance @ table**2 / variance.sum()
        self.model = Model(
            basis.astype(np.float32),
            weight,
            variance,
            null.residual,
            spreads,
            table,
            squares,
            leaks,
        )
        self._pools = Pools(
            null.residual / null.residual.std(), null.regression.fitted * (not null.even)
        )
        self._pool_of = self._pools.members.argmax(axis=0)
        self._pool_shares = self._pools.members.mean(axis=1)
        self._totals = np.array([np.sum(null.residual**2), variance.sum()])
        self._is_normal = null.even and _looks_normal(null.residual)
        self._usual = _for_relatives(null)
        owners = [direction.covariate for direction in directions]
        self._by_direction = null.calibration.of_interactions(owners) * max(self._usual, 1)
        self._scale = null.residual.std()

    def corrections(self, variants: RareVariants, missing: Rows) -> Corrections:
        n_variants = len(variants.count)
        shifts, lost = np.zeros((n_variants, len(self.model.leaks))), np.zeros((n_variants, 2))
        fill_missing(variants.carriers, missing, self.model, shifts, lost)
        observed, expected = (1 - lost / self._totals).T
        lone = _LONE_COPIES / np.maximum(variants.count, _LONE_COPIES)
        return Corrections(shifts, np.maximum(observed / np.maximum(expected, 1e-9), 1), lone)

    def test(self, rows: Rows, corrections: Corrections, directions: bool = False) -> Scores:
        """Test each row's main effect and, with `directions`, its product with each of them."""
        n_rows, n_tests = len(corrections.shifts), len(self.model.leaks) if directions else 1
        fits, moments = np.zeros((2, n_rows, len(self.model.spreads)))
        (score, variance), squares = np.zeros((2, n_rows, n_tests)), np.zeros((n_rows, 3))
        score_rows(rows, self.model, fits, moments, score, variance, squares)
        score += corrections.shifts[:, :n_tests]
        information = squares[:, 0] - np.vecdot(fits, fits)
        variance[information <= _LEAST_SHARE * squares[:, 0]] = np.nan
        variance[variance <= 0] = np.nan
        inflation = corrections.inflation
        if self._own_residuals:
            inflation = np.fmax(inflation, squares[:, 2] / np.maximum(squares[:, 1], 1e-300))
        inflation = inflation + (corrections.doubt * corrections.shifts[:, 0]) ** 2 / variance[:, 0]
        few = FEW_COPIES / np.maximum(rows.lengths, 1)
        lone = corrections.lone + doubted(few, score[:, 0] / np.sqrt(variance[:, 0]))
        ratio = self._usual + np.fmin(lone, 1) * max(1 - self._usual, 0)
        widening = np.column_stack([ratio, np.tile(self._by_direction[: n_tests - 1], (n_rows, 1))])
        log_p = self._log_p(rows, fits, score / np.sqrt(inflation[:, None] * widening), variance)
        return Scores(score, variance, log_p, information, fits, moments, ratio)

    def _log_p(self, rows: Rows, fits: Floats, score: Floats, variance: Floats) -> Floats:
        """Normal tails, and beyond them the saddlepoint's, given who the carriers are."""
        z = score / np.sqrt(variance)
        log_p = normal_log_p(z)
        if self._is_normal:
            return log_p
        tests, directions = far = tuple(
            map(np.ascontiguousarray, np.nonzero(np.abs(z) > NORMAL_UP_TO))
        )
        powers = np.zeros((len(tests), len(self._pool_shares), len(POWERS)))
        of_carriers = np.zeros(len(tests))
        tail_sums(rows, self.model, fits, tests, directions, self._pool_of, powers, of_carriers)
        # The other samples share what is left of the variance, with equal weights.
        left = np.maximum(variance[far] - of_carriers, 0) / self.model.variance.mean()
        others = np.maximum(len(self._pool_of) - rows.lengths[tests], 1)[:, None]
        of_others = others * (-np.sqrt(left[:, None] / others)) ** POWERS
        powers += self._pool_shares[:, None] * of_others[:, None]
        tails = self._pools.log_p_by_pool(score[far] / self._scale, z[far], powers)
        # Within a pool, a direction can still follow the risk: so it earns no short tail.
        log_p[far] = np.where(directions > 0, np.maximum(tails, log_p[far]), tails)
        return log_p


def _for_relatives(null: NullModel) -> float:
    """The factor in the variance of a score whose alleles relatives share as they do a marker's.

    Cases cluster in families, as carriers do, which lengthens the tail. In sibships, adding as
    much as the model's ratio would take off makes up for that.
    """
    if null.left_out is None:
        return 1.0
    usual = null.left_out.usual_variance
    if null.trait.kind == "quantitative":
        return usual
    return max(usual, 2 - null.left_out.usual_ratio)


def _looks_normal(residual: Floats) -> bool:
    """Then the residuals' own tail would only add noise to the normal one."""
    z = standardise(residual)
    skew, excess = np.mean(z**3), np.mean(z**4) - 3
    return bool(max(len(z), _LEAST_JUDGES) * (skew**2 / 6 + excess**2 / 24) < _NORMAL_UP_TO)


def _relative_variances(null: NullModel) -> Floats:
    if null.trait.kind == "binary":
        variance = null.regression.variance
        variance = variance * (null.left_out.weights(variance) ** 2 if null.left_out else 1)
        return variance / variance.mean()
    return np.ones(len(null.residual)) if null.even else null.variance_profile()
