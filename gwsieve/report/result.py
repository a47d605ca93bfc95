"""A finished scan as Python users see it: DataFrames, plots and a notebook view."""

from __future__ import annotations  # Else `inspect.signature` fails on the names not imported.

import os
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from gwsieve.errors import InputError
from gwsieve.report import locus_charts, regional, scan_charts, verdicts, wording
from gwsieve.report.chart import Chart
from gwsieve.report.gene_wording import gene_finding
from gwsieve.report.leading import leading_loci
from gwsieve.report.opened import Opened
from gwsieve.report.sets_result import SetsResult
from gwsieve.results.finished import FinishedRun, Hit
from gwsieve.results.genes import read_gene_tests
from gwsieve.results.record import TraitRecord
from gwsieve.results.summaries import LocusSummary

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame


class ScanResult(Opened):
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

    @cached_property
    def signals(self) -> DataFrame:
        """signals.tsv: each locus's independent signals. A folder from before 0.3.0 has none."""
        return self.signal_table.to_pandas()

    @cached_property
    def genes(self) -> DataFrame:
        """genes.tsv: one p-value for each gene that the scan named."""
        return read_gene_tests(self.folder).to_pandas()

    def findings(self, trait: str | None = None) -> list[str]:
        """The result of `trait`, or of each trait, in a sentence, and any warning about it."""
        lines: list[str | None] = []
        for each in self.record.traits if trait is None else [self.trait(trait)]:
            lines += [
                wording.finding(self, each),
                gene_finding(self, each),
                verdicts.signals_of_best_locus(self, each),
                verdicts.flag_warning(self, each),
                wording.inflation_warning(self, each),
            ]
        lines.append(wording.ancestry_caveat(self.record))
        lines.append(wording.METHOD_WARNINGS.get(self.record.setting("method")))
        return [line for line in lines if line]

    def plot_manhattan(self, trait: str | None = None, *, ax: Axes | None = None) -> Axes:
        """−log10 p along the genome. Every variant with p < 1e-3 is drawn; the rest are thinned."""
        return self._draw(scan_charts.manhattan_chart(self, self._tested(trait)), ax)

    def plot_locus(
        self, trait: str | None = None, *, variant: str | None = None, ax: Axes | None = None
    ) -> Axes:
        """Variants coloured by their LD with the signals, above the genes.

        It shows the leading locus that has `variant` as its lead or as a signal. By default that is
        the best locus or, in a scan of one region, the whole region.
        """
        record = self._tested(trait)
        if self.is_region(record) and variant is None:
            return self._draw(regional.region_chart(self, record), ax)
        loci = [
            (row, locus.neighbourhood)
            for locus in leading_loci(self, record)
            for row in (locus.lead, *locus.signals)
            if locus.neighbourhood
        ]
        if not loci:
            raise InputError(
                "This run has no LD, which is stored for significant loci and for a scan of one "
                "region. Scan the locus with region= or gene=, or use plot_manhattan."
            )
        return self._draw(regional.locus_chart(self, record, _chosen(loci, variant)), ax)

    def plot_qq(self, trait: str | None = None, *, ax: Axes | None = None) -> Axes:
        """Observed against expected −log10 p, with the 95% band and lambda_gc."""
        return self._draw(scan_charts.qq_chart(self, self._tested(trait)), ax)

    def plot_genotypes(
        self, trait: str | None = None, *, variant: str | None = None, ax: Axes | None = None
    ) -> Axes:
        """The trait by genotype at a signal `variant` of a leading locus; by default the best."""
        lacking = "has too few samples to plot"
        return self._draw(
            self._lead_chart(locus_charts.genotype_chart, trait, variant, lacking), ax
        )

    def plot_interaction(
        self, trait: str | None = None, *, variant: str | None = None, ax: Axes | None = None
    ) -> Axes:
        """The effect of a signal `variant` across the covariate that it interacts with."""
        lacking = "has no interaction to plot: another model fits best, or it has too few carriers"
        return self._draw(
            self._lead_chart(locus_charts.interaction_chart, trait, variant, lacking), ax
        )

    def _repr_html_(self) -> str:
        from gwsieve.report.page import notebook_view

        return notebook_view(self, self.findings())

    def _lead_chart(
        self,
        make: Callable[[FinishedRun, TraitRecord, Hit, LocusSummary], Chart | None],
        name: str | None,
        variant: str | None,
        lacking: str,
    ) -> Chart:
        trait = self._tested(name)
        summarised = [each for locus in leading_loci(self, trait) for each in locus.summarised]
        lead, summary = _chosen([(each[0], each) for each in summarised], variant)
        if (chart := make(self, trait, lead, summary)) is None:
            raise InputError(f"{lead['variant_id']} {lacking}.")
        return chart


def read_results(folder: str | os.PathLike) -> ScanResult | SetsResult:
    """Open the output folder of a finished scan, or of set tests."""
    result = ScanResult(Path(folder).expanduser())
    return SetsResult(result.folder) if result.record.kind == "sets" else result


def _chosen[Content](plottable: Sequence[tuple[Hit, Content]], variant: str | None) -> Content:
    """What goes with the first row of this ID or label, or with the first of all."""
    for row, content in plottable:
        if variant in (None, row["variant_id"], row.get("contrast") and row["signal"]):
            return content
    known = ", ".join(dict.fromkeys(row["variant_id"] for row, _ in plottable)) or "none"
    raise InputError(f"Only the leading loci's signals can be plotted: {known}.")
