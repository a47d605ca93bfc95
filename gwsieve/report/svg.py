"""Marks as SVG path data, on a grid that the browser stretches to fit."""

import numpy as np

from gwsieve.arrays import Floats
from gwsieve.report.chart import Chart, Marks

WIDTH, HEIGHT = 2_000, 600
_MERGED_GAP = 4  # Dots this close overlap so far that a column of them is one stroke.


def path_data(chart: Chart, marks: Marks) -> str:
    x, y = chart.x.share(marks.x) * WIDTH, (1 - chart.y.share(marks.y)) * HEIGHT
    return _dots(x, y) if marks.shape in ("dots", "rings") else _lines(x, y)


def tip_data(chart: Chart) -> list[tuple[float, float, str]]:
    """Each tip's place, as shares of the plot's width and height, and its text."""
    x = chart.x.share([tip.x for tip in chart.tips]).round(4).tolist()
    y = chart.y.share([tip.y for tip in chart.tips]).round(3).tolist()
    return list(zip(x, y, (tip.text for tip in chart.tips), strict=True))


def _dots(x: Floats, y: Floats) -> str:
    """Each dot is a very short stroke with round ends, so it stays round at any width."""
    if not len(x):
        return ""
    stride = 2 * HEIGHT
    cells = np.unique(np.rint(x).astype(int) * stride + np.rint(y).astype(int))
    breaks = np.diff(cells) > _MERGED_GAP
    first, last = cells[np.append(True, breaks)], cells[np.append(breaks, True)]
    strokes = np.column_stack([first // stride, first % stride, last - first]).tolist()
    return "".join(f"M{column} {row}v{length or '.1'}" for column, row, length in strokes)


def _lines(x: Floats, y: Floats) -> str:
    drawn = ~np.isnan(x + y)
    commands = np.where(np.append(False, drawn[:-1]), "L", "M")
    steps = zip(commands[drawn], x[drawn], y[drawn], strict=True)
    return "".join(f"{command}{across:.1f} {down:.1f}" for command, across, down in steps)
