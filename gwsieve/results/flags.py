"""Marks on hits whose calls look faulty."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from gwsieve.arrays import Floats
from gwsieve.results.reader import ResultsReader

HARDY_WEINBERG, MISSINGNESS = "hwe", "missingness"

_COUNTS = ["n_hom_other", "n_het", "n_hom_effect"]
_HWE_LEVEL = 1e-6
_FAR = 5  # Standard deviations of the other variants' F.
_LEAST_EXCESS = 0.05  # A biobank shows differences in F that no fault is needed for.
_MAD_TO_SD = 1.4826
_LEAST_HETEROZYGOTES = 10  # Expected. With fewer, F says little.
_FEWEST_OTHERS, _MOST_OTHERS = 5, 200_000


class Flagger:
    """Flags variants of a trait that are far from Hardy-Weinberg beside its other variants.

    The measure is F, the share of the expected heterozygotes that are lacking. Inbreeding and
    structure raise it everywhere, and a fault in one variant's calls only there.
    """

    def __init__(self, reader: ResultsReader, trait: str) -> None:
        self._reader, self._trait = reader, trait

    def __call__(self, variants: pa.Table) -> list[str | None]:
        """The flag of each of these rows of the results."""
        far = variants["p_hwe"].to_numpy() < _HWE_LEVEL
        if far.any():
            usual, spread = self._usual
            far &= np.abs(_lacking(variants)[0] - usual) > max(_FAR * spread, _LEAST_EXCESS)
        return [HARDY_WEINBERG if flagged else None for flagged in far]

    @cached_property
    def _usual(self) -> tuple[float, float]:
        """The median and the spread of F."""
        step, pieces = len(self._reader.traits[self._trait]) // _MOST_OTHERS + 1, []
        for table in self._reader.tables(self._trait, [*_COUNTS, "p_hwe"]):
            lacking, expected = _lacking(table)
            known = (expected >= _LEAST_HETEROZYGOTES) & ~np.isnan(table["p_hwe"].to_numpy())
            pieces.append(lacking[known][::step])
        if len(others := np.concatenate(pieces)) < _FEWEST_OTHERS:
            return 0.0, 0.0
        usual = np.median(others)
        return float(usual), float(_MAD_TO_SD * np.median(np.abs(others - usual)))


def _lacking(variants: pa.Table) -> tuple[Floats, Floats]:
    """F, and the number of heterozygotes expected."""
    other, het, effect = (variants[name].to_numpy().astype(float) for name in _COUNTS)
    expected = (2 * other + het) * (2 * effect + het) / np.maximum(2 * (other + het + effect), 1)
    return 1 - het / np.where(expected > 0, expected, np.nan), expected
