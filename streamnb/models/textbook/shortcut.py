"""One text through the multinomial model in one call.

For a short text, entering a kernel costs more than its work. So these chain the kernels that the general path
calls one by one, and have no mathematics of their own.
"""

from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_64_hexdigest

from streamnb.features.sparse import Floats, Ints, Keys, kernel
from streamnb.features.v1 import words
from streamnb.models import table
from streamnb.models.table import SMALLEST_SCALE, CountTable, Slots
from streamnb.models.textbook import bayes, multinomial


def posterior(events: multinomial.Multinomial, text: str, imagined: float) -> list[float]:
    """`imagined` is the lessons that the prior adds to each class."""
    t = events.table
    cells = np.empty(t.totals.shape[1])
    _posterior(
        words.encode(text), t.slots, t.keys, t.about, t.counts, t.totals, t.scale, t.live, t.used,
        events.alpha, events.skip_unseen, imagined, cells,
    )  # fmt: skip
    return cells.tolist()


def add(t: CountTable, text: str, shares: Floats) -> bool:
    """Does nothing and returns False if the table might need to grow or be tidied."""
    data = words.encode(text)
    if not len(t.keys) >= t.used + len(data) <= t.cap or t.scale * t.decay < SMALLEST_SCALE:
        return False
    _, t.used, t.live, t.tick, t.scale = _add(
        data, t.slots, t.keys, t.about, t.counts, t.moments, t.totals, t.used, t.live, t.tick, t.scale, t.decay, shares
    )
    return True


def _chain(function: Any) -> Any:
    """numba's cache doesn't notice a change in another file, so the cached name includes a hash of those."""
    sources = (Path(str(module.__file__)).read_bytes() for module in (words, table, multinomial, bayes))
    function.__qualname__ += xxh3_64_hexdigest(b"".join(sources))
    return kernel(function)


@_chain
def _posterior(
    data: bytes, slots: Slots, keys: Keys, about: Ints, counts: Floats, totals: Floats, scale: float, live: int,
    used: int, alpha: float, skip_unseen: bool, imagined: float, out: Floats,
) -> None:  # fmt: skip
    wanted, values, ends = words._count_text(data)
    rows = table._find(slots, keys, about, live < used, wanted)
    cells = multinomial._log_likelihood(
        counts, totals, scale, live, alpha, skip_unseen, False, rows, values, ends, np.empty((0, 0))
    )
    bayes._posterior(cells, totals, scale, imagined)
    for c in range(len(out)):
        out[c] = cells[0, c]


@_chain
def _add(
    data: bytes, slots: Slots, keys: Keys, about: Ints, counts: Floats, moments: Floats, totals: Floats,
    used: int, live: int, tick: int, scale: float, decay: float, shares: Floats,
) -> tuple[int, int, int, int, float]:  # fmt: skip
    wanted, values, ends = words._count_text(data)
    return table._add(
        slots,
        keys,
        about,
        counts,
        moments,
        totals,
        used,
        live,
        tick,
        scale,
        decay,
        used,
        wanted,
        values,
        ends,
        shares,
        0,
    )
