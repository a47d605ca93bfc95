"""The effect of one rare allele of average weight: a slope, or a log odds or hazard ratio."""

import numpy as np

from gwsieve.arrays import Floats
from gwsieve.association.effects import effect_columns
from gwsieve.association.null_model import NullModel
from gwsieve.association.ratios_kernels import FIRTH, LOG_F, NONE, fit_cells
from gwsieve.sets.scores import Scores
from gwsieve.sets.scores_kernels import Model
from gwsieve.sets.sparse import Rows
from gwsieve.stats.regressions import Logistic

_REFIT_UNDER = np.log(1e-3)
_MOST_MOVED = 0.9  # Of the carriers' events: with fewer than none, the likelihood has no maximum.


def burden_effects(null: NullModel, model: Model, rows: Rows, scores: Scores) -> dict[str, Floats]:
    """`beta`, `standard_error` and the interval of each row that has a p-value."""
    score, variance, log_p = scores.score[:, 0], scores.variance[:, 0], scores.log_p[:, 0]
    ratio = null.left_out.usual_ratio if null.left_out else 1.0  # The share of an effect left.
    information = np.where(np.isnan(log_p), np.nan, scores.information * ratio)
    variance = variance * scores.ratio
    if null.trait.kind == "quantitative":
        freedom = max(len(null.residual) - len(null.basis) - 1.0, 1.0)
        unexplained = 1 - score**2 / information / (null.residual @ null.residual)
        beta = score / information
        error = np.sqrt(variance * unexplained.clip(0) * (1 + 1 / freedom)) / information
    else:
        freedom, (beta, error) = np.inf, _ratios(null, model, rows, scores, ratio)
        error *= (
            null.residual.std() / null.regression.residual.std() * np.sqrt(scores.ratio) / ratio
        )
    return effect_columns(beta, error, freedom, score / np.sqrt(variance), log_p)


def _ratios(null: NullModel, model: Model, rows: Rows, scores: Scores, ratio: float) -> Floats:
    """Maximise the likelihood along the adjusted burden, and refit a candidate hit in full.

    Each carrier counts as itself, and the other samples by their mean and spread. The fits know
    nothing of missing calls or relatives, so they move by what those change in the score.
    """
    regression, n_samples = null.regression, len(null.residual)
    weight, residual, probability = model.weight, regression.residual, np.zeros(n_samples)
    if firth := isinstance(regression, Logistic):
        fit = regression.firth  # Its penalty adds half a case and half a control, by leverage.
        weight, probability = fit.variance * (1 + fit.leverage), fit.probability
        residual = null.trait.values - probability + fit.leverage * (0.5 - probability)
    total, at_risk, plain_total = weight.sum(), weight @ probability, model.weight.sum()
    events = null.trait.values if null.trait.event is None else null.trait.event
    found = np.full((2, len(scores.fits)), np.nan)
    for row in np.flatnonzero(~np.isnan(scores.log_p[:, 0])).tolist():
        entries = slice(*rows.starts[row : row + 2])
        samples, copies = rows.samples[entries], rows.values[entries].astype(float)
        moved = scores.score[row, 0] / ratio - copies @ regression.residual[samples]
        n_events = copies @ events[samples]
        moved = max(moved, -_MOST_MOVED * n_events)
        if scores.log_p[row, 0] < _REFIT_UNDER:
            beta, error = regression.effect(rows.dense(row, n_samples))
            found[:, row] = beta + moved * error**2, error
            continue
        x, plain = copies - model.basis[samples] @ scores.fits[row], model.weight[samples]
        others = max(plain_total - plain.sum(), 1e-9)
        mean, square = -(plain @ x) / others, (scores.information[row] - plain @ x**2) / others
        spread = np.sqrt(max(square - mean**2, 0))
        rest = max(total - weight[samples].sum(), 1e-9)
        usual = np.clip((at_risk - weight[samples] @ probability[samples]) / rest, 0, 1)
        found[:, row : row + 1] = fit_cells(
            np.append(x, [mean - spread, mean + spread])[None],
            np.append(weight[samples], [rest / 2] * 2)[None],
            np.append(probability[samples], [usual] * 2)[None],
            np.array([[0, copies @ residual[samples] + moved]]),
            np.array([FIRTH if firth else NONE if n_events else LOG_F]),
        )
    return found
