"""A message's content as extractors take it, and the plain data that is kept of it."""

from itertools import islice
from typing import Any, NamedTuple

from streamnb.features.letters import Letter
from streamnb.features.v1.mail import Mail

EXCERPT_CHARACTERS, KEPT_CHARACTERS, KEPT_ITEMS = 600, 3000, 100
TEXT_WITH_FEATURES = "text with features"  # the kind of such a message


class Fields(NamedTuple):
    """A record, and any text that came with it."""

    values: dict[str, Any]
    text: str | None = None


Content = str | dict[str, Any] | Fields | Letter  # a dict is counts
Readable = str | dict[str, Any] | Fields | Mail
Kept = str | dict[str, Any] | list[Any]  # a `Readable` as JSON


def readable(content: Content) -> Readable:
    return content.mail if isinstance(content, Letter) else content


def keep(content: Content) -> Kept:
    """What the history keeps. A mail's sections are bounded as they are read."""
    if isinstance(content, str):
        return content[:KEPT_CHARACTERS]
    return list(content.mail) if isinstance(content, Letter) else _start(content, KEPT_CHARACTERS)


def excerpt(content: Content) -> Kept:
    """The little that the sample keeps, to describe clusters in words."""
    return _start(content.mail.text if isinstance(content, Letter) else content, EXCERPT_CHARACTERS)


def from_kept(kept: Kept) -> Readable:
    if not isinstance(kept, list):
        return kept
    return Fields(*kept) if len(kept) == len(Fields._fields) else Mail(*kept)


def shown(kept: Kept) -> dict[str, Any]:
    """As the fields of a message."""
    content = from_kept(kept)
    if isinstance(content, Fields):
        return {"features": content.values} | ({} if content.text is None else {"text": content.text})
    if isinstance(content, dict):
        return {"counts": content}
    return {"text": content if isinstance(content, str) else content.text}


def _start(content: str | dict[str, Any] | Fields, characters: int) -> Kept:
    if isinstance(content, str):
        return content[:characters]
    if isinstance(content, Fields):
        return [_start(content.values, characters), content.text and content.text[:characters]]
    short = ((name, value) for name, value in content.items() if len(name) + len(str(value)) < 200)
    return dict(islice(short, KEPT_ITEMS))
