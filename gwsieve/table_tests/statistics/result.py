"""What every test on a table reports."""

from dataclasses import dataclass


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
