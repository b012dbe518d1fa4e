"""The report's line plots are drawn here, as SVG."""

import math
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

import numpy as np

from streamnb.arrays.types import Floats

LEFT, RIGHT, TOP, BOTTOM = 62, 346, 10, 240


class Curve(NamedTuple):
    """A curve is one line of a plot, with its name for the legend."""

    name: str
    colour: str
    xs: Floats
    ys: Floats
    is_dashed: bool = False


class Axis(NamedTuple):
    """An axis has a title and a range. Its ticks are percentages if the range ends at 1."""

    title: str
    low: float = 0.0
    high: float = 1.0
    is_logarithmic: bool = False

    @classmethod
    def of_shares(cls, title: str, values: Sequence[Floats]) -> "Axis":
        """Make an axis that runs to 100% from a round figure below the lowest of the values."""
        lowest = min(float(each.min()) for each in values)
        return cls(title, next(low for low in (0.98, 0.96, 0.92, 0.8, 0.6, 0.2, 0.0) if low <= lowest))

    def fractions(self, values: Floats) -> Floats:
        """Return how far along the axis each value is, from 0 at the low end to 1 at the high one."""
        values = values.clip(self.low, self.high)
        if self.is_logarithmic:
            return np.asarray(np.log(values / self.low) / math.log(self.high / self.low))
        return (values - self.low) / (self.high - self.low)

    def ticks(self) -> list[tuple[float, str]]:
        """Return each tick's fraction of the axis, and its text."""
        decades = round(math.log10(self.high / self.low)) if self.is_logarithmic else 0
        values = np.geomspace(self.low, self.high, decades + 1) if decades else np.linspace(self.low, self.high, 5)
        texts = [f"{100 * value:.3g}%" if self.high == 1 else f"{value:,.0f}" for value in values]
        return list(zip(self.fractions(values).tolist(), texts, strict=True))


def plot(title: str, x_axis: Axis, y_axis: Axis, curves: Sequence[Curve], note: str = "") -> str:
    """Return an HTML figure with the curves, their legend and the note."""
    parts = [
        f'<text x="{(LEFT + RIGHT) / 2}" y="{BOTTOM + 36}" text-anchor="middle">{x_axis.title}</text>',
        f'<text transform="translate(11 {(TOP + BOTTOM) / 2}) rotate(-90)" text-anchor="middle">{y_axis.title}</text>',
    ]
    for fraction, text in x_axis.ticks():
        x = LEFT + (RIGHT - LEFT) * fraction
        parts.append(
            f'<path d="M{x} {TOP}V{BOTTOM}"/><text x="{x}" y="{BOTTOM + 17}" text-anchor="middle">{text}</text>'
        )
    for fraction, text in y_axis.ticks():
        y = BOTTOM - (BOTTOM - TOP) * fraction
        parts.append(f'<path d="M{LEFT} {y}H{RIGHT}"/><text x="{LEFT - 5}" y="{y + 4}" text-anchor="end">{text}</text>')
    parts += [_line(curve, x_axis, y_axis) for curve in reversed(curves)]
    legend = " ".join(f'<span style="color: {curve.colour}">■&nbsp;{escape(curve.name)}</span>' for curve in curves)
    image = f'<svg viewBox="0 0 370 284" role="img" aria-label="{title}">{"".join(parts)}</svg>'
    return f"<figure><h2>{title}</h2>{image}<figcaption>{legend}<p>{escape(note)}</p></figcaption></figure>"


def _line(curve: Curve, x_axis: Axis, y_axis: Axis) -> str:
    xs, ys = LEFT + (RIGHT - LEFT) * x_axis.fractions(curve.xs), BOTTOM - (BOTTOM - TOP) * y_axis.fractions(curve.ys)
    pixels = dict.fromkeys(f"{x:.0f},{y:.0f}" for x, y in zip(xs, ys, strict=True))
    dashes = ' stroke-dasharray="4"' if curve.is_dashed else ""
    return f'<polyline points="{" ".join(pixels)}" stroke="{curve.colour}"{dashes}/>'
