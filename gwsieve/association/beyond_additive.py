"""Does a hit's best model add anything to an additive effect?"""

import copy
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from gwsieve.arrays import Floats, Singles
from gwsieve.association.calibration import shift_terms
from gwsieve.association.directions import Direction
from gwsieve.association.null_model import NullModel
from gwsieve.association.score_columns import TIME
from gwsieve.association.spread import Smoother
from gwsieve.stats.combining import combine_log_p
from gwsieve.stats.pools import score_log_p
from gwsieve.stats.regressions import Cox, on_score_scale, project_off, restrict_basis
from gwsieve.stats.tails import normal_log_p
from gwsieve.variables import root_mean_square, skew_and_excess

_NOISE = 1e-8
_TAIL_ERROR = 0.1  # In log p.
_PLAINLY_NOTHING = 1.5  # A |z| for which a closer look at the variance and tail is not worth it.


def beyond_additive_log_p(
    null: NullModel, dosage: Floats | Singles, model: str, covariate: str | None
) -> float:
    """Test what `model` adds to an additive effect.

    An interaction adds the directions of `covariate`. Dominant, recessive and heterozygote all
    add the same one term, and an additive hit is tested for that too.
    """
    added = AddedTerms(null, dosage)
    return added.interaction(covariate) if model == "interaction" else added.dominance()


class AddedTerms:
    """Refits with the additive term, and gives the log p of others: NaN if one can add nothing.

    Samples whose dosage is NaN are left out. The last `n_variants` rows of the basis are other
    variants. The dosage is not adjusted for those, or their interactions would pass for its own.
    """

    def __init__(self, null: NullModel, dosage: Floats | Singles, n_variants: int = 0) -> None:
        called = ~np.isnan(dosage)
        self._null, copies = null.take(called), dosage[called].astype(float)
        self._covariates = null.basis[: len(null.basis) - n_variants]
        self._called, self._copies = called, copies
        given = replace(self._null, directions=()).given(copies[None])
        self._basis, self._fit = given.basis, copy.copy(given.regression)
        self._fit.residual = given.less_polygenic()
        self._heterozygous = 1 - np.abs(copies - 1)
        self._spread = root_mean_square(self._fit.residual)
        self._exhausted = self._spread <= _NOISE * root_mean_square(self._null.residual)

    def dominance(self) -> float:
        het, calibration = self._heterozygous, self._null.calibration
        terms = shift_terms(het.sum(), len(het), het @ (1 - het))
        if shift := float(calibration.shift @ terms):
            shift /= max(float(np.linalg.norm(project_off(self._basis, het))), _NOISE)
        return self._log_p(het[None], [], calibration.dominance, shift)

    def interaction(self, covariate: str | None) -> float:
        """With the directions of `covariate`, or with time if it has none."""
        (inflation,) = self._null.calibration.of_interactions([covariate])
        if directions := [d for d in self._null.directions if d.covariate == covariate]:
            terms = np.array([self._adjusted * direction.values for direction in directions])
            return self._log_p(terms, directions, inflation)
        fit, squares = self._fit, self._adjusted**2
        if not isinstance(fit, Cox) or self._exhausted or not (timed := fit.timed_residual()).any():
            return np.nan
        overlap = (squares * timed) @ fit.residual / (squares @ fit.residual**2)
        residual = timed - overlap * fit.residual
        terms = self._adjusted[None]
        z = _smoothed_z(terms, residual, self._smoother([])) / np.sqrt(inflation)
        return score_log_p(z, terms, residual, fit.fitted)[0]

    def interactions(self) -> dict[str | None, tuple[float, float]]:
        """The log p and the prior weight of each covariate, of the fitted value, and of time."""
        weights: dict[str | None, float] = defaultdict(float)
        for direction in self._null.directions:
            weights[direction.covariate] += direction.weight
        if isinstance(self._fit, Cox):
            weights[TIME] += sum(weights.values()) / 2 or 1
        return {name: (self.interaction(name), weight) for name, weight in weights.items()}

    @cached_property
    def _adjusted(self) -> Floats:
        return project_off(restrict_basis(self._covariates, self._called), self._copies)

    @cached_property
    def _shape(self) -> tuple[float, float]:
        return skew_and_excess(self._fit.residual)

    def _smoother(self, directions: Sequence[Direction]) -> Smoother:
        shapes = [self._heterozygous, self._fit.fitted**2, *(d.values**2 for d in directions)]
        return Smoother(self._basis, shapes)

    def _log_p(
        self, terms: Floats, directions: Sequence[Direction], inflation: float, shift: float = 0
    ) -> float:
        """`shift` is taken off each z, and `inflation` is its variance."""
        if self._exhausted:
            return np.nan
        fit, binary = self._fit, self._null.trait.kind == "binary"
        weights = np.array([direction.weight for direction in directions] or [1])
        added, residual = on_score_scale(fit, fit.leave(terms))
        spread = np.sqrt(fit.variance).mean() if binary else 1
        sizes = root_mean_square(added)
        new = sizes > 1e-4 * root_mean_square(terms) * spread
        added = added[new]
        z = added @ residual / (sizes[new] * len(residual) ** 0.5 * (1 if binary else self._spread))
        if not binary and np.any(np.abs(z - shift) > _PLAINLY_NOTHING):
            z = _smoothed_z(added, residual, self._smoother(directions))
        z = (z - shift) / np.sqrt(inflation)
        if self._null.trait.kind == "quantitative" and _nearly_normal(z, added, *self._shape):
            log_p = normal_log_p(z)
        else:
            log_p = score_log_p(z, added, residual, fit.fitted)
        return combine_log_p(log_p[:, None], weights[new])[0]


def _nearly_normal(z: Floats, terms: Floats, skew: float, excess: float) -> bool:
    """Whether skew and kurtosis, by Edgeworth's series, leave every normal tail about right."""
    squares = terms * terms
    lengths = squares.sum(axis=1)
    error = np.abs(skew * np.vecdot(squares, terms) * z**3) / (6 * lengths**1.5)
    error += np.abs(excess) * np.vecdot(squares, squares) * z**4 / (24 * lengths**2)
    return bool(np.all(error < _TAIL_ERROR))


def _smoothed_z(terms: Floats, residual: Floats, smoother: Smoother) -> Floats:
    """Score each row of `terms`, with a residual variance that follows `smoother`."""
    squares = terms**2
    variance = np.maximum(squares @ smoother.variance_profile(residual), squares.sum(axis=1) / 2)
    variance *= residual @ residual / max(len(residual) - len(smoother), 1)
    return terms @ residual / np.sqrt(variance)
