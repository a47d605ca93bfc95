"""The crossfit test's model of a trait without the variant, fitted once."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.special import chdtri

from gwsieve.arrays import Bools, Floats
from gwsieve.association.adjustment import SPARE_SAMPLES, Adjustment
from gwsieve.association.calibration import Calibration
from gwsieve.association.directions import Direction, fitted_direction
from gwsieve.association.numbered_groups import groups_that_matter
from gwsieve.association.spread import Smoother
from gwsieve.errors import InputError
from gwsieve.mixed.model import LeftOut
from gwsieve.sieve.out_of_sample import out_of_sample_predictions
from gwsieve.stats.regressions import (
    Cox,
    Regression,
    extend_basis,
    leaving,
    project_off,
    regress,
    restrict_basis,
)
from gwsieve.variables import Trait

log = logging.getLogger(__name__)

MAX_DIRECTIONS = 128
_NOISE = 1e-6  # Of the residual's SD: scaled up, a column below it would make everything a hit.
_SCALING_STEPS = 8
_CURVATURE_CHANCE = 0.05
_CURVATURE_ROUNDS = 6
_MOST_STRATA_COLUMNS = 200


@dataclass(frozen=True)
class NullModel:
    """What the covariates and the network leave of a trait.

    Attributes
    ----------
    basis : float array, shape (n_columns, n_samples)
        Orthogonal rows of mean square 1 that span the constant (first), the covariates, the
        network's out-of-sample prediction, and any plain curvature that it misses.
    directions : tuple of Direction
        Centred by their mean weighted with the squared residual.
    redundant : tuple of str
        The covariate columns left out.
    left_out : LeftOut or None
        The mixed model for one chromosome. `regression` knows nothing of it, but `residual` does.
    learned : float array or None
        The regression's predictor, then the rows that fitting added to the covariates' basis.
    """

    trait: Trait
    basis: Floats
    regression: Regression
    directions: tuple[Direction, ...]
    redundant: tuple[str, ...]
    left_out: LeftOut | None = None
    calibration: Calibration = field(default_factory=Calibration)
    learned: Floats | None = None

    @cached_property
    def residual(self) -> Floats:
        """What variants are scored against. It is orthogonal to the basis."""
        weights = self.left_out.weights(self.expected_variance) if self.left_out else 1.0
        return self.less_polygenic(weights)

    @property
    def common_basis(self) -> Floats:
        """The covariates' rows, which other traits have too; but all if fitting added many."""
        n_added = 0 if self.learned is None else len(self.learned) - 1
        return self.basis[: len(self.basis) - n_added * (n_added <= 1 + _CURVATURE_ROUNDS)]

    @property
    def expected_variance(self) -> Floats:
        """Each residual's variance, as far as it is known before the trait is seen."""
        fit, event = self.regression, self.trait.event
        variance = fit.variance
        if event is not None:  # A cumulative hazard tells of the time itself. Take P(event).
            hazard = np.exp(fit.fitted - fit.fitted.max())
            for _ in range(_SCALING_STEPS):
                hazard *= event.mean() / np.mean(variance := -np.expm1(-hazard))
        return np.maximum(variance, _NOISE * variance.mean())

    def less_polygenic(self, weights: Floats | float = 1.0) -> Floats:
        """The regression's residual less the mixed model's prediction, to first order in that."""
        fit = self.regression
        if self.left_out is None:
            return fit.residual
        variance = self.expected_variance
        working = weights * (fit.residual / variance - self.left_out.prediction)
        return variance * leaving(self.basis, variance)(working)

    @property
    def widening(self) -> float:
        """The factor in an additive score's variance that takes nothing from its effect."""
        return self.left_out.widening if self.left_out else 1.0

    def ratios(self, dosages: Floats) -> Floats:
        """For rows without missing values, the factor in a score's variance from the mixed model.

        It is also the share of a variant's effect that is left in `residual`.
        """
        if self.left_out is None:
            return np.ones(len(dosages))
        return self.left_out.ratios_of(project_off(self.basis, dosages))

    @cached_property
    def timed_residuals(self) -> list[Floats]:
        """For a survival trait whose events have several times, the residual weighted by time."""
        fit = self.regression
        return [timed] if isinstance(fit, Cox) and (timed := fit.timed_residual()).any() else []

    @property
    def even(self) -> bool:
        """Whether the residuals are exchangeable: smoothing their squares would only add noise."""
        return self.trait.kind == "quantitative" and self._spread[0]

    def variance_profile(self) -> Floats:
        """Each residual's variance over the average, as far as the covariates tell it."""
        return self._spread[1]

    def take(self, rows: Bools) -> NullModel:
        """The model refitted to some of its samples, with the network as it is."""
        if rows.all():
            return self
        trait, basis = self.trait.take(rows), restrict_basis(self.basis, rows)
        directions = tuple(replace(d, values=d.values[rows]) for d in self.directions)
        left_out = self.left_out and self.left_out.take(rows)
        regression = regress(trait, basis, self.regression.predictor[rows])
        refitted = replace(self, trait=trait, basis=basis, regression=regression)
        return replace(refitted, directions=directions, left_out=left_out)

    def under(self, left_out: LeftOut | None) -> NullModel:
        """The same fit, with this mixed model."""
        return replace(self, left_out=left_out)

    def given(self, columns: Floats) -> NullModel:
        """The model refitted with these rows in its basis too, and the network as it is."""
        basis = extend_basis(self.basis, columns)
        regression = regress(self.trait, basis, self.regression.predictor)
        directions = _centred(self.directions, regression.residual)
        return replace(self, basis=basis, regression=regression, directions=directions)

    @cached_property
    def _spread(self) -> tuple[bool, Floats]:
        fitted = self.regression.fitted
        smoother = Smoother(self.basis, [fitted, fitted**2, *(d.values for d in self.directions)])
        return smoother.is_even(self.residual, fitted), smoother.variance_profile(self.residual)


def fit_null_model(trait: Trait, adjustment: Adjustment, first_half: Bools, seed: int) -> NullModel:
    """Fit the network on each half of the samples, and regress the trait on its predictions."""
    basis, useful, inputs = adjustment.basis, adjustment.useful, adjustment.inputs
    if len(adjustment.directions) > MAX_DIRECTIONS:
        log.info(
            "Covariates after %r only adjust: interactions are tested in %d directions at most.",
            adjustment.directions[MAX_DIRECTIONS - 1].covariate,
            MAX_DIRECTIONS,
        )
    regression = regress(trait, basis)
    if useful:
        prediction = out_of_sample_predictions(inputs, _target(trait), first_half, seed)
        if _adds_something(basis, regression, prediction):
            basis = extend_basis(basis, prediction[None])
    if trait.strata is not None and len(codes := np.unique(trait.strata)) <= _MOST_STRATA_COLUMNS:
        basis = extend_basis(basis, 1.0 * (trait.strata == codes[:, None]))
    basis, regression = _regress_with_curvature(trait, basis, inputs, regression.predictor)
    for covariate, indicators in groups_that_matter(useful.values(), basis, regression):
        log.info(
            "%s: the %d values of %r matter beyond a curve, so each is adjusted for as a group.",
            trait.name,
            len(indicators),
            covariate.name,
        )
        basis = extend_basis(basis, indicators)
        regression = regress(trait, basis, regression.predictor)
    squares = regression.residual**2
    if np.sqrt(squares.mean()) <= _NOISE * (trait.values.std() if trait.event is None else 1):
        raise InputError(
            f"The covariates explain {trait.name!r} completely, which leaves nothing to test. "
            "Leave out the covariate that repeats it."
        )
    learned = np.vstack([regression.predictor, basis[len(adjustment.basis) :]])
    return rebuild_null_model(trait, adjustment, learned)


def rebuild_null_model(trait: Trait, adjustment: Adjustment, learned: Floats) -> NullModel:
    """The model again, to the last bit, from what it `learned`."""
    basis = np.vstack([adjustment.basis, learned[1:]]) if len(learned) > 1 else adjustment.basis
    regression = regress(trait, basis, learned[0])
    directions = adjustment.directions[:MAX_DIRECTIONS]
    if adjustment.useful:
        target = _target(trait)
        directions.append(fitted_direction(target - project_off(adjustment.basis, target)))
    centred = _centred(directions, regression.residual)
    return NullModel(
        trait, basis, regression, centred, adjustment.design.redundant, learned=learned
    )


def _target(trait: Trait) -> Floats:
    """What the network predicts."""
    if trait.kind == "survival":
        return Cox(trait, np.ones((1, len(trait.values)))).residual
    return trait.values


def _centred(directions: Sequence[Direction], residual: Floats) -> tuple[Direction, ...]:
    """Those that vary where the residual does, less their mean weighted with its square."""
    shares = (residual**2 / (residual @ residual or 1)).astype(np.float32)
    centred = (replace(d, values=d.values - shares @ d.values) for d in directions)
    return tuple(d for d in centred if shares @ d.values**2 > _NOISE**2)


def _adds_something(basis: Floats, regression: Regression, prediction: Floats) -> bool:
    """Whether a prediction follows what `basis` leaves, by a standard error.

    One that does not is noise, which would only make a small study's results depend on the seed.
    """
    products = project_off(basis, prediction) * regression.residual
    return bool(products.sum() > np.linalg.norm(products))


def _regress_with_curvature(
    trait: Trait, basis: Floats, inputs: Floats, near: Floats
) -> tuple[Floats, Regression]:
    """Regress on `basis`, and on the squares and products of `inputs` that it plainly misses.

    Where allele frequency is linear in ancestry, the share of heterozygotes is quadratic. So a
    curve that the network missed would pass for an effect of every variant that marks ancestry.
    Each round adds one column: the sum of such terms, each with its own slope.
    """
    n_samples, n_inputs = inputs.shape
    regression = regress(trait, basis, near)
    squares = inputs**2
    spreads = squares.T @ squares - (inputs.T @ inputs) ** 2 / n_samples + 1e-3 * n_samples
    limit = chdtri(1, _CURVATURE_CHANCE / max(math.comb(n_inputs + 1, 2), 1))
    for _ in range(min(_CURVATURE_ROUNDS, (n_samples - len(basis)) // (2 * SPARE_SAMPLES))):
        scores = (inputs.T * regression.residual) @ inputs
        missed = np.triu(scores**2 > limit * spreads * regression.residual.var())
        if not missed.any():
            break
        curve = np.vecdot(inputs @ (missed * scores / spreads), inputs)
        basis = extend_basis(basis, curve[None])
        regression = regress(trait, basis, regression.predictor)
    return basis, regression
