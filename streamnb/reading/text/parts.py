"""A text is split here into what its author wrote and what came along. Every transport and the library share this."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from streamnb.reading.html.budget import Budget
from streamnb.reading.text.markup import without_markup
from streamnb.reading.text.quotes import split_forwarded, split_history, split_marked
from streamnb.reading.text.signatures import split_signature

MOST_FIELDS = 100
_FORWARD_SUBJECT = re.compile(r"(?:fwd?|wg|tr): ", re.I)
# Mail servers put this above mail from outside.
_BANNER = re.compile(
    r"\n\W{0,5}(?:caution|warning|external)\W{1,5}this (?:e-?mail|message) (?:originated|came) [^\n]*+", re.I
)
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
    budget, unix_text = Budget(), text.replace("\r\n", "\n").replace("\r", "\n")
    fields = [without_markup(field, budget).replace("\xa0", " ") for field in unix_text.split(FIELD_END, MOST_FIELDS)]
    if len(fields) == 1 and fields[0] and "\n" not in fields[0] and not _is_unbroken_mail(fields[0]):
        return TextParts(fields[0].strip(), "", "")
    is_forward = bool(_FORWARD_SUBJECT.match(text))
    mails = [mail for field in fields for mail in split_forwarded("\n" + field.replace(" \n", "\n"), is_forward)]
    own, excerpts, context = ("\n".join(filter(None, part)) for part in zip(*map(_mail_parts, mails), strict=True))
    if any(map(str.isalnum, own)) or (own and not context):
        return TextParts(own, excerpts, context)
    return TextParts(f"{own}\n{context}".strip() or without_field_ends(text), excerpts, "")


def is_plain(text: str) -> bool:
    """Say quickly whether a text is one line without any sign of markup or quoting."""
    if "\n" in text or "<" in text or "\r" in text or ("&" in text and ";" in text):
        return False
    return not ((":" in text or "-" in text) and _is_unbroken_mail(text))


def _is_unbroken_mail(line: str) -> bool:
    return "--" in line or " wrote: " in line or " Sent: " in line


def join_texts(texts: Iterable[str]) -> str:
    """Join the texts of several fields or columns into one message's text."""
    texts = list(texts)
    return ("\n" if all(map(is_plain, texts)) else FIELD_END).join(texts)


def split_texts(joined: str) -> list[str]:
    """Return the texts that were joined. A single one is split into its lines."""
    return joined.split(FIELD_END if FIELD_END in joined else "\n")


def without_field_ends(text: str) -> str:
    """Return a text as it is shown, and as its checksum is made."""
    return text.replace(FIELD_END, "\n")


def _mail_parts(lines: str) -> TextParts:
    if lines.rfind("\n") <= 0 and not _is_unbroken_mail(lines):
        return TextParts(lines.strip(), "", "")
    reply, history = split_history(lines)
    unmarked, excerpts, marked = split_marked(reply)
    own, signature = split_signature(_BANNER.sub("", unmarked, 1))
    return TextParts(own.strip(), excerpts.strip(), f"{marked}{signature}\n{history}".strip())
