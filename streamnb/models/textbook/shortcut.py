"""One text through the multinomial estimator in one call.

For a short text, entering a kernel costs more than its work, and named tuples cost more again. So these take plain
arrays, chain the kernels that the general path calls one by one, and have no mathematics of their own.
"""

import numpy as np

from streamnb.arrays.kernels import chained
from streamnb.arrays.types import Floats, Ints, Keys
from streamnb.features.text import words
from streamnb.models import table
from streamnb.models.events import bayes, multinomial
from streamnb.models.table import SMALLEST_SCALE, Cells, Clock, CountTable, Slots


def posterior(events: multinomial.Multinomial, text: str, imagined: float) -> list[float]:
    """`imagined` is the lessons that the prior adds to each class."""
    t = events.table
    cells = np.empty(t.totals.shape[1])
    _posterior(
        words.encode(text), t.slots, t.keys, t.about, t.counts, t.totals, t.scale, t.live, t.used,
        events.alpha, events.skip_unseen, imagined, cells,
    )  # fmt: skip
    return cells.tolist()


def has_room(t: CountTable, text: str) -> bool:
    """Whether the table can take the text without growing or being tidied. Lower case can triple its length."""
    most_words = len(text) // 2 + 1 if text.isascii() else 3 * len(text)
    return len(t.keys) >= t.used + most_words <= t.cap and t.scale * t.decay >= SMALLEST_SCALE


def add(t: CountTable, text: str, column: int) -> None:
    t.used, t.live, t.tick, t.scale = _add(
        words.encode(text), t.slots, t.keys, t.about, t.counts, t.moments, t.totals,
        t.used, t.live, t.tick, t.scale, t.decay, column,
    )  # fmt: skip


@chained(words, table, multinomial, bayes)
def _posterior(
    data: bytes, slots: Slots, keys: Keys, about: Ints, counts: Floats, totals: Floats, scale: float, live: int,
    used: int, alpha: float, skip_unseen: bool, imagined: float, out: Floats,
) -> None:  # fmt: skip
    wanted, values, ends = words.count_text(data)
    rows = table._find(slots, keys, about, live < used, wanted)
    cells = multinomial._log_likelihood(
        counts, totals, scale, live, alpha, skip_unseen, False, rows, values, ends, np.empty((0, 0))
    )
    bayes._posterior(cells, totals, scale, imagined)
    for c in range(len(out)):
        out[c] = cells[0, c]


@chained(words, table)
def _add(
    data: bytes, slots: Slots, keys: Keys, about: Ints, counts: Floats, moments: Floats, totals: Floats,
    used: int, live: int, tick: int, scale: float, decay: float, column: int,
) -> tuple[int, int, int, float]:  # fmt: skip
    wanted, values, _ = words.count_text(data)
    cells, clock = Cells(slots, keys, about, counts, moments, totals), Clock(used, live, tick, scale, decay, used)
    clock = table.add_one(cells, clock, wanted, values, column, 1.0)
    return clock.used, clock.live, clock.tick, clock.scale
