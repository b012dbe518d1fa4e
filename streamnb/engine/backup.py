"""Exports: a snapshot, and the journal entries that its ledger still needs."""

import struct
from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO

from streamnb.engine import snapshot
from streamnb.engine.entry import Entry
from streamnb.engine.state import DurableFold
from streamnb.errors import Failure

MAGIC, VERSION = b"streamnb export\n", 1
_HEAD = struct.Struct("<16sIQQ")  # magic, version, and the positions of the first entry and of the snapshot
_LENGTH = struct.Struct("<Q")


def write_export(state: DurableFold, file: BinaryIO) -> None:
    floor, position = state.fold.ledger.floor, state.fold.position
    file.write(_HEAD.pack(MAGIC, VERSION, floor, position))
    data = state.encode()
    file.write(_LENGTH.pack(len(data)) + data)
    for at in range(floor, position):
        entry = state.store.entry(at)
        file.write(_LENGTH.pack(len(entry)) + entry)


class Export:
    """An export, read through once and found whole."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        magic, version, floor, position = _HEAD.unpack(file.read(_HEAD.size).ljust(_HEAD.size))
        self.floor, self.position = int(floor), int(position)
        if magic != MAGIC:
            raise Failure("this is not a streamnb export")
        if version > VERSION:
            raise Failure(f"the export has version {version}, and this release reads {VERSION}: upgrade streamnb")
        self._size = file.seek(0, 2)
        file.seek(_HEAD.size)
        self.snapshot = self._block()
        self._entries_at = file.tell()
        try:
            state = snapshot.decode(self.snapshot)
        except snapshot.DamagedSnapshot as error:
            raise Failure(f"the export is damaged: {error}") from None
        if (state["ledger"]["floor"], state["position"]) != (self.floor, self.position):
            raise Failure("the export is damaged: its header doesn't match its snapshot")
        for entry in self.entries():
            Entry.from_bytes(entry)

    def entries(self) -> Iterator[bytes]:
        self._file.seek(self._entries_at)
        return (self._block() for _ in range(self.floor, self.position))

    def restore(self, state: DurableFold) -> None:
        state.begin_restore()
        entries = self.entries()
        for position in range(self.floor, self.position, 1000):
            state.restore_entries(position, list(islice(entries, 1000)))
        state.finish_restore(self.position, self.snapshot)

    def _block(self) -> bytes:
        (length,) = _LENGTH.unpack(self._file.read(_LENGTH.size).ljust(_LENGTH.size, b"\xff"))
        if self._file.tell() + length > self._size:
            raise Failure("the export is cut short")
        return self._file.read(length)
