"""An export is one file with a snapshot, and the features that the snapshot refers to."""

import struct
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from streamnb.errors import Failure
from streamnb.journal import codec
from streamnb.journal.entries import KeptFeatures
from streamnb.journal.frames import Buffer
from streamnb.journal.version import FORMAT, refuse_newer

MAGIC = b"streamnb export\n"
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
    file.write(_HEAD.pack(MAGIC, FORMAT, count, position))


class Export:
    """An export that is open for reading gives the bytes of its snapshot and of its entries."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        magic, version, count, position = _HEAD.unpack(file.read(_HEAD.size).ljust(_HEAD.size))
        if magic != MAGIC:
            raise Failure("this is not a streamnb export")
        refuse_newer(version, "the export")
        self.version, self.count, self.position = int(version), int(count), int(position)
        self._size = file.seek(0, 2)
        file.seek(_HEAD.size)
        self.snapshot = self._block()
        self._entries_at = file.tell()

    def entries(self, count: int) -> Iterator[bytes]:
        """Read so many entries, from the first on."""
        self._file.seek(self._entries_at)
        return (self._block() for _ in range(count))

    def _block(self) -> bytes:
        (length,) = _LENGTH.unpack(self._file.read(_LENGTH.size).ljust(_LENGTH.size, b"\xff"))
        if self._file.tell() + length > self._size:
            raise Failure("the export is cut short")
        return self._file.read(length)
