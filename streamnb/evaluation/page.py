"""The evaluation as one self-contained HTML page."""

from collections.abc import Iterable, Sequence
from html import escape
from itertools import cycle, starmap
from typing import Any

import numpy as np

from streamnb.evaluation.confidence import Confidence
from streamnb.evaluation.figures import rankings
from streamnb.evaluation.trials import Contender
from streamnb.features.sparse import Flags, Floats

Table = tuple[str, Sequence[str], Sequence[Sequence[Any]]]
Curve = tuple[str, Floats, Floats]

_COLOURS = ("#1763b8", "#c2481f", "#2c8a4b", "#8246af", "#8a6d00", "#007f86", "#b0306a", "#555")
_STYLE = """body { font: 15px/1.45 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem }
figure { display: inline-block; margin: 0 2rem 1rem 0; vertical-align: top; width: 27rem; max-width: 100% }
div { overflow-x: auto } table { border-collapse: collapse } svg { font-size: 11px }
td, th { padding: .2rem .6rem; border-bottom: 1px solid #ddd; text-align: right } td:first-child { text-align: left }"""


def render(contenders: Sequence[Contender], tables: Iterable[Table]) -> str:
    learning = [_learning_curve(contender) for contender in contenders]
    roc = [
        (f"{contender.kind}: {label}", *_roc_curve(*ranking))
        for contender in contenders
        for label, ranking in rankings(contender).items()
        if contender is contenders[0] or len({trial.truth for trial in contender.trials}) == 2
    ]
    plots = _plot("Learning curve", "messages", "accuracy", learning)
    plots += _plot("ROC curve", "false positive rate", "true positive rate", roc) if roc else ""
    confidences = {contender.kind: Confidence.of(contender) for contender in contenders}
    coverage = [(kind, *confidence.curve()) for kind, confidence in confidences.items()]
    reliability = [(kind, *_reliability_curve(confidence)) for kind, confidence in confidences.items()]
    plots += _plot("Precision against coverage", "share answered, the most confident first", "share right", coverage)
    ideal = "ideal", np.array([0.0, 1.0]), np.array([0.0, 1.0])
    plots += _plot("Reliability", "probability given", "share right", [*reliability, ideal])
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>streamnb evaluation</title>'
        f"<style>{_STYLE}</style><h1>streamnb evaluation</h1>{plots}{''.join(starmap(_table, tables))}</html>"
    )


def _learning_curve(contender: Contender) -> Curve:
    right = np.array([trial.truth == trial.predicted for trial in contender.trials], np.float64)
    parts = np.array_split(right, min(max(len(right) // 20, 2), 50, len(right)))
    return (
        contender.kind,
        np.cumsum([len(part) for part in parts], dtype=np.float64),
        np.array([part.mean() for part in parts]),
    )


def _reliability_curve(confidence: Confidence) -> tuple[Floats, Floats]:
    bins = confidence.reliability() or [{"probability": 0.0, "accuracy": 0.0}]
    return np.array([each["probability"] for each in bins]), np.array([each["accuracy"] for each in bins])


def _roc_curve(scores: Floats, positive: Flags) -> tuple[Floats, Floats]:
    order = np.argsort(-scores)
    steps = np.flatnonzero(np.append(np.diff(scores[order]) != 0, True))
    false, true = (np.append(0.0, np.cumsum(flags[order])[steps] / flags.sum()) for flags in (~positive, positive))
    return false, true


def _plot(title: str, across: str, up: str, curves: Sequence[Curve]) -> str:
    right = max(float(xs.max()) for _, xs, _ in curves)
    low = min(np.floor(10 * min(float(ys.min()) for _, _, ys in curves)) / 10, 0.9)
    drawing = [f'<text x="230" y="315" text-anchor="middle">{across}</text>']
    drawing += [f'<text transform="translate(10 145) rotate(-90)" text-anchor="middle">{up}</text>']
    for share in (0, 0.25, 0.5, 0.75, 1):
        x, y = 50 + 360 * share, 280 - 270 * share
        drawing += [
            f'<path d="M50 {y}H410M{x} 10V280" stroke="#ddd"/>',
            f'<text x="45" y="{y + 4}" text-anchor="end">{low + (1 - low) * share:.2f}</text>',
            f'<text x="{x}" y="296" text-anchor="middle">{right * share:,.{2 if right <= 1 else 0}f}</text>',
        ]
    legend = []
    for (name, xs, ys), colour in zip(curves, cycle(_COLOURS)):
        pixels = (
            f"{50 + 360 * x / right:.0f},{280 - 270 * (y - low) / (1 - low):.0f}" for x, y in zip(xs, ys, strict=True)
        )
        drawing.append(
            f'<polyline points="{" ".join(dict.fromkeys(pixels))}" fill="none" stroke="{colour}" stroke-width="2"/>'
        )
        legend.append(f'<span style="color: {colour}">■&nbsp;{escape(name)}</span>')
    image = f'<svg viewBox="0 0 430 322" role="img" aria-label="{title}">{"".join(drawing)}</svg>'
    return f"<figure><h2>{title}</h2>{image}<figcaption>{' '.join(legend)}</figcaption></figure>"


def _table(title: str, header: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    def line(tag: str, cells: Sequence[Any]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

    lines = "".join(line("td", row) for row in rows)
    return f"<h2>{escape(title)}</h2><div><table>{line('th', header)}{lines}</table></div>"
