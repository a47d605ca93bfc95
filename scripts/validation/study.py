"""What a study is given, and what it gives back."""

import math
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from gwsieve.arrays import Floats


@dataclass(frozen=True)
class Check:
    """A figure and its tolerance. One without bounds is shown for comparison."""

    label: str
    value: float
    low: float = -math.inf
    high: float = math.inf

    @property
    def passed(self) -> bool:
        return self.low <= self.value <= self.high

    def __str__(self) -> str:
        figure = f"{self.label:<58}{self.value:>10.4g}"
        if math.isinf(self.low) and math.isinf(self.high):
            return figure
        return f"{figure}  in [{self.low:.4g}, {self.high:.4g}]  {'ok' if self.passed else 'FAIL'}"


@dataclass(frozen=True)
class Run:
    """One run of a study: in full, or `quick` for the tests, with bounds that widen to match."""

    name: str
    quick: bool = False
    plots: Path | None = None
    seed: int = 0

    def rng(self) -> np.random.Generator:
        return np.random.default_rng([self.seed, zlib.crc32(self.name.encode())])

    def size(self, full: int, quick: int) -> int:
        return quick if self.quick else full

    def qq_plot(self, pvalues: Mapping[str, Floats]) -> None:
        """Draw each labelled set of null p-values against the uniform distribution."""
        if self.plots is None:
            return
        figure = Figure(figsize=(5.5, 5.5), layout="constrained")
        axes = figure.subplots()
        for label, values in pvalues.items():
            ordered = np.sort(values[~np.isnan(values)])
            ranks = np.unique(np.geomspace(1, len(ordered), 400).astype(int))
            expected = (ranks - 0.5) / len(ordered)
            axes.plot(-np.log10(expected), -np.log10(ordered[ranks - 1]), ".", ms=4, label=label)
        axes.axline((0, 0), slope=1, color="grey", lw=0.8)
        axes.set(xlabel="Expected −log10 p", ylabel="Observed −log10 p", title=self.name)
        axes.legend(fontsize="small")
        self.plots.mkdir(parents=True, exist_ok=True)
        figure.savefig(self.plots / f"{self.name}.png", dpi=110)


Study = Callable[[Run], Iterator[Check]]


def rate_bounds(rate: float, trials: int) -> tuple[float, float]:
    """The range of an observed rate that sampling error explains: 0.1% lies past each end."""
    low, high = stats.binom.interval(0.998, trials, rate)
    return low / trials, high / trials
