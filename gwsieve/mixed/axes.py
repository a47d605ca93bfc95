"""The leading axes of relatedness, and V on them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from gwsieve.arrays import Floats, Singles
from gwsieve.kernels.lanes import LANES
from gwsieve.mixed.markers import Markers
from gwsieve.mixed.solvers import Space
from gwsieve.mixed.variances import Spectrum

_SPREAD = 0.035  # Of the ratios. Left unmodelled, it adds 3% to the false positives at 1e-4.
_COUNTS = (0, 16, 64, 128, 256, 512)
_FINE_SPREAD = 0.012
_CHEAP_VALUES, _MOST_VALUES = 2**19, 2**24  # Axes times samples.
_ROUGH_STEPS = 4
_PLAINLY_LARGER = 1.25


def axes_needed(spectrum: Spectrum, ratio: float) -> int:
    """How many axes tell variants' ratios well enough, and finely if any are needed and cheap."""
    for count, following in pairwise(_COUNTS):
        size = following * spectrum.weights.sum()
        wanted = _FINE_SPREAD if count and size <= _CHEAP_VALUES else _SPREAD
        if size > _MOST_VALUES or spectrum.ratio_spread(ratio, count) < wanted:
            return count
    return _COUNTS[-1]


def leading_axes(
    markers: Markers,
    space: Space,
    variances: Singles,
    count: int,
    block: int,
    steps: int,
    rng: np.random.Generator,
) -> tuple[Floats, Singles]:
    """Up to `count` of K's largest eigenvalues and their vectors, from a block Krylov space."""
    basis = np.zeros((0, len(space.places)), np.float32)
    gram = np.zeros((block * steps, block * steps))
    fresh, sums = space.random(rng, block), np.zeros((0, len(markers)), np.float32)
    for step in range(steps):
        if step:
            fresh = space.lower(markers.combinations(variances * sums))
        fresh = space.orthonormal(fresh, basis)
        if not len(fresh):
            break
        earlier, sums, start = sums, markers.sums(space.lift(fresh)), len(basis)
        basis = np.vstack([basis, fresh])
        # K links each block only to itself and its neighbours.
        products = (variances * sums) @ np.vstack([earlier, sums]).T
        gram[start : len(basis), start - len(earlier) : len(basis)] = products
    values, turns = np.linalg.eigh(gram[: len(basis), : len(basis)])
    return values[::-1][:count], turns[:, ::-1][:, :count].T.astype(np.float32) @ basis


def rough_axes(
    markers: Markers, space: Space, variances: Singles, count: int, rng: np.random.Generator
) -> Singles:
    """Right for eigenvalues that stand out, and a mixture of large ones for the rest."""
    block = max(count // 2, LANES)
    return leading_axes(markers, space, variances, count, block, _ROUGH_STEPS, rng)[1]


@dataclass(frozen=True)
class Axes:
    """Orthonormal `vectors` near the leading eigenvectors, and Xᵀ times each."""

    vectors: Singles
    loadings: Singles

    @classmethod
    def of(cls, markers: Markers, space: Space, vectors: Singles) -> Axes:
        return cls(vectors, markers.sums(space.lift(vectors)))

    def sizes(self, variances: Singles) -> Singles:
        """K along each axis, which is near its eigenvalue."""
        return self.loadings**2 @ variances

    def standing_out(self, equal: Singles) -> Axes:
        """Those plainly larger than the least. The rest would not speed a solve."""
        sizes = self.sizes(equal)
        kept = sizes > _PLAINLY_LARGER * sizes.min(initial=np.inf)
        return Axes(self.vectors[kept], self.loadings[kept])

    def inverse(self, variances: Singles) -> Singles:
        """The inverse of what V is on the axes."""
        weighted = self.loadings * np.sqrt(variances)
        return np.linalg.inv(np.eye(len(weighted)) + weighted @ weighted.T).astype(np.float32)

    def preconditioner(self, variances: Singles, squares: Singles) -> Callable[[Singles], Singles]:
        """(1/variances + XᵀX)⁻¹, were the markers orthogonal off the axes. XᵀX has `squares`."""
        own = variances / (1 + variances * np.maximum(squares - self._on_axes, squares / 10))
        inverse = self.inverse(own)

        def precondition(gradient: Singles) -> Singles:
            return own * (gradient - (inverse @ (self.loadings @ (own * gradient))) @ self.loadings)

        return precondition

    @cached_property
    def _on_axes(self) -> Singles:
        return np.einsum("am,am->m", self.loadings, self.loadings)
