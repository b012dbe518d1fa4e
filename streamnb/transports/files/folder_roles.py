"""Each stored mail gets a role here: from the names of the folders that it is in, and from its own marks."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, cast

from streamnb.errors import Failure
from streamnb.reading.decoding import decode_header
from streamnb.transports.files.compression import SUFFIXES
from streamnb.transports.files.folder_names import FolderRole, role_of

_ENDINGS = re.compile(rf"(\.sbd|\.mbox|\.mbx|{'|'.join(map(re.escape, SUFFIXES))})+$")
_IMAP_UTF7 = re.compile(r"&([A-Za-z0-9+,]*+)-")
_ABOVE_THE_TOP = ("inbox", "[gmail]", "[google mail]")
_MAILDIRS, _STORES = ("maildir", ".maildir"), ("mail", "imapmail", "mailboxes")  # each holds all of a user's mail
_COPY_NUMBER = re.compile(r"-\d{1,2}$")  # Thunderbird's, as in Junk-1
_BY_PRECEDENCE: tuple[FolderRole, ...] = ("skip", "spam", "sent")  # among the labels of one mail
_DOMAIN = re.compile(r"[\w-]+(\.[\w-]+)+")
_KEYWORDS = re.compile(rb"^X-(?:Keywords|Mozilla-Keys):(.*)", re.I | re.M)
_GMAIL_LABELS = re.compile(rb"(?:X-GM-THRID:.*\n)?X-Gmail-Labels:(.*(?:\n[ \t].*)*)")  # a sender's would be lower down


class FolderPlace(NamedTuple):
    """A place is where a walk through folders has come: the names on the way, and the role that they give."""

    role: FolderRole = "ham"
    names: str = ""  # in lower case, each after a slash
    is_top: bool = True  # whether no mail folder is above
    is_in_maildir: bool = False


class FolderRoles:
    """The roles follow the usual names, unless `--folder` has given a name another. `unused` has those not yet met."""

    def __init__(self, overrides: Sequence[str] = ()) -> None:
        self._overrides: dict[str, FolderRole] = {}
        self.unused: dict[str, str] = {}
        for override in overrides:
            name, _, role = (each.strip() for each in override.rpartition("="))
            if not name.strip("./") or role.lower() not in ("spam", "ham", "skip"):
                raise Failure(f"--folder takes NAME=spam, NAME=ham or NAME=skip, and not {override!r}")
            ending = _trail(_plain(name))
            self._overrides[ending], self.unused[ending] = cast(FolderRole, role.lower()), name

    def enter(self, place: FolderPlace, name: str, is_mailbox: bool = False) -> FolderPlace:
        """Return the place within a folder or file of this name. A mailbox's name may have levels, parted by dots."""
        plain = _plain(name)
        if plain in _MAILDIRS or (plain in _STORES and not (is_mailbox or place.is_in_maildir)):
            inner = self.of_users_folder(self._enter_level(place, plain, False))
            return inner._replace(is_in_maildir=plain in _MAILDIRS)
        is_known = is_mailbox and role_of(plain.partition(".")[0], "ham") != "ham"
        is_dotted = is_known or plain.startswith((".", "inbox."))
        for level in filter(None, plain.split(".")) if is_dotted else [plain]:
            place = self._enter_level(place, level, is_dotted or place.is_in_maildir or name.endswith(".sbd"))
        return place

    def of_users_folder(self, place: FolderPlace) -> FolderPlace:
        """Return the place within a user's own folder, whose name says nothing of its mail unless `--folder` has it."""
        names = place.names.split("/")
        given = (self._override("/".join(names[:stop])) for stop in range(len(names), 1, -1))
        return FolderPlace(next(filter(None, given), "ham"), place.names, is_in_maildir=place.is_in_maildir)

    def of_mbox_mail(self, mail: bytes, role: FolderRole) -> FolderRole:
        """Return the role of a mail in an mbox, whose headers may have keywords, or the labels of Gmail's export."""
        head = mail[:20_000].replace(b"\r", b"").partition(b"\n\n")[0]
        if role != "skip" and (found := _GMAIL_LABELS.match(head)):
            labels = decode_header(found[1].replace(b"\n", b""), "").split(",")
            roles = {self._of_label(label) for label in labels}
            role = next((each for each in _BY_PRECEDENCE if each in roles), role)
        return with_keywords(role, b" ".join(_KEYWORDS.findall(head)).decode("latin-1").replace(",", " ").split())

    def _of_label(self, label: str) -> FolderRole:
        place = FolderPlace()
        for level in _plain(label.strip(' "')).split("/"):
            place = self._enter_level(place, level, True)
        return place.role

    def _enter_level(self, place: FolderPlace, level: str, is_mail_folder: bool) -> FolderPlace:
        names = place.names + _trail(level)
        role = self._override(names) or role_of(_COPY_NUMBER.sub("", level), place.role, place.is_top)
        is_top = place.is_top and (not is_mail_folder or level in _ABOVE_THE_TOP)
        return place._replace(role=role, names=names, is_top=is_top)

    def _override(self, names: str) -> FolderRole | None:
        """Return the role that was given for the longest ending of these names."""
        fitting = [ending for ending in self._overrides if names.endswith(ending)]
        for ending in fitting:
            self.unused.pop(ending, None)
        return self._overrides[max(fitting, key=len)] if fitting else None


def with_keywords(role: FolderRole, keywords: Iterable[str]) -> FolderRole:
    """Return a mail's role, given its folder's and its IMAP keywords.

    Mail programs also set `$NotJunk` by their own guess, so in a junk folder it only keeps the mail from being learned.
    """
    said = {keyword.lower().lstrip("$") for keyword in keywords}
    is_junk, is_not_junk = "junk" in said, not said.isdisjoint(("notjunk", "nonjunk"))
    if is_junk == is_not_junk:
        return role
    return "spam" if is_junk and role == "ham" else "skip" if is_not_junk and role == "spam" else role


def owner_of(mailbox: Path) -> str | None:
    """Return the user of a sent folder on a server, from a path such as example.com/ann/Maildir/.Sent.

    A mail program's own folders aren't named for users, so there it is None.
    """
    parts = [part.lower() for part in mailbox.absolute().parts[1:]]
    if any(part in ("imapmail", "local folders", "takeout") or part.endswith((".mbox", ".sbd")) for part in parts):
        return None
    stores = [at for at, part in enumerate(parts) if part in _MAILDIRS]
    above = parts[: stores[-1]] if stores else parts[:-1]
    while above and not stores and (above[-1] in (*_STORES, *_ABOVE_THE_TOP) or role_of(above[-1], "ham") == "sent"):
        above.pop()
    domain, name = ["", "", *above][-2:]
    return f"{name}@{domain}" if "@" not in name and _DOMAIN.fullmatch(domain) else name or None


def _plain(name: str) -> str:
    """Return a name in lower case, without IMAP's modified UTF-7 or a file's ending. macOS stores accents apart."""
    return _ENDINGS.sub("", unicodedata.normalize("NFC", _IMAP_UTF7.sub(_decoded, name)).lower())


def _trail(names: str) -> str:
    return "".join(f"/{level}" for level in re.split(r"[./]", names) if level)


def _decoded(run: re.Match[str]) -> str:
    return f"+{run[1].replace(',', '/')}-".encode().decode("utf-7", "replace") if run[1] else "&"
