"""A state folder of any format opens here. Its old entries and snapshots stay until newer ones replace them."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from streamnb.journal import database
from streamnb.journal.entries import Entry, Messages
from streamnb.journal.store import Store
from streamnb.journal.version import FORMAT
from streamnb.migrations import entries
from streamnb.migrations.format_1 import recent

RECENT_SECONDS = 30 * 86400  # for which release 2 went on using release 1's recent messages
UNKNOWN_SENDER_WARNING = "release 1's lessons have no sender or Message-ID: erase those by the id that classify prints"


class UpgradingStore(Store):
    """This store reads every format. It upgrades the folder just before its first write, and no sooner.

    So the earlier release can still open a folder that was only read, or whose writer was refused its config.
    """

    def __init__(self, folder: Path | None, write: bool) -> None:
        super().__init__(folder, write)
        with self.errors():
            self.is_outdated = database.version_of(self._db) < FORMAT
        if "end" not in self.notes:  # in format 1, each entry takes one position
            with self.errors():
                (self.notes["end"],) = self._db.execute("SELECT coalesce(max(position) + 1, 0) FROM journal").fetchone()

    def decode(self, data: bytes) -> Entry:
        return entries.decode(data)

    def messages_for_the_history(self) -> Iterator[Messages]:
        """Yield the messages that a table kept for late labels, the oldest first. The upgrade drops that table."""
        with self.errors():
            if recent.exists(self._db) and time.time() - self.notes.get("upgraded", time.time()) < RECENT_SECONDS:
                yield from recent.read(self._db)

    @contextmanager
    def _transaction(self, sync: bool, **notes: Any) -> Iterator[sqlite3.Connection]:
        if self.is_outdated:
            with self.errors():
                self._upgrade()
            self.is_outdated = False
        with super()._transaction(sync, **notes) as db:
            yield db

    def _upgrade(self) -> None:
        """Make it a folder of today's format. The version changes in one transaction, so a kill loses nothing."""
        steps = ["DROP TABLE IF EXISTS recent"]
        if database.version_of(self._db) == 1:
            if self._db.execute("PRAGMA freelist_count").fetchone()[0]:
                self._db.execute("VACUUM")  # its free pages may hold old text
            steps += ["DROP TABLE temp.kept", f"CREATE {database.KEPT_TABLE}"]
        with self._db:  # which rolls back what a full disk has cut short
            self._db.executescript(f"BEGIN; {'; '.join(steps)}; PRAGMA user_version = {FORMAT}; COMMIT;")

    def _connect(self) -> sqlite3.Connection:
        db = super()._connect()
        if database.version_of(db) == 1:
            db.execute(f"CREATE TEMP {database.KEPT_TABLE}")  # format 1 has no such table
        return db
