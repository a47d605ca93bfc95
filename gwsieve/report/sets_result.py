"""A finished run of set tests as Python users see it."""

from __future__ import annotations  # Else `inspect.signature` fails on the names not imported.

from functools import cached_property
from typing import TYPE_CHECKING

from gwsieve.report import sets_charts, sets_wording
from gwsieve.report.opened import Opened
from gwsieve.report.wording import ancestry_caveat
from gwsieve.results.sets import FinishedSets

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame


class SetsResult(Opened, FinishedSets):
    """The result of `gwsieve.scan_sets`, or of `gwsieve.read_results` on its folder.

    Each plot is drawn on `ax`, or on a new pyplot figure, and the axes are returned. `trait` may
    be left out where the run has only one.

    Attributes
    ----------
    folder : Path
        The output folder. A temporary one lasts as long as this object.
    record : RunRecord
        The content of run.json.
    """

    @cached_property
    def variants(self) -> DataFrame:
        """set_variants.tsv: the variants behind each leading set."""
        return self.terms.to_pandas()

    def findings(self, trait: str | None = None) -> list[str]:
        """Each trait's result in a sentence, or only that of `trait`; and any warning."""
        lines = []
        for each in [self.trait(trait)] if trait else self.record.traits:
            lines += [sets_wording.finding(self, each), sets_wording.inflation_warning(each)]
        lines.append(ancestry_caveat(self.record))
        return [line for line in lines if line]

    def plot_manhattan(self, trait: str | None = None, *, ax: Axes | None = None) -> Axes:
        """Each set's and mask's −log10 p along the genome."""
        return self._draw(sets_charts.manhattan(self, self._tested(trait)), ax)

    def plot_qq(self, trait: str | None = None, *, ax: Axes | None = None) -> Axes:
        """Observed against expected −log10 p, with the 95% band and the burden's lambda_gc."""
        return self._draw(sets_charts.qq(self, self._tested(trait)), ax)
