"""The state is the fold kept on disk. The journal has every entry before it is folded, so a start can replay it."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from streamnb.engine.fold.apply import Folded, apply
from streamnb.engine.fold.fold import Fold
from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.fold.seeds import takes_seeds
from streamnb.engine.history.batches import HistoryBatch
from streamnb.engine.history.history import History
from streamnb.engine.history.settings import HistorySettings
from streamnb.engine.storage.snapshotter import Snapshotter
from streamnb.errors import Failure, StorageFailure
from streamnb.journal import codec, kept_features, snapshots
from streamnb.journal.entries import Entry, Erase
from streamnb.journal.hashes import hash_name
from streamnb.messages.labels import id_spellings
from streamnb.migrations import entries as migrated_entries
from streamnb.migrations import snapshots as migrated_snapshots
from streamnb.migrations.stores import UpgradingStore

log = logging.getLogger(__name__)


class LoadedFold(NamedTuple):
    """This fold has been read from the disk, perhaps on a worker thread, and is not in use yet."""

    fold: Fold
    snapshotter: Snapshotter


class State:
    """A state is a folder with its store, snapshots and history, and the `fold` that they give.

    Without a folder it is temporary. `history` has the keys that the config gives in that section. Like a model's
    settings, they are stored. With `defers_replay`, a long entry that a crash cut short is left `unfolded`, so that a
    daemon can score while it is folded again.
    """

    def __init__(
        self, folder: Path | None, write: bool, history: dict[str, Any] | None = None, defers_replay: bool = False
    ) -> None:
        self.store = UpgradingStore(folder, write)
        self._scratch = None if folder else TemporaryDirectory()
        try:
            history_keys = self.store.notes.get("history", {}) | (history or {})
            with self.store.errors():
                history_folder = Path(self._scratch.name if self._scratch else str(folder), "history")
                self.history = History(history_folder, HistorySettings(**history_keys))
            self.use(self.load(defers_replay))
            if write:
                self._prepare_for_writing(history_keys)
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
    def unfolded(self) -> list[Entry]:
        """The entries that are committed, and that the start has left unfolded."""
        return [entry for _, entry in self.store.entries(self.fold.position)]

    def is_used(self, model: NamedModel) -> bool:
        """Say whether any message has reached this model, as far as this process knows."""
        return (
            model.state.is_taught
            or bool(model.state.sampled)
            or not self.history.models.isdisjoint((model.name, model.family))
        )

    def is_seeding(self, model: NamedModel) -> bool:
        """Say whether this is a new shadow to which this process has yet to offer its leader's lessons."""
        done = self.store.notes.get("seeded", {}).get(model.section)
        return bool(model.seeding and takes_seeds(model) and done != model.seeding.before)

    def stored_ids(self, id: str) -> list[str]:
        """Return the spellings of an id that the ledgers or the history have, or else its plain one."""
        plain, *others = id_spellings(id)
        if not (found := list(filter(self._has_id, others))):
            return [plain]
        return [plain, *found] if self._has_id(plain) else found

    def _has_id(self, id: str) -> bool:
        hashes = np.array([hash_name(id)], np.uint64)
        if any(model.state.ledger.may_hold("id", hashes)[0] for model in self.fold.models.values()):
            return True
        with closing(self.history.batches_with(hash_name(id), with_texts=False)) as batches:
            return any(batch.matching(hash_name(id)).any() for batch in batches)

    def use(self, loaded: LoadedFold) -> None:
        """Go on with this fold. The calling thread becomes its owner."""
        loaded.fold.claim()
        self.fold, self.snapshotter = loaded

    def folding(self, entry: Entry) -> AbstractContextManager[Entry]:
        """Enter this around the folding of each entry. It yields the entry as migrated, and notes an erasure."""
        return self._folding(LoadedFold(self.fold, self.snapshotter), entry)

    def write(self, entry: Entry) -> Folded:
        """Journal and fold one entry, while nothing else uses the state. A running engine has a JournalWriter."""
        self.store.append(codec.encode(entry))
        with self.folding(entry) as completed:
            return apply(self.fold, completed)

    def close(self) -> None:
        self.store.close()
        if self._scratch:
            self._scratch.cleanup()

    # These three return another fold, so scoring can go on with the one in use. The last two change the store.

    def load(self, defers_replay: bool = False) -> LoadedFold:
        """Open the newest snapshot that is whole, and fold the journal after it."""
        store = self.store
        if store.notes.get("restoring"):
            if not (store.is_writer and self.is_replica):
                raise Failure(f"the state in {store.folder} is half restored: remove the folder and import again")
            self.empty()
            store.append(restoring=False)
        self.history.unmark_all()
        loaded, damaged = self._newest_snapshot()
        fold, long_entry = loaded.fold, store.notes.get("long_entry") if defers_replay else None
        end = long_entry if long_entry is not None and long_entry >= fold.position else store.end
        for position, entry in store.entries(fold.position, end):
            if position != fold.position:
                break
            with self._folding(loaded, entry) as completed:
                apply(fold, completed)
        if fold.position != end:
            cause = f"{damaged[0].name} is damaged" if damaged else f"journal entry {fold.position} is missing"
            raise Failure(f"can't open the state in {store.folder}: {cause}. Nothing was changed; restore an export")
        for path in damaged:
            log.error("%s is damaged; the state was rebuilt from the journal instead", path)
            if store.is_writer:
                with store.errors():
                    path.rename(path.with_suffix(f".damaged-{time.time():.0f}"))
        return loaded

    def go_back(self, position: int, **notes: Any) -> LoadedFold:
        """Drop the entries from this position on, which couldn't be folded, and load the state without them."""
        self.snapshotter.abandon_trimming()
        self.store.cut(position, **notes, long_entry=None)
        return self.load()

    def restore(
        self, snapshot: bytes, entries: Iterable[tuple[int, Entry]], notes: dict[str, Any], trimmed_to: int = 0
    ) -> LoadedFold:
        """Replace the folder's content by another state's snapshot, and the features that it needs of these entries.

        If it needs features from before the position `trimmed_to`, the folder is left as it is.
        """
        store, fold = self.store, Fold(self.store.features)
        fold.load(migrated_snapshots.decode(snapshot))
        if (fold.needed_positions() < trimmed_to).any():
            raise StorageFailure("the journal is trimmed past entries that its snapshot needs")
        self._catch_up_on_erasures(fold)
        self.snapshotter.abandon_trimming()
        self.empty()
        store.keep(
            kept_features.complete(kept_features.thin(entries, fold.needed_positions()), fold.needed_positions())
        )
        store.sync()
        assert store.folder
        with store.errors():
            snapshots.write(store.folder, fold.position, snapshots.encode(fold.dump()))
        store.append(**notes, end=fold.position, restoring=False)
        del fold
        return self.load()

    def empty(self) -> None:
        """Make room for another state. If its restoring is cut short, no part of it ever opens."""
        self.store.append(restoring=True, offset=0, marks=[], snapshot=None, long_entry=None)
        with self.store.errors():
            for path in snapshots.files(self.store.folder):
                path.unlink()
        self.store.cut(0)

    @contextmanager
    def _folding(self, loaded: LoadedFold, entry: Entry) -> Iterator[Entry]:
        fold, started = loaded.fold, time.perf_counter()
        entry = migrated_entries.completed(entry, fold.models)
        if isinstance(entry, Erase):
            self.history.mark_erased(entry.hashes)
        yield entry
        for implied in migrated_entries.implied_after(entry, fold.position, fold.ledger_entries):
            apply(fold, implied)
        loaded.snapshotter.unsaved_seconds += time.perf_counter() - started

    def _catch_up_on_erasures(self, newer: Fold) -> None:
        """Erase from the history what the entries that a snapshot skips have erased.

        If the snapshot no longer lists all those erasures, clear the history. A note keeps how far this has got, since
        a restore that is cut short starts again from position 0.
        """
        since = max(self.fold.position, self.store.notes.get("erased_before", 0))
        with self.store.errors():
            if not newer.erasures.are_complete_since(since):
                self.history.clear()
            self.history.mark_erased(newer.erasures.since(since))
            self.history.scrub()
        self.store.append(erased_before=max(since, newer.position))

    def _prepare_for_writing(self, history_keys: dict[str, Any]) -> None:
        """Move any messages that an old folder kept elsewhere into the history, and store the history's settings."""
        recorded = None
        for entry in self.store.messages_for_the_history():
            recorded = self.history.hashes() if recorded is None else recorded  # the history's own are newer
            is_new = [id not in recorded for id in entry.hashes.id.tolist()]
            self.history.append([HistoryBatch.of(entry).select(np.flatnonzero(is_new))])
            if self.history.is_failing:
                raise StorageFailure(f"can't write the history in {self.store.folder}, so it was not upgraded")
        if history_keys != self.store.notes.get("history", {}):
            self.store.append(history=history_keys)
        with self.store.errors():
            self.history.expire()

    def _newest_snapshot(self) -> tuple[LoadedFold, list[Path]]:
        """Load the newest snapshot that is whole, and list those that were passed over as damaged."""
        store, fold, written, damaged = self.store, Fold(self.store.features), None, []
        for path in snapshots.files(store.folder):
            if snapshots.position_of(path) > store.end:
                if store.is_writer:
                    raise Failure(f"the journal in {store.folder} ends before {path.name}. Nothing was changed")
                continue  # it was written after this reader began
            try:
                with store.errors():
                    written, dump = path.stat().st_mtime, migrated_snapshots.decode(path.read_bytes())
            except snapshots.DamagedSnapshot:
                damaged.append(path)
            else:
                fold.load(dump)
                break
        return LoadedFold(fold, Snapshotter(store, self.history, fold, written)), damaged
