"""How much variance the markers carry: in all, by REML, and each one, under a fitted prior.

Variances here are relative to the noise's, for markers scaled so that equal ones are all
h² / (1 − h²).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from gwsieve.arrays import Floats

MOST_HERITABLE = 0.95

_HERITABILITIES = np.linspace(0, MOST_HERITABLE, 191)
_RATIOS = _HERITABILITIES / (1 - _HERITABILITIES)
_Z_STEP = 0.05
# The priors: a few of the markers, or up to half, carry a share of the variance.
_FEW, _THEIR_SHARE = (
    grid.reshape(-1, 1)
    for grid in np.meshgrid(np.geomspace(1e-4, 0.5, 12), [0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.97])
)


@dataclass(frozen=True)
class Spectrum:
    """K's eigenvalues θ by quadrature, from the largest down: Σ w·f(θ) is the trace of f(K)."""

    nodes: Floats
    weights: Floats

    @classmethod
    def pooled(cls, probes: Sequence[tuple[Floats, Floats]], dimension: int) -> Spectrum:
        nodes, weights = (np.concatenate(each) for each in zip(*probes, strict=True))
        order = np.argsort(-nodes)
        return cls(nodes[order], weights[order] * dimension / weights.sum())

    def heritability(self, nodes: Floats, weights: Floats) -> float:
        """REML's estimate for the trait with this quadrature. One serves every value tried."""
        ratios = _RATIOS[:, None]
        deviance = self.weights.sum() * np.log((weights / (1 + ratios * nodes)).sum(axis=1))
        deviance += np.log1p(ratios * self.nodes) @ self.weights
        best = int(deviance.argmin())
        if best in (0, len(deviance) - 1):
            return float(_HERITABILITIES[best])
        below, at, above = deviance[best - 1 : best + 2]
        shift = (below - above) / (below - 2 * at + above) / 2
        return float(_HERITABILITIES[best] + shift * _HERITABILITIES[1])

    def variance(self) -> float:
        """That of the eigenvalues. Times h², it is what an ordinary scan adds to the mean χ²."""
        mean = np.average(self.nodes, weights=self.weights)
        return float(np.average((self.nodes - mean) ** 2, weights=self.weights))

    def ratio_spread(self, ratio: float, n_axes: int) -> float:
        """The relative SD of xᵀV⁻¹x / xᵀx over markers, beyond what `n_axes` axes account for."""
        kept, inverse = self.weights.cumsum() > n_axes, 1 / (1 + ratio * self.nodes)
        shares = self.weights * self.nodes
        if not shares[kept].any():
            return 0.0
        deviations = inverse - np.average(inverse[kept], weights=shares[kept])
        return np.sqrt(2 * (shares * self.nodes * deviations**2)[kept].sum()) / (shares @ inverse)

    def precision(self, variances: Floats) -> tuple[float, float]:
        """xᵀV⁻¹x for a marker whose own term is left out of V, and the trace of V⁻¹.

        Both are those of the equal variances that spend as many degrees of freedom.
        """
        low, high = 0.0, float(variances.mean())
        for _ in range(12):
            ratio = (low + high) / 2
            inverse = self.weights / (1 + ratio * self.nodes)
            own = float(inverse @ self.nodes) / len(variances)
            precision = own / max(1 - ratio * own, 1e-3)
            too_few = ratio * own < 1 - np.mean(1 / (1 + variances * precision))
            low, high = (ratio, high) if too_few else (low, ratio)
        return precision, float(inverse.sum())


def adapt_variances(
    spectrum: Spectrum,
    variances: Floats,
    effects: Floats,
    scores: Floats,
    squares: float,
    genetic: float,
) -> tuple[float, Floats]:
    """Move each variance halfway to the one that shrinks its marker as a fitted prior would.

    With r what the markers' `effects` leave, `scores` is Xᵀr and `squares` is rᵀr. `genetic` is the
    variance that REML gave all the markers. Also returns the log likelihood that the prior of two
    normals gains over one.
    """
    precision, trace = spectrum.precision(variances)
    z = (scores + effects * precision) / math.sqrt(precision * squares / trace)
    gain, wanted = _fit_prior(z, genetic * precision * trace / squares)
    return gain, np.sqrt(variances * wanted / precision)


def _fit_prior(z: Floats, signal: float) -> tuple[float, Floats]:
    """Fit two normals to effects of average variance `signal`, which z shows with unit noise."""
    counts = np.bincount(np.rint(np.abs(z) / _Z_STEP).astype(int))
    steps, counts = np.flatnonzero(counts).astype(float) * _Z_STEP, counts[counts > 0]
    wide, narrow = signal * _THEIR_SHARE / _FEW, signal * (1 - _THEIR_SHARE) / (1 - _FEW)

    def log_density(z: Floats, variance: Floats | float) -> Floats:
        return -(np.log1p(variance) + z**2 / (1 + variance)) / 2

    def parts(z: Floats, priors: int | slice) -> tuple[Floats, Floats]:
        return (
            np.log(_FEW[priors]) + log_density(z, wide[priors]),
            np.log1p(-_FEW[priors]) + log_density(z, narrow[priors]),
        )

    fits = np.logaddexp(*parts(steps, slice(None))) @ counts
    best = int(fits.argmax())
    gain = fits[best] - log_density(steps, signal) @ counts
    # Their log odds are linear in z².
    at_zero, at_one = np.subtract(*parts(np.arange(2.0), best)).tolist()
    chance = expit(at_zero + (at_one - at_zero) * z**2)
    few, rest = wide[best].item(), narrow[best].item()
    of_few, of_rest = chance / (1 + few), (1 - chance) / (1 + rest)
    return float(gain), (of_few * few + of_rest * rest) / (of_few + of_rest)
