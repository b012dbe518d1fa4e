"""A mail as every extractor gets it, with the names by which people know it."""

import re
from functools import cached_property
from typing import Any, NamedTuple

from streamnb.reading.decoding import decode_header
from streamnb.reading.mail import opening as first_version
from streamnb.reading.mail import visible as second_version
from streamnb.reading.mail.addresses import Addresses, read_addresses
from streamnb.reading.mail.identity import identity_of
from streamnb.reading.mail.mime import read_part

LONGEST_FIELD = 1000
LONGEST_FROM = 2**17  # more than mail servers pass on
_BRACKETED = re.compile(r"<([^<>]*+)>")
_USUAL_SENDER = re.compile(
    r'(?:"[^"\\]*+" |[\w .\'-]*+)<([\w.+=-]++@[\w.-]++)>|([\w.+=-]++@[\w.-]++)(?: \([^()\\]*+\))?'
)
_COMMENT = re.compile(rb"\([^()]*+\)")
_FAILED = re.compile(rb"(?:^|[;\s])dmarc\s*+=\s*+fail", re.IGNORECASE)


class MailSource(NamedTuple):
    """What a user has an opinion of: a mailing list's id, or else the From address."""

    name: str
    is_bulk: bool


class ParsedMail:
    """`author` is the From field as it is shown, and `sender` the address in it. A missing field is empty.

    Each version of the features reads the mail when it is first asked for.
    """

    def __init__(self, raw: bytes) -> None:
        self._raw, self._whole = raw, read_part(raw)

    @cached_property
    def sender(self) -> str:
        return address_in(self._field(b"from"))

    @cached_property
    def message_id(self) -> str:
        return as_message_id(self._field(b"message-id"))

    @classmethod
    def from_kept(cls, first: list[Any] | None, second: list[Any] | None) -> "ParsedMail":
        letter = cls(b"")
        if first:
            letter.v1 = first_version.MailOpening(*first)
        if second:
            letter.v2 = second_version.VisibleMail(*second)
        return letter

    @cached_property
    def v1(self) -> first_version.MailOpening:
        return first_version.read_opening(self._whole)

    @cached_property
    def v2(self) -> second_version.VisibleMail:
        return second_version.read_mail(self._whole)

    @property
    def readings(self) -> list[Any]:
        """By version: those that were asked for, or None."""
        return [vars(self).get("v1"), vars(self).get("v2")]

    @property
    def read(self) -> Any:
        """The latest reading that there is, for its `subject`, `body` and `text`."""
        return self.v1 if "v1" in vars(self) and "v2" not in vars(self) else self.v2

    @property
    def identity(self) -> str:
        return identity_of(self._raw)

    @property
    def author(self) -> str:
        return " ".join(decode_header(self._whole.header(b"from")[:LONGEST_FIELD], self._whole.charset).split())

    @cached_property
    def senders(self) -> Addresses:
        """Honest mail has one."""
        fields = b",".join(self._whole.headers(b"from"))
        addresses = read_addresses(fields[:LONGEST_FROM].decode(errors="replace"))
        return addresses if len(fields) <= LONGEST_FROM else addresses._replace(is_well_formed=False)

    @property
    def source(self) -> MailSource:
        list_id = self._field(b"list-id").lower().rpartition("<")[2].strip("> ")[:255]
        list_id = list_id.replace("@", ".")  # so that it can't pass for an address
        return MailSource(list_id or self.sender[:255], bool(list_id) or self._whole.has(b"list-unsubscribe"))

    @property
    def may_be_forged(self) -> bool:
        """Any server's word that DMARC failed counts, since a sender can add such a header but can't remove ours."""
        results = self._whole.headers(b"authentication-results")
        has_failed = any(_FAILED.search(each) or _FAILED.search(_COMMENT.sub(b" ", each)) for each in results)
        return has_failed or len(self.senders.found) != 1 or not self.senders.is_well_formed

    def _field(self, name: bytes) -> str:
        return " ".join(self._whole.header(name)[:LONGEST_FIELD].decode(errors="replace").split())


def address_in(field: str) -> str:
    if usual := _USUAL_SENDER.fullmatch(field):
        return (usual[1] or usual[2]).lower()
    return next(iter(read_addresses(field).found), "")


def as_message_id(text: str) -> str:
    """In its angle brackets, which people often leave out. Empty if it can't be one."""
    if bracketed := _BRACKETED.search(text):
        return bracketed[0] if bracketed[1] else ""
    return f"<{text.strip()}>" if "@" in text else ""
