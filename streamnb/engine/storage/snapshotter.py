"""Snapshots shorten the replay at a start, and let the journal be trimmed. They only read the fold."""

import time
from collections.abc import Iterator

from streamnb.engine.fold.fold import Fold
from streamnb.engine.history.history import History
from streamnb.journal import snapshots
from streamnb.journal.store import Store

REPLAY_SECONDS = 2.5  # of folding between snapshots, which is about what a restart after a crash repeats


class Snapshotter:
    """A snapshotter writes one fold's snapshots, and trims the journal to what the older of the two needs.

    Its methods may run on a worker thread, but never while an entry is being folded. `position` and `time` are those
    of the newest snapshot.
    """

    def __init__(self, store: Store, history: History, fold: Fold, written: float | None) -> None:
        self._store, self._history, self._fold = store, history, fold
        self.position, self.time, self._needed = fold.position, written, fold.needed_positions()
        self.unsaved_seconds = 0.0  # how long the entries since then took to fold
        self._saving_seconds = 0.0
        self._trimming: Iterator[None] | None = None

    @property
    def is_due(self) -> bool:
        """Whether a replay would take long, and saving would still take only a small share of the time."""
        return self.unsaved_seconds > max(REPLAY_SECONDS, 8 * self._saving_seconds)

    @property
    def is_trimming(self) -> bool:
        return self._trimming is not None

    @property
    def must_scrub(self) -> bool:
        """Whether the folder still holds something that was erased."""
        return self._history.must_scrub or bool(self._store.notes.get("scrubbing"))

    def take(self) -> None:
        """Write a snapshot, and trim the journal."""
        self.start()
        self.finish_trimming()

    def start(self) -> None:
        """Write a snapshot, and leave the trimming, which takes longest, to `trim_step`. After an erasure, scrub."""
        self.finish_trimming()
        if self.must_scrub:
            self._scrub()
        elif self._fold.position != self.position and not self._store.notes.get("restoring"):
            older, needed = self.position, self._needed
            self._save(replaces_all=False)
            self._trimming = self._store.trimming(older, needed)

    def trim_step(self) -> None:
        """Trim a little. Entries may be folded between steps. If one fails, the rest is left for the next snapshot."""
        if not self._trimming:
            return
        started = time.perf_counter()
        try:
            next(self._trimming)
        except StopIteration:
            self._trimming = None
        self._saving_seconds += time.perf_counter() - started

    def finish_trimming(self) -> None:
        while self.is_trimming:
            self.trim_step()

    def abandon_trimming(self) -> None:
        """Call this before the journal is cut, which trimming can't go on from."""
        self._trimming = None

    def _scrub(self) -> None:
        """Leave nothing of what was erased in any file. Each step can be repeated after a crash."""
        store = self._store
        store.append(scrubbing=True)  # after the snapshot, a restart no longer meets the erasures' entries
        with store.errors():
            self._history.scrub()
        self._save(replaces_all=True)
        self._trimming = store.trimming(self.position, self._needed, exactly=True)
        self.finish_trimming()
        store.empty_log()
        store.append(scrubbing=False)

    def _save(self, replaces_all: bool) -> None:
        store, fold = self._store, self._fold
        started, self.unsaved_seconds = time.perf_counter(), 0.0
        store.sync()  # or a power cut could leave a snapshot ahead of the journal
        if store.folder:
            with store.errors():
                snapshots.write(store.folder, fold.position, snapshots.encode(fold.dump()), replaces_all)
        self.position, self.time, self._needed = fold.position, time.time(), fold.needed_positions()
        self._saving_seconds = time.perf_counter() - started
