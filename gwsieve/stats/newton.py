"""What Newton's method needs in both logistic and Cox regression."""

from collections.abc import Callable, Iterator

import numpy as np

from gwsieve.arrays import Floats

WIDE = 100  # Columns, from which the information matrix is most of a fit's cost.

_SAMPLES_AT_ONCE = 2_048
_MOST_HALVINGS = 30
_BRISK = 0.05  # The share of the last step's slope that is left.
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


class Stepper:
    """Newton's steps. A wide model's Hessian is dear, so one is kept while it converges briskly.

    A slope under `tolerance`, which ends a fit, always comes from a fresh one.
    """

    def __init__(self, tolerance: float) -> None:
        self._tolerance, self._slope = tolerance, 0.0
        self.inverse = np.empty((0, 0))

    def step(self, score: Floats, fresh_inverse: Callable[[], Floats]) -> tuple[Floats, float]:
        """The step, and its slope: twice the log likelihood that it should gain."""
        may_keep = len(self.inverse) > WIDE
        if not (
            may_keep and self._tolerance <= score @ self.inverse @ score < _BRISK * self._slope
        ):
            self.inverse = fresh_inverse()
        step = self.inverse @ score
        self._slope = float(step @ score)
        return step, self._slope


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
