"""The plots of a run of set tests."""

import math
from dataclasses import replace

import numpy as np
import pyarrow as pa

from gwsieve.report.chart import BLUE, SKY, VERMILION, Axis, Chart, Label, Marks, shorten
from gwsieve.report.genome import lay_out, thinned_points
from gwsieve.report.scan_charts import genome_chart, qq_chart
from gwsieve.report.sets_wording import name
from gwsieve.report.wording import format_p
from gwsieve.results.finished import Hit
from gwsieve.results.record import TraitRecord
from gwsieve.results.sets import FinishedSets

_LABELLED_SETS = 20
_MOST_TERMS = 2_000


def manhattan(run: FinishedSets, trait: TraitRecord, n_tips: int = 0) -> Chart:
    genome = lay_out(run.reader, trait.name)
    x, y = thinned_points(run.reader, trait.name, genome)
    significant, odd = y > -math.log10(trait.threshold), genome.chromosome_at(x) % 2 == 1
    groups = (
        (~significant & ~odd, BLUE, 5),
        (~significant & odd, SKY, 5),
        (significant, VERMILION, 7),
    )
    marks = [Marks("dots", x[rows], y[rows], colour, size) for rows, colour, size in groups]

    def placed(hits: pa.Table) -> list[tuple[float, Hit]]:
        return list(zip(genome.place(hits).tolist(), hits.to_pylist(), strict=True))

    labels = [
        Label(at, hit["neg_log10_p"], shorten(hit["set_id"]))
        for at, hit in placed(run.leads_of(trait)[: min(trait.n_loci, _LABELLED_SETS)])
    ]
    tips = [
        Label(at, hit["neg_log10_p"], f"{name(hit)}\np = {format_p(hit['neg_log10_p'])}")
        for at, hit in placed(run.hits_of(trait)[:n_tips])
    ]
    chart = genome_chart(f"Manhattan plot of {trait.name}", trait, genome, marks, labels)
    return replace(chart, tips=tips)


def qq(run: FinishedSets, trait: TraitRecord) -> Chart:
    return qq_chart(run, trait, "burden")


def variants_chart(hit: Hit, terms: pa.Table) -> Chart | None:
    """A set's variants along the chromosome, by the direction of their effects."""
    terms = terms.drop_null()[:_MOST_TERMS]
    if len(terms) < 2:
        return None
    x, y = terms["position"].to_numpy() / 1e3, terms["neg_log10_p"].to_numpy()
    up = terms["direction"].to_numpy() == "up"
    marks = [
        Marks("dots", x[rows], y[rows], colour, 7, legend)
        for rows, colour, legend in [(up, VERMILION, "raises"), (~up, BLUE, "lowers")]
    ]
    return Chart(
        f"The variants of {name(hit)}",
        Axis.covering(f"Position on chromosome {shorten(hit['chromosome'])} (kb)", x),
        Axis.between("−log₁₀ p", 0, max(float(np.max(y)), 2) * 1.1),
        marks,
    )
