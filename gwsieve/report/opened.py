"""What the results of a scan and of set tests offer alike in Python."""

from __future__ import annotations  # Else `inspect.signature` fails on the names not imported.

from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from gwsieve.errors import InputError
from gwsieve.report.chart import Chart
from gwsieve.results.finished import FinishedRun
from gwsieve.results.record import TraitRecord

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame


class Opened(FinishedRun, ABC):
    def __init__(self, folder: Path, keep_alive: object = None) -> None:
        super().__init__(folder)
        self._keep_alive = keep_alive

    @cached_property
    def table(self) -> DataFrame:
        """results.parquet: every row of every trait."""
        return self.reader.whole().to_pandas()

    @cached_property
    def top_hits(self) -> DataFrame:
        """top_hits.tsv: each trait's best rows, best first."""
        return self.hits.to_pandas()

    @abstractmethod
    def findings(self, trait: str | None = None) -> list[str]:
        """The result of `trait`, or of each trait, in a sentence, and any warning about it."""

    def __repr__(self) -> str:
        return "\n".join([f"{type(self).__name__} in {self.folder}", *self.findings()])

    def _tested(self, name: str | None) -> TraitRecord:
        trait = self.trait(name)
        if not trait.n_tested:
            raise InputError(f"There is nothing to plot. {self.findings(trait.name)[0]}")
        return trait

    @staticmethod
    def _draw(chart: Chart, ax: Axes | None) -> Axes:
        from gwsieve.report.axes import draw

        return draw(chart, ax)
