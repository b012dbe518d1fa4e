"""A record is a message made of named attributes, and it may come with a text."""

from typing import Any, NamedTuple

TEXT_WITH_FEATURES = "text with features"  # the kind of such a message


class Record(NamedTuple):
    """A record holds its attributes' values by name, and any text that came with them."""

    values: dict[str, Any]
    text: str | None = None
