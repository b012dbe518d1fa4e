"""Exports: a snapshot, and the features that it refers to."""

import struct
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from streamnb.errors import Failure
from streamnb.journal import codec
from streamnb.journal.entries import Entry, KeptFeatures
from streamnb.journal.frames import Buffer

MAGIC, VERSION = b"streamnb export\n", 2
_HEAD = struct.Struct("<16sIQQ")  # magic, version, the number of entries, and the snapshot's position
_LENGTH = struct.Struct("<Q")


def write_export(file: BinaryIO, position: int, snapshot: list[Buffer], features: Iterable[KeptFeatures]) -> None:
    file.seek(_HEAD.size)
    file.writelines([_LENGTH.pack(sum(map(len, snapshot))), *snapshot])
    count = 0
    for kept in features:
        ((_, data),) = codec.encode(kept)
        file.write(_LENGTH.pack(len(data)) + data)
        count += 1
    file.seek(0)
    file.write(_HEAD.pack(MAGIC, VERSION, count, position))


class Export:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        magic, version, count, position = _HEAD.unpack(file.read(_HEAD.size).ljust(_HEAD.size))
        if magic != MAGIC:
            raise Failure("this is not a streamnb export")
        if version > VERSION:
            raise Failure(f"the export has version {version}, and this release reads {VERSION}: upgrade streamnb")
        self.position = int(position)
        # In place of the number, version 1 has the position of the first entry, and then every entry from there on.
        self._positions = range(count, position) if version == 1 else range(count)
        self._size = file.seek(0, 2)
        file.seek(_HEAD.size)
        self.snapshot = self._block()
        self._entries_at = file.tell()

    def entries(self) -> Iterator[tuple[int, Entry]]:
        self._file.seek(self._entries_at)
        return ((position, codec.decode(self._block())) for position in self._positions)

    def _block(self) -> bytes:
        (length,) = _LENGTH.unpack(self._file.read(_LENGTH.size).ljust(_LENGTH.size, b"\xff"))
        if self._file.tell() + length > self._size:
            raise Failure("the export is cut short")
        return self._file.read(length)
