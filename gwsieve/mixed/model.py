"""A fitted mixed model: what a scan needs of it, without the markers."""

from dataclasses import dataclass, field, replace

import numpy as np

from gwsieve.arrays import Bools, Floats, Ints, Singles


@dataclass(frozen=True)
class LeftOut:
    """The model for the variants of one chromosome, whose own markers it leaves out.

    A variant x is scored against r, the null model's residual less the `prediction`. The score's
    variance is what an ordinary trait r would give, times a *ratio*: about 1 for unrelated people,
    and less where relatives share x. The ratio is also the share of x's effect that stays in r.

    Attributes
    ----------
    prediction : array
        Each sample's polygenic value on the scale of `beta`, from the other samples' traits.
    kept : float
        The share of an average sample's residual that stays if its own trait is used too.
    usual_ratio : float
        That of a background marker, or of its part outside the axes.
    features : array, shape (1 + covariates + axes, samples), or no rows
        Where the ratio varies among variants: the samples' weights, then weighted orthonormal
        bases of the covariates and of the leading axes of relatedness.
    inverse : array, shape (axes, axes)
        The ratio's quadratic form on those axes.
    widening : float
        A further factor in the variance alone: over 1 where close relatives' r is more alike than
        the model expects.
    """

    prediction: Singles
    kept: float
    usual_ratio: float
    features: Singles
    inverse: Singles
    widening: float = 1.0

    @property
    def usual_variance(self) -> float:
        """That of a marker's score, over what it would be for an ordinary trait r."""
        return self.usual_ratio * self.widening

    def weights(self, variance: Floats) -> Floats:
        """They keep r proportional to V⁻¹·residual where the samples' variances differ."""
        return 1 / (self.kept + (1 - self.kept) * variance / variance.mean())

    def ratios(self, sums: Floats, squares: Floats) -> Floats:
        """Each variant's ratio, from the sums of x times each feature and of x² times the first."""
        first = len(sums) - len(self.inverse)
        along, covariates = sums[first:], sums[1:first]
        on_axes = np.sum(along**2, axis=0)
        length = np.maximum(squares - np.sum(covariates**2, axis=0), on_axes) + 1e-12
        within = np.sum(self.inverse @ along * along, axis=0)
        return (within + self.usual_ratio * (length - on_axes)) / length

    def ratios_of(self, codings: Floats) -> Floats:
        """The same for rows of centred genotypes without missing values."""
        if not len(self.features):
            return np.full(len(codings), self.usual_ratio)
        return self.ratios(self.features @ codings.T, codings**2 @ self.features[0])

    def take(self, rows: Bools | Ints) -> LeftOut:
        return replace(self, prediction=self.prediction[rows], features=self.features[:, rows])


@dataclass(frozen=True)
class MixedModel:
    """One trait's `LeftOut` fields: for each of the markers' chromosomes, then for any other.

    Neighbouring chromosomes take turns with the two `features`. Each set of axes comes from the
    other set's chromosomes, since axes that had seen a variant would overstate its share in them.
    """

    predictions: Singles
    kept: Floats
    usual_ratio: float
    features: list[Singles]
    inverses: list[Singles]
    widenings: list[float] = field(default_factory=list)  # A file from 0.3.0 has none.

    def left_out(self, row: int) -> LeftOut:
        row %= len(self.predictions)
        kept, widening = float(self.kept[row]), self.widenings[row] if self.widenings else 1.0
        axes = self.features[row % 2], self.inverses[row]
        return LeftOut(self.predictions[row], kept, self.usual_ratio, *axes, widening)
