"""Reading an RFC 5322 message. Any bytes give a result, and the work is bounded whatever their size."""

import email
import re
from functools import lru_cache
from typing import NamedTuple

from fast_mail_parser import ParseError, parse_email
from xxhash import xxh3_128

from streamnb.features.html import visible_text

BODY_CHARACTERS = 3000
HEADER_BYTES = 300  # of each header, so that signatures don't drown the rest
ALL_HEADER_BYTES = 6000
PARSED_BYTES = 128 * 1024

_PREAMBLE = re.compile(rb"(?:\xef\xbb\xbf)?(?:\r?\n)*(?:From (?![ \t]*:)[^\n]*\n)?")  # a BOM, the mbox envelope
_FIELD_NAME = re.compile(rb"[!-9;-~]+[ \t]*:")
_NEXT_FIELD = re.compile(rb"\n(?![ \t])")
# Dates, other filters' verdicts, and what delivery and mail stores add: a reported copy has these, and the
# message that was scored didn't.
_NOT_EVIDENCE = re.compile(
    rb"spam|date|time|bogosity|virus|junk|^x-(keywords|uid|imap|mozilla|original-to|gm-|gmail-|envelope-to)"
    rb"|^(x-)?(status|delivered-to|envelope-to|content-length|lines|subject)$"
)
_SPAM_TAG = re.compile(
    r"^\s*(?:(?:[*\[{(]{1,8} ?(?:possible )?(?:spam|junk)\b[ ?:=\d./()]{0,16}[*\]})]{1,8}|spam:)\s*)+", re.I
)
_FOR_PARSER = (b"subject", b"content-type", b"content-transfer-encoding", b"content-disposition")
_IDENTITY = (b"message-id", b"from", b"date")


class Mail(NamedTuple):
    """`identity` is the same for every copy of a message. `parts` lists MIME types and file names."""

    identity: str
    headers: str
    subject: str
    body: str
    parts: str

    @property
    def text(self) -> str:
        return f"{self.subject}\n{self.body}"


def read_mail(raw: bytes) -> Mail:
    head, body = _split(raw)
    evidence, named = [], {}
    for field in _NEXT_FIELD.split(head[:PARSED_BYTES]):
        name, telling = _field_name(field[: field.find(b":", 0, 80) + 1])
        if name not in named:
            named[name] = field
        if telling:
            dated = name == b"received" and b";" in field
            evidence.append((field.rpartition(b";")[0] if dated else field)[:HEADER_BYTES])

    identity = xxh3_128(b"\n".join([b"".join(named.get(name, b"").split()).lower() for name in _IDENTITY]))
    identity.update(b"\n")
    identity.update(body.rstrip(b"\n"))

    if len(body) > PARSED_BYTES:
        body = body[: body.rfind(b"\n", PARSED_BYTES // 2, PARSED_BYTES) + 1 or PARSED_BYTES]
    fields = [named[name][:2000] for name in _FOR_PARSER if name in named]
    subject, plain, markup, parts = _decode(b"\n".join([b"MIME-Version: 1.0", *fields, b"", body]), body)
    # Both alternatives count, or an innocent plain part would hide what the HTML part shows.
    text = "\n".join(plain)[: 2 * BODY_CHARACTERS].replace("\r", "")[: BODY_CHARACTERS // (2 if markup else 1)]
    if markup:
        text += "\n" + visible_text("\n".join(markup), BODY_CHARACTERS - len(text))
    headers = b"\n".join(evidence)[:ALL_HEADER_BYTES].decode(errors="replace")
    return Mail(identity.hexdigest(), headers, _SPAM_TAG.sub("", subject[:300]), text, " ".join(parts)[:500])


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


@lru_cache(maxsize=4096)
def _field_name(start: bytes) -> tuple[bytes, bool]:
    name = start[:-1].strip().lower()
    return name, not _NOT_EVIDENCE.search(name)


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
        for part in email.message_from_bytes(message).walk():
            payload, kind = part.get_payload(decode=True), part.get_content_type()
            if isinstance(payload, bytes) and kind.startswith(("text/", "multipart/")):  # a boundary may be missing
                (markup if kind == "text/html" else plain).append(_text(payload, part.get_content_charset()))
            elif isinstance(payload, bytes):
                others.append(f"{kind} {part.get_filename('')}")
    except Exception:  # broken mail makes the standard parser raise many things, RecursionError among them
        plain.append(_text(body, None))
    return subject or "", plain, markup, others


def _text(payload: bytes, charset: str | None) -> str:
    try:
        return payload.decode(charset or "utf-8", "replace").encode(errors="replace").decode()  # UTF-7 has surrogates
    except (LookupError, ValueError):
        return payload.decode(errors="replace")
