"""The plots of one signal: the trait by genotype, and the effect across a covariate."""

import math
from collections.abc import Sequence

import numpy as np

from gwsieve.report.chart import BLUE, GREY, ORANGE, SKY, VERMILION, Axis, Chart, Marks, shorten
from gwsieve.report.wording import trait_scale
from gwsieve.results.finished import FinishedRun, Hit
from gwsieve.results.record import TraitRecord
from gwsieve.results.summaries import Curve, Estimate, LocusSummary

_EFFECT_UNITS = {
    "quantitative": "Effect",
    "binary": "Log odds ratio",
    "survival": "Log hazard ratio",
}


def genotype_chart(
    run: FinishedRun, trait: TraitRecord, lead: Hit, summary: LocusSummary
) -> Chart | None:
    """None where there are too few samples to show."""
    description = f"{trait.name} by genotype at {lead['variant_id']}"
    allele = shorten(lead["effect_allele"], 12)
    if any(len(curve.times) > 1 for curve in summary.curves):
        return _survival_chart(description, trait, summary.curves, allele)
    if not summary.means:
        return None
    scale = shorten(trait_scale(run.record, trait), 30)
    title = "Share of cases" if trait.kind == "binary" else f"Mean {scale}"
    x = _group_axis(f"Copies of {allele}", summary.means)
    marks = _estimates(list(x.ticks), summary.means, joined=True)
    return Chart(description, x, Axis.covering(title, marks[0].y), marks)


def interaction_chart(
    run: FinishedRun, trait: TraitRecord, lead: Hit, summary: LocusSummary
) -> Chart | None:
    """None unless an interaction fits best, and two strata have enough samples to show."""
    across = summary.across
    if across is None:
        return None
    title = shorten(across.title, 40)
    if across.centres is None:
        x = _group_axis(title, across.effects)
    else:
        x = Axis.covering(title, across.centres, margin=0.1)
    places = across.centres or list(x.ticks)
    marks = _estimates(places, across.effects, joined=across.centres is not None)
    y_title = f"{_EFFECT_UNITS[trait.kind]} per {shorten(lead['effect_allele'], 12)}"
    return Chart(
        f"Effect of {lead['variant_id']} across {title}",
        x,
        Axis.covering(y_title, np.append(marks[0].y, 0)),
        [Marks("dashes", [x.low, x.high], [0, 0], GREY), *marks],
    )


def _group_axis(title: str, groups: Sequence[Estimate]) -> Axis:
    ticks = {
        float(place): f"{shorten(group.label, 14)}\nn = {group.n:,}"
        if len(groups) <= 3
        else shorten(group.label, 36 // len(groups) + 1)
        for place, group in enumerate(groups)
    }
    return Axis(title, -0.5, len(groups) - 0.5, ticks)


def _estimates(x: Sequence[float], estimates: Sequence[Estimate], joined: bool) -> list[Marks]:
    """Confidence intervals first, then the estimates."""
    values = [each.value for each in estimates]
    limits = [y for each in estimates for y in (each.low, each.high, math.nan)]
    marks = [Marks("line", np.repeat(x, 3), limits, BLUE, 2)]
    if joined:
        marks.append(Marks("line", x, values, SKY, 1.5))
    return [*marks, Marks("dots", x, values, BLUE, 10)]


def _survival_chart(
    description: str, trait: TraitRecord, curves: Sequence[Curve], allele: str
) -> Chart:
    marks = []
    for curve, colour, size in zip(
        curves, (BLUE, ORANGE, VERMILION), (1.5, 2.5, 3.5), strict=False
    ):
        legend = f"{curve.label} × {allele} (n = {curve.n:,})"
        marks.append(Marks("line", curve.times, curve.survival, colour, size, legend))
    x = Axis.between(shorten(trait.name, 30), 0, max(curve.times[-1] for curve in curves))
    y = Axis.covering("Share without an event", [y for curve in curves for y in curve.survival])
    return Chart(description, x, y, marks)
