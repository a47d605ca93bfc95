"""P-values of effects so strong that the null model's residuals are mostly the effect itself.

A permutation test cannot get past the number of permutations. Once it has ruled out chance, the
noise is taken from what the variant leaves, as least squares does.
"""

from dataclasses import replace

import numpy as np
from scipy.special import chdtri

from gwsieve.arrays import Bools, Floats
from gwsieve.association.null_model import NullModel
from gwsieve.stats.regressions import project_off, regress
from gwsieve.stats.tails import Cumulants, normal_log_p, power_sums, three_classes, z_of_t
from gwsieve.variables import skew_and_excess, standardise

_BEYOND_CHANCE = np.log(1e-9)  # So no level above this one is affected.
_CLOSE = 0.97  # Of least squares' log p: a refit could then gain next to nothing.
_NORMAL_UP_TO = chdtri(2, 1e-3)  # Jarque and Bera's statistic.


def understated(null: NullModel, z: Floats, n_called: Floats, log_p: Floats) -> Bools:
    """Which scores are beyond chance, yet less significant than least squares would find them."""
    freedom = np.maximum(n_called - len(null.basis), 2)
    explained = np.minimum(z**2 / freedom, 1 - 1e-9)
    least_squares = normal_log_p(np.sqrt(-freedom * np.log1p(-explained)))
    quantitative = null.trait.kind == "quantitative"
    return (log_p < _BEYOND_CHANCE) & (log_p > _CLOSE * least_squares) & quantitative


def strong_log_p(
    null: NullModel, coded: Floats, score_column: int, own_residuals: bool, ratio: float
) -> float:
    """Test a coding, NaN where missing, or past column 0 its product with that direction.

    `ratio` is the factor by which corrections divide the score's square.
    """
    called = ~np.isnan(coded)
    null = null.take(called)
    term = project_off(null.basis, coded[called])
    if score_column:
        term = project_off(null.basis, term * null.directions[score_column - 1].values)
    score, freedom = term @ null.residual, len(term) - len(null.basis) - 1
    noise = null.residual - term * (score / (term @ term))
    if freedom < 1 or not noise.any():
        return np.nan
    trait = replace(null.trait, values=noise + null.regression.fitted)
    rest = replace(null, trait=trait, regression=regress(trait, null.basis), left_out=None)
    squares = noise**2 * (len(term) / freedom)
    variance = term**2 @ (rest.basis[0] if rest.even else rest.variance_profile()) * squares.mean()
    if own_residuals:
        variance = max(variance, term**2 @ squares)
    z = np.copysign(z_of_t(np.array([score]) / np.sqrt(variance * ratio), freedom), score)
    log_p, noise = normal_log_p(z)[0], standardise(noise)
    skew, excess = skew_and_excess(noise)
    if len(noise) * (skew**2 / 6 + excess**2 / 24) < _NORMAL_UP_TO:
        return log_p
    classes = three_classes(power_sums(term[None]))
    return max(log_p, Cumulants([noise]).log_p(z, *classes)[0])
