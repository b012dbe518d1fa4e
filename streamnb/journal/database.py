"""Opening a state folder takes the one writer's lock, and connects to the folder's SQLite file."""

import fcntl
import os
import sqlite3
from pathlib import Path

from streamnb.errors import Failure
from streamnb.journal import snapshots
from streamnb.journal.version import FORMAT, refuse_newer

KEPT_TABLE = (
    "TABLE kept (extractor TEXT, first INTEGER, last INTEGER, messages INTEGER, entry BLOB, UNIQUE (extractor, first))"
)
_SCHEMA = f"""
CREATE TABLE journal (position INTEGER PRIMARY KEY, entry BLOB NOT NULL);
CREATE TABLE notes (name TEXT PRIMARY KEY, value BLOB);
CREATE {KEPT_TABLE};
"""


class Locked(Failure):
    """Another process is writing the state folder."""


def take_lock(folder: Path) -> int:
    """Make the folder if it is missing, lock it, and return the lock's file descriptor."""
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
    """Open or create the database. It is temporary without a folder, or for a reader of one that has no state."""
    path = folder / "journal.sqlite" if folder else None
    if folder and folder.exists():
        list(folder.iterdir())  # a file, or a folder that can't be read, is no empty state
    if folder and path and not write and path.exists() and not os.access(folder, os.W_OK):
        db = _connect_read_only(path)
    else:
        db = sqlite3.connect(path if path and (write or path.exists()) else "", check_same_thread=False)
    version = version_of(db)
    refuse_newer(version, f"the state in {folder}")
    if not version:
        if snapshots.files(folder):
            raise Failure(f"the state in {folder} has snapshots but has lost its journal: restore an export")
        db = db if write else sqlite3.connect("", check_same_thread=False)
        layout = "PRAGMA page_size = 16384; PRAGMA journal_mode = WAL;"
        db.executescript(f"{layout} BEGIN; {_SCHEMA} PRAGMA user_version = {FORMAT}; COMMIT;")
    db.execute("PRAGMA fullfsync = ON")  # on macOS a plain sync stops at the drive's cache
    db.execute("PRAGMA secure_delete = ON")  # so that free pages hold nothing that was erased
    db.execute(f"PRAGMA journal_size_limit = {2**26}")
    return db


def _connect_read_only(path: Path) -> sqlite3.Connection:
    """Open a database beside which SQLite can't make its write-ahead log, or that log's index."""
    has_log, has_index = (path.with_name(path.name + suffix).exists() for suffix in ("-wal", "-shm"))
    options = "immutable=1" if not has_log else "mode=ro" if has_index else "mode=ro&vfs=unix-none"
    db = sqlite3.connect(f"{path.resolve().as_uri()}?{options}", uri=True, check_same_thread=False)
    if has_log and not has_index:
        db.execute("PRAGMA locking_mode = EXCLUSIVE")  # which keeps the index in memory
    return db


def version_of(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])
