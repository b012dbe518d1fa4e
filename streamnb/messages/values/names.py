"""An attribute's name can tell what its value alone can't: that digits are a code or a time, or a few words a text."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, Literal

_WORD = re.compile(r"[A-Z]?[^\W\d_A-Z]++|[A-Z]+(?![a-z])")
_CODES = {"id", "code", "zip", "zipcode", "postcode", "postalcode", "plz", "sku", "phone", "mcc", "version"}
_TIMES = {"at", "time", "timestamp", "ts", "date", "datetime", "epoch", "created", "updated", "modified", "placed"}
_AFTER_TIMES = {"on", "utc", "ms", "us", "ns", "millis", "seconds"}
_COUNTS = {"num", "n", "has"}  # as in `num_comments`
_DURATIONS = {"total", "elapsed", "cpu", "wait", "run", "load", "response"}  # as in `run_time`
_HEADINGS = ("subject", "summary", "title", "betreff")
_TEXTS = {"text", "subject", "summary", "description", "body", "message", "comment", "comments", "betreff"}


@lru_cache(10_000)
def kind_by_name(name: str) -> Literal["code", "time", "text"] | None:
    """Say what a name such as `zipCode`, `order.created_at` or `Ticket Subject` suggests, if anything."""
    words = [word.lower() for word in _WORD.findall(name[-100:])]
    if len(words) > 1 and words[-1] in _AFTER_TIMES:
        words.pop()
    if not words or words[0] in _COUNTS or (words[-1] == "time" and not _DURATIONS.isdisjoint(words)):
        return None
    return "code" if words[-1] in _CODES else "text" if words[-1] in _TEXTS else "time" if words[-1] in _TIMES else None


def in_reading_order(name: str) -> tuple[bool, str]:
    """Sort the names of a message's texts by this key, so that the order of its columns makes no difference."""
    return not any(word in name.lower() for word in _HEADINGS), name.lower()


def numbered_repeats(names: Iterable[Any]) -> list[Any]:
    """Make a table's column names distinct: the second `tag` becomes `tag (2)`."""
    counts, distinct = Counter[Any](), []
    for name in names:
        counts[name] += 1
        distinct.append(name if counts[name] == 1 else f"{name} ({counts[name]})")
    return distinct
