"""A message is `flagged` if its score for the positive class is above the cut-off that keeps the false-positive budget.

The feed and its labels are counted in narrow bands of the score. So the budget holds even if only the flagged messages
ever get a label.
"""

import math

import numpy as np

from streamnb.arrays.kernels import chained, kernel
from streamnb.arrays.types import Dump, Floats
from streamnb.engine.monitoring import events
from streamnb.engine.monitoring.events import CONFIRMED, IS_FLAGGED, KIND, SCORE, SCORED, TRUTH, WEIGHT, Tally
from streamnb.models import cutoff

BANDS, WIDTH = 600, 0.025  # on the asinh of the score, around 0
TRAFFIC, LABELS, POSITIVES, FIGURES = range(4)
CUTOFF, SEEN_MESSAGES, SEEN_LABELS, SINCE_REFIT = range(4)  # in the row FIGURES
MEMORY, YOUNG = 3000, 3  # as in reliability.py
REFIT_EVERY = 20
NEAR = 10  # a band's share of positives is that of so many bands on either side
FEW_LABELS = 50


class FlagCutoff(Tally):
    """This follows the cut-off for one positive class. Nothing is flagged until there are enough labels."""

    def __init__(self, positive: str | None, budget: float) -> None:
        super().__init__((4, BANDS))
        self.positive, self.budget = positive, budget

    @property
    def cutoff(self) -> float | None:
        figures = self.overall[FIGURES]
        return float(figures[CUTOFF]) if figures[SEEN_LABELS] >= FEW_LABELS else None

    def observe(self, found: Floats, positive_row: int) -> None:
        """Count these events, and fill in which are flagged. Each is marked before it is counted."""
        _observe(self.overall, self.budget, positive_row, found)

    def dump(self) -> Dump:
        return super().dump() | {"positive": self.positive}

    def load(self, state: Dump) -> None:
        """Take over the counts, unless they are for another class. Its scores say nothing of this one's."""
        super().load(state)
        if state["positive"] != self.positive:
            self.overall[:] = 0.0


@chained(events, cutoff)
def _observe(bands: Floats, budget: float, positive_row: int, found: Floats) -> None:
    figures = bands[FIGURES]
    for event in found:
        event[IS_FLAGGED] = figures[SEEN_LABELS] >= FEW_LABELS and event[SCORE] > figures[CUTOFF]
        band = min(max(math.floor(math.asinh(event[SCORE]) / WIDTH) + BANDS // 2, 0), BANDS - 1)
        if event[KIND] == SCORED and event[WEIGHT]:
            bands[TRAFFIC, band] += event[WEIGHT]
            _age(bands, SEEN_MESSAGES, TRAFFIC, LABELS)
        elif events.is_evidence(event):
            bands[LABELS, band] += event[WEIGHT]
            bands[POSITIVES, band] += event[WEIGHT] * (event[TRUTH] == positive_row)
            if event[KIND] == CONFIRMED:
                continue
            _age(bands, SEEN_LABELS, LABELS, FIGURES)
        else:
            continue
        figures[SINCE_REFIT] = (figures[SINCE_REFIT] + 1) % (2 * REFIT_EVERY)
        if not figures[SINCE_REFIT] or figures[SEEN_LABELS] == FEW_LABELS:
            figures[CUTOFF] = _cutoff(bands, budget)


@kernel
def _age(bands: Floats, seen: int, start: int, stop: int) -> None:
    """Count one more event, and now and then let these rows fade."""
    bands[FIGURES, seen] += 1
    if bands[FIGURES, seen] % REFIT_EVERY == 0:
        kept = 1 - REFIT_EVERY / min(bands[FIGURES, seen] / YOUNG + 100, MEMORY)
        for row in range(start, stop):
            for band in range(BANDS):
                bands[row, band] = bands[row, band] * kept if abs(bands[row, band]) > 1e-30 else 0.0


@chained(cutoff)
def _cutoff(bands: Floats, budget: float) -> float:
    """Return the cut-off. A band without labels counts as negative."""
    tops, negatives = np.empty(BANDS), np.zeros(BANDS)
    for band in range(BANDS):
        tops[band] = math.inf
        if bands[TRAFFIC, band]:
            near = slice(max(band - NEAR, 0), band + NEAR + 1)
            labels, positives = max(bands[LABELS, near].sum(), 0.0), max(bands[POSITIVES, near].sum(), 0.0)
            negatives[band] = bands[TRAFFIC, band] * max(1 - positives / (labels + 0.01), 0.0)
            tops[band] = math.sinh((band + 1 - BANDS // 2) * WIDTH)
    expected = budget * min(bands[FIGURES, SEEN_MESSAGES], 2 * MEMORY)  # false positives among the counted messages
    allowed = budget * negatives.sum() * expected / (expected + 1)
    return cutoff.lowest_within(tops, negatives, allowed, -math.inf) if negatives.any() else math.inf
