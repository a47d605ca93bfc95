"""The `hsic` test: are a penalised additive fit's residuals independent of the covariates?"""

import math
from collections.abc import Collection, Sequence

import numpy as np

from gwsieve.arrays import Floats
from gwsieve.errors import InputError
from gwsieve.table_tests.statistics.additive_model import AdditiveDesign
from gwsieve.table_tests.statistics.checks import check_width
from gwsieve.table_tests.statistics.features import Members
from gwsieve.table_tests.statistics.resampling import Progress, landmark_features, resampled_pvalue
from gwsieve.variables import Variable, standardise

MAX_COLUMNS = 500
_SMOOTHING = 10.0 ** np.arange(-4, 7)
_GRID = np.linspace(-6, 6, 25)[:, None]


def hsic_test(
    y: Floats,
    terms: Sequence[Variable],
    allowed: Collection[Members],
    resamples: int,
    rng: np.random.Generator,
    progress: Progress | None,
) -> tuple[float, float]:
    """n times the Hilbert-Schmidt independence criterion, and its bootstrap p-value."""
    design = AdditiveDesign(terms, allowed, min_intervals=8)
    check_width(design.width, MAX_COLUMNS, terms, " The interaction method takes more.")
    y, matrix = standardise(y), design.rows(slice(None))
    inverse = _smooth_by_gcv(design, matrix, y)
    features = landmark_features(terms, lambda squared, *_: np.exp(-squared / len(terms)), rng)

    def residuals_of(response: Floats) -> Floats:
        return response - matrix @ (inverse @ (response @ matrix))

    residuals = residuals_of(y)
    fitted = y - residuals
    degrees = np.sum(inverse * (matrix.T @ matrix))
    errors = standardise(residuals) * math.sqrt(residuals @ residuals / (len(y) - degrees))
    observed = hsic(features, residuals)

    def bootstrapped() -> float:
        return hsic(features, residuals_of(fitted + rng.choice(errors, len(y))))

    return observed, resampled_pvalue(observed, bootstrapped, resamples, progress)


def hsic(features: Floats, residuals: Floats) -> float:
    """Inner products of the bumps on the grid give the kernel exp(−(e − e′)²), to about 1e-4."""
    bumps = np.exp(-2 * (np.clip(standardise(residuals), -5, 5) - _GRID) ** 2)
    return float(np.sum((bumps @ features) ** 2) / (math.sqrt(math.pi) * len(residuals)))


def _smooth_by_gcv(design: AdditiveDesign, matrix: Floats, y: Floats) -> Floats:
    """(DᵀD + penalty)⁻¹, with each block's penalty chosen by generalised cross-validation."""
    gram, moments = matrix.T @ matrix, y @ matrix
    penalties = []
    for block, span in zip(design.blocks, design.spans, strict=True):
        penalty = block[0].roughness() if len(block) == 1 else np.eye(span.stop - span.start)
        if penalty.any():
            penalties.append((span, penalty * np.trace(gram[span, span]) / np.trace(penalty)))

    def inverse_at(strengths: Sequence[float]) -> Floats:
        penalised = gram + 1e-9 * gram.diagonal().mean() * np.eye(len(gram))
        for (span, penalty), strength in zip(penalties, strengths, strict=True):
            penalised[span, span] += strength * penalty
        return np.linalg.inv(penalised)

    def gcv(strengths: Sequence[float]) -> float:
        inverse = inverse_at(strengths)
        residuals = y - matrix @ (inverse @ moments)
        left = len(y) - np.sum(inverse * gram)
        return float(residuals @ residuals / left**2) if left > 1 else math.inf

    strengths = [1.0] * len(penalties)
    for block_index in 2 * list(range(len(penalties))):
        before, after = strengths[:block_index], strengths[block_index + 1 :]
        strengths = min(([*before, strength, *after] for strength in _SMOOTHING), key=gcv)
    if math.isinf(gcv(strengths)):
        raise InputError(
            f"Too few rows: hsic's model of {design.width} columns fits all {len(y)} of them. "
            "Name fewer terms, or use the interaction method."
        )
    return inverse_at(strengths)
