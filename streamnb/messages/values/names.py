"""An attribute's name can tell what its value alone can't: that digits are a code or a time, or a few words a text."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, Literal

_WORD = re.compile(r"[A-Z]?[^\W\d_A-Z]++|[A-Z]+(?![a-z])")
_CODES = {"id", "code", "zip", "zipcode", "postcode", "postalcode", "plz", "sku", "phone", "mcc", "version"}
_TIMES = {"at", "time", "timestamp", "ts", "date", "datetime", "epoch", "created", "updated", "modified", "placed"}
_TEXTS = {"text", "subject", "summary", "description", "body", "message", "comment", "comments", "betreff"}


@lru_cache(10_000)
def kind_by_name(name: str) -> Literal["code", "time", "text"] | None:
    """Say what a name such as `zipCode`, `order.created_at` or `Ticket Subject` suggests, if anything."""
    words = [word.lower() for word in _WORD.findall(name[-100:])]
    if not words:
        return None
    if words[-1] in _CODES:
        return "code"
    return "text" if words[-1] in _TEXTS else "time" if _TIMES.intersection(words[-2:]) else None


def numbered_repeats(names: Iterable[Any]) -> list[Any]:
    """Make a table's column names distinct: the second `tag` becomes `tag (2)`."""
    counts, distinct = Counter[Any](), []
    for name in names:
        counts[name] += 1
        distinct.append(name if counts[name] == 1 else f"{name} ({counts[name]})")
    return distinct
