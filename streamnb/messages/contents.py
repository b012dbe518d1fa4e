"""A message's content as extractors take it, and the plain data that is kept of it."""

from itertools import islice
from typing import Any

from streamnb.messages.record import Record
from streamnb.reading.mail.parsed import ParsedMail

EXCERPT_CHARACTERS, KEPT_CHARACTERS, KEPT_ITEMS = 600, 3000, 100

Content = str | dict[str, Any] | Record | ParsedMail  # a dict is counts
StoredContent = str | dict[str, Any] | list[Any]  # as JSON. A list is `Record`, or else "mail" and its readings


def stored_content(content: Content) -> StoredContent:
    """What the history keeps. A mail's sections are bounded as they are read."""
    if isinstance(content, str):
        return content[:KEPT_CHARACTERS]
    return ["mail", *content.readings] if isinstance(content, ParsedMail) else _start(content, KEPT_CHARACTERS)


def excerpt(content: Content) -> StoredContent:
    """The little that the sample keeps, to describe clusters in words."""
    return _start(content.read.text if isinstance(content, ParsedMail) else content, EXCERPT_CHARACTERS)


def from_stored(kept: StoredContent) -> Content:
    if not isinstance(kept, list):
        return kept
    return ParsedMail.from_kept(*kept[1:]) if kept[0] == "mail" else Record(*kept)


def shown(kept: StoredContent) -> dict[str, Any]:
    """As the fields of a message."""
    content = from_stored(kept)
    if isinstance(content, Record):
        return {"features": content.values} | ({} if content.text is None else {"text": content.text})
    if isinstance(content, dict):
        return {"counts": content}
    return {"text": content if isinstance(content, str) else content.read.text[:KEPT_CHARACTERS]}


def _start(content: str | dict[str, Any] | Record, characters: int) -> StoredContent:
    if isinstance(content, str):
        return content[:characters]
    if isinstance(content, Record):
        return [_start(content.values, characters), content.text and content.text[:characters]]
    short = ((name, value) for name, value in content.items() if len(name) + len(str(value)) < 200)
    return dict(islice(short, KEPT_ITEMS))
