"""Content is the part of a message that extractors take. These functions turn it into plain data and back."""

from itertools import islice
from typing import Any

from streamnb.messages.record import Record
from streamnb.messages.values.declared import as_declared, marked_types
from streamnb.reading.mail.parsed import ParsedMail
from streamnb.reading.text.parts import without_field_ends

EXCERPT_CHARACTERS, KEPT_CHARACTERS, KEPT_ITEMS = 600, 3000, 100
SHORT_ITEM, KEPT_PROSE = 200, 2  # characters, and how many longer values are kept

Content = str | dict[str, Any] | Record | ParsedMail  # a dict is counts
# Content as JSON. A list is a record, as `[values, text]` and perhaps its marked types,
# or a mail, as `["mail", opening, visible]`.
StoredContent = str | dict[str, Any] | list[Any]


def stored_content(content: Content) -> StoredContent:
    """Return what the history keeps of a content. A mail's sections were already bounded when they were read."""
    if isinstance(content, str):
        return content[:KEPT_CHARACTERS]
    return ["mail", *content.to_stored()] if isinstance(content, ParsedMail) else _shortened(content, KEPT_CHARACTERS)


def excerpt(content: Content) -> StoredContent:
    """Return the little that the sample keeps of a content, to describe clusters in words."""
    return _shortened(content.text if isinstance(content, ParsedMail) else content, EXCERPT_CHARACTERS)


def from_stored(stored: StoredContent) -> Content:
    """Return the content that `stored_content` or `excerpt` kept, as extractors take it."""
    if not isinstance(stored, list):
        return stored
    if stored[0] == "mail":
        return ParsedMail.from_stored(*stored[1:])
    values, text, *types = stored
    return Record(as_declared(values, types[0]) if types else values, text)


def shown(stored: StoredContent) -> dict[str, Any]:
    """Return stored content as the fields of a message: `text`, `counts` or `features`."""
    content = from_stored(stored)
    if isinstance(content, Record):
        return {"features": content.values} | (
            {} if content.text is None else {"text": without_field_ends(content.text)}
        )
    if isinstance(content, dict):
        return {"counts": content}
    return {"text": without_field_ends(content) if isinstance(content, str) else content.text[:KEPT_CHARACTERS]}


def _shortened(content: str | dict[str, Any] | Record, characters: int) -> StoredContent:
    """Return the start of a text, and the first short items of counts or of a record."""
    if isinstance(content, str):
        return content[:characters]
    if isinstance(content, Record):
        values, text = (
            _first_items(content.values) | _prose(content.values, characters),
            content.text and content.text[:characters],
        )
        return [values, text, types] if (types := marked_types(values)) else [values, text]
    return _first_items(content)


def _prose(values: dict[str, Any], characters: int) -> dict[str, str]:
    """Return the starts of the first few long values, which are most likely a part of the record's text."""
    long = (
        (name, value)
        for name, value in values.items()
        if isinstance(value, str) and len(name) < SHORT_ITEM <= len(name) + len(value)
    )
    return {name: value[:characters] for name, value in islice(long, KEPT_PROSE)}


def _first_items(content: dict[str, Any]) -> dict[str, Any]:
    short = ((name, value) for name, value in content.items() if len(name) + len(str(value)) < SHORT_ITEM)
    return dict(islice(short, KEPT_ITEMS))
