"""Drawing a chart on matplotlib axes."""

from typing import Any

from matplotlib.axes import Axes

from gwsieve.report.chart import Chart

_POINTS_PER_PIXEL = 0.75
_PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}  # A name like $x$ is not a formula.


def draw(chart: Chart, ax: Axes | None) -> Axes:
    """Draw on `ax`, or on a new pyplot figure."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(8, 4), layout="constrained")[1]
    for marks in chart.marks:
        style: dict[str, Any] = {"color": marks.colour, "label": marks.legend}
        size = marks.size * _POINTS_PER_PIXEL
        if marks.shape == "area":
            ax.fill(marks.x, marks.y, linewidth=0, **style)
        elif marks.shape in ("dots", "rings"):
            many = len(marks.x) > 5_000
            ax.plot(marks.x, marks.y, "o", ms=size, mew=0, rasterized=many, **style)
        else:
            ax.plot(marks.x, marks.y, "--" if marks.shape == "dashes" else "-", lw=size, **style)

    width, height = (side * 96 / ax.figure.dpi for side in (ax.bbox.width, ax.bbox.height))
    ticks = chart.legible_ticks(width)
    ax.set_xticks(list(ticks), list(ticks.values()), fontsize="small", **_PLAIN)
    ax.set_yticks(list(chart.y.ticks), list(chart.y.ticks.values()), fontsize="small", **_PLAIN)
    ax.set_xlabel(chart.x.title, **_PLAIN)
    ax.set_ylabel(chart.y.title, **_PLAIN)
    ax.set(xlim=(chart.x.low, chart.x.high), ylim=(chart.y.low, chart.y.high))
    ax.spines[["top", "right"]].set_visible(False)
    for label in chart.legible_labels(width, height):
        side = ("left", "center", "right")[round(2 * chart.anchor(label))]
        placed: dict[str, Any] = {"xytext": (0, 5), "textcoords": "offset points", "ha": side}
        ax.annotate(label.text, (label.x, label.y), fontsize="small", **placed, **_PLAIN)
    if handles := ax.get_legend_handles_labels()[0]:
        legend = ax.legend(handles=handles, loc="best", frameon=False, fontsize="small")
        for text in legend.get_texts():
            text.set(**_PLAIN)
    return ax
