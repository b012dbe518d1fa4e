"""A mail as every extractor gets it, with the names by which people know it."""

import re
from contextlib import suppress

from fast_mail_parser import ParseError, parse_email

from streamnb.features.v1.mail import PARSED_BYTES, read_mail

LONGEST_FIELD = 1000
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_VALUE = re.compile(rb"[^\n]*+(?:\n[ \t][^\n]*+)*+")
_NAME_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*+"(?!@)|\([^()]*+\)')
_BRACKETED = re.compile(r"<([^<>]*+)>")


class Letter:
    """`author` is the From field as it is shown, and `sender` the address in it. A missing field is empty."""

    __slots__ = ("author", "mail", "message_id", "sender")

    def __init__(self, raw: bytes) -> None:
        self.mail = read_mail(raw)
        start = raw[:PARSED_BYTES].removeprefix(b"\xef\xbb\xbf").lstrip(b"\r\n")
        head = b"\n" + (start[: end.start()] if (end := _END_OF_HEAD.search(start)) else start)
        lowered = head.lower()
        author = _field(head, lowered, b"\nfrom:")
        self.author, self.sender = _decoded(author), address_in(author)
        self.message_id = as_message_id(_field(head, lowered, b"\nmessage-id:"))


def address_in(field: str) -> str:
    """The address of `Name <address>`, `address (Name)` or `address`, in lower case."""
    plain = _NAME_OR_COMMENT.sub(" ", field)
    addresses = [word for word in _BRACKETED.findall(plain) or plain.replace(",", " ").split() if "@" in word]
    return addresses[0].strip().lower() if addresses else ""


def as_message_id(text: str) -> str:
    """In its angle brackets, which people often leave out. Empty if it can't be one."""
    if bracketed := _BRACKETED.search(text):
        return bracketed[0] if bracketed[1] else ""
    return f"<{text.strip()}>" if "@" in text else ""


def _field(head: bytes, lowered: bytes, name: bytes) -> str:
    start = lowered.find(name) + len(name)
    value = _VALUE.match(head, start, start + LONGEST_FIELD) if start >= len(name) else None
    return " ".join(value[0].decode(errors="replace").split()) if value else ""


def _decoded(field: str) -> str:
    if "=?" in field:
        with suppress(ParseError):
            return parse_email(f"Subject: {field}\n\n".encode(), mode="metadata").subject
    return field
