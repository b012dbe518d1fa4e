"""`ParsedMail` is the mail that every extractor gets, with the fields by which people and rules know it."""

import re
from functools import cached_property
from typing import NamedTuple

from streamnb.reading.decoding import decode_header
from streamnb.reading.mail.addresses import Addresses, read_addresses
from streamnb.reading.mail.authentication import Authentication, domain_of, read_authentication
from streamnb.reading.mail.identity import identity_of
from streamnb.reading.mail.mime import read_part
from streamnb.reading.mail.opening import MailOpening, read_opening
from streamnb.reading.mail.visible import VisibleMail, read_visible

LONGEST_FIELD = 1000
MOST_COSENDERS = 1000
MOST_REFERENCES = 50
LONGEST_FROM = 2**17  # more than mail servers pass on
_BRACKETED = re.compile(r"<([^<>]*+)>")
_USUAL_SENDER = re.compile(
    r'(?:"[^"\\]*+" |[\w .\'-]*+)<([\w.+=-]++@[\w.-]++)>|([\w.+=-]++@[\w.-]++)(?: \([^()\\]*+\))?'
)


class MailSource(NamedTuple):
    """A source is what a user has an opinion of: a mailing list's id, or else the From address."""

    name: str
    is_bulk: bool


class ParsedMail:
    """A parsed mail reads each of its fields and forms when that is first asked for. A missing field is empty.

    Extractors take one of two forms of it, which come from the same MIME reader. `opening` is the start of its text as
    it was written, with its headers. `visible` is what its recipient sees, with clues from its headers.
    """

    def __init__(self, raw: bytes) -> None:
        self._raw, self._whole = raw, read_part(raw)
        self._authentications: dict[str | None, Authentication] = {}

    @cached_property
    def sender(self) -> str:
        """The address in the From field, in lower case."""
        if len(self._whole.header(b"from")) < LONGEST_FIELD:
            return address_in(self._field(b"from"))
        found, is_well_formed = self.senders  # the start alone may have an address that is only part of the name
        return found[0] if found and is_well_formed else ""

    @cached_property
    def message_id(self) -> str:
        return as_message_id(self._field(b"message-id"))

    @classmethod
    def from_stored(cls, opening: list[str] | None, visible: list[str] | None) -> "ParsedMail":
        """Return a mail that has only the forms that `to_stored` gave. It has no bytes, and so no headers."""
        mail = cls(b"")
        if opening:
            mail.opening = MailOpening(*opening)
        if visible:
            mail.visible = VisibleMail(*visible)
        return mail

    def to_stored(self) -> list[MailOpening | VisibleMail | None]:
        """Return `opening` and `visible` for the history to keep, with None for one that was never asked for."""
        return [vars(self).get("opening"), vars(self).get("visible")]

    @cached_property
    def opening(self) -> MailOpening:
        return read_opening(self._whole)

    @cached_property
    def visible(self) -> VisibleMail:
        return read_visible(self._whole)

    @property
    def subject(self) -> str:
        """The subject to show to people."""
        return self._shown.subject

    @property
    def text(self) -> str:
        """The subject and the body, to show to people."""
        return self._shown.text

    @property
    def _shown(self) -> MailOpening | VisibleMail:
        """The form that people are shown: `visible`, unless only `opening` has been read or was stored."""
        return self.opening if "opening" in vars(self) and "visible" not in vars(self) else self.visible

    @property
    def identity(self) -> str:
        """The hash that every copy of the mail shares."""
        return identity_of(self._raw)

    @property
    def author(self) -> str:
        """The whole From field, as it is shown."""
        return " ".join(decode_header(self._whole.header(b"from")[:LONGEST_FIELD], self._whole.charset).split())

    @cached_property
    def senders(self) -> Addresses:
        """The addresses in all the From fields. Honest mail has one."""
        fields = b",".join(self._whole.headers(b"from"))
        addresses = read_addresses(fields[:LONGEST_FROM].decode(errors="replace"))
        return addresses if len(fields) <= LONGEST_FROM else addresses._replace(is_well_formed=False)

    @property
    def cosenders(self) -> list[str]:
        """The addresses in the From fields other than `sender`."""
        if len(fields := self._whole.headers(b"from")) == 1 and fields[0].count(b"@") <= 1 and self.sender:
            return []
        return [address for address in dict.fromkeys(self.senders.found) if address != self.sender][:MOST_COSENDERS]

    @cached_property
    def source(self) -> MailSource:
        list_id = self._field(b"list-id").lower().rpartition("<")[2].strip("> ")[:255]
        list_id = list_id.replace("@", ".")  # so that it can't pass for an address
        return MailSource(list_id or self.sender, bool(list_id) or self._whole.has(b"list-unsubscribe"))

    @property
    def references(self) -> list[str]:
        """The Message-IDs of the mails that it answers. Of a long thread, these are the latest."""
        fields = b" ".join([*self._whole.headers(b"references"), *self._whole.headers(b"in-reply-to")])
        latest = b"".join(fields[-MOST_REFERENCES * 200 :].split()).decode(errors="replace")
        return [f"<{id}>" for id in _BRACKETED.findall(latest)[-MOST_REFERENCES:]]

    def authentication(self, authserv_id: str | None) -> Authentication:
        """Return what the site's checkers found of its sender."""
        if not self._whole.has(b"authentication-results"):
            return Authentication()
        if authserv_id not in self._authentications:
            self._authentications[authserv_id] = read_authentication(self._whole, domain_of(self.sender), authserv_id)
        return self._authentications[authserv_id]

    def _field(self, name: bytes) -> str:
        return " ".join(self._whole.header(name)[:LONGEST_FIELD].decode(errors="replace").split())


def address_in(field: str) -> str:
    """Return the first address in a From field, in lower case. It is empty if there is none."""
    if usual := _USUAL_SENDER.fullmatch(field):
        return (usual[1] or usual[2]).lower()
    return next(iter(read_addresses(field).found), "")


def as_message_id(text: str) -> str:
    """Return a Message-ID in its angle brackets, which people often leave out. It is empty if the text is none."""
    if bracketed := _BRACKETED.search(text):
        return bracketed[0] if bracketed[1] else ""
    return f"<{text.strip()}>" if "@" in text else ""
