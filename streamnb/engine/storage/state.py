"""The fold kept on disk: the journal has every entry before it is folded, and snapshots shorten the replay."""

import logging
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from streamnb.engine.fold.fold import Fold, Folded
from streamnb.engine.history.history import History
from streamnb.engine.history.settings import HistorySettings
from streamnb.errors import Failure
from streamnb.journal import codec, kept_features, snapshots
from streamnb.journal.entries import Entry, Erase
from streamnb.journal.store import Store

log = logging.getLogger(__name__)

REPLAY_SECONDS = 2.5  # of folding between snapshots, which is about what a restart after a crash repeats


class State:
    """`history` has the explicit keys of that section. Like a model's settings, they are stored."""

    def __init__(self, folder: Path | None, write: bool, history: dict[str, Any] | None = None) -> None:
        self.store = Store(folder, write)
        self._scratch = None if folder else TemporaryDirectory()
        try:
            stored = self.store.notes.get("history", {})
            settings = HistorySettings(**stored | (history or {}))
            with self.store.errors():
                self.history = History(Path(self._scratch.name if self._scratch else str(folder), "history"), settings)
            self.load()
            if write:
                self._prepare(stored | (history or {}))
        except BaseException:
            self.close()
            raise

    @property
    def is_replica(self) -> bool:
        """Whether the folder is only a cache of a journal in Kafka."""
        return "kafka" in self.store.notes

    @property
    def is_blank(self) -> bool:
        """Whether it holds no more than settings."""
        return set(self.fold.outcomes) <= {"done"}

    @property
    def must_scrub(self) -> bool:
        return bool(self._erasures or self.store.notes.get("scrubbing"))

    @property
    def is_snapshot_due(self) -> bool:
        return self._unsaved_seconds > max(REPLAY_SECONDS, 8 * self._saving_seconds)

    @property
    def is_trimming(self) -> bool:
        return self._trimming is not None

    def load(self) -> None:
        """Open the newest snapshot that is whole, and fold the journal after it."""
        store = self.store
        self._trimming: Iterator[None] | None = None
        if store.notes.get("restoring"):
            if not (store.write and self.is_replica):
                raise Failure(f"the state in {store.folder} is half restored: remove the folder and import again")
            self.empty()
            store.append(restoring=False)
        fold, damaged = self._newest_snapshot()
        self.snapshot_position, self._needed_by_snapshot = fold.position, fold.needed()
        self._unsaved_seconds = self._saving_seconds = 0.0
        self._erasures: list[Erase] = []
        for position, entry in store.entries(fold.position):
            if position != fold.position:
                break
            self._apply(fold, entry)
        if fold.position != store.end:
            cause = f"{damaged[0].name} is damaged" if damaged else f"journal entry {fold.position} is missing"
            raise Failure(f"can't open the state in {store.folder}: {cause}. Nothing was changed; restore an export")
        for path in damaged:
            log.error("%s is damaged; the state was rebuilt from the journal instead", path)
            if store.write:
                with store.errors():
                    path.rename(path.with_suffix(f".damaged-{time.time():.0f}"))
        for served in fold.models.values():
            served.ledger.sweep()
        self.fold = fold

    def apply(self, entry: Entry, wants_predictions: bool = False) -> Folded:
        """Fold the next entry of the journal."""
        return self._apply(self.fold, entry, wants_predictions)

    def write(self, entry: Entry) -> Folded:
        """Journal and fold one entry, while nothing else uses the state."""
        self.store.append(codec.encode(entry))
        return self.apply(entry)

    def go_back(self, position: int, **notes: Any) -> None:
        """Drop the latest entries, which couldn't be folded."""
        self.store.cut(position, **notes)
        self.load()

    def snapshot(self) -> None:
        """Keep this snapshot and the one before, and trim the journal to what that older one needs."""
        self.start_snapshot()
        self._finish_trimming()

    def start_snapshot(self) -> None:
        """The same, but the trimming, which takes longest, is left to `trim_step`."""
        self._finish_trimming()
        if self.must_scrub:
            self._scrub()
        elif self.fold.position != self.snapshot_position and not self.store.notes.get("restoring"):
            older, needed = self.snapshot_position, self._needed_by_snapshot
            self._save(alone=False)
            self._trimming = self.store.trimming(older, needed)

    def trim_step(self) -> None:
        """Entries may be folded between steps. If one fails, the rest is left for the next snapshot."""
        if not self._trimming:
            return
        started = time.perf_counter()
        try:
            next(self._trimming)
        except StopIteration:
            self._trimming = None
        self._saving_seconds += time.perf_counter() - started

    def oldest_within(self, most_bytes: int) -> int:
        """The position from which the kept features fit this size, or 0. Half trimmed, they may seem too large."""
        self._finish_trimming()
        return self.store.oldest_within(most_bytes)

    def empty(self) -> None:
        """Make room for another state. If its restoring is cut short, no part of it ever opens."""
        self._trimming = None
        self.store.upgrade()
        self.store.append(restoring=True, offset=0, marks=[])
        with self.store.errors():
            for path in snapshots.files(self.store.folder):
                path.unlink()
        self.store.cut(0)

    def restore(self, snapshot: bytes, entries: Iterable[tuple[int, Entry]], **notes: Any) -> None:
        """Become another state: its snapshot, and of its entries the features that it needs."""
        fold = Fold(self.store.features)
        fold.load(snapshots.decode(snapshot))
        self.empty()
        self.store.keep(kept_features.complete(kept_features.thin(entries, fold.needed()), fold.needed()))
        self.store.sync()
        assert self.store.folder
        with self.store.errors():
            snapshots.write(self.store.folder, fold.position, snapshots.encode(fold.dump()))
        self.store.append(**notes, end=fold.position, restoring=False)
        del fold
        self.load()

    def close(self) -> None:
        self.store.close()
        if self._scratch:
            self._scratch.cleanup()

    def _prepare(self, history: dict[str, Any]) -> None:
        self.store.upgrade()
        if history != self.store.notes.get("history", {}):
            self.store.append(history=history)
        with self.store.errors():
            self.history.expire()

    def _newest_snapshot(self) -> tuple[Fold, list[Path]]:
        """With those that were passed over as damaged."""
        store, fold, damaged = self.store, Fold(self.store.features), []
        self.snapshot_time: float | None = None
        for path in snapshots.files(store.folder):
            if snapshots.position_of(path) > store.end:
                if store.write:
                    raise Failure(f"the journal in {store.folder} ends before {path.name}. Nothing was changed")
                continue  # written after this reader began
            try:
                with store.errors():
                    written, state = path.stat().st_mtime, snapshots.decode(path.read_bytes())
            except snapshots.DamagedSnapshot:
                damaged.append(path)
            else:
                fold.load(state)
                self.snapshot_time = written
                break
        return fold, damaged

    def _apply(self, fold: Fold, entry: Entry, wants_predictions: bool = False) -> Folded:
        started = time.perf_counter()
        folded = fold.apply(entry, wants_predictions)
        self._unsaved_seconds += time.perf_counter() - started
        if isinstance(entry, Erase):
            self._erasures.append(entry)
        return folded

    def _scrub(self) -> None:
        """Leave nothing of what was erased in any file. Each step can be repeated after a crash."""
        with self.store.errors():
            for entry in self._erasures:
                self.history.erase(entry)
        self.store.erase_of_release_1({entry.id for entry in self._erasures})
        self.store.append(scrubbing=True)  # after the snapshot, a restart no longer meets the entries
        self._erasures = []
        self._save(alone=True)
        self._trimming = self.store.trimming(self.fold.position, self._needed_by_snapshot, exactly=True)
        self._finish_trimming()
        self.store.empty_log()
        self.store.append(scrubbing=False)

    def _finish_trimming(self) -> None:
        while self.is_trimming:
            self.trim_step()

    def _save(self, alone: bool) -> None:
        started, self._unsaved_seconds = time.perf_counter(), 0.0
        self.store.sync()  # or a power cut could leave a snapshot ahead of the journal
        if self.store.folder:
            with self.store.errors():
                snapshots.write(self.store.folder, self.fold.position, snapshots.encode(self.fold.dump()), alone)
        self.snapshot_position, self._needed_by_snapshot = self.fold.position, self.fold.needed()
        self.snapshot_time = time.time()
        self._saving_seconds = time.perf_counter() - started
