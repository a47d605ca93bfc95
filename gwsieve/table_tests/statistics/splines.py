"""Natural cubic splines: curves that are straight beyond their outer knots."""

import numpy as np

from gwsieve.arrays import Floats
from gwsieve.variables import standardise

KNOT_QUANTILES = (0.05, 0.275, 0.5, 0.725, 0.95)  # Harrell's, for five knots.


def spline_bends(values: Floats) -> Floats:
    """The columns that a natural cubic spline adds to a straight line; none for two values."""
    values = standardise(values)
    knots = np.unique(values)
    if len(knots) > len(KNOT_QUANTILES):
        at_quantiles = np.unique(np.quantile(values, KNOT_QUANTILES))
        knots = at_quantiles if len(at_quantiles) > 2 else np.quantile(knots, KNOT_QUANTILES)
    cubes = np.maximum(values - knots[:, None], 0) ** 3
    bends = (cubes[:-1] - cubes[-1]) / (knots[-1] - knots[:-1, None])
    return standardise((bends[:-1] - bends[-1]).T)
