"""A plot as plain data, which `svg` puts in the page and `axes` draws with matplotlib.

The page does not use matplotlib: importing it and drawing would take longer than a small scan,
and the lettering of an image is too small to read on a phone.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from gwsieve.arrays import Floats
from gwsieve.results.rounding import round_steps

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, SKY, VERMILION, ORANGE, GREEN = "#0072b2", "#56b4e9", "#d55e00", "#e69f00", "#009e73"
PURPLE = "#9a4dc9"
INK, GREY, PALE = "#1d2733", "#8a94a0", "#e3e7ec"

_LINE_HEIGHT = 13  # Pixels.


@dataclass(frozen=True)
class Marks:
    """Dots, a line or a filled outline, `size` pixels wide. NaN breaks a line.

    Rings are dots that lie under smaller ones.
    """

    shape: Literal["dots", "rings", "line", "dashes", "area"]
    x: Floats | Sequence[float]
    y: Floats | Sequence[float]
    colour: str
    size: float = 1.0
    legend: str | None = None


@dataclass(frozen=True)
class Label:
    """Text above a point."""

    x: float
    y: float
    text: str


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: dict[float, str]

    @classmethod
    def covering(cls, title: str, values: Floats | Sequence[float], margin: float = 0.06) -> Axis:
        """An axis with round ticks that holds the values, with a share of their range to spare."""
        low, high = float(np.nanmin(values)), float(np.nanmax(values))
        spare = margin * (high - low) if high > low else abs(high) / 10 or 1.0
        return cls.between(title, low - spare, high + spare)

    @classmethod
    def between(cls, title: str, low: float, high: float) -> Axis:
        ticks = (round_steps(low, high, 7) + 0.0).tolist()  # The sum turns −0 into 0.
        decimals = max(
            len(np.format_float_positional(x, 11, trim="-").partition(".")[2]) for x in ticks
        )
        plain = decimals <= 6 and 1e-6 < max(abs(low), abs(high)) < 1e8
        form = f",.{decimals}f" if plain else ".10g"
        return cls(title, low, high, {x: format(x, form).replace("-", "−") for x in ticks})

    def share(self, values: Floats | Sequence[float] | float) -> Floats:
        """How far along the axis the values lie, from 0 to 1."""
        return (np.asarray(values, float) - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class Chart:
    """Later marks cover earlier ones. Where labels collide, the earlier one is kept.

    The page shows one of `tips` when the pointer is on its point.
    """

    description: str
    x: Axis
    y: Axis
    marks: list[Marks]
    labels: list[Label] = field(default_factory=list)
    tips: list[Label] = field(default_factory=list)

    def anchor(self, label: Label) -> float:
        """The share of a label that lies left of its point: half, unless it is at an edge."""
        share = self.x.share(label.x)
        return 0.0 if share < 0.04 else 1.0 if share > 0.96 else 0.5

    def legible_labels(self, width: float, height: float) -> list[Label]:
        """The labels that do not collide in a plot of so many pixels."""
        kept: list[Label] = []
        boxes: list[tuple[float, float, float]] = []
        for label in self.labels:
            length = _text_width(label.text)
            left = float(self.x.share(label.x)) * width - self.anchor(label) * length
            right, y = left + length, float(self.y.share(label.y)) * height
            if all(left > b or right < a or abs(y - c) > _LINE_HEIGHT for a, b, c in boxes):
                kept.append(label)
                boxes.append((left, right, y))
        return kept

    def legible_ticks(self, width: float) -> dict[float, str]:
        """The ticks of the x axis that do not collide, from left to right."""
        kept, taken = {}, -np.inf
        for x, text in self.x.ticks.items():
            centre, reach = float(self.x.share(x)) * width, _text_width(text) / 2
            if centre - reach > taken:
                kept[x], taken = text, centre + reach
        return kept


def shorten(text: str, most: int = 24) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def _text_width(text: str) -> float:
    """Roughly, in pixels, with a gap. Capitals are wider."""
    return 3 + max(7 * len(line) + 2 * sum(map(str.isupper, line)) for line in text.split("\n"))
