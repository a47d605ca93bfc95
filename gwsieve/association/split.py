"""The published sample-splitting test.

The null network (covariates) is fitted to a random half of the samples, and the full network
(covariates and tested columns) to the other half. With m samples in each,

    T = sqrt(m / 2κ)·(MSE_null − MSE_full)

is standard normal under the null, κ being the variance of the squared null residuals of all
samples. Shen, Jiang, Sakhanenko and Lu (2021), doi:10.1016/j.spl.2021.109100.
"""

import logging

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr

from gwsieve.arrays import Floats, Ints, Singles
from gwsieve.sieve.halves import compare_halves, shuffled
from gwsieve.sieve.network import (
    STARTS,
    STEPS,
    as_columns,
    random_starts,
    sieve_bound,
    sieve_units,
)
from gwsieve.variables import standardise

logger = logging.getLogger(__name__)

_DOSAGE_STEPS = 10_000
_ROUNDING_POINT = 0.4871  # Not a half, which means and decimal dosages hit exactly.
_PERFECT_FIT = 1e-8
_MAX_SHIFT = 0.3  # The mean of T under the null, from overfitting alone.
_MIN_BINARY_SPREAD = 5_000  # m·κ, under which the noise in κ thickens the tail of T.


class SplitTest:
    """Tests of `y` given standardised `covariates`, shape (n_samples, n_columns).

    `units` and `bound` are the paper's r and V unless given. `tested_shape` is the number of
    tested columns and of their distinct rows; the default is a genotype's.

    The normal limit neglects what each network gains by fitting noise. That fails where the
    full network has many more free weights than the null one, and for a binary trait whose κ is
    near 0, as with equally many cases and controls. T stays as published there, but
    `normal_tail` is False and p comes from a conservative chi-square tail.
    """

    def __init__(
        self,
        y: Floats,
        covariates: Floats,
        seed: int,
        *,
        units: int | None = None,
        bound: float | None = None,
        tested_shape: tuple[int, int] = (1, 3),
    ) -> None:
        self._half = len(y) // 2
        self._units = units or sieve_units(self._half)
        self._bound = float(bound or sieve_bound(self._half))
        self._y = standardise(y).astype(np.float32).astype(np.float64)
        self._variance = y.var()
        self._covariates = as_columns(covariates)
        rng = np.random.default_rng(seed)
        self._salt = rng.integers(2**64, dtype=np.uint64)
        inputs, (tested, levels) = len(self._covariates), tested_shape
        self._null_starts = random_starts(STARTS, inputs, self._units, rng)
        self._full_starts = random_starts(STARTS, inputs + tested, self._units, rng)

        # A network has no more freedom than its inputs have distinct rows.
        patterns = distinct_rows(covariates)
        self._null_freedom = min(self._null_starts.shape[1], patterns)
        self._full_freedom = min(self._full_starts.shape[1], patterns * levels)
        self._trait_kappa = np.var(self._y**2)
        spread = self._half * self._trait_kappa
        overfits = self._full_freedom - self._null_freedom > _MAX_SHIFT * np.sqrt(2 * spread)
        degenerate = len(np.unique(y)) == 2 and spread < _MIN_BINARY_SPREAD
        self.normal_tail = not (overfits or degenerate)
        if not self.normal_tail:
            logger.warning(
                "The split statistic is not normal here, as %s. Its p-values come from a "
                "conservative chi-square tail instead; the crossfit method has far more power.",
                "the trait is binary with too few samples for its share of cases"
                if degenerate
                else "there are too few samples for so many categories or tested columns",
            )

    def test(self, dosages: Floats, keys: NDArray[np.uint64]) -> dict[str, Floats]:
        """Test each row of `dosages`, none missing, on the split that its key and the seed draw.

        Returns `statistic`, `log_p`, and in the trait's units `mse_null`, `mse_full` and `kappa`.
        """
        return self._compare(_allele_scores(dosages)[:, None, :], keys)

    def test_jointly(self, columns: Floats) -> dict[str, float]:
        """Test standardised `columns`, shape (n_samples, n_tested), together, with key 0."""
        parts = self._compare(as_columns(columns)[None], np.zeros(1, np.uint64))
        return {name: float(values[0]) for name, values in parts.items()}

    def halves(self, key: int) -> tuple[Ints, Ints]:
        """The samples that the null network and the full network are fitted to."""
        order = shuffled(len(self._y), np.uint64(key) ^ self._salt)
        return order[: self._half], order[self._half : 2 * self._half]

    def _compare(self, tested: Singles, keys: NDArray[np.uint64]) -> dict[str, Floats]:
        mse_null, mse_full, kappa = compare_halves(
            self._y,
            self._covariates,
            tested,
            keys ^ self._salt,
            self._units,
            self._bound,
            self._null_starts,
            self._full_starts,
            STEPS,
        )
        gain = mse_null - mse_full
        defined = (mse_null > _PERFECT_FIT) & (kappa > 0)
        statistic = gain * np.sqrt(self._half / np.where(defined, 2 * kappa, np.nan))
        score = statistic if self.normal_tail else self._chi_square_score(gain, kappa)
        return {
            "statistic": statistic,
            "mse_null": mse_null * self._variance,
            "mse_full": mse_full * self._variance,
            "kappa": kappa * self._variance**2,
            "log_p": np.where(defined, log_ndtr(-score), np.nan),
        }

    def _chi_square_score(self, gain: Floats, kappa: Floats) -> Floats:
        """The normal score (Wilson-Hilferty) of m·gain as a shifted chi-square variable.

        Each free weight adds a chi-square degree to its network's gain, and the difference
        between the halves adds a variance of 2mκ.
        """
        degrees = self._half * np.maximum(kappa, self._trait_kappa)
        degrees += self._full_freedom + self._null_freedom
        excess = self._half * gain - (self._full_freedom - self._null_freedom)
        variance = 2 / (9 * degrees)
        return (np.cbrt(1 + excess / degrees) - 1 + variance) / np.sqrt(variance)


def distinct_rows(matrix: Floats) -> int:
    return len({row.tobytes() for row in matrix})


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
