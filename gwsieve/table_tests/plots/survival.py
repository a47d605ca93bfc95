"""Kaplan-Meier curves and, where one hazard ratio is too simple, the ratio's curve."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from gwsieve.report.chart import GREY, shorten
from gwsieve.table_tests import LEVEL, MAX_DRAWN
from gwsieve.table_tests.dataset import Dataset
from gwsieve.table_tests.plots.panels import (
    COLOURS,
    DASHES,
    MAX_POINTS,
    Panel,
    draw_band,
    figure_of,
    listed,
    wrap,
)
from gwsieve.table_tests.statistics.groups import number_label, split_into_groups
from gwsieve.table_tests.statistics.hazards import HazardModel
from gwsieve.table_tests.statistics.kaplan_meier import KaplanMeier
from gwsieve.table_tests.statistics.result import Band
from gwsieve.table_tests.statistics.survival import SurvivalResult
from gwsieve.variables import Trait, Variable

_MAX_MARKS = 150  # Of censoring, on one curve. More would blot it out.
_WIDEST_RATIO = 100.0  # An axis goes no further past the estimates for the sake of their band.


def survival_figure(tests: Sequence[tuple[Dataset, SurvivalResult]]) -> Figure:
    panels: list[Panel] = []
    for data, result in tests:
        model = HazardModel(data.trait, data.tested, data.adjust)
        for variable, shape in zip(data.tested[:MAX_DRAWN], result.shapes, strict=False):
            panels.append(partial(_draw_groups, data.trait, variable, result))
            if shape.p_curve is not None and shape.p_curve <= LEVEL:
                panels.append(partial(_draw_curve, model, variable, shape.p_curve))
            if shape.p_proportional is not None and shape.p_proportional <= LEVEL:
                time = data.trait.name
                panels.append(partial(_draw_over_time, model, variable, time, shape.p_proportional))
    joint = f"{listed(result.columns)} together: {_describe_test(result)}"
    return figure_of(panels, (6.0, 5.2), joint if len(result.columns) > 1 else "")


def _draw_groups(
    trait: Trait, variable: Variable, result: SurvivalResult, panel: SubFigure
) -> None:
    codes, labels = split_into_groups(variable)
    axes, table = panel.subplots(2, height_ratios=[14, len(labels)])
    start, end = 0.0 if trait.entry is None else trait.entry.min(), trait.values.max()
    ticks = np.asarray(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]).tick_values(start, end))
    ticks = ticks[(ticks >= start) & (ticks <= end)]
    for code, label in enumerate(labels):
        group = trait.take(codes == code)
        curve = KaplanMeier(group)
        _draw_steps(axes, group, curve, code, f" {shorten(label)}")  # A leading _ would hide it.
        for time, count in zip(ticks, curve.at_risk(ticks), strict=True):
            table.text(time, code, f"{count:,}", ha="center", va="center", fontsize="small")
    limits = start - 0.05 * (end - start), end + 0.03 * (end - start)
    lowest = max(axes.get_ylim()[0], 0)
    axes.set(xlim=limits, xticks=ticks, ylim=(lowest, 1 + 0.02 * (1 - lowest)))
    axes.set(xlabel=trait.name, ylabel="Share without an event, and 95% band")
    alone = f"\n{_describe_test(result)}" if len(result.columns) == 1 else ""
    axes.set_title(wrap(f"Kaplan-Meier curves by {shorten(variable.name)}, unadjusted{alone}", 5.2))
    pooled = KaplanMeier(trait)
    halfway = pooled.surviving[np.searchsorted(pooled.times, (start + end) / 2)]
    place = "upper right" if halfway < (1 + lowest) / 2 else "lower left"
    axes.legend(title=shorten(variable.name), loc=place)

    table.set(xlim=limits, xticks=[], ylim=(len(labels) - 0.5, -0.5), frame_on=False)
    table.set_title("Number at risk", loc="left", fontsize="small", fontweight="bold")
    table.set_yticks(range(len(labels)), map(shorten, labels), fontsize="small")
    table.tick_params(length=0, pad=8)
    for text, colour in zip(table.get_yticklabels(), COLOURS, strict=False):
        text.set_color(colour)


def _describe_test(result: SurvivalResult) -> str:
    given = [*result.adjusted_for, *result.strata]
    ending = f", given {listed(given)}" if given else ""
    return f"p = {result.pvalue:.2g} ({result.method} test{ending})"


def _draw_steps(axes: Axes, group: Trait, curve: KaplanMeier, code: int, label: str) -> None:
    assert group.event is not None
    first, colour = 0.0 if group.entry is None else group.entry.min(), COLOURS[code]
    # A page cannot show more steps than this, and a vector file would keep them all.
    shown = np.unique(np.linspace(0, len(curve.times), MAX_POINTS).round().astype(int))
    times = np.append(np.append(first, curve.times)[shown], group.values.max())
    shown = np.append(shown, shown[-1])
    style: dict[str, Any] = {"color": colour, "linestyle": DASHES[code]}
    label += f" ({group.event.sum():,} events in {len(group.event):,})"
    axes.step(times, curve.surviving[shown], where="post", label=label, **style)
    lower, upper = curve.lower[shown], curve.upper[shown]
    ended = np.isnan(lower)  # The band still spans the step that ends in the last failure.
    lower, upper = (np.where(ended, np.roll(edge, 1), edge) for edge in (lower, upper))
    axes.fill_between(times, lower, upper, step="post", color=colour, alpha=0.14, lw=0)
    censored = np.sort(group.values[~group.event])
    censored = censored[:: 1 + len(censored) // _MAX_MARKS]
    heights = curve.surviving[np.searchsorted(curve.times, censored, side="right")]
    axes.plot(censored, heights, "|", color=colour, markersize=6)


def _draw_curve(model: HazardModel, variable: Variable, pvalue: float, panel: SubFigure) -> None:
    median, band = model.curve(variable)
    name, axes = shorten(variable.name), panel.subplots()
    _draw_ratios(axes, band, variable)
    axes.plot(band.x, np.zeros(len(band.x)), "|", color=GREY, transform=axes.get_xaxis_transform())
    axes.set(xlabel=name, ylabel=f"Hazard ratio against {name} = {number_label(median)}")
    axes.set_title(f"Adjusted hazard ratio along {name}\np = {pvalue:.2g} against a straight line")


def _draw_over_time(
    model: HazardModel, variable: Variable, time: str, pvalue: float, panel: SubFigure
) -> None:
    term, reference, band = model.over_time(variable)
    axes, per = panel.subplots(), "per unit"
    if reference is not None:
        per = f"against {shorten(reference)}"
    elif (unit := 10.0 ** np.floor(np.log10(np.ptp(variable.values) / 2))) > 1 or unit < 0.1:
        per, band = f"per {unit:g} units", Band(band.x, *(unit * logs for logs in band[1:]))
    _draw_ratios(axes, band, None)
    axes.set(xlabel=time, ylabel=f"Hazard ratio, {per}")
    axes.set_title(
        f"Adjusted hazard ratio of {shorten(term)} over time\n"
        f"p = {pvalue:.2g} against proportional hazards for {shorten(variable.name)}"
    )


def _draw_ratios(axes: Axes, logs: Band, along: Variable | None) -> None:
    reach = np.log(_WIDEST_RATIO)
    bounds = np.clip([logs.estimate.min() - reach, logs.estimate.max() + reach], -100, 100)
    draw_band(axes, Band(logs.x, *np.exp(np.clip(logs[1:], *bounds))), along)
    axes.axhline(1, color=GREY, lw=0.8)
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    narrow = high / low < 5
    axes.yaxis.set_major_locator(
        MaxNLocator(6, steps=[1, 2, 5, 10])
        if narrow
        else LogLocator(subs=(1, 2, 5) if high / low < 1e3 else (1,))
    )
    axes.yaxis.set_major_formatter(FuncFormatter(lambda ratio, _: f"{ratio:g}"))
    axes.yaxis.set_minor_formatter(NullFormatter())
