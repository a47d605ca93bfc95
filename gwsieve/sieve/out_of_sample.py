"""Out-of-sample predictions: each half of the samples is predicted from the other."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from gwsieve.arrays import Bools, Floats, Ints
from gwsieve.sieve.network import fit_network, sieve_bound, sieve_units

_DECAY = 0.1
_MAX_TRAINING_VALUES = 2_000_000  # Rows × inputs. Any out-of-sample prediction is valid.
_FIRST_ROWS, _FURTHER_STEPS = 4_096, 30  # Some rows find the shape, and all of them refine it.
_MAX_SCORE = 5.0


@dataclass(frozen=True)
class _Scale:
    """Standardisation that neither outliers nor rare indicators can dominate."""

    low: Floats
    high: Floats
    centre: Floats
    spread: Floats

    @classmethod
    def of(cls, values: Floats) -> _Scale:
        ordered = np.sort(values, axis=0)
        tail = len(values) // 100 + 1
        low, high = ordered[min(tail, len(values) - 1)], ordered[max(-1 - tail, -len(values))]
        margin = np.where(high > low, (high - low) / 2, np.inf)
        low, high = np.maximum(low - margin, ordered[0]), np.minimum(high + margin, ordered[-1])
        clipped = np.clip(values, low, high)
        centre = clipped.mean(axis=0)
        spread = np.maximum(
            clipped.std(axis=0), np.maximum(high - centre, centre - low) / _MAX_SCORE
        )
        return cls(low, high, centre, np.where(high > low, spread, 1.0))

    def scores(self, values: Floats) -> Floats:
        return (np.clip(values, self.low, self.high) - self.centre) / self.spread


def _rows_of(x: Floats, rows: Ints) -> Floats:
    """With each column in one piece, which sorting and the solver both want."""
    return x.T.take(rows, axis=1).T


def out_of_sample_predictions(x: Floats, y: Floats, first_half: Bools, seed: int) -> Floats:
    """Predict each `y`, in its own units, by a network fitted to the other half's rows of `x`."""
    rng = np.random.default_rng(seed)
    predictions = np.full(len(y), y.mean())
    for half in (first_half, ~first_half):
        rows = np.flatnonzero(half)
        if len(rows) == 0:
            continue
        rows = rows[:: 1 + len(rows) * x.shape[1] // _MAX_TRAINING_VALUES]
        inputs, response = _rows_of(x, rows), y[rows]
        x_scale, y_scale = _Scale.of(inputs), _Scale.of(response)
        units, bound = sieve_units(len(rows)) + 2, sieve_bound(len(rows))
        fit = partial(fit_network, units=units, bound=bound, decay=_DECAY)
        inputs, response = x_scale.scores(inputs), y_scale.scores(response)
        step = 1 + len(rows) // _FIRST_ROWS
        network = fit(inputs[::step], response[::step], rng=rng, starts=2)
        if step > 1:
            network = fit(inputs, response, rng=rng, starts=network, steps=_FURTHER_STEPS)
        fitted = network.predict(x_scale.scores(_rows_of(x, np.flatnonzero(~half))))
        predictions[~half] = y_scale.centre + y_scale.spread * fitted
    return predictions
