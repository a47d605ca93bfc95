"""A second, sample-by-sample look at a small p-value that class sums cannot vouch for.

Class sums treat a variant's carriers as a random draw of the samples. That fails where the
covariates predict the genotype: an allele of one outlying population meets only the extreme
values of a principal component. They also do not show the shape of dosages.
"""

import math

import numpy as np

from gwsieve.arrays import Bools, Floats, Ints, Singles
from gwsieve.association.null_model import NullModel
from gwsieve.association.recheck_kernels import residual_power_sums
from gwsieve.stats.pools import Pools
from gwsieve.stats.regressions import Cox
from gwsieve.stats.tails import Cumulants, three_classes


class Recheck:
    """The null model's arrays, in the order of the genotype file."""

    def __init__(
        self, null: NullModel, n_scores: int, columns: Ints, n_samples: int, own_residuals: bool
    ) -> None:
        def spread(rows: list[np.ndarray]) -> Singles:
            placed = np.zeros((len(rows), n_samples), np.float32)
            for target, row in zip(placed, rows, strict=True):
                target[columns] = np.asarray(row, np.float32)  # Casting as it goes is slower.
            return placed

        squares = null.residual**2 / np.mean(null.residual**2)
        profile = squares if own_residuals else null.variance_profile()
        directions: list[np.ndarray] = [np.ones(len(columns))] * n_scores
        factors: list[np.ndarray] = [direction.values for direction in null.directions]
        if isinstance(null.regression, Cox):
            factors.append(null.regression.usual_time_weight())
        for place, factor in zip(range(1, n_scores), factors, strict=False):
            directions[place] = factor / math.sqrt(np.mean(squares * factor**2))
        self._basis, self._directions = spread(list(null.basis)), spread(directions)
        self._pools = Pools(null.residual / null.residual.std(), null.regression.fitted)
        self._profiles = spread([profile, *self._pools.members])
        # The profile is only a smoothing, so it is scaled to be right on average.
        self._scales = np.array([max(1 / np.mean(profile * d**2), 1) for d in directions])
        self._inflation = len(columns) / (len(columns) - len(null.basis))

    def log_p(
        self,
        cumulants: Cumulants,
        dosages: Singles,
        values: Floats,
        coefficients: Floats,
        which: Ints,
        score: Floats,
        z: Floats,
        thinning: Floats,
        given_carriers: Bools,
    ) -> Floats:
        """Test the score columns `which` again and, where marked, also given the carriers.

        `values` are the centred codings of the dosages 0, 1 and 2, and `coefficients` their fit.
        `thinning` is that of `Scores`.
        """
        sums, squares = np.zeros((len(z), 2, 6)), np.zeros((len(z), len(self._profiles)))
        coding, fit = (np.ascontiguousarray(a, np.float32) for a in (values, coefficients))
        residual_power_sums(
            dosages,
            coding,
            fit,
            self._basis,
            self._directions,
            which,
            self._profiles,
            sums,
            squares,
        )
        sums *= thinning[:, None, None]
        squares *= thinning[:, None]
        log_p = cumulants.log_p(z, *three_classes(sums[:, 0]), which[:, None], score)

        sums[which == 0, 1] = sums[which == 0, 0]
        tests = np.flatnonzero(given_carriers & (sums[:, 1, 0] > 0))
        score, sums, squares = score[tests], sums[tests, 1], squares[tests]
        variance = np.maximum(squares[:, 0] * self._scales[which[tests]], sums[:, 0] / 2)
        z = score / np.sqrt(variance * self._inflation)
        log_p[tests] = np.maximum(log_p[tests], self._pools.log_p(score, z, sums, squares[:, 1:]))
        return log_p
