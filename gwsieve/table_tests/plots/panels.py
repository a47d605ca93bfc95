"""What the figures share: their style, a grid of panels, and estimates with intervals."""

import math
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from gwsieve.report.chart import BLUE, GREEN, INK, ORANGE, SKY, VERMILION, shorten
from gwsieve.table_tests.statistics.groups import sorted_levels
from gwsieve.table_tests.statistics.result import Band
from gwsieve.variables import Variable

type Panel = Callable[[SubFigure], None]

COLOURS = (BLUE, VERMILION, GREEN, ORANGE, SKY, INK)
DASHES = ("-", "--", "-.", ":", (0, (6, 2)), (0, (4, 1, 1, 1, 1, 1)))  # For print without colour.
MAX_POINTS = 2_000

_MAX_DISCRETE = 6
_MAX_TICKS = 15
_SHIFTS = (0, 0.08, 0.16, 0.24, 0.32, 0.4)  # Of a step, so that intervals do not overlap.
_LETTERS_PER_INCH = 11
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # A name like $x$ is not a formula.
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": "medium",
    "legend.frameon": False,
    "legend.fontsize": "small",
}


def figure_of(panels: Sequence[Panel], size: tuple[float, float], title: str = "") -> Figure:
    """Draw the panels in a grid, each of `size` in inches."""
    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    rows, width = math.ceil(len(panels) / columns), size[0] * columns
    with rc_context(_STYLE):
        figure = Figure(figsize=(width, size[1] * rows), layout="constrained")
        places = figure.subfigures(rows, columns, squeeze=False)
        for panel, place in zip(panels, places.flat, strict=False):
            panel(place)
        if title:
            figure.suptitle(wrap(title, width))
    return figure


def wrap(text: str, inches: float = 4.4) -> str:
    width = int(inches * _LETTERS_PER_INCH)
    return "\n".join(textwrap.fill(line, width) for line in text.split("\n"))


def listed(names: Sequence[str]) -> str:
    """Names short enough for a title."""
    return ", ".join(map(shorten, names)) if len(names) <= 4 else f"{len(names)} columns"


def is_discrete(variable: Variable) -> bool:
    return variable.levels is not None or len(np.unique(variable.values)) <= _MAX_DISCRETE


def _positions(variable: Variable, values: np.ndarray) -> np.ndarray:
    """Where values lie on the axis: a category's levels are in the order of their labels."""
    if variable.levels is None:
        return values
    return np.argsort(sorted_levels(variable))[values.astype(int)]


def draw_band(
    axes: Axes, band: Band, along: Variable | None, index: int = 0, label: str | None = None
) -> None:
    """A curve in its band or, `along` a discrete column, points with their intervals."""
    colour = COLOURS[index]
    if along is None or not is_discrete(along):
        axes.fill_between(band.x, band.lower, band.upper, color=colour, alpha=0.16, lw=0)
        axes.plot(band.x, band.estimate, color=colour, linestyle=DASHES[index], label=label)
        return
    x = _positions(along, band.x)
    ticks = np.sort(x)
    gap = np.diff(ticks).min()
    x = x + gap * _SHIFTS[index]
    axes.vlines(x, band.lower, band.upper, color=colour)
    axes.plot(x, band.estimate, "osD^v<"[index], color=colour, ms=5, label=label)
    axes.set_xlim(ticks[0] - gap / 2, ticks[-1] + gap / 2)
    if along.levels is None:
        axes.set_xticks(ticks)
        return
    step = math.ceil(len(along.levels) / _MAX_TICKS)
    labels = [shorten(along.levels[code]) for code in sorted_levels(along)]
    axes.set_xticks(range(0, len(labels), step), labels[::step], **slant(labels))


def slant(labels: Sequence[str]) -> dict[str, Any]:
    """Turn tick labels that would not fit side by side."""
    return {"rotation": 40, "ha": "right"} if len(labels) * max(map(len, labels)) > 36 else {}
