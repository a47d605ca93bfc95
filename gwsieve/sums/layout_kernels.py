"""Putting features in the kernels' layout, and their sums in the scan's."""

import numpy as np

from gwsieve.arrays import Floats, Ints, Singles
from gwsieve.kernels.compiling import kernel
from gwsieve.sums.call_sums_kernels import SPAN, STEPS

_BLOCK = 64


@kernel()
def in_steps(features: Singles, lots: Singles) -> Singles:
    """Round rows of variance 1 so that they sum sooner. It moves a z by about 0.002.

    `lots` are uniform from 0 to 1. Rounding by them keeps the errors from following any covariate.
    """
    rounded, steps = np.empty_like(features), np.float32(STEPS)
    for row in range(len(features)):
        for sample in range(len(lots)):
            value = features[row, sample]
            size = np.floor(abs(value) * steps + lots[sample]) / steps
            rounded[row, sample] = -size if value < 0 else size
    return rounded


@kernel()
def is_in_steps(feature: Singles) -> bool:
    n_between = 0
    for sample in range(len(feature)):
        steps = feature[sample] * np.float32(STEPS)
        n_between += np.floor(steps) != steps
    return n_between == 0


@kernel(fastmath=True)
def largest_sums(panel: Singles) -> Singles:
    """For each span of a panel's rows, the most that a subset of each column sums to, in size."""
    above = np.zeros((len(panel) // SPAN, panel.shape[1]), np.float32)
    below = np.zeros_like(above)
    for sample in range(len(panel)):
        for column in range(panel.shape[1]):
            above[sample // SPAN, column] += max(panel[sample, column], np.float32(0))
            below[sample // SPAN, column] -= min(panel[sample, column], np.float32(0))
    return np.maximum(above, below)


@kernel()
def gather_planes(sums: Floats, features: Ints, planes: Floats) -> None:
    """``planes[plane, k, variant] = sums[variant, plane, features[k]]``."""
    for first in range(0, len(sums), _BLOCK):
        for plane in range(len(planes)):
            for k, feature in enumerate(features):
                for variant in range(first, min(first + _BLOCK, len(sums))):
                    planes[plane, k, np.uint64(variant)] = sums[np.uint64(variant), plane, feature]
