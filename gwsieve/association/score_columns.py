"""What a variant is scored against: the residual, and its product with each direction."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, islice

import numpy as np

from gwsieve.arrays import Floats, Singles
from gwsieve.association.null_model import NullModel
from gwsieve.stats.regressions import project_off
from gwsieve.stats.tails import Cumulants
from gwsieve.sums.layout_kernels import in_steps
from gwsieve.variables import root_mean_square

TIME = "time"

_AT_ONCE = 16  # All at once would take gigabytes for a biobank.


def interactions(null: NullModel) -> tuple[list[str | None], Floats]:
    """The covariate of each interaction (None for the fitted value), and its prior weight."""
    owners = [direction.covariate for direction in null.directions]
    weights = [direction.weight for direction in null.directions]
    if null.timed_residuals:
        owners.append(TIME)
        weights.append(sum(weights) / 2 or 1)
    return owners, np.array(weights, float)


class ScoreColumns:
    """The residual first, then the interactions. Each is projected off the basis, with variance 1.

    Attributes
    ----------
    scale : float
        The residual's standard deviation.
    smoothers : float array, shape (n_scores, n_basis_columns)
        The fit of each column's square on the basis: its variance, sample by sample.
    """

    def __init__(self, null: NullModel) -> None:
        self._null, self._main = null, project_off(null.basis, null.residual)
        self.scale = self._main.std()
        roots = [null.basis[0], *(d.values for d in null.directions)] if null.even else self
        basis = null.basis.astype(np.float32)
        moments = np.vstack([np.inner(some**2, basis) for some in _batches(roots)]).astype(float)
        self.smoothers = moments / moments[:, :1]

    @cached_property
    def cumulants(self) -> Cumulants:
        return Cumulants(self)

    def features(self) -> list[Singles]:
        """The columns, whose tails are tabulated while they are at hand."""
        columns = list(self)
        if "cumulants" not in vars(self):
            self.cumulants = Cumulants(columns)
        return columns

    def __len__(self) -> int:
        return 1 + len(self._null.directions) + len(self._null.timed_residuals)

    def __iter__(self) -> Iterator[Singles]:
        """Computes them anew, as they are large and seldom needed."""
        null = self._null
        yield (self._main / self.scale).astype(np.float32)
        basis, residual = null.basis.astype(np.float32), null.residual / self.scale
        singles = residual.astype(np.float32)
        products = (singles * direction.values for direction in null.directions)
        lots = np.random.default_rng(0).random(len(residual), np.float32)
        for some in _batches(chain(products, null.timed_residuals)):
            projected = project_off(basis, some)
            projected /= root_mean_square(projected)[:, None]
            yield from in_steps(projected, lots)


def _batches(columns: Iterable[np.ndarray]) -> Iterator[Singles]:
    coming = iter(columns)
    while some := list(islice(coming, _AT_ONCE)):
        yield np.array(some, np.float32)
