"""A record with a text."""

from typing import Any, NamedTuple

TEXT_WITH_FEATURES = "text with features"  # the kind of such a message


class Record(NamedTuple):
    """A record, and any text that came with it."""

    values: dict[str, Any]
    text: str | None = None
