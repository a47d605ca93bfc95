"""What every test on a table reports."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gwsieve.arrays import Floats, Ints

LOG_ODDS = "log-odds"
Z_95 = 1.959963984540054

_CURVE_POINTS = 200


@dataclass(frozen=True, kw_only=True)
class Result:
    """The outcome of a test.

    Attributes
    ----------
    statistic : float
        Its meaning depends on `method`. Large values speak against the null hypothesis.
    pvalue : float
        The chance of so large a statistic under the null hypothesis. Never 0.
    n, n_dropped : int
        The rows analysed, and those left out for a missing value.
    columns : tuple of str
        The tested columns.
    """

    method: str
    statistic: float
    pvalue: float
    n: int
    n_dropped: int = 0
    columns: tuple[str, ...]


class Band(NamedTuple):
    """Estimates at the points `x`, each with its 95% interval."""

    x: Floats
    estimate: Floats
    lower: Floats
    upper: Floats

    @classmethod
    def of(
        cls,
        x: Floats,
        contrasts: Floats,
        coefficients: Floats,
        covariance: Floats,
        quantile: float = Z_95,
    ) -> Band:
        """The band of a fit's contrasts, which have a row for each point."""
        estimate = contrasts @ coefficients
        margin = quantile * np.sqrt(np.maximum(np.vecdot(contrasts @ covariance, contrasts), 0))
        return cls(x, estimate, estimate - margin, estimate + margin)


def quantile_rows(values: Floats) -> Ints:
    """Rows at which to draw a curve: one for each distinct value, or enough of them, ascending."""
    rows = np.unique(values, return_index=True)[1]
    return rows[np.unique(np.linspace(0, len(rows) - 1, _CURVE_POINTS).round().astype(int))]
