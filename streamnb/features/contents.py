"""A message's content as extractors take it, and the plain data that is kept of it."""

from itertools import islice
from typing import Any

from streamnb.features.fields import Fields
from streamnb.features.letters import Letter

EXCERPT_CHARACTERS, KEPT_CHARACTERS, KEPT_ITEMS = 600, 3000, 100

Content = str | dict[str, Any] | Fields | Letter  # a dict is counts
Kept = str | dict[str, Any] | list[Any]  # as JSON. A list is `Fields`, or else "mail" and its readings


def keep(content: Content) -> Kept:
    """What the history keeps. A mail's sections are bounded as they are read."""
    if isinstance(content, str):
        return content[:KEPT_CHARACTERS]
    return ["mail", *content.readings] if isinstance(content, Letter) else _start(content, KEPT_CHARACTERS)


def excerpt(content: Content) -> Kept:
    """The little that the sample keeps, to describe clusters in words."""
    return _start(content.read.text if isinstance(content, Letter) else content, EXCERPT_CHARACTERS)


def from_kept(kept: Kept) -> Content:
    if not isinstance(kept, list):
        return kept
    return Letter.from_kept(*kept[1:]) if kept[0] == "mail" else Fields(*kept)


def shown(kept: Kept) -> dict[str, Any]:
    """As the fields of a message."""
    content = from_kept(kept)
    if isinstance(content, Fields):
        return {"features": content.values} | ({} if content.text is None else {"text": content.text})
    if isinstance(content, dict):
        return {"counts": content}
    return {"text": content if isinstance(content, str) else content.read.text[:KEPT_CHARACTERS]}


def _start(content: str | dict[str, Any] | Fields, characters: int) -> Kept:
    if isinstance(content, str):
        return content[:characters]
    if isinstance(content, Fields):
        return [_start(content.values, characters), content.text and content.text[:characters]]
    short = ((name, value) for name, value in content.items() if len(name) + len(str(value)) < 200)
    return dict(islice(short, KEPT_ITEMS))
