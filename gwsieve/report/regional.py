"""Regional plots: variants coloured by their LD with the signals, above the genes."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa

from gwsieve.arrays import Ints
from gwsieve.genotypes.regions import canonical_chromosome
from gwsieve.report.chart import INK, ORANGE, PURPLE, VERMILION, Chart, Label, Marks, shorten
from gwsieve.report.genome import Genome
from gwsieve.report.listing import IDENTITY, identities
from gwsieve.report.scan_charts import genome_chart, tip_text
from gwsieve.results.finished import FinishedRun
from gwsieve.results.record import TraitRecord
from gwsieve.results.summaries import Gene, Neighbourhood

_GENE_LANES = 4
_MOST_GENES = 150
# Darker with more LD, so the order survives grey print and any colour vision.
_LD_COLOURS = ("#9db8cc", "#3d9bd6", ORANGE, VERMILION, "#7a1f0b")
_PAPER = "#ffffff"
_UNMEASURED = "#b8bcc2"


def region_chart(run: FinishedRun, trait: TraitRecord, n_tips: int = 0) -> Chart:
    """Every variant of a scan of one region."""
    summaries, rows = run.summaries[trait.name], np.arange(len(run.reader.traits[trait.name]))
    variants, around = (
        run.reader.take(trait.name, rows, IDENTITY),
        summaries.neighbourhoods.values(),
    )
    if summaries.ld is not None:
        best = int(np.nanargmax(variants["neg_log10_p"].to_numpy()))
        r2 = [each or 0 for each in summaries.ld]
        old = Neighbourhood([best], rows.tolist(), [0] * len(rows), r2, [], [])
        return _chart(trait, variants, rows, [old], summaries.genes, n_tips)
    return _chart(trait, variants, rows, list(around), summaries.genes, n_tips)


def locus_chart(
    run: FinishedRun, trait: TraitRecord, neighbourhood: Neighbourhood, n_tips: int = 0
) -> Chart:
    """The variants that were examined around one locus."""
    rows = np.sort(neighbourhood.rows)
    variants = run.reader.take(trait.name, rows, IDENTITY)
    return _chart(trait, variants, rows, [neighbourhood], neighbourhood.genes, n_tips)


def _chart(
    trait: TraitRecord,
    variants: pa.Table,
    rows: Ints,
    neighbourhoods: Sequence[Neighbourhood],
    genes: list[Gene],
    n_tips: int,
) -> Chart:
    """`variants` are the results' ascending `rows`."""
    x, y = variants["position"].to_numpy().astype(float), variants["neg_log10_p"].to_numpy()
    r2, closest = np.full(len(rows), np.nan), np.zeros(len(rows), np.int64)
    for each in neighbourhoods:
        places = np.searchsorted(rows, each.rows)
        r2[places], closest[places] = each.r2, np.searchsorted(rows, each.anchors)[each.closest]
    anchors = np.searchsorted(rows, [row for each in neighbourhoods for row in each.anchors])
    credible = np.searchsorted(rows, [row for each in neighbourhoods for row in each.credible])

    marks, edges = [], np.linspace(0, 1, len(_LD_COLOURS) + 1).round(2)
    if (far := np.isnan(r2) & ~np.isnan(y)).any():
        marks.append(Marks("dots", x[far], y[far], _UNMEASURED, 5, "r² not measured"))
    bins = np.where(np.isnan(r2 + y), -1, np.digitize(r2, edges[1:-1]))
    for index, (low, high) in enumerate(pairwise(edges)):
        legend = f"r² {low:g}–{high:g}"
        marks.append(
            Marks("dots", x[bins == index], y[bins == index], _LD_COLOURS[index], 7, legend)
        )
    if len(credible):
        rings = Marks("rings", x[credible], y[credible], INK, 13, "95% credible set")
        marks[:0] = rings, Marks("dots", rings.x, rings.y, _PAPER, 10)
        marks.append(Marks("rings", x[anchors], y[anchors], INK, 14))
    marks.append(Marks("dots", x[anchors], y[anchors], PURPLE, 11, "Signal" * bool(len(credible))))

    def name(place: int) -> str:
        return shorten(variants["variant_id"][place].as_py())

    best = np.argsort(-y)[: min(n_tips, int(np.sum(~np.isnan(y))))]
    named = np.unique(np.r_[best, anchors, credible[:n_tips]]).tolist()
    tips = []
    for place, variant in zip(named, identities(variants.take(named)), strict=True):
        linked = place != closest[place] and not np.isnan(r2[place])
        ld = f"\nr² = {r2[place]:g} with {name(closest[place])}" if linked else ""
        tips.append(Label(x[place], y[place], tip_text(variant) + ld))

    chromosome = canonical_chromosome(variants["chromosome"][0].as_py())
    genome = Genome([chromosome], x.min(keepdims=True), x.max(keepdims=True), {})
    labels = [
        Label(x[place], y[place], name(place))
        for place in dict.fromkeys([*anchors.tolist(), int(np.nanargmax(y))])
    ]
    chart = genome_chart(f"Locus plot of {trait.name}", trait, genome, marks, labels)
    lead = x[anchors[0]]
    nearest = sorted(genes, key=lambda gene: max(gene.start - lead, lead - gene.end))[:_MOST_GENES]
    return _with_gene_track(replace(chart, tips=tips), sorted(nearest, key=lambda g: g.start), lead)


def _with_gene_track(chart: Chart, genes: list[Gene], lead: float) -> Chart:
    """Put each gene under the plot, in the first lane with room for its name, or the emptiest.

    Where names collide, those nearest the position `lead` are kept.
    """
    if not genes:
        return chart
    lane_height, letter = 0.14 * chart.y.high, (chart.x.high - chart.x.low) / 110
    lane_ends = [-math.inf] * _GENE_LANES
    x: list[float] = []
    y: list[float] = []
    labels = []
    for gene in genes:
        start, end = max(gene.start, chart.x.low), min(gene.end, chart.x.high)
        centre, name = (start + end) / 2, shorten(gene.name)
        reach = max(end - start, len(name) * letter) / 2 + letter
        free = [lane for lane, taken in enumerate(lane_ends) if taken < centre - reach]
        lane = free[0] if free else int(np.argmin(lane_ends))
        lane_ends[lane] = centre + reach
        level = -(lane + 1.1) * lane_height
        x += [start, end, math.nan]
        y += [level, level, math.nan]
        labels.append(Label(centre, level, name))
    return replace(
        chart,
        y=replace(chart.y, low=float(np.nanmin(y)) - 0.4 * lane_height),
        marks=[*chart.marks, Marks("line", x, y, INK, 3)],
        labels=chart.labels + sorted(labels, key=lambda label: abs(label.x - lead)),
    )
