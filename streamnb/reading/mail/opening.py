"""Reading an RFC 5322 message. Any bytes give a result, and the work is bounded whatever their size."""

import codecs
import email
import re
from email.policy import Compat32
from typing import NamedTuple

from fast_mail_parser import ParseError, parse_email
from xxhash import xxh3_128_hexdigest

from streamnb.reading.html.tag_stripper import visible_text
from streamnb.reading.mail.header_block import read_headers

BODY_CHARACTERS = 3000
PARSED_BYTES = 128 * 1024
# The standard parser tries each open boundary on each line, and rescans a header for each of its parameters.
MOST_LINES, MOST_BOUNDARY_TRIES, MOST_PARAMETERS = 5000, 100_000, 50
LONGEST_PART_HEADER = 2000  # a parameter may name any codec, and some are quadratic

_PREAMBLE = re.compile(rb"(?:\xef\xbb\xbf)?(?:\r?\n)*+(?:From (?![ \t]*:)[^\n]*\n)?")  # a BOM, the mbox envelope
_FIELD_NAME = re.compile(rb"[!-9;-~]+[ \t]*:")
_SPAM_TAG = re.compile(
    r"^\s*(?:(?:[*\[{(]{1,8} ?(?:possible )?(?:spam|junk)\b[ ?:=\d./()]{0,16}[*\]})]{1,8}|spam:)\s*)+", re.I
)


class MailOpening(NamedTuple):
    """`parts` lists MIME types and file names."""

    headers: str
    subject: str
    body: str
    parts: str

    @property
    def text(self) -> str:
        return f"{self.subject}\n{self.body}"


def identity_of(raw: bytes) -> str:
    """The same for every copy of a message."""
    head, body = _split(raw)
    _, identifying, _ = read_headers(head[:PARSED_BYTES], wants_evidence=False)
    return xxh3_128_hexdigest(identifying + body.rstrip(b"\n"))


def read_mail(raw: bytes) -> MailOpening:
    head, body = _split(raw)
    evidence, _, for_parser = read_headers(head[:PARSED_BYTES])
    if len(body) > PARSED_BYTES:
        body = body[: body.rfind(b"\n", PARSED_BYTES // 2, PARSED_BYTES) + 1 or PARSED_BYTES]
    subject, plain, markup, parts = _decode(b"MIME-Version: 1.0\n%b\n%b" % (for_parser, body), body)
    # Both alternatives count, or an innocent plain part would hide what the HTML part shows.
    text = "\n".join(plain)[: 2 * BODY_CHARACTERS].replace("\r", "")[: BODY_CHARACTERS // (2 if markup else 1)]
    if markup:
        text += "\n" + visible_text("\n".join(markup), BODY_CHARACTERS - len(text))
    headers = evidence.decode(errors="replace")
    return MailOpening(headers, _SPAM_TAG.sub("", subject[:300]), text, " ".join(parts)[:500])


def _split(raw: bytes) -> tuple[bytes, bytes]:
    """The header block and the body, with plain line feeds."""
    if raw[:1] in b"\xef\r\nF" and (preamble := _PREAMBLE.match(raw)):
        raw = raw[preamble.end() :]
    if b"\r" in raw:
        raw = raw.replace(b"\r\n", b"\n")
    if not _FIELD_NAME.match(raw, 0, 1000):
        return b"", raw
    head, _, body = raw.partition(b"\n\n")
    return head, body


def _decode(message: bytes, body: bytes) -> tuple[str, list[str], list[str], list[str]]:
    """The subject, the plain and HTML bodies, and a description of each other part."""
    try:
        parsed = parse_email(message, mode="lazy")
    except ParseError:
        return _decode_leniently(message, body, None)
    plain, markup = parsed.text_plain, parsed.text_html
    if not any(plain) and not any(markup):
        return _decode_leniently(message, body, parsed.subject)
    return parsed.subject, plain, markup, [f"{part.mimetype} {part.filename}" for part in parsed.attachments]


def _decode_leniently(message: bytes, body: bytes, subject: str | None) -> tuple[str, list[str], list[str], list[str]]:
    plain: list[str] = []
    markup: list[str] = []
    others = []
    try:
        if subject is None:
            subject = parse_email(message[: len(message) - len(body)], mode="metadata").subject
        for part in email.message_from_bytes(_first_lines(message), policy=_FewParameters()).walk():
            payload, kind = part.get_payload(decode=True), part.get_content_type()
            if isinstance(payload, bytes) and kind.startswith(("text/", "multipart/")):  # a boundary may be missing
                (markup if kind == "text/html" else plain).append(_text(payload, part.get_content_charset()))
            elif isinstance(payload, bytes):
                others.append(f"{kind} {part.get_filename('')}")
    except Exception:  # broken mail makes the standard parser raise many things, RecursionError among them
        plain.append(_text(body, None))
    return subject or "", plain, markup, others


def _first_lines(message: bytes) -> bytes:
    """As much as the standard parser reads in a few milliseconds, however the parts nest."""
    most = min(MOST_LINES, MOST_BOUNDARY_TRIES // max(message.lower().count(b"boundary"), 1))
    return b"".join(message.splitlines(keepends=True)[:most])


class _FewParameters(Compat32):
    def header_source_parse(self, sourcelines: list[str]) -> tuple[str, str]:
        name, value = super().header_source_parse(sourcelines)
        return name, ";".join(value[:LONGEST_PART_HEADER].split(";", MOST_PARAMETERS)[:MOST_PARAMETERS])


def _text(payload: bytes, charset: str | None) -> str:
    try:
        codec = codecs.lookup((charset or "utf-8")[:40]).name
        if codec in ("idna", "punycode"):  # for host names, and quadratic
            codec = "utf-8"
        return payload.decode(codec, "replace").encode(errors="replace").decode()  # UTF-7 has surrogates
    except (LookupError, ValueError):
        return payload.decode(errors="replace")
