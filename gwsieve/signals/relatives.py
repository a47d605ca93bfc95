"""The mixed model of one chromosome, given some terms, without solving it again."""

from dataclasses import replace

import numpy as np

from gwsieve.arrays import Floats
from gwsieve.association.null_model import NullModel
from gwsieve.mixed.model import LeftOut

_NOTHING_LEFT = 1e-4  # Of a term's sum of squares.


def left_out_given(null: NullModel, terms: Floats) -> LeftOut | None:
    """What the leading axes of relatedness change when `terms` join the covariates.

    A variant's ratio becomes that of what the terms leave of it. And a term's effect does not show
    in the residual as the term itself, but as V⁻¹ times it, so the difference is taken off too.
    """
    left_out = null.left_out
    if left_out is None or not len(left_out.features):
        return left_out
    weights = left_out.features[:1].astype(float)
    root = np.sqrt(np.maximum(weights, 1e-12))
    covariates, axes = np.split(left_out.features[1:] / root, [-len(left_out.inverse)])
    added = root * (terms - terms.mean(axis=1, keepdims=True))
    added /= np.maximum(np.linalg.norm(added, axis=1, keepdims=True), 1e-12)
    lengths, turns = np.linalg.eigh((added := added - added @ covariates.T @ covariates) @ added.T)
    added = (
        turns[:, lengths > _NOTHING_LEFT] / np.sqrt(lengths[lengths > _NOTHING_LEFT])
    ).T @ added
    along = axes @ added.T

    prediction = left_out.prediction
    if null.trait.kind == "quantitative":  # A ratio's effect is not linear in the residual.
        uneven = (left_out.inverse @ along - left_out.usual_ratio * along).T @ axes
        information = left_out.usual_ratio * np.eye(len(added)) + uneven @ added.T
        effects = np.linalg.solve(information, added @ null.residual)
        prediction = (prediction + effects @ uneven).astype(np.float32)
    rows = np.vstack([covariates, added, axes - along @ added]) * root
    features = np.vstack([weights, rows]).astype(np.float32)
    return replace(left_out, prediction=prediction, features=features)
