"""What a variant is scored against: the residual, and its product with each direction."""

from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from gwsieve.arrays import Floats, Singles
from gwsieve.association.null_model import NullModel
from gwsieve.stats.regressions import Cox, project_off
from gwsieve.stats.tails import Cumulants
from gwsieve.sums.feature_rows import in_steps

TIME = "time"

_AT_ONCE = 16  # All at once would take gigabytes for a biobank.


class ScoreColumns:
    """The residual first, then the interactions. Each is projected off the basis, with variance 1.

    Attributes
    ----------
    owners, weights : an entry per interaction
        The covariate that it belongs to (None for the fitted value), and its prior weight.
    scale : float
        The residual's standard deviation.
    smoothers : float array, shape (n_scores, n_basis_columns)
        The fit of each column's square on the basis: its variance, sample by sample.
    """

    def __init__(self, null: NullModel) -> None:
        self._null, self._timed = null, []
        self.owners = [direction.covariate for direction in null.directions]
        weights = [direction.weight for direction in null.directions]
        if isinstance(null.regression, Cox) and (timed := null.regression.timed_residual()).any():
            self._timed.append(timed)
            self.owners.append(TIME)
            weights.append(sum(weights) / 2 or 1)
        self.weights = np.array(weights, float)
        self.scale = project_off(null.basis, null.residual).std()
        columns = list(self)
        self.cumulants = Cumulants(columns)
        roots = [null.basis[0], *(d.values for d in null.directions)] if null.even else columns
        moments = np.array([null.basis @ root.astype(float) ** 2 for root in roots])
        self.smoothers = moments / moments[:, :1]

    def __len__(self) -> int:
        return 1 + len(self.owners)

    def __iter__(self) -> Iterator[Singles]:
        """Computes them anew, as they are large and seldom needed."""
        residual = self._null.residual
        products = (residual * direction.values for direction in self._null.directions)
        interactions: Iterator[Floats] = chain(products, self._timed)
        yield from self._standardised([residual])
        lots = np.random.default_rng(0).random(len(residual), np.float32)
        while some := list(islice(interactions, _AT_ONCE)):
            yield from in_steps(self._standardised(some), lots)

    def _standardised(self, columns: list[Floats]) -> Singles:
        projected = project_off(self._null.basis, np.array(columns))
        projected /= np.sqrt(np.vecdot(projected, projected) / projected.shape[1])[:, None]
        return projected.astype(np.float32)
