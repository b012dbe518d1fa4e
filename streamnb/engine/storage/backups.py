"""A state is written as an export here, and an export is checked before it is used."""

from collections import deque
from collections.abc import Iterator
from typing import BinaryIO

from streamnb.engine.fold.fold import Fold
from streamnb.engine.storage.state import State
from streamnb.errors import Failure
from streamnb.journal import kept_features, snapshots
from streamnb.journal.entries import Entry, KeptFeatures
from streamnb.journal.exports import Export, write_export
from streamnb.migrations import exports as migrated_exports
from streamnb.migrations import snapshots as migrated_snapshots


def export(state: State, file: BinaryIO) -> None:
    fold = state.fold
    write_export(
        file,
        fold.position,
        snapshots.encode(fold.dump()),
        state.store.features_at(fold.needed_positions(), fold.position),
    )


class Backup:
    """A backup is an export that has been read through once, and found whole."""

    def __init__(self, file: BinaryIO) -> None:
        self._export = Export(file)
        self.position, self.snapshot = self._export.position, self._export.snapshot
        fold = self.fold = Fold(lambda extractor, position: NotImplemented)
        try:
            fold.load(migrated_snapshots.decode(self.snapshot))
        except snapshots.DamagedSnapshot as error:
            raise Failure(f"the export is damaged: {error}") from None
        if fold.position != self.position:
            raise Failure("the export is damaged: its header doesn't match its snapshot")
        self._needed = fold.needed_positions()
        deque(self.features(), maxlen=0)

    def entries(self) -> Iterator[tuple[int, Entry]]:
        return migrated_exports.entries_of(self._export)

    def features(self) -> Iterator[KeptFeatures]:
        """Yield the features that the snapshot refers to, and fail if any is missing."""
        return kept_features.complete(kept_features.thin(self.entries(), self._needed), self._needed)
