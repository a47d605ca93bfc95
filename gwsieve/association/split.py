"""The published sample-splitting test.

The null network (covariates) is fitted to a random half of the samples, and the full network
(covariates and tested columns) to the other half. With m samples in each,

    T = sqrt(m / 2κ)·(MSE_null − MSE_full)

is standard normal under the null, κ being the variance of the squared null residuals of all
samples. Shen, Jiang, Sakhanenko and Lu (2021), doi:10.1016/j.spl.2021.109100.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr

from gwsieve.arrays import Floats, Singles
from gwsieve.sieve.halves import compare_halves
from gwsieve.sieve.network import as_columns, random_starts, sieve_bound, sieve_units
from gwsieve.variables import standardise

_STARTS = 4
_STEPS = 150
_DOSAGE_STEPS = 10_000
_ROUNDING_POINT = 0.4871  # Not a half, which means and decimal dosages hit exactly.


class SplitTest:
    """Tests of `y` given standardised `covariates`, shape (n_samples, n_columns).

    `units` and `bound` are the paper's r and V unless given.
    """

    def __init__(
        self,
        y: Floats,
        covariates: Floats,
        seed: int,
        *,
        units: int | None = None,
        bound: float | None = None,
    ) -> None:
        self._half = len(y) // 2
        self._units = units or sieve_units(self._half)
        self._bound = float(bound or sieve_bound(self._half))
        self._y = standardise(y).astype(np.float32).astype(np.float64)
        self._variance = y.var()
        self._covariates = as_columns(covariates)
        self._seed = seed
        self._salt = np.random.SeedSequence(seed).generate_state(1, np.uint64)

    def test(self, dosages: Floats, keys: NDArray[np.uint64]) -> dict[str, Floats]:
        """Test each row of `dosages`, none missing, on the split that its key and the seed draw.

        Returns `statistic`, `log_p`, and in the trait's units `mse_null`, `mse_full` and `kappa`.
        """
        return self._compare(_allele_scores(dosages)[:, None, :], keys)

    def test_jointly(self, columns: Floats) -> dict[str, float]:
        """Test standardised `columns`, shape (n_samples, n_columns), together."""
        parts = self._compare(as_columns(columns)[None], np.zeros(1, np.uint64))
        return {name: float(values[0]) for name, values in parts.items()}

    def _compare(self, tested: Singles, keys: NDArray[np.uint64]) -> dict[str, Floats]:
        rng = np.random.default_rng(self._seed)
        inputs = len(self._covariates)
        mse_null, mse_full, kappa = compare_halves(
            self._y,
            self._covariates,
            tested,
            keys ^ self._salt,
            self._units,
            self._bound,
            random_starts(_STARTS, inputs, self._units, rng),
            random_starts(_STARTS, inputs + tested.shape[1], self._units, rng),
            _STEPS,
        )
        statistic = (mse_null - mse_full) * np.sqrt(self._half / np.where(kappa, 2 * kappa, np.nan))
        return {
            "statistic": statistic,
            "mse_null": mse_null * self._variance,
            "mse_full": mse_full * self._variance,
            "kappa": kappa * self._variance**2,
            "log_p": log_ndtr(-statistic),
        }


def _allele_scores(dosages: Floats) -> Singles:
    """Standardise each row to the same bits, whichever allele it counts and whatever stored it.

    A fit can magnify a change in the last bit, so dosages are first rounded to whole steps, whose
    sums are exact. The sign makes the first sample that is no heterozygote positive.
    """
    offsets = np.asarray(dosages, dtype=np.float64, order="C") - 1
    steps = np.trunc(offsets * _DOSAGE_STEPS + np.copysign(_ROUNDING_POINT, offsets))
    steps *= np.sign(np.take_along_axis(steps, np.argmax(steps != 0, axis=1)[:, None], axis=1))
    mean = steps.mean(axis=1, keepdims=True)
    spread = np.sqrt(np.maximum((steps**2).mean(axis=1, keepdims=True) - mean**2, 1))
    return ((steps - mean) / spread + 0.0).astype(np.float32)  # Adding 0 turns −0 into 0.
