"""These functions tell what each file in a mail program's folder is."""

import re
from pathlib import Path

from streamnb.transports.files.compression import READ_ERRORS, decompressed
from streamnb.transports.files.folder_names import role_of
from streamnb.transports.files.mailboxes import is_mail, without_apple_frame
from streamnb.transports.files.mbox import ENVELOPE, has_marks

_OWN_PREFIXES = ("dovecot", "maildirfolder", "maildirsize", "subscriptions", "courier", "table_of_contents")
_OWN_SUFFIXES = (".msf", ".plist", ".emlxpart", "msgFilterRules.dat", "popstate.dat", "filterlog.html", "junklog.html")
_NEXT_MAIL = re.compile(rb"\n%b[!-9;-~]+:" % ENVELOPE)
_FLAGS = re.compile(r"[:;!]2,([A-Za-z]*+)")
_KEYWORD = re.compile(r"^(\d\d?) (\S+)", re.M)
_IN_A_USERS_FOLDER = ("cur", "new", "maildir", ".maildir", "mail", "inbox", "mbox")
PEEKED_BYTES = 2**20


def is_mail_program_file(path: Path) -> bool:
    """Return whether the path is a mail program's own: an index, a setting, or Apple Mail's copies of attachments."""
    if path.name == "Attachments":
        return (path.parent / "Messages").is_dir() and path.parent.name.lower() != "maildir"
    if path.name.startswith(_OWN_PREFIXES) and path.is_dir():  # outside a Maildir, a user's or a domain's
        return (path.parent / "cur").is_dir()
    return path.name.startswith((".", *_OWN_PREFIXES)) or path.name.endswith(_OWN_SUFFIXES)


def maildir_files(folder: Path) -> list[Path] | None:
    """Return the mail files in `cur` and `new` that aren't flagged as deleted, or None if the folder is no Maildir.

    A folder of those names that has mailboxes in it is a user's.
    """
    parts = [sorted((folder / name).iterdir()) for name in ("cur", "new") if (folder / name).is_dir()]
    paths = [path for part in parts for path in part]
    if not parts or any(map(_is_a_mailbox, paths)):
        return None
    return [path for path in paths if not is_mail_program_file(path) and "T" not in _flags(path)]


def maildir_keywords(folder: Path, files: list[Path]) -> list[list[str]]:
    """Return the IMAP keywords of a Maildir's files. Dovecot writes them as letters, and lists what those stand for."""
    listing = folder / "dovecot-keywords"
    lines = _KEYWORD.findall(listing.read_text(errors="replace")) if listing.is_file() else []
    keywords = {chr(ord("a") + int(number)): keyword for number, keyword in lines}
    return [[keywords[flag] for flag in _flags(path) if flag in keywords] for path in files]


def _flags(path: Path) -> str:
    """Where a file's name can't have a colon, the flags follow another mark."""
    return found[1] if (found := _FLAGS.search(path.name)) else ""


def _is_a_mailbox(path: Path) -> bool:
    name = path.name.lower()
    return name in _IN_A_USERS_FOLDER or role_of(name.lstrip("."), "ham") != "ham"


def stored_as(path: Path) -> str | None:
    """Return how the file stores mail: "mbox", "eml" or "empty", or None if it is no mail.

    A damaged file counts as "eml", whose reader then says what is wrong.
    """
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            start = decompressed(file).read(PEEKED_BYTES)
    except READ_ERRORS:
        return "eml"
    if not is_mail(without_apple_frame(start) if path.suffix == ".emlx" else start):
        return None if start.strip() else "empty"
    has_envelope = start.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"From ")
    return (
        "mbox"
        if has_envelope and (len(start) == PEEKED_BYTES or _NEXT_MAIL.search(start) or has_marks(start))
        else "eml"
    )
