"""The markers in one set of samples: what traits with the same samples can share."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gwsieve.arrays import Floats, Ints, Singles
from gwsieve.keeping import Recent
from gwsieve.kernels.lanes import LANES
from gwsieve.mixed.axes import Axes, rough_axes
from gwsieve.mixed.kin import Kin, find_kin
from gwsieve.mixed.markers import Markers
from gwsieve.mixed.solvers import Space

_LEAST_VARIANCE = 0.01  # Of a marker's counts: about that of an allele frequency of 0.005.
_MANY_SEGMENTS = 1_000
_LEAST_WEIGHT = 0.02  # Of the average.


@dataclass(frozen=True)
class Panel:
    """`places` are the samples among those of the markers. `seed` starts every random vector."""

    markers: Markers
    places: Ints
    seed: int = 0
    _kinships: Recent[Kinship] = field(default_factory=lambda: Recent(3), init=False)

    def space(self, basis: Floats | None = None, variance: Floats | None = None) -> Space:
        """What the rows of `basis` leave, of values with this variance. By default, a constant."""
        ones = np.ones(len(self.places))
        variance = ones if variance is None else variance
        spread = np.sqrt(np.maximum(variance / variance.mean(), _LEAST_WEIGHT))
        scaled = spread * (ones[None] if basis is None else basis)
        rows = np.linalg.inv(np.linalg.cholesky(scaled @ scaled.T)) @ scaled
        singles = spread.astype(np.float32), rows.astype(np.float32)
        return Space(self.places, self.markers.n_samples, *singles, self._equal)

    def kinship(self, basis: Floats, variance: Floats | None = None) -> Kinship:
        """K in that space. Traits with equal arguments get the same one."""
        weights = np.ones(len(self.places)) if variance is None else variance
        key = hashlib.sha256(np.vstack([weights, basis])).digest()
        return self._kinships.get(
            key, lambda: Kinship(self.markers, self.space(basis, variance), self._axes, self.seed)
        )

    @property
    def has_many_segments(self) -> bool:
        """Whether the genome varies in many independent stretches, beyond the first few axes.

        In a cross or a small closed population it does not. There the axes hold much of any one
        locus, and linked markers explain each other away if their variances are fitted.
        """
        return self._samples_per_segment * _MANY_SEGMENTS < len(self.places)

    @property
    def largest_by_chance(self) -> float:
        """The eigenvalue that those stretches reach without ancestry (Marchenko and Pastur)."""
        return (1 + self._samples_per_segment**0.5) ** 2

    @cached_property
    def kin(self) -> Kin:
        rng = np.random.default_rng([self.seed, 3])
        n_segments = len(self.places) / self._samples_per_segment
        return find_kin(self.markers, self.space(), self._axes, n_segments, rng)

    @cached_property
    def _samples_per_segment(self) -> float:
        """It is the variance of the eigenvalues beyond the first few."""
        space, rng = self.space(), np.random.default_rng([self.seed, 2])
        probes = space.orthonormal(space.random(rng, LANES), self._axes)
        products = space.lower(self.markers.products(space.lift(probes), self._equal))
        variances = np.vecdot(products, products) - np.vecdot(products, probes) ** 2
        return max(float(variances.mean()), 1e-9) if len(probes) else len(self.places)

    @cached_property
    def _axes(self) -> Singles:
        """The first few axes of relatedness."""
        rng = np.random.default_rng([self.seed, 1])
        return rough_axes(self.markers, self.space(), self._equal, LANES, rng)

    @cached_property
    def _equal(self) -> Singles:
        present = np.zeros((1, self.markers.n_samples), np.float32)
        present[0, self.places] = 1
        mean, square = (self.markers.sums(present, two)[0] / len(self.places) for two in (2, 4))
        variances = square - mean**2
        varies = variances > _LEAST_VARIANCE
        return varies / np.maximum(variances, _LEAST_VARIANCE) / np.float32(max(varies.sum(), 1))


@dataclass(frozen=True, eq=False)
class Kinship:
    """K, for equal variances, in one `space` of a panel's samples."""

    markers: Markers
    space: Space
    panel_axes: Singles
    seed: int

    @cached_property
    def axes(self) -> Axes:
        """The panel's, as far as they lie in the space."""
        vectors = self.space.orthonormal(self.panel_axes * self.space.spread)
        return Axes.of(self.markers, self.space, vectors)
