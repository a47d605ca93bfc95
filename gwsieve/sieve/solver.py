"""Least squares for the network within its L1 bounds, by projected L-BFGS.

The weights of a network with r units and d inputs are one vector: α0, α1..αr, then for each
unit its bias and its d slopes. Inputs are float32 columns, shape (d, n_rows). Arithmetic is
float64. A step costs time in proportion to rows × inputs × units.
"""

from typing import NamedTuple

import numpy as np

from gwsieve.arrays import Floats, Singles
from gwsieve.kernels.compiling import kernel

_TILE = 512  # Rows whose activations stay in the fastest cache.
_MEMORY = 12
_SCREENING_SHARE = 5  # Each start gets this fraction of the steps before the best is chosen.
_MAX_BACKTRACKS = 12
_TOLERANCE = 1e-9
_PROBE = 1e-6

_kernel = kernel(error_model="numpy", fastmath={"reassoc", "contract"})


class Problem(NamedTuple):
    """Minimise Σ share·(y − f(x))² + decay·|weights|², each L1 norm being at most `bound`."""

    columns: Singles
    y: Floats
    shares: Floats
    units: int
    bound: float
    decay: float


@_kernel
def _sigmoid(z: float) -> float:
    """The logistic function to 1e-12. Unlike a call to `exp`, this is vectorised."""
    t = min(max(z, -40.0), 40.0) * (-1 / 256)
    power = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120 + t * (1 / 720))))))
    for _ in range(8):
        power *= power
    return 1 / (1 + power)


@_kernel
def _dot(a: Floats | Singles, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@_kernel
def _add(scale: float, source: Floats | Singles, target: Floats) -> None:
    for i in range(len(source)):
        target[i] += scale * source[i]


@_kernel
def _forward(weights: Floats, columns: Singles, first: int, hidden: Floats, out: Floats) -> None:
    """Fill `hidden` and `out` for the len(out) rows from `first`."""
    units, inputs, rows = len(hidden), len(columns), len(out)
    for i in range(rows):
        out[i] = weights[0]
    for unit in range(units):
        bias = 1 + units + unit * (inputs + 1)
        active = hidden[unit]
        for i in range(rows):
            active[i] = weights[bias]
        for k in range(inputs):
            _add(weights[bias + 1 + k], columns[k, first : first + rows], active)
        for i in range(rows):
            active[i] = _sigmoid(active[i])
        _add(weights[1 + unit], active[:rows], out)


@_kernel
def predict(weights: Floats, columns: Singles, units: int) -> Floats:
    hidden = np.empty((units, _TILE))
    out = np.empty(columns.shape[1])
    for first in range(0, len(out), _TILE):
        _forward(weights, columns, first, hidden, out[first : first + _TILE])
    return out


@_kernel
def _loss(problem: Problem, weights: Floats, gradient: Floats, scratch: Floats) -> float:
    """The objective, with its gradient left in `gradient`."""
    columns, y, shares, units, _, decay = problem
    loss = decay * _dot(weights, weights)
    for p in range(len(weights)):
        gradient[p] = 2 * decay * weights[p]
    for first in range(0, len(y), _TILE):
        last = min(first + _TILE, len(y))
        slope, wanted, share = scratch[units, : last - first], y[first:last], shares[first:last]
        _forward(weights, columns, first, scratch[:units], slope)
        total = 0.0
        for i in range(len(slope)):
            error = slope[i] - wanted[i]
            loss += share[i] * error * error
            slope[i] = 2 * share[i] * error
            total += slope[i]
        gradient[0] += total
        for unit in range(units):
            active, output = scratch[unit], weights[1 + unit]
            gradient[1 + unit] += _dot(slope, active)
            total = 0.0
            for i in range(len(slope)):
                active[i] *= (1 - active[i]) * output * slope[i]
                total += active[i]
            bias = 1 + units + unit * (len(columns) + 1)
            gradient[bias] += total
            for k in range(len(columns)):
                gradient[bias + 1 + k] += _dot(columns[k, first:last], active)
    return loss


@_kernel
def _project(ball: Floats, bound: float) -> None:
    """Move to the nearest point of the L1 ball, by Michelot's rising threshold."""
    threshold = 0.0
    while True:
        total, count = 0.0, 0
        for p in range(len(ball)):
            if abs(ball[p]) > threshold:
                total += abs(ball[p])
                count += 1
        raised = (total - bound) / count
        if not raised > threshold:
            break
        threshold = raised
    for p in range(len(ball)):
        ball[p] -= min(max(ball[p], -threshold), threshold)


@_kernel
def _move(problem: Problem, weights: Floats, size: float, direction: Floats, out: Floats) -> None:
    """Take a step, and project it on the bounds."""
    for p in range(len(weights)):
        out[p] = weights[p] + size * direction[p]
    _project(out[: 1 + problem.units], problem.bound)
    width = len(problem.columns) + 1
    for bias in range(1 + problem.units, len(weights), width):
        _project(out[bias : bias + width], problem.bound)


@_kernel
def _evaluate(problem: Problem, weights: Floats, downhill: Floats, scratch: Floats) -> float:
    """The objective, with the steepest descent that the bounds allow left in `downhill`."""
    loss = _loss(problem, weights, downhill, scratch)
    _move(problem, weights, -_PROBE, downhill, downhill)
    for p in range(len(weights)):
        downhill[p] = (downhill[p] - weights[p]) / _PROBE
    return loss


@_kernel
def _descend(problem: Problem, weights: Floats, max_steps: int) -> float:
    """Improve `weights` in place, and return the objective there."""
    size = len(weights)
    scratch = np.empty((problem.units + 1, _TILE))
    moves, changes = np.empty((_MEMORY, size)), np.empty((_MEMORY, size))
    curvatures, loadings = np.empty(_MEMORY), np.empty(_MEMORY)
    downhill, direction = np.empty(size), np.empty(size)
    trial, trial_downhill = np.empty(size), np.empty(size)
    _move(problem, weights, 0.0, weights, weights)
    loss = _evaluate(problem, weights, downhill, scratch)
    oldest = newest = 0
    scale = 1.0
    for _ in range(max_steps):
        for p in range(size):
            direction[p] = downhill[p]
        for step in range(newest - 1, oldest - 1, -1):
            slot = step % _MEMORY
            loadings[slot] = _dot(moves[slot], direction) / curvatures[slot]
            _add(-loadings[slot], changes[slot], direction)
        for p in range(size):
            direction[p] *= scale
        for step in range(oldest, newest):
            slot = step % _MEMORY
            excess = _dot(changes[slot], direction) / curvatures[slot]
            _add(loadings[slot] - excess, moves[slot], direction)
        for p in range(size):
            if weights[p] == 0 and direction[p] * downhill[p] <= 0:
                direction[p] = 0.0  # A bound holds this weight at zero.

        length, gain = 1.0, 0.0
        for _ in range(_MAX_BACKTRACKS):
            _move(problem, weights, length, direction, trial)
            gain = loss - _evaluate(problem, trial, trial_downhill, scratch)
            if gain >= 0:
                break
            length *= 0.3
        if not gain > _TOLERANCE * loss:
            if oldest == newest:
                break
            oldest, scale = newest, 1.0  # Try plain descent before giving up.
            continue

        loss -= gain
        slot = newest % _MEMORY
        for p in range(size):
            moves[slot, p], changes[slot, p] = (
                trial[p] - weights[p],
                downhill[p] - trial_downhill[p],
            )
            weights[p], downhill[p] = trial[p], trial_downhill[p]
        curvatures[slot] = _dot(moves[slot], changes[slot])
        if curvatures[slot] > 0:
            scale = curvatures[slot] / _dot(changes[slot], changes[slot])
            newest += 1
            oldest = max(oldest, newest - _MEMORY + 1)
        else:  # The loss bends downwards here, so a longer step is due.
            oldest, scale = newest, 2 * scale
    return loss


@_kernel
def solve(problem: Problem, starts: Floats, max_steps: int) -> Floats:
    """Descend a little from each row of `starts`, then further from the best."""
    candidates = starts.copy()
    best, lowest = 0, np.inf
    for start in range(len(candidates)):
        loss = _descend(problem, candidates[start], max_steps // _SCREENING_SHARE)
        if loss < lowest:
            best, lowest = start, loss
    _descend(problem, candidates[best], max_steps)
    return candidates[best]
