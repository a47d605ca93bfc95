"""The `interaction` test: do products of features explain the additive fit's residuals?"""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from gwsieve.arrays import Floats
from gwsieve.covariates.additive_model import AdditiveDesign, orthonormaliser
from gwsieve.covariates.features import Features, Members, row_chunks
from gwsieve.covariates.quadratic import NEGLIGIBLE, chi_square_mixture_tail, spectrum
from gwsieve.errors import InputError
from gwsieve.variables import Variable, standardise

MIN_RESIDUAL_DF = 5


class InteractionTest(NamedTuple):
    """`parts` has the p-value of each smallest set of terms that can be tested on its own."""

    statistic: float
    pvalue: float
    orders: tuple[int, ...]
    parts: dict[Members, float]


def interaction_test(
    y: Floats, terms: Sequence[Variable], allowed: Collection[Members]
) -> InteractionTest:
    """A score test whose variance comes from each row's own residual. Two passes over the rows."""
    design = AdditiveDesign(terms, allowed)
    features = Features(terms, decay=1.0, cap=256, min_size=2, excluded=allowed)
    y, width = standardise(y), len(features.owners)

    def targets(rows: slice) -> Floats:
        return np.column_stack([features.rows(rows), y[rows]])

    gram, moments = np.zeros((design.width, design.width)), np.zeros((design.width, width + 1))
    for rows in row_chunks(len(y)):
        basis = design.rows(rows)
        gram += basis.T @ basis
        moments += basis.T @ targets(rows)
    root = orthonormaliser(gram)
    if len(y) < root.shape[1] + MIN_RESIDUAL_DF:
        raise InputError(
            f"Too few rows: {len(y):,} complete ones leave under {MIN_RESIDUAL_DF} degrees of "
            f"freedom after an additive model of {design.width:,} columns. Name fewer terms or "
            "allowed interactions."
        )
    explained = root.T @ moments

    orders = sorted({len(members) for members in features.owners})
    sets = [members for members in dict.fromkeys(features.owners) if len(members) == orders[0]]
    # Which features each test uses: all of them, then those of each set.
    uses = np.array([[True] * width] + [[owner == s for owner in features.owners] for s in sets])
    scores, covariance = np.zeros(width), np.zeros((width, width))
    fourth_powers, unexplained = np.zeros(len(uses)), 0.0
    for rows in row_chunks(len(y)):
        basis = design.rows(rows) @ root
        residuals = targets(rows) - basis @ explained
        shapes, errors = residuals[:, :-1], residuals[:, -1]
        leverage = np.einsum("ij,ij->i", basis, basis)
        contributions = shapes * (errors / np.sqrt(np.maximum(1 - leverage, 1e-8)))[:, None]
        scores += errors @ shapes
        covariance += contributions.T @ contributions
        fourth_powers += np.sum((contributions**2 @ uses.T) ** 2, axis=0)
        unexplained += float(errors @ errors)
    if unexplained < NEGLIGIBLE**1.5 * len(y):
        raise InputError(
            "The additive model fits the response exactly, which leaves nothing to test. "
            "Check that the response is not computed from the terms."
        )

    pvalue, *parts = (
        _tail(scores[used], covariance[np.ix_(used, used)], fourth_power, unexplained)
        for used, fourth_power in zip(uses, fourth_powers, strict=True)
    )
    if pvalue is None:
        raise InputError(
            f"No interaction among {', '.join(repr(term.name) for term in terms)} can be told from "
            "their main effects: one follows from another, or too few rows have the combinations "
            "of values that would show it. Leave out such terms, or merge rare levels."
        )
    testable = {members: p for members, p in zip(sets, parts, strict=True) if p is not None}
    return InteractionTest(float(scores @ scores), pvalue, tuple(orders), testable)


def _tail(scores: Floats, covariance: Floats, fourth_power: float, scale: float) -> float | None:
    """Match the wild bootstrap's mean and variance. None if at most one row has a say."""
    mean, squares = np.trace(covariance), np.sum(covariance**2)
    if mean < NEGLIGIBLE * scale or squares - fourth_power < 1e-8 * squares:
        return None
    stretch = math.sqrt(squares / (squares - fourth_power))
    return chi_square_mixture_tail(mean + (scores @ scores - mean) * stretch, spectrum(covariance))
