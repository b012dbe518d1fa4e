"""The visible mail is what its recipient sees. The extractors phrases/2 and tokens/1 count it.

Any bytes give a result, and the work is bounded whatever their size.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from streamnb.reading.decoding import decode_header, decode_text
from streamnb.reading.html.budget import Budget
from streamnb.reading.html.page import read_page
from streamnb.reading.links import MOST_LINKS, linked_domains, real_host
from streamnb.reading.mail.armour import without_armour
from streamnb.reading.mail.header_clues import header_clues
from streamnb.reading.mail.mime import DEEPEST_MAIL, MOST_PARTS, Part, leaves, read_part
from streamnb.reading.mail.spam_tags import without_spam_tags
from streamnb.reading.spelling import respell

TEXT_BYTES = 2**21  # of all text parts together, as they are encoded
BULKY_BYTES = 2**24  # of HTML parts, before their pictures and comments are taken out
MOST_RESPELLED = 200_000  # characters
FIRST_CHARACTERS, LAST_CHARACTERS = 24_000, 6000  # what is kept of a longer text
MOST_MAILS = 20  # attached ones that are read
MOST_PART_CLUES = 80

_META_CHARSET = re.compile(rb"""<meta[^>]{0,200}?charset\s*=\s*["']?([\w-]+)""", re.I)
_HTML = ("text/html", "application/xhtml+xml")
_BULK = re.compile(rb";base64,(?:[\w+/=]{40,}+\s*+)++|<!--.*?(?:-->|\Z)", re.DOTALL)
# A link ends where a script begins that is written without spaces.
_URL = re.compile(r':(//[\w%\[][^\s<>"\u0e00-\u0eff\u2e80-\ud7ff\uff00-\uffef]*+)')
_NAME_PARTS = re.compile(r"\.\w+$|[^\W\d_]+")
_INVITATION = re.compile(r"^(?:SUMMARY|DESCRIPTION|LOCATION|URL)\b[^:\n]*+:(.*)", re.M | re.I)


class VisibleMail(NamedTuple):
    """A visible mail has five sections, each of a bounded length. The history stores them in this order."""

    clues: str  # lines of `name:values` about the headers, the parts and any disguises
    author: str  # the From field's display name
    subject: str
    body: str
    links: str  # domains, with spaces between

    @property
    def text(self) -> str:
        return f"{self.subject}\n{self.body}"


def read_visible(mail: Part) -> VisibleMail:
    """Return what the recipient sees of a whole mail, as `read_part` gives it."""
    body = _Body()
    body.add(mail, 0)
    subject = respell(without_spam_tags(decode_header(mail.header(b"subject"), body.charset)[:600]).strip())
    author = respell(decode_header(mail.header(b"from").rpartition(b"<")[0], body.charset)[:200].strip(' "\n\t'))
    seen = read_text(" ".join(body.texts), body.hosts, [*body.tricks, *subject.tricks, *author.tricks])
    of_parts = "".join(body.clues[:MOST_PART_CLUES])
    return VisibleMail(
        header_clues(mail) + of_parts + seen.clues, author.text, subject.text[:300], seen.body, seen.links
    )


def read_text(text: str, hosts: Sequence[str] = (), tricks: Sequence[str] = ()) -> VisibleMail:
    """Return a text as a mail that has only a body, given any hosts and tricks that were found around it.

    The text is respelled, a link in it is cut down to its real host, and a long text keeps its start and its end.
    """
    if len(text) > FIRST_CHARACTERS + LAST_CHARACTERS:
        text = " ".join(text.split())
    if len(text) > MOST_RESPELLED:
        text = f"{text[: MOST_RESPELLED - 4 * LAST_CHARACTERS]} {text[-4 * LAST_CHARACTERS :]}"
    if "://" in text:  # before respelling, which would take a look-alike domain for the real one
        pieces = _URL.split(text, MOST_LINKS)
        pieces[1::2] = map(real_host, pieces[1::2])
        text, hosts = " ".join(pieces), [*hosts, *pieces[1::2]]
    text, own_tricks = respell(text)
    if len(text) > FIRST_CHARACTERS + LAST_CHARACTERS:
        text = " ".join(text.split())
        text = f"{text[:FIRST_CHARACTERS]} {text[max(FIRST_CHARACTERS, len(text) - LAST_CHARACTERS) :]}"
    return VisibleMail(_clue("trick", [*tricks, *own_tricks]), "", "", text, linked_domains(hosts) if hosts else "")


def _clue(name: str, values: list[str]) -> str:
    return f"\n{name}:" + " ".join(values).replace("\n", " ") if values else ""


class _Body:
    """A body collects the texts, hosts, tricks and clues of a mail's parts, within one budget of bytes."""

    def __init__(self) -> None:
        self.texts: list[str] = []
        self.hosts: list[str] = []
        self.tricks: list[str] = []
        self.clues: list[str] = []
        self.charset = ""  # the first that is declared
        self._room, self._bulky_room, self._mails = TEXT_BYTES, BULKY_BYTES, MOST_MAILS
        self._parts, self._budget = MOST_PARTS, Budget()

    def add(self, mail: Part, depth: int) -> None:
        """Add the parts of a mail that is `depth` attachments deep."""
        self.clues.append(f"\npart:{mail.type}")
        for part in leaves(mail, max(self._parts, 10)):
            self._parts -= 1
            self.clues.append(f"\npart:{part.type}")
            if part.is_mail and depth < DEEPEST_MAIL and self._mails:
                self._add_attached(part, depth + 1)
            elif part.type.startswith("text/") or part.type in ("application/ics", *_HTML):
                self._add_text(part)
            if (b"name" in part.parameters or part.has(b"content-disposition")) and (name := part.filename):
                self._add_file_name(name)

    def _add_file_name(self, name: str) -> None:
        self.clues.append(_clue("attachment", _NAME_PARTS.findall(name[-100:].lower())))

    def _add_attached(self, part: Part, depth: int) -> None:
        self._mails -= 1
        attached = read_part(part.content(part.stop - part.start if depth == 1 else TEXT_BYTES))
        self.texts.append(decode_header(attached.header(b"subject"), attached.charset))
        self.add(attached, depth)

    def _content(self, part: Part) -> bytes:
        """Return as much of a text part as the budget allows. Long HTML loses its pictures and comments first."""
        size, room = part.stop - part.start, self._room // 2  # so that a long part leaves room for the next
        self._room -= min(size, room)
        if size <= room or part.type not in _HTML:
            return part.content(room)
        whole = part.content(max(self._bulky_room, room))
        self._bulky_room -= size
        return _BULK.sub(b"", whole, 1000)[:room]

    def _add_text(self, part: Part) -> None:
        data, charset = self._content(part), part.charset
        if not charset and part.type in _HTML and (meta := _META_CHARSET.search(data, 0, 4096)):
            charset = "utf-8" if meta[1].lower().startswith(b"utf-") else meta[1].decode()
        self.charset = self.charset or charset
        self.clues.append(f"\ncharset:{' '.join(charset[:40].lower().split())}\nencoding:{part.encoding}")
        text = decode_text(data, charset)
        if part.type in _HTML:
            text, links, tricks = read_page(text, self._budget)
            self.hosts += map(real_host, links[: max(MOST_LINKS - len(self.hosts), 0)])
            self.tricks += tricks
        elif part.type in ("text/calendar", "application/ics"):
            unfolded = re.sub(r"\r?\n[ \t]", "", text)
            text = " ".join(_INVITATION.findall(unfolded)).replace("\\n", " ").replace("\\", "")
        else:
            text, has_pgp, files = without_armour(text, charset)
            self.clues += ["\npart:pgp-armour"] * has_pgp
            for name in files:
                self._add_file_name(name)
            if part.parameters.get(b"delsp", b"").lower() == b"yes":
                text = text.replace(" \r\n", "").replace(" \n", "")
        self.texts.append(text)
