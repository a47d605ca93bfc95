"""A finished scan as Python users see it: DataFrames, plots and a notebook view."""

import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from gwsieve.errors import InputError
from gwsieve.report import locus_charts, scan_charts, wording
from gwsieve.report.chart import Chart
from gwsieve.results.finished import FinishedRun, Hit
from gwsieve.results.record import TraitRecord

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame


class ScanResult(FinishedRun):
    """The result of `gwsieve.scan` or `gwsieve.read_results`.

    Each plot is drawn on `ax`, or on a new pyplot figure, and the axes are returned. `trait` may
    be left out where the run has only one.

    Attributes
    ----------
    folder : Path
        The output folder. A temporary one lasts as long as this object.
    record : RunRecord
        The content of run.json.
    """

    def __init__(self, folder: Path, keep_alive: object = None) -> None:
        super().__init__(folder)
        self._keep_alive = keep_alive

    @cached_property
    def table(self) -> "DataFrame":
        """results.parquet: a row for each trait and variant."""
        return self.reader.whole().to_pandas()

    @cached_property
    def top_hits(self) -> "DataFrame":
        """top_hits.tsv: each trait's best variants, best first."""
        return self.hits.to_pandas()

    def findings(self, trait: str | None = None) -> list[str]:
        """The result of `trait`, or of each trait, in a sentence, and any warning about it."""
        lines = []
        for each in self.record.traits if trait is None else [self.trait(trait)]:
            lines += [wording.finding(self, each), wording.inflation_warning(self, each)]
        if self.record.setting("method") == "split":
            lines.append(wording.SPLIT_WARNING)
        return [line for line in lines if line]

    def plot_manhattan(self, trait: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """−log10 p along the genome. Every variant with p < 1e-3 is drawn; the rest are thinned."""
        return _draw(scan_charts.manhattan_chart(self, self._tested(trait)), ax)

    def plot_locus(self, trait: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """A region's variants, coloured by their LD with the best one, above its genes."""
        record = self._tested(trait)
        if not self.is_region(record):
            raise InputError(
                "This run has no LD, which is computed only for a scan of one region. "
                "Scan the locus with region= or gene=, or use plot_manhattan."
            )
        return _draw(scan_charts.region_chart(self, record), ax)

    def plot_qq(self, trait: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Observed against expected −log10 p, with the 95% band and lambda_gc."""
        return _draw(scan_charts.qq_chart(self, self._tested(trait)), ax)

    def plot_genotypes(
        self, trait: str | None = None, *, variant: str | None = None, ax: "Axes | None" = None
    ) -> "Axes":
        """The trait by genotype at the lead `variant` of a leading locus; by default the best."""
        lacking = "has too few samples to plot"
        return _draw(self._lead_chart(locus_charts.genotype_chart, trait, variant, lacking), ax)

    def plot_interaction(
        self, trait: str | None = None, *, variant: str | None = None, ax: "Axes | None" = None
    ) -> "Axes":
        """The effect of a lead `variant` across the covariate that it interacts with."""
        lacking = "has no interaction to plot: another model fits best, or it has too few carriers"
        return _draw(self._lead_chart(locus_charts.interaction_chart, trait, variant, lacking), ax)

    def __repr__(self) -> str:
        return "\n".join([f"ScanResult in {self.folder}", *self.findings()])

    def _repr_html_(self) -> str:
        from gwsieve.report.page import notebook_view

        return notebook_view(self, self.findings())

    def _tested(self, name: str | None) -> TraitRecord:
        trait = self.trait(name)
        if not trait.n_tested:
            raise InputError(f"There is nothing to plot. {wording.finding(self, trait)}")
        return trait

    def _lead_chart(
        self,
        make: Callable[[FinishedRun, TraitRecord, Hit], Chart | None],
        name: str | None,
        variant: str | None,
        lacking: str,
    ) -> Chart:
        trait = self._tested(name)
        leads = self.summarised_leads(trait)
        lead = next((each for each in leads if variant in (None, each["variant_id"])), None)
        if lead is None:
            known = ", ".join(each["variant_id"] for each in leads) or "none"
            raise InputError(f"Only the leading loci's best variants can be plotted: {known}.")
        if (chart := make(self, trait, lead)) is None:
            raise InputError(f"{lead['variant_id']} {lacking}.")
        return chart


def read_results(folder: str | os.PathLike) -> ScanResult:
    """Open the output folder of a finished scan."""
    return ScanResult(Path(folder).expanduser())


def _draw(chart: Chart, ax: "Axes | None") -> "Axes":
    from gwsieve.report.axes import draw

    return draw(chart, ax)
