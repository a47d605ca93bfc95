"""The plots of a whole scan: Manhattan and QQ."""

import math
from dataclasses import replace

import numpy as np
import pyarrow as pa

from gwsieve.arrays import Ints
from gwsieve.report.chart import (
    BLUE,
    GREY,
    ORANGE,
    PALE,
    SKY,
    VERMILION,
    Axis,
    Chart,
    Label,
    Marks,
    shorten,
)
from gwsieve.report.genome import Genome, lay_out, thinned_points
from gwsieve.report.listing import identities, place
from gwsieve.report.wording import format_p
from gwsieve.results.finished import FinishedRun, Hit
from gwsieve.results.record import TraitRecord
from gwsieve.results.top_hits import rank_column

_LABELLED_LOCI = 20
_QQ_EXACT_RANKS = 20_000  # Later points overlap into a line, so a sample of them draws it.


def manhattan_chart(run: FinishedRun, trait: TraitRecord, n_tips: int = 0) -> Chart:
    """The best `n_tips` hits, and as many leads, can be identified in the page."""
    genome = lay_out(run.reader, trait.name)
    x, y = thinned_points(run.reader, trait.name, genome)
    significant = y > -math.log10(trait.threshold)
    odd = genome.chromosome_at(x) % 2 == 1
    size = 4 if trait.n_tested > 2_000 else 6
    marks = [
        Marks("dots", x[rows], y[rows], colour, size)
        for rows, colour in [(~significant & ~odd, BLUE), (~significant & odd, SKY)]
    ]
    marks.append(Marks("dots", x[significant], y[significant], VERMILION, size + 1))
    labels = _peak_labels(run.leads_of(trait)[: min(trait.n_loci, _LABELLED_LOCI)], genome)
    chart = genome_chart(f"Manhattan plot of {trait.name}", trait, genome, marks, labels)
    named = pa.concat_tables([run.leads_of(trait)[:n_tips], run.hits_of(trait)[:n_tips]])
    places = zip(genome.place(named).tolist(), identities(named), strict=True)
    tips = dict.fromkeys(Label(x, hit["neg_log10_p"], tip_text(hit)) for x, hit in places)
    return replace(chart, tips=list(tips))


def tip_text(variant: Hit) -> str:
    name, p = shorten(variant["variant_id"], 40), format_p(variant["neg_log10_p"])
    return f"{name}\n{place(variant)}\np = {p}"


def qq_chart(run: FinishedRun, trait: TraitRecord, part: str = "additive") -> Chart:
    from scipy.special import betaincinv

    series = [("neg_log10_p", BLUE, "Overall test")]
    if f"neg_log10_p_{part}" in run.reader.schema.names:
        series.insert(0, (f"neg_log10_p_{part}", ORANGE, f"{part.title()} part"))
    n = trait.n_tested
    ranks = _spread_ranks(n, 80)
    expected = -np.log10(ranks / (n + 1))
    low, high = (-np.log10(betaincinv(ranks, n + 1 - ranks, q)) for q in (0.975, 0.025))
    band = np.append(expected, expected[::-1]), np.append(low, high[::-1])
    marks = [
        Marks("area", *band, PALE, legend="95% band"),
        Marks("line", [0, expected[0]], [0, expected[0]], GREY),
    ]
    for column, colour, legend in series:
        ranking = rank_column(run.reader, trait.name, column)
        ranks = np.union1d(
            np.arange(1, min(ranking.n, _QQ_EXACT_RANKS) + 1), _spread_ranks(ranking.n, 1_000)
        )
        x = -np.log10(ranks / (ranking.n + 1))
        marks.append(Marks("dots", x, ranking.scores_at(ranks), colour, 5, legend))
    return Chart(
        f"QQ plot of {trait.name}",
        Axis.between("Expected −log₁₀ p", 0, expected[0] * 1.04),
        Axis.between("Observed −log₁₀ p", 0, (top := _highest(marks)) * 1.06),
        marks,
        [Label(expected[0] * 0.15, top * 0.9, f"λ = {trait.lambda_gc:.2f}")],
    )


def _peak_labels(leads: pa.Table, genome: Genome) -> list[Label]:
    """Name each lead that has no better one close by, whose points would cover the name."""
    places = genome.place(leads)
    close = 0.03 * (genome.ends[-1] - genome.starts[0])
    return [
        Label(
            places[i], lead["neg_log10_p"], shorten(lead.get("nearest_gene") or lead["variant_id"])
        )
        for i, lead in enumerate(leads.to_pylist())
        if np.all(np.abs(places[:i] - places[i]) > close)
    ]


def genome_chart(
    description: str, trait: TraitRecord, genome: Genome, marks: list[Marks], labels: list[Label]
) -> Chart:
    x = _genome_axis(genome)
    level = -math.log10(trait.threshold)
    legend = f"p = {format_p(level)}"
    marks = [*marks, Marks("dashes", [x.low, x.high], [level, level], GREY, legend=legend)]
    y = Axis.between("−log₁₀ p", 0, max(_highest(marks), 1) * 1.12)
    return Chart(description, x, y, marks, labels)


def _genome_axis(genome: Genome) -> Axis:
    low, high = genome.starts[0], genome.ends[-1]
    spare = 0.02 * (high - low) or 500
    low, high = low - spare, high + spare
    if len(genome.names) > 1:
        centres = ((genome.starts + genome.ends) / 2).tolist()
        ticks = {x: shorten(name, 12) for x, name in zip(centres, genome.names, strict=True)}
        return Axis("Chromosome", low, high, ticks)
    title = f"Position on chromosome {shorten(genome.names[0])} (Mb)"
    ticks = Axis.between(title, max(low, 0) / 1e6, high / 1e6).ticks
    return Axis(title, low, high, {x * 1e6: text for x, text in ticks.items()})


def _spread_ranks(n: int, count: int) -> Ints:
    return np.unique(np.geomspace(1, n, count).round().astype(np.int64))


def _highest(marks: list[Marks]) -> float:
    return float(np.concatenate([each.y for each in marks]).max())
