"""A state as an export, and back."""

from collections import deque
from collections.abc import Iterator
from typing import BinaryIO

from streamnb.engine.fold.fold import Fold
from streamnb.engine.storage.state import State
from streamnb.errors import Failure
from streamnb.journal import kept_features, snapshots
from streamnb.journal.entries import KeptFeatures
from streamnb.journal.exports import Export, write_export


def export(state: State, file: BinaryIO) -> None:
    fold = state.fold
    write_export(file, fold.position, snapshots.encode(fold.dump()), state.store.needed(fold.needed(), fold.position))


class Backup(Export):
    """An export, read through once and found whole."""

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        fold = self.fold = Fold(lambda extractor, position: NotImplemented)
        try:
            fold.load(snapshots.decode(self.snapshot))
        except snapshots.DamagedSnapshot as error:
            raise Failure(f"the export is damaged: {error}") from None
        if fold.position != self.position:
            raise Failure("the export is damaged: its header doesn't match its snapshot")
        self._needed = fold.needed()
        deque(self.features(), maxlen=0)

    def features(self) -> Iterator[KeptFeatures]:
        return kept_features.complete(kept_features.thin(self.entries(), self._needed), self._needed)
