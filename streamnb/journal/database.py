"""Opening a state folder: the one writer's lock, and its SQLite file in today's format."""

import fcntl
import os
import sqlite3
import time
from pathlib import Path

from streamnb.errors import Failure
from streamnb.journal import snapshots

VERSION = 2
_KEPT = (
    "TABLE kept (extractor TEXT, first INTEGER, last INTEGER, messages INTEGER, entry BLOB, UNIQUE (extractor, first))"
)
_SCHEMA = f"""
CREATE TABLE journal (position INTEGER PRIMARY KEY, entry BLOB NOT NULL);
CREATE TABLE notes (name TEXT PRIMARY KEY, value BLOB);
CREATE {_KEPT};
"""


class Locked(Failure):
    pass


def take_lock(folder: Path) -> int:
    if not folder.exists():
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = os.open(folder / "lock", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(lock)
        raise Locked(f"the state folder {folder} is in use by another streamnb process") from None
    return lock


def connect(folder: Path | None, write: bool) -> sqlite3.Connection:
    """Without a folder, or for a reader of one that has no state, the database is temporary."""
    path = folder / "journal.sqlite" if folder else None
    if folder and folder.exists():
        list(folder.iterdir())  # a file, or a folder that can't be read, is no empty state
    db = sqlite3.connect(path if path and (write or path.exists()) else "", check_same_thread=False)
    version = version_of(db)
    if version > VERSION:
        raise Failure(
            f"the state in {folder} has version {version}, and this release reads {VERSION}: upgrade streamnb"
        )
    if not version:
        if snapshots.files(folder):
            raise Failure(f"the state in {folder} has snapshots but has lost its journal: restore an export")
        db = db if write else sqlite3.connect("", check_same_thread=False)
        layout = "PRAGMA page_size = 16384; PRAGMA journal_mode = WAL;"
        db.executescript(f"{layout} BEGIN; {_SCHEMA} PRAGMA user_version = {VERSION}; COMMIT;")
    elif version == 1:
        db.execute(f"CREATE TEMP {_KEPT}")  # until a writer has found the state whole, and upgrades it
    db.execute("PRAGMA fullfsync = ON")  # on macOS a plain sync stops at the drive's cache
    db.execute("PRAGMA secure_delete = ON")  # so that free pages hold nothing that was erased
    db.execute(f"PRAGMA journal_size_limit = {2**26}")
    return db


def version_of(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def upgrade(db: sqlite3.Connection) -> None:
    """From format 1, whose entries and snapshots stay as they are until newer ones replace them.

    Each step is a transaction, and only the last changes the version.
    """
    if db.execute("PRAGMA freelist_count").fetchone()[0]:
        db.execute("VACUUM")  # its free pages may hold old text
    note = f"INSERT OR REPLACE INTO notes VALUES ('upgraded', '{time.time()}')"
    db.executescript(f"BEGIN; DROP TABLE temp.kept; CREATE {_KEPT}; {note}; PRAGMA user_version = {VERSION}; COMMIT;")
