"""These functions tell what each file in a mail program's folder is."""

import re
from pathlib import Path

from streamnb.transports.files.compression import READ_ERRORS, decompressed
from streamnb.transports.files.mailboxes import is_deleted, is_mail, without_apple_frame

_OWN_PREFIXES = ("dovecot", "maildirfolder", "maildirsize", "subscriptions", "courier", "table_of_contents")
_OWN_SUFFIXES = (".msf", ".plist", ".emlxpart", "msgFilterRules.dat", "popstate.dat", "filterlog.html", "junklog.html")
_NEXT_MAIL = re.compile(rb"\nFrom (-\s|.{0,300}\d:\d\d)[^\n]*\n[!-9;-~]+:")
PEEKED_BYTES = 2**20


def is_mail_program_file(path: Path) -> bool:
    """Return whether the path is a mail program's own: an index, a setting, or Apple Mail's copies of attachments."""
    if path.name == "Attachments":
        return (path.parent / "Messages").is_dir() and path.parent.name.lower() != "maildir"
    if path.name.startswith(_OWN_PREFIXES) and path.is_dir():  # outside a Maildir, a user's or a domain's
        return (path.parent / "cur").is_dir()
    return path.name.startswith((".", *_OWN_PREFIXES)) or path.name.endswith(_OWN_SUFFIXES)


def maildir_files(folder: Path) -> list[Path] | None:
    """Return the mail files in `cur` and `new`, or None if the folder is no Maildir."""
    parts = [folder / name for name in ("cur", "new") if (folder / name).is_dir()]
    return (
        [path for part in parts for path in sorted(part.iterdir()) if not is_mail_program_file(path)] if parts else None
    )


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
        if has_envelope and (len(start) == PEEKED_BYTES or _NEXT_MAIL.search(start) or is_deleted(start))
        else "eml"
    )
