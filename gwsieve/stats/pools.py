"""Tails of a score, given which samples carry its weight.

Residuals differ in shape with the fitted value: where few are cases, a case's residual is large
and rare. An allele of such a group, judged against everyone's residuals, gets absurd p-values. So
each sample's residual is taken as a draw from those with a like fitted value.
"""

import numpy as np

from gwsieve.arrays import Floats
from gwsieve.stats.tails import NORMAL_UP_TO, Cumulants, normal_log_p, power_sums, three_classes

_MOST_POOLS = 8
_SMALLEST_POOL = 30


class Pools:
    """Residuals grouped by equal steps of the fitted value. `members` has a 0/1 row per pool."""

    def __init__(self, residual: Floats, fitted: Floats) -> None:
        (low, high), edges, below = np.quantile(fitted, [0.005, 0.995]), [], 0
        for edge in np.linspace(low, high, _MOST_POOLS + 1)[1:-1]:
            count = int(np.count_nonzero(fitted < edge))
            if min(count - below, len(fitted) - count) >= _SMALLEST_POOL:
                edges.append(edge)
                below = count
        groups = np.digitize(fitted, edges) == np.arange(len(edges) + 1)[:, None]
        rounding = 1e-9 * np.ptp(residual)
        varying = [group for group in groups if np.ptp(residual[group]) > rounding]
        self.members = np.array(varying or [groups.any(axis=0)])
        pools = [residual[group] for group in self.members]
        self._spreads = np.array([pool.std() for pool in pools])
        self._cumulants = Cumulants([pool - pool.mean() for pool in pools])

    def log_p(self, score: Floats, z: Floats, sums: Floats, pool_sums: Floats) -> Floats:
        """Two-sided tails of the scores Σ weight·residual, standardised as `z` or less.

        The sums have a row per test: Σ weight**POWERS, and each pool's Σ weight².
        """
        shares = pool_sums / np.maximum(sums[:, :1], 1e-300)
        return self.log_p_by_pool(score, z, shares[:, :, None] * sums[:, None])

    def log_p_by_pool(self, score: Floats, z: Floats, sums: Floats) -> Floats:
        """The same from each pool's own power sums, of shape (n_tests, n_pools, n_powers).

        It is needed where the weights' size or sign follows the fitted value.
        """
        spread = np.sqrt(sums[:, :, 0] @ self._spreads**2)
        z = np.copysign(np.minimum(np.abs(z), np.abs(score) / np.maximum(spread, 1e-300)), z)
        log_p, far = normal_log_p(z), (np.abs(z) > NORMAL_UP_TO) & (spread > 0)
        sums, n_pools = sums[far], len(self._spreads)
        values, counts = np.zeros((2, len(sums), n_pools, 3))
        weighted = sums[:, :, 0] > 1e-12 * sums[:, :, 0].sum(axis=1, keepdims=True)
        values[weighted], counts[weighted] = three_classes(sums[weighted])
        log_p[far] = self._cumulants.log_p(
            z[far],
            values.reshape(-1, 3 * n_pools) * self._spreads.repeat(3),
            counts.reshape(-1, 3 * n_pools),
            np.arange(n_pools).repeat(3),
        )
        return log_p


def score_log_p(z: Floats, weights: Floats, residual: Floats, fitted: Floats) -> Floats:
    """Two-sided tails of the standardised scores ``weights @ residual``, a test per row.

    It is the larger of the tails against everyone's residuals and against the pools'.
    """
    log_p = normal_log_p(z)
    far = np.abs(z) > NORMAL_UP_TO
    if far.any():
        z, weights, pools = z[far], weights[far], Pools(residual, fitted)
        sums, scores = power_sums(weights), weights @ residual
        log_p[far] = np.maximum(
            Cumulants([residual]).log_p(z, *three_classes(sums), 0, scores / residual.std()),
            pools.log_p(scores, z, sums, weights**2 @ pools.members.T),
        )
    return log_p
