"""Round numbers, for axis ticks and for times that are nobody's own."""

import math

import numpy as np

from gwsieve.arrays import Floats


def round_steps(low: float, high: float, most: int) -> Floats:
    """From `low` to `high` in at most `most` steps of 1, 2 or 5 times a power of ten."""
    least = (high - low) / most or 1.0
    exponent = math.floor(math.log10(least))
    step = next(size for factor in (1, 2, 5, 10) if (size := factor * 10.0**exponent) >= least)
    multiples = np.arange(math.ceil(low / step), math.floor(high / step) + 1)
    return np.round(multiples * step, max(-exponent, 0))
