"""Kernels that draw a random split and fit one network to each half."""

import numpy as np
from numpy.typing import NDArray

from gwsieve.arrays import Floats, Ints, Singles
from gwsieve.kernels.compiling import kernel
from gwsieve.sieve.solver import Problem, predict, solve

_kernel = kernel(error_model="numpy")
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@_kernel
def _scramble(bits: np.uint64) -> np.uint64:
    """The output function of SplitMix64."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@_kernel
def shuffled(n_samples: int, key: np.uint64) -> Ints:
    """A random order of the samples that depends on `key` alone."""
    order = np.empty(n_samples, np.int64)
    state = _scramble(key)
    for sample in range(n_samples):
        state += _GOLDEN
        place = np.int64(_scramble(state) % np.uint64(sample + 1))
        order[sample] = order[place]
        order[place] = sample
    return order


@_kernel
def _merged(inputs: Singles, y: Floats, rows: Ints) -> tuple[Singles, Floats, Floats]:
    """Merge `rows` with equal inputs. Return the groups' inputs, mean `y` and shares."""
    bits = inputs.view(np.uint32)
    slots = np.zeros(2 * len(rows), np.int64)  # A hash table of group numbers, from 1.
    examples = np.empty(len(rows), np.int64)
    sums, counts = np.zeros(len(rows)), np.zeros(len(rows))
    groups = 0
    for row in rows:
        code = _GOLDEN
        for k in range(len(inputs)):
            code = _scramble(code ^ np.uint64(bits[k, row]))
        slot = np.int64(code % np.uint64(len(slots)))
        while slots[slot]:
            example, k = examples[slots[slot] - 1], 0
            while k < len(inputs) and bits[k, example] == bits[k, row]:
                k += 1
            if k == len(inputs):
                break
            slot = (slot + 1) % len(slots)
        if not slots[slot]:
            examples[groups] = row
            groups += 1
            slots[slot] = groups
        sums[slots[slot] - 1] += y[row]
        counts[slots[slot] - 1] += 1

    columns = np.empty((len(inputs), groups), np.float32)
    for k in range(len(inputs)):
        for group in range(groups):
            columns[k, group] = inputs[k, examples[group]]
    for group in range(groups):
        sums[group] /= counts[group]
        counts[group] /= len(rows)
    return columns, sums[:groups], counts[:groups]


@_kernel
def _squared_errors(
    inputs: Singles, y: Floats, rows: Ints, units: int, bound: float, starts: Floats, steps: int
) -> tuple[Floats, float]:
    """Fit a network to `rows`. Return every sample's squared error, and their mean over `rows`."""
    columns, means, shares = _merged(inputs, y, rows)
    weights = solve(Problem(columns, means, shares, units, bound, 0.0), starts, steps)
    errors = predict(weights, inputs, units)
    for sample in range(len(y)):
        errors[sample] = (y[sample] - errors[sample]) ** 2
    total = 0.0
    for row in rows:
        total += errors[row]
    return errors, total / len(rows)


@_kernel
def compare_halves(
    y: Floats,
    covariates: Singles,
    tested: Singles,
    keys: NDArray[np.uint64],
    units: int,
    bound: float,
    null_starts: Floats,
    full_starts: Floats,
    steps: int,
) -> Floats:
    """Return the rows MSE_null, MSE_full and κ, with one column per key.

    `covariates` has shape (n_covariates, n_samples), and `tested` (n_keys, n_tested, n_samples).
    """
    n_samples, half = len(y), len(y) // 2
    inputs = np.empty((len(covariates) + tested.shape[1], n_samples), np.float32)
    for k in range(len(covariates)):
        for sample in range(n_samples):
            inputs[k, sample] = covariates[k, sample]
    parts = np.empty((3, len(keys)))
    for test in range(len(keys)):
        for k in range(tested.shape[1]):
            for sample in range(n_samples):
                inputs[len(covariates) + k, sample] = tested[test, k, sample]
        order = shuffled(n_samples, keys[test])
        first, second = order[:half], order[half : 2 * half]
        errors, parts[0, test] = _squared_errors(
            covariates, y, first, units, bound, null_starts, steps
        )
        _, parts[1, test] = _squared_errors(inputs, y, second, units, bound, full_starts, steps)
        mean = spread = 0.0
        for error in errors:
            mean += error / n_samples
        for error in errors:
            spread += (error - mean) ** 2
        parts[2, test] = spread / n_samples
    return parts
