"""The store is the journal on disk: the entries since the older snapshot, features kept from before, and notes."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import from_json, to_json

from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Ints
from streamnb.errors import MissingFeatures, StorageFailure
from streamnb.journal import codec, database, kept_features
from streamnb.journal.disk import hand_to_owner
from streamnb.journal.entries import UNNAMED_EXTRACTOR, Entry, KeptFeatures, is_vectors_name

READERS_SECONDS = 10  # to wait for readers, before the write-ahead log can be emptied
_STEP_BYTES = 2**20  # of one step of trimming, which lessons wait for

Piece = tuple[int, bytes]  # an entry's bytes, preceded by the number of positions that it takes


class Store:
    """A store is one SQLite database, which one thread at a time may use. Without a folder it is temporary.

    A reader takes no lock, and sees one moment of the state until `release`. `notes` are small named values that
    are committed together with the entries.
    """

    def __init__(self, folder: Path | None, write: bool) -> None:
        self.folder, self.is_writer = folder, write
        self._syncing: bool | None = None
        self._decoded = lru_cache(128)(self._features_in_row)  # about 32 MB; a rehearsal draws from many entries
        with self.errors():
            self._lock = database.take_lock(folder) if folder and write else None
            self._db = self._connect()
            if not write:
                self._db.execute("BEGIN")
            self.notes: dict[str, Any] = {
                name: from_json(text) for name, text in self._db.execute("SELECT * FROM notes")
            }

    @property
    def end(self) -> int:
        """The position after the last entry."""
        return int(self.notes.get("end", 0))

    def decode(self, data: bytes) -> Entry:
        """Read one of the store's entries."""
        return codec.decode(data)

    @contextmanager
    def errors(self) -> Iterator[None]:
        """Turn the errors of files and of SQLite into a StorageFailure that names the folder."""
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise StorageFailure(f"can't use the state folder {self.folder}: {cause}") from None

    def append(self, pieces: Iterable[Piece] = (), sync: bool = True, **notes: Any) -> None:
        """Commit entries and notes together. Without `sync`, a crash of the machine may lose them."""
        end, rows = self.end, []
        for length, data in pieces:
            rows.append((end, data))
            end += length
        with self._transaction(sync, **{"end": end} | notes) as db:
            db.executemany("INSERT INTO journal VALUES (?, ?)", rows)

    def sync(self) -> None:
        """Make all that was appended survive a crash of the machine."""
        self.append(syncs=self.notes.get("syncs", 0) + 1)

    def cut(self, position: int, **notes: Any) -> None:
        """Drop the entries from this position on."""
        with self._transaction(True, **notes | {"end": position}) as db:
            db.execute("DELETE FROM journal WHERE position >= ?", (position,))
            db.execute("DELETE FROM kept WHERE first >= ?", (position,))
        self._decoded.cache_clear()

    def entries(self, start: int, stop: int = 2**62) -> Iterator[tuple[int, Entry]]:
        """Yield the entries that begin from `start` to before `stop`, each with its position."""
        for position, _, data in self._journal(start, stop):
            yield position, self.decode(data)

    def features(self, extractor: str, position: int) -> Features:
        """Return the features of a message that a ledger or a sample refers to."""
        for name in (extractor,) if is_vectors_name(extractor) else (extractor, UNNAMED_EXTRACTOR):
            for kept in self._around(name, position):
                row = int(np.searchsorted(kept.positions, position))
                if kept.extractor == name and row < len(kept.positions) and kept.positions[row] == position:
                    return kept.x.row(row)
        raise MissingFeatures(f"the journal in {self.folder} lacks the features of entry {position}")

    def features_at(self, positions: Ints, before: int) -> Iterator[KeptFeatures]:
        """Yield the features at these sorted positions, and nothing else."""
        with self.errors():
            rows = self._db.execute("SELECT entry FROM kept ORDER BY first")
            yield from kept_features.thin(((0, self.decode(data)) for (data,) in rows), positions)
        yield from kept_features.thin(self.entries(0, before), positions)

    def keep(self, features: Iterable[KeptFeatures]) -> None:
        """Store features whose entries this store never had."""
        for kept in features:
            with self._transaction(sync=False) as db:
                _insert(db, kept)

    def trimming(self, before: int, needed: Ints, exactly: bool = False) -> Iterator[None]:
        """Drop all before this position but the features at the `needed` ones. Unless `exactly`, some more stay.

        It yields after each short step. Between steps the store can be read and appended to, but not cut.
        """
        while step := self._first_entries(before):
            last, _, _ = step[-1]
            wanted = (
                (start, data) for start, stop, data in step if kept_features.count_between(needed, start, stop - 1)
            )
            with self._transaction(sync=False) as db:
                for kept in kept_features.thin(((position, self.decode(data)) for position, data in wanted), needed):
                    _insert(db, kept)
                db.execute("DELETE FROM journal WHERE position <= ?", (last,))
            self._decoded.cache_clear()
            yield
        with self.errors():
            blocks = self._db.execute("SELECT rowid, first, last, messages FROM kept").fetchall()
        for rowid, first, last, messages in blocks:
            if exactly or 2 * kept_features.count_between(needed, first, last) < messages:
                self._thin_kept(rowid, needed)
                self._decoded.cache_clear()
                yield

    def oldest_within(self, most_bytes: int) -> int:
        """Return the position from which the kept features fit this size, or 0 if all do."""
        with self.errors():
            for last, size in self._db.execute("SELECT last, length(entry) FROM kept ORDER BY last DESC").fetchall():
                most_bytes -= size
                if most_bytes < 0:
                    return int(last) + 1
        return 0

    def empty_log(self) -> None:
        """Empty the write-ahead log, which still has the earlier content of every page that changed."""
        with self.errors():
            self._db.execute(f"PRAGMA busy_timeout = {READERS_SECONDS * 1000}")
            if self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise StorageFailure(f"another process is reading the state folder {self.folder}")

    def release(self) -> None:
        """End a reader's view, once it has all that it needs. Until then the writer's write-ahead log can only grow."""
        self._db.rollback()

    def close(self) -> None:
        self._db.close()
        if self.folder and self._lock is not None:
            hand_to_owner(self.folder)
            os.close(self._lock)

    def _connect(self) -> sqlite3.Connection:
        return database.connect(self.folder, self.is_writer)

    @contextmanager
    def _transaction(self, sync: bool, **notes: Any) -> Iterator[sqlite3.Connection]:
        with self.errors():
            if sync != self._syncing:
                self._db.execute(f"PRAGMA synchronous = {'FULL' if sync else 'NORMAL'}")
                self._syncing = sync
            with self._db as db:
                yield db
                db.executemany("REPLACE INTO notes VALUES (?, ?)", [(k, to_json(v)) for k, v in notes.items()])
        self.notes |= notes

    def _journal(self, start: int, stop: int) -> Iterator[tuple[int, int, bytes]]:
        """Yield each entry's position, that of the next, and its bytes."""
        following = "SELECT min(position) FROM journal WHERE position > this.position"
        query = f"SELECT position, coalesce(({following}), ?), entry FROM journal this WHERE position BETWEEN ? AND ?"
        with self.errors():
            yield from self._db.execute(query, (self.end, start, stop - 1))

    def _first_entries(self, before: int) -> list[tuple[int, int, bytes]]:
        rows, size = [], 0
        for position, following, data in self._journal(0, before):
            rows.append((position, following, data))
            size += len(data)
            if size > _STEP_BYTES:
                break
        return rows

    def _thin_kept(self, rowid: int, needed: Ints) -> None:
        with self._transaction(sync=False) as db:
            data, messages = db.execute("SELECT entry, messages FROM kept WHERE rowid = ?", (rowid,)).fetchone()
            left = list(kept_features.thin([(0, self.decode(data))], needed))
            if not left or len(left[0].positions) < messages:
                db.execute("DELETE FROM kept WHERE rowid = ?", (rowid,))
                for kept in left:
                    _insert(db, kept)

    def _around(self, extractor: str, position: int) -> Iterator[KeptFeatures]:
        """Yield the features of the journal's entry, and of the kept block, that may have this position."""
        in_journal = "SELECT position FROM journal WHERE position <= ? ORDER BY position DESC LIMIT 1"
        in_kept = "SELECT rowid FROM kept WHERE first <= ? AND extractor = ? ORDER BY first DESC LIMIT 1"
        with self.errors():
            for (rowid,) in self._db.execute(in_journal, (position,)).fetchall():
                yield from self._decoded("journal", rowid)
            for (rowid,) in self._db.execute(in_kept, (position, extractor)).fetchall():
                yield from self._decoded("kept", rowid)

    def _features_in_row(self, table: str, rowid: int) -> list[KeptFeatures]:
        (data,) = self._db.execute(f"SELECT entry FROM {table} WHERE rowid = ?", (rowid,)).fetchone()
        return kept_features.features_in(self.decode(data), rowid)


def _insert(db: sqlite3.Connection, kept: KeptFeatures) -> None:
    ((_, data),) = codec.encode(kept)
    first, last = int(kept.positions[0]), int(kept.positions[-1])
    db.execute("INSERT INTO kept VALUES (?, ?, ?, ?, ?)", (kept.extractor, first, last, len(kept.positions), data))
