"""The state folder: one writer's lock, and the SQLite file with the journal and recent content."""

import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json

from streamnb.errors import Failure, StorageFailure
from streamnb.journal.disk import hand_to_owner

VERSION = 1
RECENT_BYTES = 256 * 2**20
_SCHEMA = f"""
CREATE TABLE journal (position INTEGER PRIMARY KEY, entry BLOB NOT NULL);
CREATE TABLE recent (at INTEGER PRIMARY KEY, id TEXT, model TEXT, content TEXT, features BLOB, UNIQUE (id, model));
CREATE TABLE notes (name TEXT PRIMARY KEY, value BLOB);
PRAGMA user_version = {VERSION};
"""

Recent = tuple[str, str, bytes | None]  # model, content hash, and the kind and features unless the journal has them


class Locked(Failure):
    pass


class Store:
    """Writes wait in memory until `commit`, which makes all of them or none.

    A reader takes no lock and sees one moment of the state. Without a folder, the store is temporary.
    """

    def __init__(self, folder: Path | None, write: bool) -> None:
        self.folder, self.write = folder, write
        self.notes: dict[str, Any] = {}
        self._stored_notes: dict[str, Any] = {}
        self._entries: dict[int, bytes] = {}
        self._recent: dict[str, list[Any]] = {}
        self._syncing: bool | None = None
        self._lock: int | None = None
        with self.errors():
            self._db = self._connect()
            self.discard()

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise StorageFailure(f"can't use the state folder {self.folder}: {cause}") from None

    def append(self, position: int, entry: bytes) -> None:
        self._entries[position] = entry

    def entry(self, position: int) -> bytes:
        if position in self._entries:
            return self._entries[position]
        for _, entry in self.entries(position, position + 1):
            return entry
        raise Failure(f"the journal in {self.folder} lacks entry {position}")

    def entries(self, start: int, stop: int = 2**62) -> Iterator[tuple[int, bytes]]:
        """The committed ones."""
        with self.errors():
            yield from self._db.execute("SELECT * FROM journal WHERE position >= ? AND position < ?", (start, stop))

    def end(self) -> int:
        """The position after the last committed entry."""
        with self.errors():
            return int(self._db.execute("SELECT coalesce(max(position) + 1, 0) FROM journal").fetchone()[0])

    def remember(self, id: str, recent: Recent) -> None:
        self._recent_at += 100 + len(id) + len(recent[2] or b"")
        self._recent.setdefault(id, []).append((self._recent_at, id, *recent))

    def recall(self, id: str, model: str | None) -> Recent | None:
        """The latest content seen with this id."""
        with self.errors():
            rows = self._db.execute("SELECT * FROM recent WHERE id = ? ORDER BY at", (id,)).fetchall()
        return next((row[2:] for row in reversed(rows + self._recent.get(id, [])) if model in (None, row[2])), None)

    def commit(self, sync: bool = True) -> None:
        """Without `sync`, the writes survive a crash of the process but maybe not of the machine."""
        if not (self._entries or self._recent or self.notes != self._stored_notes):
            return
        with self.errors():
            if sync != self._syncing:
                self._db.execute(f"PRAGMA synchronous = {'FULL' if sync else 'NORMAL'}")
                self._syncing = sync
            with self._db as db:
                db.executemany("INSERT INTO journal VALUES (?, ?)", self._entries.items())
                if self._recent:
                    rows = sorted(row for rows in self._recent.values() for row in rows)
                    db.executemany("INSERT OR REPLACE INTO recent VALUES (?, ?, ?, ?, ?)", rows)
                    db.execute("DELETE FROM recent WHERE at < ?", (self._recent_at - RECENT_BYTES,))
                if self.notes != self._stored_notes:
                    db.executemany(
                        "INSERT OR REPLACE INTO notes VALUES (?, ?)", [(k, to_json(v)) for k, v in self.notes.items()]
                    )
        self._entries, self._recent, self._stored_notes = {}, {}, dict(self.notes)

    def discard(self) -> None:
        """Drop what wasn't committed."""
        self._entries, self._recent = {}, {}
        with self.errors():
            self._recent_at: int = self._db.execute("SELECT coalesce(max(at), 0) FROM recent").fetchone()[0]
            self.notes = {name: from_json(value) for name, value in self._db.execute("SELECT * FROM notes")}
        self._stored_notes = dict(self.notes)

    def sync(self) -> None:
        """Make every commit so far survive a crash of the machine."""
        self.notes["syncs"] = self.notes.get("syncs", 0) + 1
        self.commit()

    def trim(self, before: int) -> None:
        with self.errors(), self._db as db:
            db.execute("DELETE FROM journal WHERE position < ?", (before,))

    def snapshots(self) -> list[Path]:
        """Newest first."""
        return sorted(self.folder.glob("snapshot-" + "[0-9]" * 15), reverse=True) if self.folder else []

    def close(self) -> None:
        self._db.close()
        if self.folder and self._lock is not None:
            hand_to_owner(self.folder)
            os.close(self._lock)

    def _connect(self) -> sqlite3.Connection:
        path = self.folder / "journal.sqlite" if self.folder else None
        if self.folder and self.write:
            self._take_lock(self.folder)
        if self.folder and self.folder.exists():
            list(self.folder.iterdir())  # a file, or a folder that can't be read, is no empty state
        db = sqlite3.connect(path if path and (self.write or path.exists()) else "")
        version = db.execute("PRAGMA user_version").fetchone()[0]
        if version > VERSION:
            raise Failure(
                f"the state in {self.folder} has version {version}, and this release reads {VERSION}: upgrade streamnb"
            )
        if not version:
            if self.snapshots():
                raise Failure(f"the state in {self.folder} has snapshots but has lost its journal: restore an export")
            db = db if self.write else sqlite3.connect("")
            db.executescript(f"PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; BEGIN; {_SCHEMA} COMMIT;")
        db.execute("PRAGMA fullfsync = ON")  # on macOS a plain sync stops at the drive's cache
        if not self.write:
            db.execute("BEGIN")
        return db

    def _take_lock(self, folder: Path) -> None:
        if not folder.exists():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = os.open(folder / "lock", os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(lock)
            raise Locked(f"the state folder {folder} is in use by another streamnb process") from None
        self._lock = lock
