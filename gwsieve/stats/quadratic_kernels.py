"""The tail of a weighted sum of chi-squares, by inverting its moment generating function.

The inversion integral runs along a hyperbola through the integrand's saddlepoint. There it
neither oscillates nor cancels, so some thirty nodes give five digits however small the tail is.
"""

import cmath
import math

from gwsieve.arrays import Floats
from gwsieve.kernels.compiling import kernel

_STEP = 0.17
_BEND = 0.5  # Under 1, so that a nearly normal sum's integrand falls along the hyperbola too.
_MOST_NODES = 200
_NEGLIGIBLE = 1e-7


@kernel(error_model="numpy")
def _saddlepoint(statistic: float, weights: Floats, low: float, high: float) -> tuple[float, float]:
    """Roughly where M(t)·exp(-t·statistic)/|t| is least between the bounds, and its width there."""
    t = (low + high) / 2
    for _ in range(200):
        slope, curvature = -statistic - 1 / t, 1 / t**2
        for weight in weights:
            tilted = weight / (1 - 2 * t * weight)
            slope += tilted
            curvature += 2 * tilted**2
        if slope**2 < 1e-4 * curvature:
            break
        low, high = (low, t) if slope > 0 else (t, high)
        t -= slope / curvature
        if not low < t < high:
            t = (low + high) / 2
    return t, 1 / math.sqrt(curvature)


@kernel(error_model="numpy")
def log_mixture_tail(statistic: float, weights: Floats) -> float:
    """log P(Σ weight·χ²₁ > statistic), for weights of which none is negative and one positive."""
    largest, mean = 0.0, 0.0
    for weight in weights:
        largest, mean = max(largest, weight), mean + weight
    if statistic <= 1e-12 * largest:
        return 0.0
    # Left of the pole at 0, the same integral gives minus the lower tail.
    upper = statistic > mean
    low, high = (0.0, 0.5 / largest) if upper else (-(len(weights) + 2) / statistic, 0.0)
    centre, width = _saddlepoint(statistic, weights, low, high)
    peak = total = 0.0
    for node in range(_MOST_NODES):
        along, across = math.cosh(node * _STEP), math.sinh(node * _STEP)
        t = centre + width * complex(_BEND * (along - 1), across)
        exponent = -t * statistic
        for weight in weights:
            exponent -= cmath.log(1 - 2 * weight * t) / 2
        if node == 0:
            peak = exponent.real
        term = cmath.exp(exponent - peak) * complex(_BEND * across, along) * width / t
        total += term.imag if node else term.imag / 2
        if abs(term) < _NEGLIGIBLE * abs(total):
            break
    log_tail = peak + math.log(abs(total) * _STEP / math.pi)
    return log_tail if upper else math.log1p(-math.exp(log_tail))
