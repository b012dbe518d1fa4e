"""The fold kept on disk: entries go to the journal as they are folded, and snapshots shorten the replay."""

import logging
import time
from collections.abc import Sequence
from typing import Any

from streamnb.engine import snapshot
from streamnb.engine.entry import Entry, Outcome
from streamnb.engine.fold import Fold
from streamnb.engine.quality import Judgement
from streamnb.engine.store import Store
from streamnb.errors import Failure
from streamnb.features.sparse import Features
from streamnb.journal.disk import replacing

log = logging.getLogger(__name__)

REPLAY_SECONDS = 2.5  # of folding between snapshots, which is about what a restart after a crash repeats


class DurableFold:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.load()

    def load(self) -> None:
        """Open the newest snapshot that is whole, and fold the journal after it."""
        if self.store.notes.get("restoring"):
            if not (self.store.write and self.is_replica):
                raise Failure(f"the state in {self.store.folder} is half restored: remove the folder and import again")
            self.begin_restore()
            self.store.notes["restoring"] = False
        fold, damaged = Fold(self.features_at), []
        self.snapshot_time: float | None = None
        for path in self.store.snapshots():
            if int(path.name.partition("-")[2]) > self.store.end():
                if self.store.write:
                    raise Failure(f"the journal in {self.store.folder} ends before {path.name}. Nothing was changed")
                continue  # written after this reader began
            try:
                with self.store.errors():
                    data, written = path.read_bytes(), path.stat().st_mtime
                fold.load(snapshot.decode(data))
            except snapshot.DamagedSnapshot:
                damaged.append(path)
            else:
                self.snapshot_time = written
                break
        self.snapshot_position, self._snapshot_floor = fold.position, fold.ledger.floor
        self._unsaved_seconds, self._saving_seconds, self._has_lessons = 0.0, 0.0, False
        for position, data in self.store.entries(fold.position):
            if position != fold.position:
                cause = f"{damaged[0].name} is damaged" if damaged else f"journal entry {fold.position} is missing"
                raise Failure(
                    f"can't open the state in {self.store.folder}: {cause}. Nothing was changed; restore an export"
                )
            fold.apply(Entry.from_bytes(data))
        for path in damaged:
            log.error("%s is damaged; the state was rebuilt from the journal instead", path)
            if self.store.write:
                with self.store.errors():
                    path.rename(path.with_suffix(f".damaged-{time.time():.0f}"))
        self.fold = fold

    @property
    def is_replica(self) -> bool:
        """Whether the folder is only a cache of a journal in Kafka."""
        return "kafka" in self.store.notes

    @property
    def is_blank(self) -> bool:
        """Whether it holds no more than settings."""
        return set(self.fold.outcomes) <= {"done"}

    def begin_restore(self) -> None:
        """Empty the folder for another state's entries. If this is cut short, no part of them ever opens."""
        self.store.notes.update(restoring=True, offset=0, marks=[])
        self.store.commit()
        with self.store.errors():
            for path in self.store.snapshots():
                path.unlink()
        self.store.trim(self.store.end())

    def restore_entries(self, position: int, entries: Sequence[bytes]) -> None:
        for at, entry in enumerate(entries, position):
            self.store.append(at, entry)
        self.store.commit(sync=False)

    def finish_restore(self, position: int, data: bytes, **notes: Any) -> None:
        self.store.sync()
        self._write_snapshot(position, data)
        self.store.notes.update(notes, restoring=False)
        self.store.commit()
        self.load()

    def features_at(self, position: int) -> Features:
        features = Entry.from_bytes(self.store.entry(position)).features
        if features is None:
            raise Failure(f"journal entry {position} in {self.store.folder} has no features")
        return features

    def append(self, entry: Entry, judgement: Judgement | None = None, data: bytes | None = None) -> Outcome:
        """Journal and fold. The outcome may be told to others only after `commit`."""
        started = time.perf_counter()
        position, data = self.fold.position, data or entry.to_bytes()
        try:
            outcome = self.fold.apply(entry, judgement)
        except Exception:  # the models may be half changed, so they are read again without this entry
            self.store.discard() if self.is_replica else self.store.commit()
            self.load()
            raise
        self.store.append(position, data)
        self._has_lessons = self._has_lessons or not entry.is_sample_only
        self._unsaved_seconds += time.perf_counter() - started
        return outcome

    def commit(self) -> None:
        self.store.commit(sync=self._has_lessons and not self.is_replica)
        self._has_lessons = False

    def snapshot_if_due(self) -> None:
        if self._unsaved_seconds > max(REPLAY_SECONDS, 8 * self._saving_seconds):
            self.snapshot()

    def snapshot(self) -> None:
        """Keep this snapshot and the one before, and trim the journal to what that older one needs."""
        if self.fold.position == self.snapshot_position or self.store.notes.get("restoring"):
            return
        started, self._unsaved_seconds = time.perf_counter(), 0.0
        self.store.sync()  # or a power cut could leave a snapshot ahead of the journal
        if self.store.folder:
            self._write_snapshot(self.fold.position, self.encode())
            self.store.trim(self._snapshot_floor)
        else:
            self.store.trim(self.fold.ledger.floor)
        self.snapshot_position, self._snapshot_floor = self.fold.position, self.fold.ledger.floor
        self.snapshot_time, self._saving_seconds = time.time(), time.perf_counter() - started

    def encode(self) -> bytes:
        return snapshot.encode(self.fold.dump())

    def _write_snapshot(self, position: int, data: bytes) -> None:
        assert self.store.folder
        with self.store.errors():
            with replacing(self.store.folder / f"snapshot-{position:015}") as file:
                file.write(data)
            for path in self.store.snapshots()[2:]:
                path.unlink()

    def status(self) -> dict[str, Any]:
        position = self.fold.position
        models = {
            name: model.status() | {"position": position, "digest": model.bayes.digest()}
            for name, model in self.fold.models.items()
        }
        return {"position": position, "journal": "kafka" if self.is_replica else "embedded", "models": models}
