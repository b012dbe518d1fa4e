"""A text is split here into what its author wrote and what came along. Every transport and the library share this."""

from collections.abc import Iterable
from typing import NamedTuple

from streamnb.reading.text.markup import without_markup
from streamnb.reading.text.quotes import split_history, split_marked
from streamnb.reading.text.signatures import split_signature

FIELD_END = "\n\f"  # between joined texts, so that one's quoted mail or signature doesn't take in the next


class TextParts(NamedTuple):
    """A text has its author's `own` words, the `excerpts` that they chose to answer, and a `context`.

    The context is what programs add: quoted mail and signatures. None of the parts has markup.
    """

    own: str
    excerpts: str
    context: str

    @property
    def counted(self) -> str:
        """All that a model learns from."""
        return f"{self.own}\n{self.excerpts}" if self.excerpts else self.own


def text_parts(text: str) -> TextParts:
    """Split a text. If that would leave it without words, its context is its own, or else all of it is."""
    if is_plain(text):
        return TextParts(text, "", "")
    fields = [_field_parts(field) for field in text.split(FIELD_END, 100)]
    own, excerpts, context = ("\n".join(filter(None, part)) for part in zip(*fields, strict=True))
    if any(map(str.isalnum, own)) or (own and not context):
        return TextParts(own, excerpts, context)
    return TextParts(f"{own}\n{context}".strip() or text, excerpts, "")


def is_plain(text: str) -> bool:
    """Say quickly whether a text is one line without any sign of markup or quoting."""
    return not ("\n" in text or "<" in text or "&" in text or "\r" in text or "--" in text or " wrote: " in text)


def join_texts(texts: Iterable[str]) -> str:
    """Join the texts of several fields or columns into one message's text."""
    *earlier, last = list(texts) or [""]
    return "".join(text + (FIELD_END if "\n" in text or "<" in text else "\n") for text in earlier) + last


def _field_parts(text: str) -> TextParts:
    lines = "\n" + without_markup(text.replace("\r\n", "\n").replace("\r", "\n"))
    reply, history = split_history(lines)
    unmarked, excerpts, marked = split_marked(reply)
    own, signature = split_signature(unmarked)
    return TextParts(own.strip(), excerpts.strip(), f"{marked}{signature}\n{history}".strip())
