"""The curves of an additive model: main effects, and one interaction."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from gwsieve.arrays import Floats
from gwsieve.report.chart import GREY, PALE, shorten
from gwsieve.table_tests import LEVEL, MAX_DRAWN
from gwsieve.table_tests.dataset import Dataset
from gwsieve.table_tests.plots.panels import (
    MAX_POINTS,
    Panel,
    draw_band,
    figure_of,
    is_discrete,
    listed,
    slant,
    wrap,
)
from gwsieve.table_tests.statistics.additive_fit import AdditiveFit, fit_if_possible
from gwsieve.table_tests.statistics.additivity import (
    AdditivityResult,
    allowed_sets,
    strongest_pair,
)
from gwsieve.table_tests.statistics.features import Members
from gwsieve.table_tests.statistics.groups import number_label, split_into_groups
from gwsieve.table_tests.statistics.result import LOG_ODDS, Band
from gwsieve.table_tests.statistics.significance import SignificanceResult
from gwsieve.variables import Variable

_SIZE = (4.8, 4.0)
_ROWS_PER_CELL = 8
_MAX_CELLS = 8  # Along each side of the map of residuals.
_MAX_CURVES = 4


def additivity_figure(tests: Sequence[tuple[Dataset, AdditivityResult]]) -> Figure:
    """The main effects, the strongest pair's curves, and the null model's residuals over it."""
    ((data, result),) = tests
    y, terms, outcome = data.trait.values, data.tested, _outcome(data, result.scale)
    fit_with = partial(fit_if_possible, y, terms, result.scale == LOG_ODDS)
    main = fit_with(())
    panels: list[Panel] = [
        partial(_draw_effect, main, term, outcome, f"Main effect of {shorten(variable.name)}")
        for term, variable in enumerate(terms[:MAX_DRAWN])
    ]
    if result.pairs:
        pair, given = strongest_pair(terms, result)
        name = " × ".join(map(shorten, result.pairs[0]))
        title = f"Strongest: {name}\np = {result.pair_pvalues[0]:.2g}, adjusted for the other pairs"
        if len(result.pairs) == 1:
            title = f"{name}\np = {result.pair_pvalues[0]:.2g}"
        if len(pair) == 2:
            panels.append(partial(_draw_pair, fit_with([*given, pair]), pair, outcome, title))
            title = f"What the null model leaves of {shorten(data.trait.name)}"
        sets = allowed_sets(terms, result.allowed)
        null = fit_with(sets) if sets else main
        assert null is not None
        members = [terms[member] for member in pair]
        panels.append(partial(_draw_residuals, members, null.residuals(), title))
    test = f"p = {result.pvalue:.2g} ({result.method} test, n = {result.n:,})"
    return figure_of(panels, _SIZE, f"Do the effects on {outcome} add up? {test}")


def significance_figure(tests: Sequence[tuple[Dataset, SignificanceResult]]) -> Figure:
    """Each tested column's main effect, and an interaction where that is the evidence."""
    panels: list[Panel] = []
    for data, result in tests:
        terms, outcome = [*data.tested, *data.adjust], _outcome(data, result.scale)
        fit_with = partial(fit_if_possible, data.trait.values, terms, result.scale == LOG_ODDS)
        main = fit_with(())
        together = f" for {listed(result.columns)} together" if len(data.tested) > 1 else ""
        given = f", given {listed(result.adjusted_for)}" if data.adjust else ""
        for term, variable in enumerate(data.tested[:MAX_DRAWN]):
            title = f"Effect of {shorten(variable.name)}\np = {result.pvalue:.2g}{together}{given}"
            panels.append(partial(_draw_effect, main, term, outcome, title))
        forms = [f"interaction with {term.name}" for term in terms]
        if result.pvalue <= LEVEL and result.best_form in forms:
            pair = result.columns.index(result.best_column), forms.index(result.best_form)
            title = "Strongest evidence: " + " × ".join(shorten(terms[m].name) for m in pair)
            panels.append(partial(_draw_pair, fit_with([pair]), pair, outcome, title))
    return figure_of(panels, _SIZE)


def _outcome(data: Dataset, scale: str) -> str:
    words = {
        LOG_ODDS: "log odds of ",
        "risk": "risk of ",
        "log": "log ",
        "rank": "normal score of ",
    }
    return words.get(scale, "") + shorten(data.trait.name)


def _open(panel: SubFigure, fit: AdditiveFit | None, title: str) -> Axes:
    axes = panel.subplots()
    axes.set_title(wrap(title))
    if fit is None:
        axes.text(0.5, 0.5, "Too many columns for these rows to draw it", ha="center")
        axes.set_axis_off()
    return axes


def _draw_effect(
    fit: AdditiveFit | None, term: int, outcome: str, title: str, panel: SubFigure
) -> None:
    """The effect in its band, over a sample of the partial residuals if they are informative."""
    axes = _open(panel, fit, title)
    if fit is None:
        return
    variable = fit.design.terms[term]
    band = _trimmed(fit.main_effect(term), variable, variable.values)
    rows = np.flatnonzero((variable.values >= band.x[0]) & (variable.values <= band.x[-1]))
    rows = rows[:: math.ceil(len(rows) / MAX_POINTS)]
    values = variable.values[rows]
    if not fit.is_binary and not is_discrete(variable):
        heights = np.interp(values, band.x, band.estimate) + fit.residuals()[rows]
        axes.plot(
            values, heights, ".", color=GREY, ms=6 if len(values) < 500 else 3, alpha=0.5, mew=0
        )
    elif not is_discrete(variable):
        axes.plot(
            values, 0 * values, "|", color=GREY, alpha=0.3, transform=axes.get_xaxis_transform()
        )
    axes.axhline(0, color=GREY, lw=0.8)
    draw_band(axes, band, variable)
    axes.set(xlabel=shorten(variable.name), ylabel=wrap(f"Effect on {outcome}, and 95% band", 3.6))


def _draw_pair(
    fit: AdditiveFit | None, pair: Members, outcome: str, title: str, panel: SubFigure
) -> None:
    """The fit along one term, at a few values of the other. Parallel curves mean no interaction."""
    axes = _open(panel, fit, title)
    if fit is None:
        return
    terms = fit.design.terms
    by, along = sorted(pair, key=lambda m: (not is_discrete(terms[m]), len(terms[m].levels or ())))
    codes, labels = split_into_groups(terms[by], _MAX_CURVES, n_quantiles=3)
    for code in range(len(labels)):
        members = np.flatnonzero(codes == code)
        middle = members[np.argsort(terms[by].values[members])[[len(members) // 2]]]
        value, levels = terms[by].values[middle[0]], terms[by].levels
        label = levels[int(value)] if levels else number_label(value)
        band = fit.prediction(along, {by: middle})
        band = _trimmed(band, terms[along], terms[along].values[members])
        draw_band(axes, band, terms[along], code, f" {shorten(label)}")
    axes.legend(title=shorten(terms[by].name))
    axes.set(xlabel=shorten(terms[along].name), ylabel=wrap(f"Fitted {outcome}, and 95% band", 3.6))


def _trimmed(band: Band, variable: Variable, values: Floats) -> Band:
    """Leave out a curve's ends, where a few of the `values` would set the axis by their band."""
    if is_discrete(variable):
        return band
    ordered, few = np.sort(values), max(len(values) // 100, min(2, len(values) // 10))
    inside = (band.x >= ordered[few]) & (band.x <= ordered[-1 - few])
    return Band(*(each[inside] for each in band)) if inside.sum() > 1 else band


def _draw_residuals(
    members: Sequence[Variable], residuals: Floats, title: str, panel: SubFigure
) -> None:
    """Mean residuals in cells of the first two members, side by side for a third's halves."""
    cells = len(residuals) / _ROWS_PER_CELL / (len(members) - 1)
    n_quantiles = int(np.clip(math.sqrt(cells), 2, _MAX_CELLS))
    (across, x_labels), (up, y_labels) = (
        split_into_groups(member, _MAX_CELLS, n_quantiles) for member in members[:2]
    )
    x_title = shorten(members[0].name)
    for member in members[2:3]:
        outer, outer_labels = split_into_groups(member, 3, 2)
        across = outer * len(x_labels) + across
        x_labels = [f"{label} | {within}" for within in outer_labels for label in x_labels]
        x_title += f" | {shorten(member.name)}"
    totals, counts = np.zeros((2, len(y_labels), len(x_labels)))
    np.add.at(totals, (up, across), residuals)
    np.add.at(counts, (up, across), 1)
    means = totals / np.where(counts > 0, counts, np.nan)
    noise = residuals.std() / math.sqrt(counts[counts > 0].mean())
    limit = max(np.nanmax(np.abs(means)), 4 * noise)  # Chance alone should look pale.
    axes = panel.subplots()
    image = axes.imshow(means, "RdBu_r", vmin=-limit, vmax=limit, origin="lower", aspect="auto")
    x_labels, y_labels = ([shorten(label, 32) for label in each] for each in (x_labels, y_labels))
    axes.set_xticks(range(len(x_labels)), x_labels, fontsize="small", **slant(x_labels))
    axes.set_yticks(range(len(y_labels)), y_labels, fontsize="small")
    axes.set(xlabel=x_title, ylabel=shorten(members[1].name), facecolor=PALE, title=wrap(title))
    panel.colorbar(image, label="Mean residual (grey: no rows)")
