"""The opening of a mail is what the extractors words/1, presence/1 and phrases/1 count.

Stored models depend on which parts count as text and on where each limit falls, so neither may change. Any bytes give
a result, and the work is bounded whatever their size.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from streamnb.reading.decoding import decode_header, decode_text, is_utf8
from streamnb.reading.html.tag_stripper import opening_text
from streamnb.reading.mail.header_block import LONGEST_BLOCK, header_evidence
from streamnb.reading.mail.mime import DEEPEST_MAIL, MAIL_TYPES, MOST_PARTS, Part, leaves, read_part
from streamnb.reading.mail.spam_tags import without_spam_tags

BODY_CHARACTERS, SUBJECT_CHARACTERS, ATTACHMENT_CHARACTERS = 3000, 300, 500
BODY_BYTES = 128 * 1024  # a part that starts after this many bytes of the body doesn't count

_UNDECLARED = "cp1252"  # the charset of 8-bit text that declares none and is not UTF-8
# Stored models know six signs of these Japanese charsets by the characters that browsers give, and not by Python's.
_JIS = re.compile("iso-2022-jp|euc-jp", re.IGNORECASE)
_JIS_SIGNS = str.maketrans("¢£¬‖−〜", "￠￡￢∥－～")
_FOLD = re.compile(rb"\n[ \t]*+")


class MailOpening(NamedTuple):
    """A mail's opening has four sections, each of a bounded length. The history stores them in this order."""

    headers: str  # the header fields that are evidence, as they were written
    subject: str
    body: str  # the start of the plain text, and then the start of the HTML's text
    attachments: str  # the MIME type and the file name of each part that isn't in `body`

    @property
    def text(self) -> str:
        return f"{self.subject}\n{self.body}"


def read_opening(mail: Part) -> MailOpening:
    """Return the opening of a whole mail, as `read_part` gives it."""
    mail = _shortened(mail)
    parts = _in_written_order(mail)
    texts, attachments = _separate(parts, _is_body)
    if not any(text for _, text in texts):  # it has no words of its own, so those of its attachments count
        texts, attachments = _separate(islice(_with_mails_opened(parts, 0), MOST_PARTS), _is_text)
    head = mail.source[mail.head : min(mail.head_stop, mail.head + LONGEST_BLOCK)]
    return MailOpening(
        header_evidence(head).decode(errors="replace"),
        without_spam_tags(_subject(mail)[:SUBJECT_CHARACTERS]),
        _body(texts),
        " ".join(f"{part.type} {part.filename}" for part in attachments)[:ATTACHMENT_CHARACTERS],
    )


def _shortened(mail: Part) -> Part:
    """Return the mail with at most `BODY_BYTES` of its body, cut at the end of a line if one is near."""
    limit = mail.start + BODY_BYTES
    if mail.stop <= limit:
        return mail
    return mail._replace(stop=mail.source.rfind(b"\n", limit - BODY_BYTES // 2, limit) + 1 or limit)


def _in_written_order(mail: Part) -> list[Part]:
    return sorted(leaves(mail), key=attrgetter("start"))


def _with_mails_opened(parts: list[Part], depth: int) -> Iterator[Part]:
    """Yield the parts, with each attached mail replaced by its own parts."""
    for part in parts:
        if part.type in MAIL_TYPES and depth < DEEPEST_MAIL:
            yield from _with_mails_opened(_in_written_order(read_part(part.content(BODY_BYTES))), depth + 1)
        else:
            yield part


def _is_body(part: Part) -> bool:
    return part.type in ("text/plain", "text/html") and part.disposition != "attachment"


def _is_text(part: Part) -> bool:
    return part.type.startswith("text/")


def _separate(parts: Iterable[Part], is_read: Callable[[Part], bool]) -> tuple[list[tuple[str, str]], list[Part]]:
    """Return the MIME type and the text of each part that is to be read, and then the other parts."""
    texts, others = [], []
    for part in parts:
        if is_read(part):
            texts.append((part.type, _text(part)))
        else:
            others.append(part)
    return texts, others


def _body(texts: list[tuple[str, str]]) -> str:
    """Join the plain text and the HTML's. Both count, or an innocent plain part would hide what the HTML shows."""
    plain = "\n".join(text for type, text in texts if type != "text/html")
    markup = [text for type, text in texts if type == "text/html"]
    body = plain[: 2 * BODY_CHARACTERS].replace("\r", "")[: BODY_CHARACTERS // (2 if markup else 1)]
    if markup:
        body += "\n" + opening_text("\n".join(markup), BODY_CHARACTERS - len(body))
    return body


def _subject(mail: Part) -> str:
    value = _FOLD.sub(b" ", mail.header(b"subject").lstrip())
    return _with_jis_signs(decode_header(value, _UNDECLARED), value.decode("latin-1"))


def _text(part: Part) -> str:
    data, charset = part.content(BODY_BYTES), part.charset
    if charset.lower() in ("", "us-ascii") and not is_utf8(data):
        charset = _UNDECLARED
    return _with_jis_signs(decode_text(data, charset).removeprefix("\ufeff"), charset)


def _with_jis_signs(text: str, declaration: str) -> str:
    """Replace the six signs if the declaration, which is a charset or an encoded header, names a JIS charset."""
    return text.translate(_JIS_SIGNS) if not text.isascii() and _JIS.search(declaration) else text
