"""Figures for the survival and additivity tests."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gwsieve.arrays import Floats, Ints
from gwsieve.report.chart import BLUE, GREEN, GREY, INK, ORANGE, PALE, SKY, VERMILION
from gwsieve.stats.risk_sets import RiskSets
from gwsieve.table_tests.statistics.additive_model import AdditiveDesign
from gwsieve.table_tests.statistics.additivity import AdditivityResult, allowed_sets
from gwsieve.variables import Trait, Variable

MAX_PANELS = 12
_COLOURS = (BLUE, VERMILION, GREEN, ORANGE, SKY, INK)
_DASHES = ("-", "--", "-.", ":")
_MAX_POINTS = 2_000
_MAX_LABEL = 24
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # A name like $x$ is not a formula.
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": "medium",
}


def survival_figure(trait: Trait, tested: Sequence[Variable]) -> Figure:
    """Kaplan-Meier curves by each tested column: by its values, or else by its quartiles."""
    with _panels(min(len(tested), MAX_PANELS), size=(5.6, 4.2)) as (figure, panels):
        for axes, variable in zip(panels, tested, strict=False):
            _draw_curves(axes, trait, variable)
        figure.suptitle(f"Kaplan-Meier curves, unadjusted{_shown_of(len(tested))}")
    return figure


def additivity_figure(
    response: Trait,
    terms: Sequence[Variable],
    allowed: Sequence[tuple[str, ...]],
    result: AdditivityResult,
) -> Figure:
    """The fitted main effects, and the null model's mean residual over the strongest pair."""
    y = response.values - response.values.mean()
    effects = AdditiveDesign(terms, ()).fit(y)
    sets = allowed_sets(terms, allowed)
    null_parts = AdditiveDesign(terms, sets).fit(y) if sets else effects
    residuals = y - sum(effects.values())
    shown = terms[:MAX_PANELS]
    with _panels(len(shown) + bool(result.pairs), size=(4.8, 3.9)) as (figure, panels):
        for index, (axes, term) in enumerate(zip(panels, shown, strict=False)):
            _draw_effect(axes, term, effects[index,], residuals)
            axes.set(xlabel=term.name, ylabel=f"Effect on {response.name}")
        if result.pairs:
            by_name = {term.name: term for term in terms}
            members = [by_name[name] for name in result.pairs[0]]
            _draw_surface(panels[-1], members, y - sum(null_parts.values()))
            panels[-1].set_title(
                f"Strongest: {' × '.join(result.pairs[0])}\n"
                f"adjusted p = {result.pair_pvalues[0]:.2g}"
            )
        figure.suptitle(
            f"Main effects{_shown_of(len(terms))} and what is left: "
            f"p = {result.pvalue:.2g} ({result.method}, n = {result.n:,})"
        )
    return figure


@contextmanager
def _panels(count: int, size: tuple[float, float]) -> Iterator[tuple[Figure, list[Axes]]]:
    columns = 2 if count == 4 else min(count, 3)
    rows = math.ceil(count / columns)
    with rc_context(_STYLE):
        figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
        yield figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def _shown_of(count: int) -> str:
    return f" (the first {MAX_PANELS} of {count} columns)" if count > MAX_PANELS else ""


def _draw_curves(axes: Axes, trait: Trait, variable: Variable) -> None:
    codes, labels = _groups(variable, max_values=len(_COLOURS), n_quantiles=4)
    for code, label in enumerate(labels):
        group = trait.take(codes == code)
        assert group.event is not None
        risk_sets = RiskSets(group.values, group.event)
        times, surviving = risk_sets.event_times, risk_sets.kaplan_meier()
        axes.step(
            np.r_[0, times, group.values.max()],
            np.r_[surviving, surviving[-1]],
            where="post",
            color=_COLOURS[code],
            linestyle=_DASHES[code % len(_DASHES)],
            label=f" {label} ({group.event.sum():,} of {len(group.values):,})",
        )
        if len(trait.values) <= _MAX_POINTS:
            censored = group.values[~group.event]
            heights = surviving[np.searchsorted(times, censored, side="right")]
            axes.plot(censored, heights, "|", color=_COLOURS[code], markersize=5)
    axes.set(xlabel=trait.name, ylabel="Share without an event", xlim=(0, None))
    axes.legend(
        title=f"{variable.name} (events of rows)", loc="best", frameon=False, fontsize="small"
    )


def _draw_effect(axes: Axes, term: Variable, effect: Floats, residuals: Floats) -> None:
    """The fitted effect, over a sample of the partial residuals."""
    points = slice(None, None, math.ceil(len(effect) / _MAX_POINTS))
    axes.plot(term.values[points], (effect + residuals)[points], ".", color=GREY, ms=4, alpha=0.5)
    values, first = np.unique(term.values, return_index=True)
    if term.levels is None:
        axes.plot(values, effect[first], color=BLUE, marker="o" if len(values) <= 10 else "")
        if len(values) <= 5:
            axes.set_xticks(values)
    else:
        axes.plot(values, effect[first], "o", color=BLUE)
        axes.set_xlim(-0.5, len(values) - 0.5)
        step = math.ceil(len(values) / 15)
        labels = [_shorten(level) for level in term.levels[::step]]
        axes.set_xticks(values[::step], labels, rotation=40, ha="right")


def _draw_surface(axes: Axes, members: Sequence[Variable], residuals: Floats) -> None:
    """Mean residuals in cells of the first two members, side by side for a third's halves."""
    n_quantiles = int(np.clip(math.sqrt(len(residuals) / 8 / (len(members) - 1)), 2, 8))
    (across, x_labels), (up, y_labels) = (_groups(m, 8, n_quantiles) for m in members[:2])
    x_title = members[0].name
    for member in members[2:3]:
        outer, outer_labels = _groups(member, 3, 2)
        across = outer * len(x_labels) + across
        x_labels = [f"{label} | {within}" for within in outer_labels for label in x_labels]
        x_title += f" | {member.name}"
    totals, counts = np.zeros((2, len(y_labels), len(x_labels)))
    np.add.at(totals, (up, across), residuals)
    np.add.at(counts, (up, across), 1)
    means = totals / np.where(counts > 0, counts, np.nan)
    noise = residuals.std() / math.sqrt(counts[counts > 0].mean())
    limit = max(np.nanmax(np.abs(means)), 4 * noise)  # Chance alone should look pale.
    image = axes.imshow(means, "RdBu_r", vmin=-limit, vmax=limit, origin="lower", aspect="auto")
    axes.set_xticks(range(len(x_labels)), x_labels, rotation=40, ha="right", fontsize="small")
    axes.set_yticks(range(len(y_labels)), y_labels, fontsize="small")
    axes.set(xlabel=x_title, ylabel=members[1].name, facecolor=PALE)
    axes.figure.colorbar(image, label="Mean residual (grey: no rows)")


def _groups(variable: Variable, max_values: int, n_quantiles: int) -> tuple[Ints, list[str]]:
    """Each row's group, and the groups' labels. No group is empty."""
    values, codes, counts = np.unique(variable.values, return_inverse=True, return_counts=True)
    if variable.levels is not None:
        labels = [_shorten(level) for level in variable.levels]
        if len(labels) <= max_values:
            return codes, labels
        order = np.argsort(-counts, kind="stable")
        commonest = [labels[level] for level in order[: max_values - 1]]
        return np.minimum(np.argsort(order)[codes], max_values - 1), [*commonest, "all others"]
    if len(values) <= max_values:
        return codes, [_number(value) for value in values]
    midranks = (np.cumsum(counts) - counts / 2) / len(codes)
    _, first, group = np.unique(
        (midranks * n_quantiles).astype(int), return_index=True, return_inverse=True
    )
    ends = [(values[start], values[stop - 1]) for start, stop in pairwise([*first, len(values)])]
    return group[codes], [" to ".join(dict.fromkeys(map(_number, pair))) for pair in ends]


def _number(value: float) -> str:
    return f"{value:.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"


def _shorten(label: str) -> str:
    return label if len(label) <= _MAX_LABEL else f"{label[: _MAX_LABEL - 1]}…"
