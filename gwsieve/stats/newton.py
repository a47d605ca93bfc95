"""What Newton's method needs in both logistic and Cox regression."""

from collections.abc import Callable, Iterator

import numpy as np

from gwsieve.arrays import Floats

_SAMPLES_AT_ONCE = 2_048
_MOST_HALVINGS = 30
_FLATTENING = 0.6  # Of slope times step: a parabola gains 0.5, and an endless tail 0.63.


def sample_slices(n_samples: int) -> Iterator[slice]:
    """Pieces small enough that a copy of many columns stays in cache."""
    return (slice(k, k + _SAMPLES_AT_ONCE) for k in range(0, n_samples, _SAMPLES_AT_ONCE))


def weighted_products(columns: Floats, weights: Floats) -> Floats:
    """Σ weight·column·column for each pair of rows of `columns`. No weight is negative."""
    products, roots = np.zeros((len(columns), len(columns))), np.sqrt(weights)
    for some in sample_slices(len(roots)):
        scaled = columns[:, some] * roots[some]
        products += scaled @ scaled.T
    return products


def best_step[T](attempt: Callable[[float], tuple[float, T]], slope: float) -> T | None:
    """Halve a step until it gains. `attempt` gives the gain and the fit at a share of the step.

    A group without events has no finite estimate, and Newton creeps after it one unit at a time. So
    a step that gains more than its `slope` promised is lengthened.
    """
    for halvings in range(_MOST_HALVINGS):
        gain, best = attempt(0.5**halvings)
        if gain >= 0:
            break
    else:
        return None
    for share in (2, 4, 8) if gain > _FLATTENING * slope else ():
        if not (further := attempt(share))[0] > gain:
            break
        gain, best = further
    return best
